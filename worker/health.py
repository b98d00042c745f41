"""Whether a worker is alive and ready, as told to the store and to probes over HTTP."""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from http import HTTPStatus

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from council.activities.thread_pool import ThreadPool
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.database import StoreUnavailable
from council.store.presence import SIGN_IN_SECONDS, sign_in
from council.store.store import Store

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

    def complaints(self) -> list[str]:
        """Why the worker is not ready. They go to anyone who asks, so they name no address."""
        lately = time.monotonic() - _PATIENCE_SECONDS
        silent = [name for name, at in self._answered.items() if at is None or at < lately]
        return ["Draining."] if self.draining else [f"{name} does not answer." for name in silent]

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
        with ThreadPool("presence") as pool:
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


@asynccontextmanager
async def probes(health: Health, host: str, port: int) -> AsyncIterator[str]:
    """Yields its URL. It runs on the worker's own loop, so a wedged worker fails /livez."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                writer.write(_response(health, await reader.readuntil(b"\r\n\r\n")))
                await writer.drain()
        writer.close()

    try:
        server = await asyncio.start_server(answer, host, port)
    except (OSError, ValueError) as error:
        raise CouncilError(
            "BAD_ARGS",
            f"Cannot listen on {one_line(host, 100)}, port {port}: {one_line(str(error), 200)}.",
            "Choose another --health-port or --health-host.",
        ) from None
    try:
        address, port = server.sockets[0].getsockname()[:2]
        yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    finally:
        server.close()


def _response(health: Health, request: bytes) -> bytes:
    method, _, rest = request.partition(b" ")
    match rest.partition(b" ")[0].partition(b"?")[0]:
        case _ if method not in (b"GET", b"HEAD"):
            status, text = HTTPStatus.NOT_IMPLEMENTED, "Use GET."
        case b"/readyz" if complaints := health.complaints():
            status, text = HTTPStatus.SERVICE_UNAVAILABLE, " ".join(complaints)
        case b"/readyz" | b"/livez":
            status, text = HTTPStatus.OK, "ok"
        case _:
            status, text = HTTPStatus.NOT_FOUND, "Ask for /livez or /readyz."
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain\r\n"
        f"content-length: {len(text) + 1}\r\nconnection: close\r\n\r\n"
    )
    return (head if method == b"HEAD" else f"{head}{text}\n").encode()
