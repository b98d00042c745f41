"""Turns a fork of the warm process into the command that asked for it."""

import fcntl
import io
import marshal
import os
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from council.clients.cli.main import main
from council.clients.cli.warm.line import GO, MOST_FILES, PASSED_ON, receive_number, send_number

# The streams that the warm process began with would close the command's if they were collected.
_first_streams = sys.stdin, sys.stdout, sys.stderr


def serve_command(line: socket.socket) -> NoReturn:
    """In a fork, which alone sees the command's keys. It forks again, and attends that one.

    So a command never depends on the warm process, which may leave meanwhile. Until the caller
    has answered the second GO, a failure only makes the command run by itself.
    """
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        line.sendall(GO)
        received = socket.recv_fds(line, len(GO), MOST_FILES + 2)[1]
        argv, env, numbers, group = marshal.loads(
            line.recv(receive_number(line), socket.MSG_WAITALL)
        )
        line = socket.socket(fileno=_moved(line.detach(), above=numbers[-1]))
        lifeline, folder, *files = [_moved(file, above=numbers[-1]) for file in received]
        os.fchdir(folder)
        os.close(folder)
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
        if group is None:
            os.setsid()
        else:  # the terminal, and a shell's job control, then reach the command directly
            os.setpgid(0, group)
        line.sendall(GO)
        if not line.recv(len(GO)):
            os._exit(0)
        if command := os.fork():
            for file in (lifeline, *files):
                os.close(file)
            _attend(line, command, has_own_group=group is None)
        line.close()
        _die_with(lifeline)
        for number, file in zip(numbers, files, strict=True):
            os.dup2(file, number)
            os.close(file)
        _take_on(argv, env)
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        _run()
    finally:
        os._exit(1)


def _run() -> None:
    """It ends as the interpreter would, but never returns to the warm process's loop."""
    try:
        main()
    except Exception:
        traceback.print_exc()
    except SystemExit as leaving:
        os._exit(leaving.code if isinstance(leaving.code, int) else 1)


def _attend(line: socket.socket, command: int, *, has_own_group: bool) -> NoReturn:
    told: list[int] = []

    def pass_signals_on() -> None:
        with suppress(OSError):
            while number := receive_number(line):
                told.append(number)
                # One that has come here too went to the whole group, and the command has it.
                if not signal.sigtimedwait([number], 0):
                    os.kill(command, number)

    threading.Thread(target=pass_signals_on, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    with suppress(OSError):
        send_number(line, code)
    # What ended it may have been meant for the caller's whole group, which its children are not in.
    if has_own_group and (code < 0 or code - 128 in told):
        os.killpg(0, code - 128 if code > 0 else signal.SIGKILL)
    os._exit(0)


def _moved(file: int, above: int) -> int:
    moved = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, above + 1)
    os.close(file)
    return moved


def _die_with(lifeline: int) -> None:
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        os.read(lifeline, 1)  # which returns only if it has closed already
        os._exit(1)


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
