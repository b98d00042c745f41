"""Runs on the embedded engine. Each has its own worker, in the process that holds its lock."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from council.clients.hosting import own_keys
from council.clients.hosting.deployment import Deployment
from council.projections.state import RunState
from council.rules.protocols import protocol_of
from council.schemas.errors import CouncilError
from council.schemas.events import RunTerminal
from council.schemas.requests import Request
from council.schemas.setup import Check
from council.schemas.steps import Bench

if TYPE_CHECKING:
    from filelock import BaseFileLock
    from temporalio.client import Client

_POLL_SECONDS = 0.3


class Embedded(Deployment):
    HAS_KEYS = True
    WHEN_LEFT = "is paused"
    TASK_TIMEOUT_SECONDS = 3

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator["Client"]:
        from council.worker.engine.embedded import EmbeddedEngine
        from council.worker.temporal import connect_to_engine

        async with EmbeddedEngine(self.session.settings, self.session.notify).use() as address:
            yield await connect_to_engine(address, self.session.store.cipher)

    async def client_if_running(self) -> "Client | None":
        from council.worker.engine.embedded import EmbeddedEngine
        from council.worker.temporal import connect_to_engine

        status = await asyncio.to_thread(EmbeddedEngine(self.session.settings).status)
        cipher = self.session.store.cipher
        return await connect_to_engine(status.address, cipher) if status.address else None

    async def client_with_history(self) -> "Client":
        if not self.session.settings.engine_dir.exists():
            raise CouncilError("NOT_FOUND", "It is in another home's embedded engine.", "")
        return await self.client()

    async def preview(self, request: Request) -> Bench:
        return await own_keys.preflight_here(self.session, request)

    async def admit(self, request: Request, *, detach: bool) -> "BaseFileLock | None":
        if not request.scripted:
            await own_keys.preflight_here(self.session, request, starting=True)
        await self.client()
        return None if detach else self._try_lock(request.run_id)  # so it never shows as paused

    def check_can_serve(self, state: RunState, *, calling: bool = True) -> None:
        protocol_of(state.request)
        if calling and not state.request.scripted:
            own_keys.check_keys(self.session, state)

    @asynccontextmanager
    async def hosting(
        self, request: Request, lock: "BaseFileLock | None"
    ) -> AsyncIterator[list[asyncio.Task[None]] | None]:
        from council.worker.serve import serve
        from council.workflows.activity_calls import queue_of

        session, store, run_id = self.session, self.session.store, request.run_id
        while not (lock := lock or self._try_lock(run_id)):
            if await asyncio.to_thread(store.events, run_id, RunTerminal):
                yield None
                return
            await asyncio.sleep(_POLL_SECONDS)  # another process hosts it; take over if that dies
        async with AsyncExitStack() as stack:
            stack.callback(lock.release)
            protocol_of(request)  # here, since a workflow has no time for an import
            worker = serve(
                await self.client(),
                store,
                await stack.enter_async_context(own_keys.gateway_for(session, request)),
                queue_of(request),
                alone=store.is_local,
                config=None if request.scripted else session.settings.config(),
                control=session.calls[run_id],
            )
            yield [await stack.enter_async_context(worker)]
        with suppress(OSError):
            session.host_file(run_id, ".lock").unlink()

    def is_paused(self, request: Request) -> bool:
        if self._is_hosted(request.run_id):
            return False
        from council.worker.locks import is_locked

        log = self.session.host_file(request.run_id, ".log")
        return not (log.exists() and is_locked(log))  # by a background process that is starting

    def is_handed_over(self, state: RunState, waited_seconds: float) -> bool:
        return bool(state.routes) and self._is_hosted(state.request.run_id)

    async def why_unserved(self, request: Request) -> None:
        return None  # a run with no worker shows as paused

    async def checks(self, *, fix: bool, has_store: bool) -> list[Check]:
        """The engine is started, since nothing less shows that it can be. It stops when idle."""
        from council.worker.engine.embedded import EmbeddedEngine
        from council.worker.programs.download import TEMPORAL
        from council.worker.programs.finding import installed, temporal_binary
        from council.worker.temporal import connect_to_engine

        settings, notify = self.session.settings, self.session.notify
        missing = not installed(TEMPORAL, settings)
        if missing and not fix:
            what = "The Temporal server is not installed yet."
            remedy = "The first run installs it, and so does `council doctor --fix`."
            return [Check(area="engine", status="warn", what=what, remedy=remedy)]
        binary = await temporal_binary(settings, notify)
        async with EmbeddedEngine(settings, notify).use() as address:
            await connect_to_engine(address)
            what = f"The embedded engine ({binary}) answers at {address}."
        return [Check(area="engine", status="fixed" if missing else "ok", what=what)]

    def _is_hosted(self, run_id: str) -> bool:
        if lock := self._try_lock(run_id):
            lock.release()
        return lock is None

    def _try_lock(self, run_id: str) -> "BaseFileLock | None":
        """The lock that a process holds while it hosts the run's worker, if it was free."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.session.host_file(run_id, ".lock"), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        except OSError as error:
            raise CouncilError(
                "CANNOT_WRITE",
                f"Cannot write in {self.session.settings.data_dir}: {error.strerror}.",
                "Make it writable, or set COUNCIL_HOME to a folder that is.",
            ) from None
        return lock
