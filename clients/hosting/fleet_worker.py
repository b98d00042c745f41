"""One worker of a fleet, which serves every installed protocol from the shared task queue."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from temporalio.client import Client

from council.activities.preflight import callable_providers
from council.activities.waiting import first_of
from council.clients.session import Session
from council.rules.entry_points import protocol_entry_points
from council.rules.protocols import ProtocolUnavailable, load
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.worker.config.provider_names import is_provider
from council.worker.health import Health, log
from council.worker.serve import serve


class FleetWorker:
    def __init__(self, session: Session, client: Client) -> None:
        self._session, self._client = session, client
        self._config = session.settings.config()
        self.queue = session.settings.task_queue
        self.health = Health(client, session.store, self.queue, callable_providers(session.gateway))

    @asynccontextmanager
    async def running(self, drain_seconds: float) -> AsyncIterator[Callable[[], Awaitable[None]]]:
        """Yields a function that waits for as long as the worker is well, and then raises."""
        session, config = self._session, self._config
        for name in (x for x in config.limits if not is_provider(x, config, session.settings.env)):
            log.warning("config.toml has limits for '%s', which is no provider.", one_line(name))
        await asyncio.to_thread(_load_protocols)
        async with serve(
            self._client,
            session.store,
            session.gateway,
            self.queue,
            drain_seconds=drain_seconds,
            config=config,
        ) as working:
            watching = asyncio.create_task(self.health.watch())
            # The SDK waits out any outage but one during its first request, which this one follows.
            answered = asyncio.create_task(self.health.until_temporal_answers())
            try:
                if await first_of(answered, working, watching) is not answered:
                    await _until_failure(working, watching)
                yield lambda: _until_failure(working, watching)
            finally:
                self.health.draining = True
                watching.cancel()
                answered.cancel()
                log.info("Draining: calls in flight have %g seconds to finish.", drain_seconds)


def _load_protocols() -> None:
    """Beforehand, since a workflow has no time for an import."""
    for name in protocol_entry_points():
        try:
            load(name)
        except ProtocolUnavailable as error:
            log.warning("%s", error)


async def _until_failure(*tasks: "asyncio.Task[None]") -> None:
    error = (await first_of(*tasks)).exception()
    cause = one_line(str(error and (error.__cause__ or error)), 300)
    raise CouncilError(
        "ENGINE_UNAVAILABLE",
        f"The worker failed: {cause.rstrip('.')}.",
        "Check that Temporal answers, TEMPORAL_NAMESPACE and the credentials, and start it again. "
        "No run is lost.",
    )
