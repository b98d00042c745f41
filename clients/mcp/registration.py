"""Registers the server with Claude Code and Claude Desktop, and installs the skill."""

import os
import sys
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from council.clients.mcp import user_files
from council.clients.mcp.user_files import SERVERS
from council.rules.text.hashing import text_hash
from council.schemas.mcp import InitReport, InitStep
from council.worker.config.settings import Settings
from council.worker.config.store_key import KEY_VARIABLES, sources_in

App = Literal["code", "desktop"]
_NAME = "council"
_ARGS = ["-P", "-m", "council.clients.mcp"]  # -P: a project's own `council` must not shadow ours
_DESKTOP_FILE = "Claude/claude_desktop_config.json"
_SEAL = "\n<!-- Written by `council init`, which updates it unless you edit it: "
_FORCE = "--force replaces it"


@dataclass(frozen=True)
class _Change:
    what: str
    path: Path
    old: bytes | None = None
    new: bytes | None = None
    is_there: bool = False
    skipped: str | None = None

    @property
    def step(self) -> InitStep:
        done: Literal["updated", "added"] = "updated" if self.is_there else "added"
        return InitStep(
            what=self.what,
            path=str(self.path),
            outcome="skipped" if self.skipped else done if self.new else "unchanged",
            why=self.skipped,
        )


def register(only: App | None, *, project: bool, force: bool, dry_run: bool) -> InitReport:
    """Every file is read and checked before any is written."""
    changes = []
    if only != "desktop":
        settings, folder = _code_paths(project)
        changes.append(_server("Claude Code", settings, force))
        changes.append(_skill(folder / "skills" / _NAME / "SKILL.md", force))
    if only == "desktop" or not (only or project):
        what, settings = "Claude Desktop", _desktop_settings()
        if only or settings.parent.is_dir():
            changes.append(_server(what, settings, force))
        else:
            why = "it is not installed; --only desktop registers all the same"
            changes.append(_Change(what, settings, skipped=why))
    for change in changes:
        if change.new and not dry_run:
            # The apps keep tokens in their settings.
            mode = 0o600 if change.path.suffix == ".json" and not project else 0o666
            user_files.replace(change.path, change.old, change.new, mode)
    steps = [change.step for change in changes]
    return InitReport(dry_run=dry_run, command=[sys.executable, *_ARGS], steps=steps)


def _code_paths(project: bool) -> tuple[Path, Path]:
    """The file that lists servers, and the folder that holds skills."""
    if project:
        return Path.cwd() / ".mcp.json", Path.cwd() / ".claude"
    if moved := os.environ.get("CLAUDE_CONFIG_DIR", "").strip():
        folder = Path(moved).expanduser().absolute()
        return folder / ".claude.json", folder
    return Path.home() / ".claude.json", Path.home() / ".claude"


def _desktop_settings() -> Path:
    variable, place = {
        "darwin": ("", "Library/Application Support"),
        "win32": ("APPDATA", "AppData/Roaming"),
    }.get(sys.platform, ("XDG_CONFIG_HOME", ".config"))
    usual = Path(os.environ.get(variable) or Path.home() / place) / _DESKTOP_FILE
    # Windows gives a packaged app its own copy of %APPDATA%. A file there hides the usual one,
    # which the app reads only while it has none.
    local = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    packages = sorted(local.glob("Packages/Claude_*")) if variable == "APPDATA" else []
    files = [*(package / "LocalCache/Roaming" / _DESKTOP_FILE for package in packages), usual]
    return min(files, key=lambda file: (not file.is_file(), not file.parent.is_dir()))


def _server(what: str, path: Path, force: bool) -> _Change:
    old = user_files.read_bytes(path)
    settings = user_files.parse_settings(path, old)
    servers = settings.setdefault(SERVERS, {})
    found = servers.get(_NAME)
    if found and not _is_ours(found) and not force:
        return _Change(what, path, skipped=f"another server is named {_NAME}; {_FORCE}")
    entry: dict[str, Any] = dict(found) if _is_ours(found) else {}
    entry |= {"command": sys.executable, "args": _ARGS}
    if os.environ.get("COUNCIL_HOME", "").strip():  # an app does not start from this shell
        entry["env"] = entry.get("env", {}) | {"COUNCIL_HOME": str(Settings.load().data_dir)}
    if source := sources_in(os.environ):
        kept = {name: v for name, v in entry.get("env", {}).items() if name not in KEY_VARIABLES}
        entry["env"] = kept | source
    if entry == found:
        return _Change(what, path)
    servers[_NAME] = entry
    return _Change(what, path, old, user_files.dump_settings(settings), bool(found))


def _is_ours(entry: Any) -> bool:
    """As this wrote it, or as `council mcp` by hand."""
    if not isinstance(entry, dict) or not isinstance(entry.get("env", {}), dict):
        return False
    by_hand = Path(str(entry.get("command"))).stem == "council" and entry.get("args") == ["mcp"]
    return by_hand or entry.get("args") == _ARGS


def _skill(path: Path, force: bool) -> _Change:
    what, old = "Skill", user_files.read_bytes(path)
    new = _sealed((files("council.clients.mcp") / "skill.md").read_text(encoding="utf-8"))
    if old == new:
        return _Change(what, path)
    if old and not force and old != _sealed(old.decode(errors="replace").partition(_SEAL)[0]):
        return _Change(what, path, skipped=f"it is your own, or you have edited it; {_FORCE}")
    return _Change(what, path, old, new, bool(old))


def _sealed(text: str) -> bytes:
    return f"{text}{_SEAL}{text_hash(text)[:16]} -->\n".encode()
