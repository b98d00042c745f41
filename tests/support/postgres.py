"""A real PostgreSQL server on a free loopback port, installed first if the machine has none.

with Postgres() as server:
    url = server.database()
"""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from functools import cache
from pathlib import Path

import psycopg

from council.worker.engine.server import free_port
from deploy.local.programs import find

DATABASES = ("sqlite", "postgres")
_START_SECONDS = 60


class Postgres:
    """Its data is in a temporary folder, which goes when it is closed."""

    def __init__(self):
        self.port = free_port()
        self._process = None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="council-postgres-"))
        try:
            self._account = _account(self._folder)
            self._bin = _programs(self._folder / "programs" if self._account else None)
            options = ["-D", "data", "-U", "council", "-A", "trust", "-E", "UTF8"]
            if self._spawn(self._bin / "initdb", *options, "--no-locale", "--no-sync").wait():
                raise RuntimeError(f"initdb failed: {self._log()}")
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def pid(self):
        return self._process.pid

    def url(self, database="postgres"):
        return f"postgresql://council@127.0.0.1:{self.port}/{database}"

    def database(self):
        """The URL of a new, empty database."""
        name = f"store_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        # Without fsync a commit still outlives the server's crash, though not the machine's.
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        options = [word for setting in settings for word in ("-c", setting)]
        self._process = self._spawn(self._bin / "postgres", "-D", "data", "-p", self.port, *options)
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                return psycopg.connect(self.url(), connect_timeout=5).close()
            except psycopg.OperationalError:
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"PostgreSQL did not start: {self._log()}") from None
                time.sleep(0.05)

    def stop(self):
        """As in a crash: connections are dropped, and the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _spawn(self, *command):
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=self._folder,
                env={"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

    def _log(self):
        return (self._folder / "log").read_text(errors="replace")[-2000:]


@cache
def shared_postgres():
    """One server for all the tests of a process. A test that stops it must start it again."""
    server = Postgres().__enter__()
    atexit.register(server.close)
    return server


def store_url(kind, folder):
    """Of a new store, for tests that run on each of `DATABASES`."""
    return shared_postgres().database() if kind == "postgres" else f"sqlite:///{folder}/store.db"


def _account(folder):
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _programs(public_copy):
    if debian := sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True):
        return debian[0].parent
    return find("postgres", "postgresql", "17", public_copy=public_copy).parent
