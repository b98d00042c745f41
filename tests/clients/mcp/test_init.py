import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from council.clients.cli.main import run
from council.clients.mcp import registration
from tests.support.encrypted import KEY

THEIRS = {"theme": "dark", "é": "\ud83d", "mcpServers": {"other": {"command": "x"}}, "n": 2**70}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in (
        "CLAUDE_CONFIG_DIR",
        "COUNCIL_HOME",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "APPDATA",
        "LOCALAPPDATA",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def init(capfd):
    def outcomes(*flags):
        code, said = run(["init", "--json", *flags]), json.loads(capfd.readouterr().out)
        return said["error"]["code"] if code else [step["outcome"] for step in said["steps"]]

    return outcomes


def contents(home):
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_it_keeps_settings_links_and_modes_and_is_safe_to_repeat(home, init):
    real = home / "dotfile.json"
    real.write_text(json.dumps(THEIRS))
    real.chmod(0o640)
    (home / ".claude.json").symlink_to(real)
    before = contents(home)
    assert (init("--dry-run"), contents(home)) == (["added", "added", "skipped"], before)
    assert init() == ["added", "added", "skipped"]
    assert init("--only", "desktop") == ["added"]
    after = contents(home)
    assert (init(), contents(home)) == (["unchanged"] * 3, after)

    settings = json.loads(real.read_text())
    entry = settings["mcpServers"].pop("council")
    assert (settings, real.stat().st_mode & 0o777) == (THEIRS, 0o640)
    assert (home / ".claude.json").is_symlink()

    (home / "council.py").write_text("raise SystemExit('a project shadowed the server')")
    ping = '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, env = [entry["command"], *entry["args"]], {"HOME": str(home)}
    with subprocess.Popen(command, env=env, **pipes) as server:
        print(ping, end="", file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline()) == {"jsonrpc": "2.0", "id": 1, "result": {}}
    assert server.returncode == 0


@pytest.mark.parametrize("corrupt", [b'{"a": 1,}', b"[]", b'{"mcpServers": []}', b"\xff\xfe{"])
def test_a_corrupt_file_stops_every_write(home, init, corrupt):
    init("--only", "desktop")
    next(home.rglob("claude_desktop_config.json")).write_bytes(corrupt)
    before = contents(home)
    assert (init("--force"), contents(home)) == ("BAD_CONFIG", before)


def test_what_is_the_users_own_is_replaced_only_by_force(home, init):
    assert init("--project") == ["added", "added"]
    skill = home / ".claude/skills/council/SKILL.md"
    skill.write_text(skill.read_text().replace("# Council", "# Mine"))
    (home / ".mcp.json").write_text('{"mcpServers": {"council": {"command": "another"}}}')
    before = contents(home)
    assert (init("--project"), contents(home)) == (["skipped", "skipped"], before)
    assert init("--project", "--force") == ["updated", "updated"]
    assert "council review this" in skill.read_text() and "# Mine" not in skill.read_text()


def test_it_follows_moved_folders_and_keeps_the_entrys_own_env(home, init, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    monkeypatch.setenv("COUNCIL_HOME", "data")
    by_hand = {"command": "council", "args": ["mcp"], "env": {"A": "b"}}
    (home / "work").mkdir()
    (home / "work/.claude.json").write_text(json.dumps({"mcpServers": {"council": by_hand}}))
    assert init("--only", "code") == ["updated", "added"]
    entry = json.loads((home / "work/.claude.json").read_text())["mcpServers"]["council"]
    assert entry["env"] == {"A": "b", "COUNCIL_HOME": os.path.realpath("data")}
    assert set(contents(home)) == {
        home / "work/.claude.json",
        home / "work/skills/council/SKILL.md",
    }


@pytest.mark.parametrize("stale", [False, True])
def test_on_windows_the_packaged_desktop_apps_own_file_is_written(home, init, monkeypatch, stale):
    packaged = home / "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming/Claude"
    usual = home / "AppData/Roaming/Claude"
    for folder in (packaged, usual) if stale else (packaged,):
        folder.mkdir(parents=True)
    windows = SimpleNamespace(platform="win32", executable=sys.executable)
    monkeypatch.setattr(registration, "sys", windows)
    assert init() == ["added"] * 3
    written = [path.parent for path in home.rglob("claude_desktop_config.json")]
    assert written == [packaged]


def test_it_passes_on_one_way_to_the_stores_key_and_never_the_key(home, init, monkeypatch):
    def registered(**variables):
        with monkeypatch.context() as changed:
            for name, value in variables.items():
                changed.setenv(f"COUNCIL_STORE_KEY{name}", value)
            init("--project")
        return json.loads((home / ".mcp.json").read_text())["mcpServers"]["council"].get("env")

    assert registered(_FILE=KEY) is registered(_COMMAND=KEY) is registered(**{"": KEY}) is None
    (home / "key").write_text(KEY)
    assert registered(_FILE="~/key") == {"COUNCIL_STORE_KEY_FILE": str(home / "key")}
    assert registered(_COMMAND="vault read") == {"COUNCIL_STORE_KEY_COMMAND": "vault read"}
