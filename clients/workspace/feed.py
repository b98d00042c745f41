"""Server-sent events. A stream starts with the whole screen, so a reconnection misses nothing."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import orjson

from council.clients.workspace.rendering import Screen

_TICK_SECONDS = 0.5
_RETRY_MS = 500


class EventStream:
    def __init__(self) -> None:
        self._nudged = asyncio.Event()
        self._closed = False

    def nudge(self) -> None:
        """Shows an action's effect at once."""
        nudged, self._nudged = self._nudged, asyncio.Event()
        nudged.set()

    def close(self) -> None:
        self._closed = True
        self.nudge()

    async def stream(self, draw: Callable[[], Awaitable[Screen]]) -> AsyncIterator[bytes]:
        yield f"retry: {_RETRY_MS}\n\n".encode()
        sent: dict[str, Any] = {}
        while not self._closed:
            nudged, screen = self._nudged, await draw()
            now = {"title": screen.title, "version": screen.version, **screen.regions}
            now["problem"] = str(screen.context.get("problem", ""))
            if changed := {key: str(text) for key, text in now.items() if sent.get(key) != text}:
                yield b"data: " + orjson.dumps(changed) + b"\n\n"
            sent |= now
            with suppress(TimeoutError):
                await asyncio.wait_for(nudged.wait(), screen.tick or _TICK_SECONDS)
