"""Hands this command to the warm process, and stands in for it until it ends."""

import _thread
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from council.clients.cli.warm.circumstances import has_terminal
from council.clients.cli.warm.line import (
    GO,
    MOST_FILES,
    PASSED_ON,
    address,
    peer_of_this_user,
    receive_number,
    send_number,
)

_PATIENCE_SECONDS = 1


def hand_over(folder: Path, name: str) -> None:
    """Returns only if the command has not begun, and so may still be run here."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as line:
        line.settimeout(_PATIENCE_SECONDS)
        with address(folder, name) as path:
            line.connect(path)
        peer_of_this_user(line)
        files, group = _inherited_files(), os.getpgrp() if has_terminal() else None
        # Streams sent to a process that is stuck would stay open, and keep their reader waiting.
        if files[:3] != [0, 1, 2] or len(files) > MOST_FILES or not line.recv(len(GO)):
            return
        job = marshal.dumps((sys.argv, dict(os.environ), files, group))
        # The command is killed when the pipe closes, which it does however this process ends.
        lifeline, _held = os.pipe()
        socket.send_fds(line, [GO], [lifeline, os.open(".", os.O_PATH), *files])
        send_number(line, len(job))
        line.sendall(job)
        if not line.recv(len(GO)):
            return
        line.settimeout(None)
        _stand_in(line)


def _inherited_files() -> list[int]:
    """The three streams, and such as the shell opens for `<(...)`."""
    numbers = []
    for entry in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # the listing's own
            numbers += [int(entry.name)] * os.get_inheritable(int(entry.name))
    return sorted(numbers)


def _stand_in(line: socket.socket) -> NoReturn:
    def pass_signals_on() -> None:
        with suppress(OSError):
            while True:
                send_number(line, signal.sigwait(PASSED_ON))

    signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
    try:
        line.sendall(GO)
        _thread.start_new_thread(pass_signals_on, ())
        code = receive_number(line)
    except OSError:
        code = -signal.SIGKILL
    if code < 0:  # so that the caller sees the same death
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        signal.raise_signal(-code)
    os._exit(code)
