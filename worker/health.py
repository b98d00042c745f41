"""Whether a worker is alive and ready, as told to the store and to its probes."""

import asyncio
import logging
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from council.activities.thread_pool import ThreadPool
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.database import StoreUnavailable
from council.store.presence import SIGN_IN_SECONDS, sign_in
from council.store.store import Store
from council.worker.probes import OK, ProbeResult

log = logging.getLogger("council.worker")
_PATIENCE_SECONDS = 5


class Health:
    """Probes are answered from memory, so they put no load on Temporal or the store."""

    def __init__(
        self, client: Client, store: Store, queue: str, providers: Sequence[str] = ()
    ) -> None:
        self.draining = False
        self._providers = providers
        self._client, self._store, self._queue = client, store, queue
        self._answered: dict[str, float | None] = {"Temporal": None, "The store": None}

    def liveness(self) -> ProbeResult:
        return OK  # it is asked on the worker's own loop, so a wedged worker gives no answer

    def readiness(self) -> ProbeResult:
        """Its reasons go to anyone who asks, so they name no address."""
        if self.draining:
            return ProbeResult(False, "Draining.")
        lately = time.monotonic() - _PATIENCE_SECONDS
        silent = [name for name, at in self._answered.items() if at is None or at < lately]
        wrong = " ".join(f"{name} does not answer." for name in silent)
        return ProbeResult(False, wrong) if wrong else OK

    async def until_temporal_answers(self) -> None:
        while self._answered["Temporal"] is None:
            await asyncio.sleep(0.01)

    async def check_namespace(self) -> None:
        try:
            await self._ask_temporal()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                return  # the worker waits for whatever else is wrong, or reports it
            raise CouncilError(
                "BAD_CONFIG",
                f"Temporal has no namespace '{one_line(self._client.namespace, 100)}'.",
                "Create it, or correct TEMPORAL_NAMESPACE.",
            ) from None

    async def watch(self) -> None:
        owner = uuid.uuid4().hex
        with closing(ThreadPool("presence")) as pool:
            await asyncio.gather(
                self._keep_asking("Temporal", self._ask_temporal),
                self._keep_asking(
                    "The store",
                    lambda: pool.run(sign_in, self._store, owner, self._queue, self._providers),
                ),
            )

    async def _keep_asking(self, name: str, ask: Callable[[], Awaitable[None]]) -> None:
        failing = False
        while True:
            try:
                await ask()
            except (RPCError, StoreUnavailable) as error:
                if not failing:
                    log.warning("%s does not answer: %s", name, one_line(str(error), 400))
                failing = True
            else:
                if failing:
                    log.info("%s answers again.", name)
                failing, self._answered[name] = False, time.monotonic()
            await asyncio.sleep(SIGN_IN_SECONDS)

    async def _ask_temporal(self) -> None:
        await self._client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=self._client.namespace),
            timeout=timedelta(seconds=_PATIENCE_SECONDS),
        )
