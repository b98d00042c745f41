import json

import pytest

from tests.support.vendors import KEY, configure

NAMED = ["run", "plan.md", "--dry-run", "--json", "--chair", "opus", "--models"]


def copy_of(user):
    (file,) = (user.home / "catalogue").iterdir()
    return file


def age(user, hours):
    copy = json.loads(copy_of(user).read_text())
    copy_of(user).write_text(json.dumps(copy | {"at": copy["at"] - hours * 3600}))


def test_search_shows_prices_and_contexts_even_with_no_key(user):
    result = user.cli("models", "--search", "SONNET 4.5")
    assert result.out.splitlines()[1].split() == [
        *("openrouter/anthropic/claude-sonnet-4.5", "200,000", "3", "/", "3")
    ]
    assert len(result.out.splitlines()) == 2
    assert "public list" in result.err


def test_a_list_is_kept_for_a_day_by_address_and_key(user, vendors):
    user.set(OPENROUTER_API_KEY=KEY)
    vendors.openrouter["openai/gpt-5"] = {"pricing": {"prompt": "-1", "completion": "-1"}}

    def fetches(*flags):
        before = len(vendors.listings)
        (shelf,) = user.cli("models", "--json", *flags).json["providers"]
        assert next(m for m in shelf["models"] if m["id"] == "openai/gpt-5")["price"] is None
        return len(vendors.listings) - before

    assert [fetches(), fetches(), fetches("--refresh")] == [1, 0, 1]
    assert KEY not in copy_of(user).read_text() + copy_of(user).name
    age(user, 23)
    assert fetches() == 0
    age(user, 2)
    assert fetches() == 1
    copy_of(user).write_text('{"at": 1')
    assert fetches() == 1
    user.set(OPENROUTER_BASE_URL=f"{vendors.url}/api/v1")
    assert fetches() == 1
    user.set(OPENROUTER_API_KEY=f"{KEY}2")
    assert fetches() == 1


def test_a_kept_list_never_refuses_anything(user, vendors):
    user.set(OPENROUTER_API_KEY=KEY)
    vendors.openrouter["a/grown"] = {"context_length": 10}
    user.cli("models")
    vendors.openrouter["a/grown"] = {"context_length": 99_000}
    assert user.cli(*NAMED, "a/grown,gpt").code == 0
    vendors.openrouter["a/new"] = {}
    assert user.cli(*NAMED, "a/new,gpt").code == 0
    assert "openrouter/a/new" in user.cli(*NAMED, "a/neww,gpt").json["error"]["hint"]


def test_when_the_list_cannot_be_had_a_run_warns_and_no_id_is_made_up(user, vendors):
    user.set(OPENROUTER_API_KEY=KEY)
    vendors.down = True
    assert user.cli(*NAMED, "a/b,gpt").json["error"]["code"] == "PROVIDER_FAILED"
    assert user.cli("models").code == 1
    vendors.down = False
    user.cli("models")
    age(user, 100)
    vendors.down = True
    result = user.cli(*NAMED, "a/b,gpt")
    assert [route["modelId"] for route in result.json["routes"]][:2] == [
        "a/b",
        "openai/gpt-6.2-sol",
    ]
    assert result.err.count("were not checked") == 1
    shown = user.cli("models")
    assert "x-ai/grok-4.7" in shown.out
    assert "is shown" in shown.err


def test_a_family_moves_on_and_a_pin_does_not(user, vendors):
    user.set(OPENROUTER_API_KEY=KEY)
    assert user.cli("aliases", "set", "moving", "x-ai/grok-*").code == 0
    assert user.cli("aliases", "set", "grok", "grok", "--pin").code == 0
    vendors.openrouter["x-ai/grok-5"] = {}
    user.cli("models", "--refresh")
    rows = {row["name"]: row for row in user.cli("aliases", "--json").json["aliases"]}
    assert rows["moving"]["route"]["modelId"] == "x-ai/grok-5"
    assert (rows["grok"]["route"]["modelId"], rows["grok"]["shadows"]) == ("x-ai/grok-4.7", True)
    assert "yours, shadowing" in user.cli("aliases", "list").out
    assert user.cli("models", "--check").code == 0
    del vendors.openrouter["x-ai/grok-4.7"]
    checked = user.cli("models", "--check")
    assert checked.code == 1
    assert "Alias grok" in checked.out
    assert "Did you mean openrouter/x-ai/grok-5" in checked.out
    assert user.cli("aliases", "remove", "grok").code == 0
    assert user.cli("models", "--check").code == 0


def test_bad_names_are_not_saved(user):
    user.set(OPENROUTER_API_KEY=KEY)
    config = configure('# mine\n[aliases]\na = "gpt"\nb = "a"\n')
    before = config.read_text()
    for arguments, words in [
        (["aliases", "set", "a", "b"], "leads back to itself"),
        (["aliases", "set", "x/y", "gpt"], "A name is up to"),
        (["aliases", "set", "c", "openai/gpt-55"], "Did you mean"),
        (["aliases", "set", "c", "gguf:plan.md"], "not a GGUF file"),
        (["preset", "save", "free", "--models", "a,b"], "built-in"),
        (["preset", "save", "p", "--models", "a,nope"], "not a model name"),
        (["setup", "--council", "nope"], "no preset named"),
        (["setup", "--max-cost", "nan"], "no ceiling"),
    ]:
        result = user.cli(*arguments)
        assert (result.code, words in result.err) == (1, True), result.err
    assert config.read_text() == before


def test_presets_are_saved_listed_shown_and_removed(user):
    user.set(OPENROUTER_API_KEY=KEY)
    user.cli("preset", "save", "duo", "--models", "gpt,haiku", "--chair", "opus", "--default")
    assert "duo (default)  gpt, haiku; chair opus" in user.cli("preset", "list").out
    assert "openrouter: openai/gpt-6.2-sol" in user.cli("preset", "show", "duo").out
    assert len(user.cli("preset", "show", "budget", "--json").json["routes"]) == 4
    assert "Qwen3.5-4B-Q4_K_M.gguf" in user.cli("preset", "show", "embedded").out
    assert "is the default" in user.cli("preset", "remove", "duo").err
    user.cli("setup", "--council", "auto")
    assert user.cli("preset", "remove", "duo").code == 0
    assert "duo" not in user.cli("preset", "list").out


def test_a_preset_gives_a_server_its_name_and_address(user):
    user.set(OLLAMA_HOST=user.server.url.replace("http://127.0.0.1", "0.0.0.0"))
    assert user.server.url in user.cli("provider", "add", "--preset", "ollama").out
    assert "ollama/ada" in user.cli("models").out
    assert "needs a name and a URL" in user.cli("provider", "add", "mine").err


@pytest.mark.parametrize(
    ("name", "variable", "is_shared"),
    [
        ("relay", "GEMINI_API_KEY", True),
        ("relay", "MINE", False),
        ("google", "GEMINI_API_KEY", False),
    ],
)
def test_a_key_that_a_vendor_would_get_too_is_pointed_out(user, name, variable, is_shared):
    added = user.cli("provider", "add", name, "--url", user.server.url, "--key-env", variable)
    assert (added.code, f"google is sent {variable} too" in added.out) == (0, is_shared)


def test_a_relays_kept_prices_never_stand_in_for_its_list(user, vendors):
    relay = f'[providers.openrouter]\nurl = "{vendors.url}/v1"\nkey_env = "RELAY_KEY"\n'
    configure(relay)
    user.set(RELAY_KEY=KEY)
    user.cli("models")
    vendors.down = True
    user.set(RELAY_KEY=f"{KEY}2")
    dry_run = ["ask", "Why?", "--dry-run", "--json", "--model"]
    assert "Name the model in full" in user.cli(*dry_run, "sonnet").json["error"]["hint"]
    (route,) = user.cli(*dry_run, "openrouter/x-ai/grok-4.7").json["routes"]
    assert (route["price"]["output"], route["context"]) == (2, None)


def test_adding_a_provider_again_says_which_settings_it_loses(user):
    add = ["provider", "add", "p", "--url", user.server.url]
    prices = ["--input-price", 3, "--output-price", 15]
    assert user.cli(*add, *prices, "--header", "x-team=blue").err == ""
    told = user.cli(*add, "--key-env", "MINE", "--json").err
    assert "input_price = 3.0, output_price = 15.0" in told
    assert "headers" in told and "blue" not in told
    assert user.cli(*add, "--key-env", "OTHER").err == ""
    (user.home / ".env").mkdir()  # a key file that cannot be read
    assert "no longer has: key_env" in user.cli(*add).err
