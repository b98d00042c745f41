import os
import select
import stat

import pytest

from council.clients.scripted.server import Raw
from council.worker.config.settings import Settings
from tests.support.vendors import KEY, configure

posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes or a pseudo-terminal")


def source(user, provider):
    rows = user.cli("key", "list", "--json").json["keys"]
    return next(row["source"] for row in rows if row["provider"] == provider)


@posix
@pytest.mark.parametrize("typed", [f"{KEY}\r\n", f'export OPENROUTER_API_KEY="{KEY}"'])
def test_a_key_is_checked_stored_privately_used_and_removed(user, piped, typed):
    file = user.home / ".env"
    file.write_text("# mine\nOTHER=1")
    piped(typed)
    result = user.cli("key", "openrouter")
    assert "accepts the key, and has 12.50 USD left" in result.out
    assert KEY not in result.out + result.err
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert source(user, "openrouter") == "file"
    assert user.cli("run", "plan.md", "--dry-run").code == 0
    assert user.cli("key", "remove", "openrouter").code == 0
    assert (source(user, "openrouter"), file.read_text()) == (None, "# mine\nOTHER=1\n")


@pytest.mark.parametrize("provider", ["openrouter", "anthropic"])
def test_a_refused_key_leaves_the_old_one(user, piped, provider):
    piped(KEY)
    assert user.cli("key", provider).code == 0
    piped("sk-wrong-0123456789")
    result = user.cli("key", provider)
    assert (result.code, "sk-wrong" in result.err) == (1, False)
    assert Settings.load().env[f"{provider.upper()}_API_KEY"] == KEY


@pytest.mark.parametrize("name", ["gemini", "Gemini"])
def test_the_key_of_your_own_server_goes_to_no_vendor_of_that_name(user, vendors, piped, name):
    server = f'[providers.gemini]\nurl = "{vendors.url}/v1"\n'
    configure(server)
    piped(KEY)
    assert user.cli("key", name, "--json").json["error"]["code"] == "NOT_FOUND"
    configure(f'{server}key_env = "RELAY_KEY"')
    piped(KEY)
    assert user.cli("key", name, "--json").json["variable"] == "RELAY_KEY"
    assert user.server.listings == []


def test_your_own_server_is_tested_under_any_name_that_routes_to_it(user, vendors):
    user.set(GEMINI_API_KEY=KEY)
    configure(f'[providers.google]\nurl = "{vendors.url}/v1"\nkey_env = "GEMINI_API_KEY"')
    assert user.cli("provider", "test", "Gemini").code == 0
    assert (len(vendors.listings), user.server.listings) == (1, [])


def test_a_key_that_cannot_be_checked_is_stored_as_it_is_with_warnings(user, vendors, piped):
    vendors.down, odd = True, "a$HOME#'b\\\\c\"d"
    user.set(OPENROUTER_API_KEY=KEY)
    piped(odd)
    stored = user.cli("key", "openrouter", "--json").json
    assert (stored["checked"], len(stored["warnings"])) == (False, 2)
    assert Settings.load().env["OPENROUTER_API_KEY"] == KEY
    user.set(OPENROUTER_API_KEY=" ")
    assert Settings.load().env["OPENROUTER_API_KEY"] == odd


@pytest.mark.parametrize("arguments", [[KEY], ["openai", KEY], ["openai", f"--key={KEY}"]])
def test_a_key_on_the_command_line_is_neither_taken_nor_echoed(user, arguments):
    result = user.cli("key", *arguments)
    assert (result.code, KEY in result.out + result.err) == (1, False)
    assert not (user.home / ".env").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_file_is_read_as_people_save_it_but_never_the_working_trees(user, encoding):
    text = f'# clé\r\n\r\nexport OPENAI_API_KEY = "{KEY}" # work\r\n'
    (user.home / ".env").write_bytes(text.encode(encoding))
    (user.path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}")
    env = Settings.load().env
    assert (env["OPENAI_API_KEY"], env.get("DEEPSEEK_API_KEY")) == (KEY, None)


@pytest.mark.parametrize("line", [KEY, f'A="{KEY}', f"A: {KEY}", f'$env:A="{KEY}"'])
def test_a_corrupt_file_is_named_and_never_replaced(user, piped, line):
    file, text = user.home / ".env", f"B=1\n\n{line}\n"
    file.write_text(text)
    piped(KEY)
    for arguments in (["key", "openrouter"], ["key", "remove", "openai"], ["run", "plan.md"]):
        result = user.cli(*arguments)
        assert f"Line 3 of {file}" in result.err
        assert KEY not in result.err
    assert file.read_text() == text
    assert user.cli("list").code == 0


def test_setup_by_flags_keeps_the_rest_of_the_config(user, piped):
    config = configure('# mine\n[aliases]\nboss = "opus"\n')
    piped(KEY)
    flags = "--key openrouter --models gpt,haiku --chair boss --gateway openrouter --max-cost 2"
    shown = user.cli("setup", *flags.split(), "--json").json
    assert [shown[key] for key in ("council", "chair", "gateway", "maxCost")] == [
        *("default", "boss", "openrouter", 2)
    ]
    assert "# mine" in config.read_text()
    assert user.cli("run", "plan.md", "--dry-run", "--json").json["chair"] == "boss"
    assert user.cli("setup", "--chair", "grok", "--json").json["chair"] == "grok"
    assert user.cli("run", "plan.md", "--dry-run", "--json").json["chair"] == "grok"
    assert "Ceiling: none" in user.cli("setup", "--max-cost", "0").out


@posix
def test_setup_asks_at_a_terminal_and_hides_the_key(user):
    ours, theirs = os.openpty()
    process = user.spawn("setup", stdin=theirs, stderr=theirs, start_new_session=True)
    screen = ""
    for prompt, answer in [
        ("Enter goes on:", "openrouter"),
        ("will not show):", KEY),
        ("Enter goes on:", ""),
        ("[auto]:", "budgte"),
        ("[auto]:", "budget"),
        ("[0]:", "$1.50"),
        ("[no]:", "yes"),
    ]:
        seen = len(screen)
        while prompt not in screen[seen:]:
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096).decode()
        os.write(ours, f"{answer}\n".encode())
    assert user.finish(process).code == 0
    os.close(ours)
    os.close(theirs)
    assert KEY not in screen
    assert "Did you mean budget?" in screen
    settings = Settings.load()
    assert settings.env["OPENROUTER_API_KEY"] == KEY
    assert (settings.config().council, settings.config().max_cost) == ("budget", 1.5)
    assert settings.config().repo


@posix
def test_ctrl_d_ends_setup(user):
    ours, theirs = os.openpty()
    os.write(ours, b"\x04")
    process = user.spawn("setup", stdin=theirs, stderr=theirs, start_new_session=True)
    result = user.finish(process)
    assert (result.code, "Default bench: auto" in result.out) == (0, True)
    assert b"[auto]:" not in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("setting", "checked"),
    [('wire = "anthropic"', True), ("", False), ('cloud = "gateway"', False)],
)
def test_a_list_that_anyone_may_see_proves_no_key(user, vendors, piped, setting, checked):
    configure(f'[providers.p]\nurl = "{vendors.url}"\nkey_env = "MINE"\n{setting}')
    piped(KEY)
    result = user.cli("key", "p")
    assert ("accepts" in result.out, "only a call" in result.err) == (checked, not checked)
    assert source(user, "p") == "file"


@pytest.mark.parametrize(
    ("status", "checked"), [(302, True), (404, True), (409, False), (429, False)]
)
def test_a_list_that_is_shown_only_with_the_key_proves_it(world, piped, status, checked):
    def models(request):
        return Raw(200 if "authorization" in request.headers else status, b'{"data": []}')

    world.server.models = models
    world.provide(key_env="MINE")
    piped(KEY)
    assert ("accepts" in world.cli("key", "p").out) == checked


@pytest.mark.parametrize("status", [403, 404, 405])
def test_a_server_that_shows_nobody_a_list_proves_no_key(world, piped, status):
    world.server.models = lambda _: Raw(status, b"{}")
    configure(f'[providers.p]\nurl = "{world.server.url}"\nkey_env = "MINE"\ndeployments.a = "a"')
    piped(KEY)
    result = world.cli("key", "p")
    assert "accepts" not in result.out and "could not be checked" in result.err
