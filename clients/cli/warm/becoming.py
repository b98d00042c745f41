"""Turns a fork of the warm process into the command that asked for it."""

import fcntl
import io
import marshal
import os
import signal
import socket
import sys
import tempfile
import time
from typing import NoReturn

from council.clients.cli.warm.line import GO, MOST_FILES, receive_number, send_number

# The streams that the warm process began with would close the command's if they were collected.
_first_streams = sys.stdin, sys.stdout, sys.stderr


def serve_command(line: socket.socket) -> NoReturn:
    """In a fork, which alone sees the command's keys. It forks again, to tell how that one ends.

    So a command never depends on the warm process, which may leave meanwhile.
    """
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        received = socket.recv_fds(line, len(GO), MOST_FILES + 2)[1]
        job = marshal.loads(line.recv(receive_number(line), socket.MSG_WAITALL))
        if command := os.fork():
            for file in received:
                os.close(file)
            send_number(line, os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
        else:
            _run(line, received, *job)
    finally:
        os._exit(1)


def _run(
    line: socket.socket,
    received: list[int],
    argv: list[str],
    env: dict[str, str],
    numbers: list[int],
    group: int | None,
) -> None:
    from council.clients.cli.main import main

    try:
        line = socket.socket(fileno=_moved(line.detach(), above=numbers[-1]))
        lifeline, folder, *files = [_moved(file, above=numbers[-1]) for file in received]
        _die_with(lifeline)
        if group is None:
            os.setsid()
        else:  # the terminal's signals, and a shell's job control, then reach it directly
            os.setpgid(0, group)
        os.fchdir(folder)
        os.close(folder)
        for number, file in zip(numbers, files, strict=True):
            os.dup2(file, number)
            os.close(file)
        _take_on(argv, env)
    except BaseException:
        line.shutdown(socket.SHUT_RDWR)  # the command then runs by itself
        raise
    with line:
        send_number(line, os.getpid())
        if not line.recv(len(GO)):
            return  # it has stopped waiting, and runs by itself
    main()


def _moved(file: int, above: int) -> int:
    moved = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, above + 1)
    os.close(file)
    return moved


def _die_with(lifeline: int) -> None:
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _take_on(argv: list[str], env: dict[str, str]) -> None:
    sys.argv = argv
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        like = getattr(sys, name)
        stream = io.TextIOWrapper(
            open(number, "wb" if number else "rb", closefd=False),  # noqa: SIM115
            like.encoding,
            like.errors,
            newline="\n",
            line_buffering=name == "stderr" or like.write_through or os.isatty(number),
        )
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
