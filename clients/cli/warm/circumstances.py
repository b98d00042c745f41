"""What a fork inherits, or has read already, and so cannot take from the command that it runs.

A command uses only a warm process that is like it in all of this.
"""

import os
import sys
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

_STATUS = ("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp")
_SETTINGS = ("Umask", "Cpus_allowed:", "SigIgn", "SigBlk")
_READ_AT_START = ("PYTHON", "PYDANTIC_", "LC_", "LD_", "OPENSSL_", "PROTOCOL_BUFFERS_")


def confinement(pid: int) -> list[str]:
    """Its user and its sandbox, which a command must not leave by way of the warm process."""
    process = Path(f"/proc/{pid}")
    root = (process / "root").stat()
    label = process / "attr/current"
    try:
        security = label.read_text()
    except OSError:  # the kernel has no security module
        security = ""
    return [
        *_status(process, _STATUS),
        *sorted(str(link.readlink()) for link in (process / "ns").iterdir()),
        (process / "cgroup").read_text(),
        f"{root.st_dev} {root.st_ino}",
        security,
    ]


def can_be_served() -> bool:
    """Not if its code depends on its folder, or under the flag that Landlock needs."""
    paths = (os.environ.get("PYTHONPATH") or os.sep).split(os.pathsep)
    is_free = _status(Path("/proc/self"), ("NoNewPrivs",)) == ["NoNewPrivs:\t0"]
    return is_free and all(path.startswith(os.sep) for path in paths)


def has_terminal() -> bool:
    return Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[4] != b"0"


def interpreter() -> list[str]:
    """With its options."""
    options = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv)]
    return [sys.executable, *(word for word in options if word not in ("-c", "-m", "-P"))]


def starting_environment(env: Mapping[str, str]) -> dict[str, str]:
    """It holds no key."""
    return {
        name: value
        for name, value in env.items()
        if name in ("HOME", "LANG", "LANGUAGE") or name.startswith(_READ_AT_START)
    }


def name_of_kind() -> str:
    """The same for every command that one warm process can serve."""
    own = Path("/proc/self")
    facts = [
        confinement(os.getpid()),
        _status(own, _SETTINGS),
        (own / "limits").read_text(),
        os.getpriority(os.PRIO_PROCESS, 0),
        has_terminal() and os.getsid(0),  # only within a session can a fork have the terminal
        interpreter(),
        os.path.realpath(__file__),
        sorted(starting_environment(os.environ).items()),
    ]
    return sha256(ascii(facts).encode()).hexdigest()[:16]


def _status(process: Path, names: tuple[str, ...]) -> list[str]:
    lines = (process / "status").read_text(errors="replace").splitlines()
    return [line for line in lines if line.startswith(names)]
