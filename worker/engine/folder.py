"""The engine's folder: what commands and the supervisor share, and the locks that guard it.

The system drops a lock when its holder dies, however it dies, so no lock is ever stale.
"""

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from council.store.atomic import replacing
from council.worker.locks import is_locked, try_lock

HOST = "127.0.0.1"
MAX_LOG_BYTES = 1024 * 1024
CONTROL_SECONDS = 30
POLL_SECONDS = 0.01


class KeptLocked(TimeoutError):
    """The control lock. It is no CouncilError, which would make the supervisor load pydantic."""


@dataclass
class State:
    pid: int | None = None
    ready: bool = False
    port: int | None = None
    ui_port: int | None = None
    pinned: bool = False
    idle_seconds: float = 300
    epoch: int = 0
    """Counts stops. A lease from an earlier epoch is void."""

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"


class EngineFolder:
    """State and leases are changed only while `control_lock` is held, and it is held briefly."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.control_lock = path / "control.lock"
        self.server_lock = path / "server.lock"
        self.supervisor_lock = path / "supervisor.lock"
        self.database = path / "temporal.db"
        self.unfinished = path / "database-unfinished"
        """Exists from before the database is made until it first serves."""
        self.log = path / "engine.log"
        self.leases = path / "users"
        self._state = path / "state.json"

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        self.leases.mkdir(exist_ok=True)

    @contextmanager
    def control(self) -> Iterator[State]:
        deadline = time.monotonic() + CONTROL_SECONDS
        while (lock := try_lock(self.control_lock)) is None:
            if time.monotonic() > deadline:
                raise KeptLocked
            time.sleep(POLL_SECONDS)
        with lock:
            yield self.read()

    def read(self) -> State:
        try:
            return State(**json.loads(self._state.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return State()  # nothing of value is lost: a server that it named is found as a stray

    def write(self, state: State) -> None:
        with replacing(self._state, sync=False) as draft:
            draft.write_text(json.dumps(asdict(state)))

    @contextmanager
    def lease(self, state: State) -> Iterator[None]:
        """One command's use of the engine."""
        path = self.leases / f"{state.epoch}-{os.getpid()}-{uuid.uuid4().hex}"
        file = try_lock(path)
        assert file is not None, "nobody else knows this name"
        try:
            yield
        finally:
            file.close()
            with suppress(OSError):
                path.unlink()

    def count_users(self, state: State) -> int:
        """Also clears away the leases of commands that were killed."""
        users = 0
        for path in self.leases.glob("*"):
            if is_locked(path):
                users += path.name.startswith(f"{state.epoch}-")
            else:
                path.unlink(missing_ok=True)
        return users

    def rotate_log(self, above: int = MAX_LOG_BYTES) -> None:
        """Keeps the end as engine.log.1. The server appends, so it can go on writing."""
        with suppress(FileNotFoundError), self.log.open("r+b") as log:
            size = log.seek(0, os.SEEK_END)
            if size > above:
                log.seek(max(0, size - MAX_LOG_BYTES))
                end = log.read(MAX_LOG_BYTES)
                log.truncate(0)
                self.log.with_suffix(".log.1").write_bytes(end)
