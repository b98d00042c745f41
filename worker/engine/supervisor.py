"""A small process beside the server, which stops it when idle and keeps its log short.

It never starts a server, and any command replaces a supervisor that has died.
"""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from council.worker.engine import processes, server
from council.worker.engine.folder import EngineFolder
from council.worker.locks import is_locked, try_lock

_TICK_SECONDS = 0.5


def ensure_supervisor(folder: EngineFolder, env: Mapping[str, str]) -> None:
    """Of two that start at once, the second finds the lock taken and leaves."""
    if not is_locked(folder.supervisor_lock):
        command = [sys.executable, "-P", "-m", "council.worker.engine.supervisor"]
        processes.spawn(command, folder, env)


def _supervise(folder: EngineFolder, lock: BinaryIO) -> None:
    watched: psutil.Process | None = None
    last_change, idle_since = 0, time.monotonic()
    while _is_in_place(folder, lock):
        # A full disk or a suspended command must not end the watch.
        with suppress(OSError), folder.control() as state:
            watched = processes.server_with_pid(folder, state.pid)
            users = folder.count_users(state)
            change = folder.leases.stat().st_mtime_ns  # shows users that came and went unseen
            if users or state.pinned or change != last_change:
                last_change, idle_since = change, time.monotonic()
            if not users and (
                watched is None
                or (not state.pinned and time.monotonic() - idle_since >= state.idle_seconds)
            ):
                server.shut_down(folder, state)
                lock.close()  # before the next user can look for a supervisor
                return
            folder.rotate_log()
        time.sleep(_TICK_SECONDS)
    processes.end([watched] if watched else [])  # its home was deleted or moved


def _is_in_place(folder: EngineFolder, lock: BinaryIO) -> bool:
    try:
        return os.path.samestat(folder.supervisor_lock.stat(), os.fstat(lock.fileno()))
    except OSError:
        return False


def main() -> None:
    folder = EngineFolder(Path.cwd())
    with folder.control():  # commands test the supervisor's lock by taking it
        lock = try_lock(folder.supervisor_lock)
    if lock is not None:
        with lock:
            _supervise(folder, lock)


if __name__ == "__main__":
    main()
