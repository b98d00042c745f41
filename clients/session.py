"""What the runs of one `Council` share. Each part is opened only when it is first needed."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from council.activities.call_control import CallControl
from council.activities.waiting import first_of
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.store.store import Store
from council.worker.config.settings import Settings
from council.worker.telemetry.follower import stop_following
from council.worker.telemetry.signals import attach_telemetry

if TYPE_CHECKING:
    from filelock import BaseFileLock
    from temporalio.client import Client

    from council.activities.providers.gateway import Gateway


class TemporalConnection:
    """A Temporal client, kept in a task of its own. The task ends if the engine is lost."""

    def __init__(self, session: "Session", *, embedded: bool) -> None:
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._keep(session, embedded))

    async def client(self) -> "Client":
        (await first_of(self.task, self._ready)).result()
        return self._ready.result()

    async def _keep(self, session: "Session", embedded: bool) -> None:
        from council.worker.temporal import connect_to_service, embedded_client

        if embedded:
            async with embedded_client(session.settings, session.notify) as client:
                self._ready.set_result(client)
                await asyncio.Event().wait()
        self._ready.set_result(await connect_to_service(session.settings))
        await asyncio.Event().wait()


class Session:
    def __init__(
        self, settings: Settings, notify: Callable[[str], None], confirm: Callable[[str], bool]
    ) -> None:
        self.settings = settings
        self.confirm = confirm
        self.notify = notify
        self.drives: dict[str, asyncio.Task[None]] = {}
        """By run, the task that sees it through."""
        self.calls: dict[str, CallControl] = defaultdict(CallControl)
        """By run, for the worker that is hosted here."""
        self.answering: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By run, held while an answer to its gate is on its way."""
        self._links: dict[bool, TemporalConnection] = {}

    @cached_property
    def store(self) -> Store:
        store = Store(self.settings.store_url)
        attach_telemetry(store)
        return store

    @cached_property
    def gateway(self) -> "Gateway":
        from council.activities.providers.gateway import Gateway

        config = self.settings.config()
        return Gateway(config.providers, self.settings.env, prices=config.prices)

    def link(self, request: Request | None) -> TemporalConnection:
        """To the Temporal that holds this run; with no run, to the one that a new run would use."""
        embedded = not (request.queue if request else self.settings.temporal_address)
        if embedded not in self._links or self._links[embedded].task.done():
            self._links[embedded] = TemporalConnection(self, embedded=embedded)
        return self._links[embedded]

    def host_file(self, run_id: str, suffix: str) -> Path:
        return self.settings.data_dir / "hosts" / f"{run_id}{suffix}"

    def try_host(self, run_id: str) -> "BaseFileLock | None":
        """The lock that a process holds while it hosts the run's worker, if it was free."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.host_file(run_id, ".lock"), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        except OSError as error:
            raise CouncilError(
                "CANNOT_WRITE",
                f"Cannot write in {self.settings.data_dir}: {error.strerror}.",
                "Make it writable, or set COUNCIL_HOME to a folder that is.",
            ) from None
        return lock

    def is_paused(self, request: Request) -> bool:
        """Of an unfinished run: whether it is on the embedded engine and nothing hosts it."""
        if request.queue or self.is_hosted(request.run_id):
            return False
        from council.worker.locks import is_locked

        log = self.host_file(request.run_id, ".log")
        return not (log.exists() and is_locked(log))  # by a background process that is starting

    def is_hosted(self, run_id: str) -> bool:
        if lock := self.try_host(run_id):
            lock.release()
        return lock is None

    async def close(self) -> None:
        for tasks in (list(self.drives.values()), [link.task for link in self._links.values()]):
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if "gateway" in vars(self):
            await self.gateway.aclose()
        if "store" in vars(self):
            if self.store.listeners:
                await asyncio.to_thread(stop_following, self.store)
            self.store.close()
