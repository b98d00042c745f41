"""The warm process: `python -m council.clients.cli.warm.server NAME`, in the engine's folder.

It leaves with the engine or its terminal, when no command has come for as long as the engine would
wait, and when the code has changed.
"""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

_BEGAN_NS = time.time_ns()
_TICK_SECONDS = 0.5


def main(name: str) -> None:
    from council.clients.cli.warm.line import FOLDER, address
    from council.clients.cli.warm.loading import load
    from council.worker.locks import try_lock

    engine = Path.cwd()
    (folder := engine / FOLDER).mkdir(mode=0o700, exist_ok=True)
    if not (lock := try_lock(folder / f"{name}.lock")):
        return
    load()
    (folder / name).unlink(missing_ok=True)
    with lock, socket.socket(socket.AF_UNIX) as listener:
        with address(folder, name) as path:
            listener.bind(path)
        try:
            _serve(engine, listener, lock.fileno())
        finally:
            for left in (name, f"{name}.lock"):
                (folder / left).unlink(missing_ok=True)


def _serve(engine: Path, listener: socket.socket, lock: int) -> None:
    from council.clients.cli.warm.becoming import serve_command
    from council.clients.cli.warm.circumstances import confinement, has_terminal
    from council.clients.cli.warm.line import peer_of_this_user
    from council.clients.cli.warm.loading import Loaded
    from council.worker.engine.folder import EngineFolder
    from council.worker.engine.processes import server_with_pid

    folder, loaded, own = EngineFolder(engine), Loaded(_BEGAN_NS), confinement(os.getpid())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombie
    listener.settimeout(_TICK_SECONDS)
    listener.listen()
    last_used = time.monotonic()
    while server_with_pid(folder, (state := folder.read()).pid):
        has_lost_terminal = os.getsid(0) != os.getpid() and not has_terminal()
        if has_lost_terminal or time.monotonic() - last_used > state.idle_seconds:
            return
        with suppress(OSError), listener.accept()[0] as line:
            if confinement(peer_of_this_user(line)) != own:
                continue
            if loaded.is_stale():
                return
            if not os.fork():
                listener.close()
                os.close(lock)
                serve_command(line)
            last_used = time.monotonic()


if __name__ == "__main__":
    main(sys.argv[1])
