"""Starts the product's processes by forking one that has already imported it.

Imports are most of a short process's time. A forked process is as real as any other: it has its
own id, streams, folder and environment, and takes any signal. Run as a script, this starts its
arguments in that way, for callers that need a child of their own.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from importlib import import_module
from pathlib import Path

MAIN = "from council.clients.cli.main import main; main()"
_MODULES = ("council.clients.api.background", "council.clients.mcp")
PlainPopen = subprocess.Popen
_starting = threading.Lock()
_address = None


def address():
    """Of the process that forks. It starts on first use, and ends with this one."""
    global _address
    with _starting:
        if _address is None:
            folder = tempfile.TemporaryDirectory(prefix="council-fork-")
            path = str(Path(folder.name, "socket"))
            with socket.create_server(path, family=socket.AF_UNIX) as listener:
                command = [sys.executable, "-P", __file__, path, str(listener.fileno())]
                parent = PlainPopen(
                    command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env={}
                )
            atexit.register(folder.cleanup)
            atexit.register(parent.communicate)
            _address = path
    return _address


def share(theirs):
    """Has this process use the one that another has started."""
    global _address
    _address = theirs


def _python_path(env):
    return [folder for folder in str(env.get("PYTHONPATH", "")).split(os.pathsep) if folder]


def _job(command, env):
    """None for what must start afresh."""
    words = [str(word) for word in command] if isinstance(command, list | tuple) else []
    has_options = any(name.startswith("PYTHON") for name in env.keys() - {"PYTHONPATH"})
    has_other_code = any(Path(folder, "council").exists() for folder in _python_path(env))
    if words[:1] != [sys.executable] or has_options or has_other_code:
        return None
    words = words[2:] if words[1:2] == ["-P"] else words[1:]
    return words if words[:2] in [["-c", MAIN], *(["-m", name] for name in _MODULES)] else None


class Popen(PlainPopen):
    """Takes the place of `subprocess.Popen`."""

    _line = None

    def __init__(self, args, *more, **options):
        self._env = dict(os.environ if options.get("env") is None else options["env"])
        is_asyncios = options.get("bufsize") == 0  # which waits for a child by its id
        self._job, self._options = not is_asyncios and _job(args, self._env), options
        super().__init__(args, *more, **options)

    def _get_handles(self, *streams):
        self._ends = super()._get_handles(*streams)
        return self._ends

    def _execute_child(self, *arguments):
        if not self._job:
            return super()._execute_child(*arguments)
        theirs = [self._ends[0], self._ends[3], self._ends[5]]
        streams = [number if end == -1 else end for number, end in enumerate(theirs)]
        folder = str(Path(self._options.get("cwd") or ".").absolute())
        job = [self._job, self._env, folder, self._options.get("start_new_session")]
        self._line = socket.socket(socket.AF_UNIX)
        self._line.connect(address())
        socket.send_fds(self._line, [b"!"], streams)
        self._line.sendall(json.dumps(job, default=str).encode() + b"\n")
        self.pid = int(self._line.recv(8, socket.MSG_WAITALL))
        self._close_pipe_fds(*self._ends)
        self._ended = threading.Event()
        threading.Thread(target=self._await_end, daemon=True).start()
        return None

    def _await_end(self):
        with self._line:
            self.returncode = int(self._line.recv(8, socket.MSG_WAITALL))
        self._ended.set()

    def poll(self):
        return self.returncode if self._line else super().poll()

    def wait(self, timeout=None):
        if not self._line:
            return super().wait(timeout)
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


def _import_all():
    from council.clients.cli.warm.loading import rehearse

    for folder in ("clients", "protocols", "worker", "activities", "projections", "store"):
        package = import_module(f"council.{folder}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", ".env", ".background")):
                import_module(module.name)
    for name in ("alembic.command", "psycopg", "sqlalchemy.dialects.postgresql", "httpcore"):
        import_module(name)
    rehearse()
    gc.freeze()


def _serve(listener):
    import select

    _import_all()
    lines, (woken, wake) = {}, os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while 0 not in (ready := select.select([0, woken, listener], [], [])[0]):
        if woken in ready:
            os.read(woken, 4096)
        while lines and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with lines.pop(ended[0]) as line:
                _tell(line, os.waitstatus_to_exitcode(ended[1]))
        if listener in ready:
            line = listener.accept()[0]
            streams = socket.recv_fds(line, 1, 3)[1]
            with line.makefile() as text:
                job = text.readline()
            if job and not (pid := os.fork()):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for each in (listener, line, *lines.values()):
                    each.close()
                _become(streams, *json.loads(job))
            for stream in streams:
                os.close(stream)
            if job:
                lines[pid] = line
                _tell(line, pid)
    os._exit(0)


def _tell(line, number):
    try:
        line.sendall(b"%8d" % number)
    except OSError:  # whoever asked has been killed
        return


def _become(streams, words, env, folder, new_session):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    for stream in streams:
        os.close(stream)
    for stream in (sys.stdout, sys.stderr):
        stream.detach().detach()
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    if new_session:
        os.setsid()
    os.chdir(folder)
    os.environ.update(env)
    sys.path[:0] = _python_path(env)
    sys.argv, code = [words[0], *words[2:]], 0
    try:
        if words[0] == "-c":
            exec(words[1])
        else:
            runpy.run_module(words[1], run_name="__main__")
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        code = traceback.format_exc()
    if isinstance(code, str):
        print(code, file=sys.stderr)
    sys.stdout.flush()
    os._exit(1 if isinstance(code, str) else code)


if __name__ == "__main__":
    _address, subprocess.Popen = sys.argv[1], Popen
    if sys.argv[2].isdigit():
        _serve(socket.socket(fileno=int(sys.argv[2])))
    sys.exit(Popen([sys.executable, *sys.argv[2:]]).wait())
