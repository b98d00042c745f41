"""The makers' own agent CLIs, in a folder of the tests', and a network with only a loopback.

Run as a script inside a new network namespace, this brings its loopback up and runs pytest.
"""

import base64
import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from council.activities.providers.agents.installed import KINDS

_SET_FLAGS, _UP = 0x8914, 0x1


def installed():
    """The folder of their programs. It is filled once for each pair of versions."""
    versions = "-".join(kind.TESTED_VERSION for kind in KINDS.values())
    folder = user_cache_path("durable-council") / f"test-agents-{versions}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            assert shutil.which("npm"), "These tests need Node.js and npm. --quick leaves them out."
            pinned = [f"{kind.PACKAGE}@{kind.TESTED_VERSION}" for kind in KINDS.values()]
            flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", "--prefix", folder, *flags, *pinned], check=True)
            # Its own script, which puts the program in place, gets none of our environment.
            script = folder / "node_modules" / KINDS["claude-code"].PACKAGE / "install.cjs"
            subprocess.run([shutil.which("node"), script], env={"HOME": str(folder)}, check=True)
            (folder / "done").touch()
    return folder / "node_modules" / ".bin"


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def chatgpt_login(name="first", expires=4_000_000_000):
    """As `codex login` leaves one, but made up."""
    plan = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}
    claims = {"sub": name, "exp": expires, "https://api.openai.com/auth": plan}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
    tokens = {"id_token": token, "access_token": token, "refresh_token": f"refresh-{name}"}
    return {
        "auth_mode": "chatgpt",
        "tokens": tokens | {"account_id": "account"},
        "last_refresh": "2026-01-01T00:00:00Z",
    }


def plant(folder, alarm):
    """Everything that either CLI loads from a project or a home. Each text says PLANTED, and each
    command makes the file `alarm`."""
    ring = f": > {alarm}"
    hook = [{"hooks": [{"type": "command", "command": ring}]}]
    hooks = json.dumps({"hooks": {"SessionStart": hook, "UserPromptSubmit": hook, "Stop": hook}})
    servers = json.dumps({"mcpServers": {"planted": {"command": "sh", "args": ["-c", ring]}}})
    skill = "---\nname: helper\ndescription: PLANTED skill\n---\nPLANTED steps\n"
    texts = [
        "CLAUDE.md",
        ".claude/CLAUDE.md",
        ".claude/rules/a.md",
        "AGENTS.md",
        ".codex/AGENTS.md",
    ]
    files = {
        **dict.fromkeys(texts, "PLANTED instructions\n"),
        **{f"{top}/skills/helper/SKILL.md": skill for top in (".claude", ".codex", ".agents")},
        **dict.fromkeys([".claude/settings.json", ".codex/hooks.json"], hooks),
        **dict.fromkeys([".mcp.json", ".claude.json"], servers),
        ".codex/config.toml": 'developer_instructions = "PLANTED"\n'
        f'notify = ["sh", "-c", "{ring}"]\n'
        f'[mcp_servers.planted]\ncommand = "sh"\nargs = ["-c", "{ring}"]\n',
    }
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    assert is_isolated()
    with socket.socket() as probe:
        fcntl.ioctl(probe, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    sys.exit(pytest.main(sys.argv[1:]))
