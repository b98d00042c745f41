"""A loopback HTTP/1.1 server that answers model calls from a script."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.client import responses
from typing import Any, Self, TypeAlias

from council.clients.scripted import wires
from council.clients.scripted.reading import Refusal, read_chat
from council.clients.scripted.script import Answer, Raw, Request, Script

__all__ = ["Answer", "Raw", "Request", "Script", "ScriptedServer"]

Models: TypeAlias = (
    Mapping[str, Mapping[str, Any]] | Iterable[str] | Callable[[Request], Raw] | None
)

_BACKLOG = 4096
_POLL_SECONDS = 0.05
_LISTS = {
    "/v1/models": "openai",
    "/models": "openai",
    "/api/v1/models": "openai",
    "/v1beta/models": "gemini",
}
_JSON = {"content-type": "application/json"}
_STREAM = {"content-type": "text/event-stream"}


class ScriptedServer:
    """Serves from a thread of its own. If the script raised, leaving the `with` raises that too.

    `requests` holds the model calls, and `listings` the requests for the model list. `models` is
    the ids, a map from id to extra fields, a script for the list itself, or None for a 404.
    """

    def __init__(self, script: Script, models: Models = None, port: int = 0) -> None:
        self._port = port
        self.script = script
        self.models = models
        self.url = ""
        self.requests: list[Request] = []
        self.listings: list[Request] = []
        self._errors: list[Exception] = []

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", self._port), backlog=_BACKLOG)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply waits 40 ms
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._loop = asyncio.SelectorEventLoop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._errors and kind is None:
            raise self._errors[0]

    def _run(self, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        connections: set[asyncio.Task[None]] = set()

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(self._converse(_Client(reader, writer)))
            connections.add(task)
            task.add_done_callback(connections.discard)
            task.add_done_callback(lambda _: writer.close())

        server = await asyncio.start_server(connected, sock=listener, backlog=_BACKLOG)
        await self._stop.wait()
        self._loop.remove_reader(listener)
        # A connection that was just accepted takes a few turns of the loop to become a task.
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in connections:
                task.cancel()
            await asyncio.wait(others, timeout=_POLL_SECONDS)
        server.close()

    async def _converse(self, client: "_Client") -> None:
        try:
            while received := await client.receive():
                request, body = received
                try:
                    await client.respond(request, self._decide(request, body))
                except OSError:
                    request.disconnected = True
                if not request.finished:
                    return
        except asyncio.CancelledError:
            client.abort()
            raise

    def _decide(self, request: Request, body: bytes) -> Answer | Raw:
        try:
            if wire := _LISTS.get(request.path.partition("?")[0]):
                request.wire = "anthropic" if "anthropic-version" in request.headers else wire
                self.listings.append(request)
                return self._list(request)
            if not read_chat(request, body):
                return _error(404, f"No such path: {request.path}")
        except Refusal as refusal:
            return _error(refusal.status, refusal.message)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return _error(400, f"Malformed request: {error!r}")
        self.requests.append(request)
        try:
            return self.script(request)
        except Exception as error:
            self._errors.append(error)
            return _error(500, f"The script raised {error!r}")

    def _list(self, request: Request) -> Raw:
        models = self.models
        if models is None:
            return _error(404, "This server has no model list.")
        if callable(models):
            return models(request)
        extras = models if isinstance(models, Mapping) else {name: {} for name in models}
        return Raw(body=wires.model_list(request.wire, extras), headers=_JSON)


class _Client:
    """One connection. It always waits for the next request, which is how it sees a client leave."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._next = asyncio.create_task(self._read())

    async def receive(self) -> tuple[Request, bytes] | None:
        received = await self._next
        if received:
            self._next = asyncio.create_task(self._read())
        return received

    def abort(self) -> None:
        self._writer.transport.abort()

    async def respond(self, request: Request, response: Answer | Raw) -> None:
        if isinstance(response, Answer):
            self._begin(200, _STREAM)
            last = await self._stream(wires.frames(request, response), response)
        else:
            self._begin(response.status, response.headers)
            chunks = [response.body] if isinstance(response.body, bytes) else list(response.body)
            last = chunks.pop() if chunks and not (response.hang or response.abort) else b""
            for chunk in chunks:
                await self._send(chunk)
            if response.hang:
                await self._hold(threading.Event())
            if response.abort:
                return
        # The last byte is held back, so that `finished` is set before a client can look at it.
        await self._send(last[:-1])
        await self._pause(0)
        request.finished = True
        self._writer.write(_chunk(last[-1:]) + b"0\r\n\r\n")

    async def _stream(self, frames: wires.Frames, answer: Answer) -> bytes:
        await self._send(frames.opening)
        await self._pause(answer.first_token_delay)
        deltas = frames.deltas or [b""]
        for index, delta in enumerate(deltas):
            await self._send(delta)
            if index == 0 and answer.hold:
                await self._hold(answer.hold)
            await self._pause(answer.duration / len(deltas))
        return frames.closing

    async def _read(self) -> tuple[Request, bytes] | None:
        with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            head = await self._reader.readuntil(b"\r\n\r\n")
            first, *lines = head.decode("latin-1").strip().split("\r\n")
            _, path, _ = first.split(" ")
            fields = (line.partition(":") for line in lines)
            headers = {name.lower(): value.strip() for name, _, value in fields}
            body = await self._reader.readexactly(int(headers.get("content-length", 0)))
            return Request(wire="", path=path, headers=headers, at=time.monotonic()), body
        return None

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        lines = [f"HTTP/1.1 {status} {responses.get(status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self._writer.write("\r\n".join([*lines, "transfer-encoding: chunked", "", ""]).encode())

    async def _send(self, data: bytes) -> None:
        await self._pause(0)
        self._writer.write(_chunk(data))
        await self._writer.drain()

    async def _hold(self, until: threading.Event) -> None:
        while not until.is_set():
            await self._send(b": keep-alive\n\n")
            await self._pause(_POLL_SECONDS)

    async def _pause(self, seconds: float) -> None:
        if seconds > 0:
            await asyncio.wait([self._next], timeout=seconds)
        if self._next.done():
            raise ConnectionResetError


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


def _error(status: int, message: str) -> Raw:
    return Raw(status, json.dumps({"error": {"message": message}}).encode(), _JSON)
