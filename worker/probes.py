"""Serves /livez and /readyz over HTTP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import NamedTuple, Protocol

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

_REQUEST_SECONDS = 5


class ProbeResult(NamedTuple):
    is_well: bool
    text: str
    """In ASCII. It goes to anyone who asks, so it names no address."""


OK = ProbeResult(True, "ok")


class Probed(Protocol):
    def liveness(self) -> ProbeResult: ...

    def readiness(self) -> ProbeResult: ...


@asynccontextmanager
async def probes(health: Probed, host: str, port: int) -> AsyncIterator[str]:
    """Yields its URL. It answers from the caller's event loop."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(_REQUEST_SECONDS):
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


def _response(health: Probed, request: bytes) -> bytes:
    method, _, rest = request.partition(b" ")
    match rest.partition(b" ")[0].partition(b"?")[0]:
        case _ if method not in (b"GET", b"HEAD"):
            status, text = HTTPStatus.NOT_IMPLEMENTED, "Use GET."
        case b"/readyz" | b"/livez" as path:
            is_well, text = health.readiness() if path == b"/readyz" else health.liveness()
            status = HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE
        case _:
            status, text = HTTPStatus.NOT_FOUND, "Ask for /livez or /readyz."
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain\r\n"
        f"content-length: {len(text) + 1}\r\nconnection: close\r\n\r\n"
    )
    return (head if method == b"HEAD" else f"{head}{text}\n").encode()
