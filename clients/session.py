"""What the runs of one `Council` share. Each part is opened only when it is first needed."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from council.activities.call_control import CallControl
from council.activities.waiting import cancel_all, first_of
from council.store.store import Store
from council.worker.config.settings import Settings
from council.worker.config.store_key import store_key
from council.worker.once import opened_once
from council.worker.telemetry.attach import attach_telemetry
from council.worker.telemetry.follower import stop_following

if TYPE_CHECKING:
    from temporalio.client import Client

    from council.activities.providers.gateway import Gateway


class TemporalConnection:
    """A Temporal client, kept in a task of its own. The task ends if the engine is lost."""

    def __init__(self, opening: "AbstractAsyncContextManager[Client]") -> None:
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._keep(opening))

    async def client(self) -> "Client":
        (await first_of(self.task, self._ready)).result()
        return self._ready.result()

    async def _keep(self, opening: "AbstractAsyncContextManager[Client]") -> None:
        async with opening as client:
            self._ready.set_result(client)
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
        self.connections: dict[type, TemporalConnection] = {}
        """By the kind of deployment."""

    @opened_once
    def store_key(self) -> bytes | None:
        return store_key(self.settings.env)

    @opened_once
    def store(self) -> Store:
        store = Store(self.settings.store_url, self.store_key)
        attach_telemetry(store)
        return store

    @opened_once
    def gateway(self) -> "Gateway":
        from council.activities.providers.gateway import Gateway

        config = self.settings.config()
        return Gateway(config.providers, self.settings.env, prices=config.prices)

    @property
    def hosts_dir(self) -> Path:
        return self.settings.data_dir / "hosts"

    def host_file(self, run_id: str, suffix: str) -> Path:
        return self.hosts_dir / f"{run_id}{suffix}"

    def is_driving(self, run_id: str) -> bool:
        """Whether this process is seeing that run through."""
        return bool((drive := self.drives.get(run_id)) and not drive.done())

    async def stop_drives(self) -> bool:
        """Says whether any was under way."""
        return await cancel_all(self.drives.values())

    async def close(self) -> None:
        await self.stop_drives()
        await cancel_all(connection.task for connection in self.connections.values())
        if "gateway" in vars(self):
            await self.gateway.aclose()
        if "store" in vars(self):
            if self.store.listeners:
                await asyncio.to_thread(stop_following, self.store)
            self.store.close()
