"""Starts processes that outlive their command, and recognises and ends the server."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO

import psutil

from council.worker.engine.folder import POLL_SECONDS, EngineFolder

# A list of what may pass, because a provider's key can have any name.
_INHERITED = {
    *("PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE"),
    *("SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
}
_SERVER_SETTINGS = {
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    "GOGC": "300",  # less of its time goes to collecting garbage, up to the limit below
    "GOMEMLIMIT": "1GiB",
}
_EXIT_SECONDS = 10


def spawn(
    command: Sequence[str],
    folder: EngineFolder,
    env: Mapping[str, str],
    lock: BinaryIO | None = None,
) -> int:
    """The process keeps `lock` for as long as it lives, on systems that can hand one on."""
    flags, handed_on = 0, [lock.fileno()] if lock else []
    if sys.platform == "win32":
        flags, handed_on = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP, []
    inherited = {k: v for k, v in {**os.environ, **env}.items() if k.upper() in _INHERITED}
    with folder.log.open("ab") as log:
        process = subprocess.Popen(
            command,
            cwd=folder.path,
            env={**inherited, **_SERVER_SETTINGS},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=handed_on,
            start_new_session=True,
            creationflags=flags,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    return process.pid


def server_with_pid(folder: EngineFolder, pid: int | None) -> psutil.Process | None:
    """Known by its arguments and folder: pids are reused, and start times move with the clock."""
    if pid is None:
        return None
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        ours = {"start-dev", folder.database.name} <= set(process.cmdline())
        if ours and folder.path.samefile(process.cwd() or os.devnull):
            return process
    return None


def all_servers(folder: EngineFolder) -> list[psutil.Process]:
    """Includes one whose command was killed before it could write the pid down."""
    return [server for pid in psutil.pids() if (server := server_with_pid(folder, pid))]


def listener(server: psutil.Process, port: int) -> int | None:
    """The pid that listens on `port`: the server's, or its child's if it is a wrapper script."""
    with suppress(psutil.Error):
        if any(
            connection.status == psutil.CONN_LISTEN and connection.laddr[1:] == (port,)
            for connection in server.net_connections("tcp")
        ):
            return server.pid
        return next(filter(None, (listener(child, port) for child in server.children())), None)
    return None


def end(servers: Sequence[psutil.Process]) -> None:
    """Its database is safe against a kill, and a polite stop would add two seconds."""
    for server in servers:
        with suppress(psutil.NoSuchProcess):
            server.kill()
    deadline = time.monotonic() + _EXIT_SECONDS
    while any(map(_is_alive, servers)) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
