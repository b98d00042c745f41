"""The socket between a command and the warm process."""

import os
import signal
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER = "warm"
"""Inside the engine's, which only its owner can enter."""
MOST_FILES = 200
GO = b"!"
PASSED_ON = {
    *(signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH),
}
_NUMBER = struct.Struct("i")
_CREDENTIALS = struct.Struct("iII")


@contextmanager
def address(folder: Path, name: str) -> Iterator[str]:
    """By way of the open folder, since a socket's path can have only 107 bytes."""
    opened = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{opened}/{name}"
    finally:
        os.close(opened)


def peer_of_this_user(line: socket.socket) -> int:
    """The id of the process at the other end."""
    said = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, user, _ = _CREDENTIALS.unpack(said)
    if user != os.geteuid():
        raise PermissionError("another user is at the other end")
    return int(pid)


def send_number(line: socket.socket, number: int) -> None:
    line.sendall(_NUMBER.pack(number))


def receive_number(line: socket.socket) -> int:
    if len(said := line.recv(_NUMBER.size, socket.MSG_WAITALL)) < _NUMBER.size:
        raise ConnectionResetError
    return int(_NUMBER.unpack(said)[0])
