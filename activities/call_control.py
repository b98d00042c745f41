"""Lets a worker's host pause new calls, and counts the calls that a stop would cut off."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from council.activities.providers.backend import Progress

_POLL_SECONDS = 0.05


class CallControl:
    def __init__(self) -> None:
        self.allowed = True
        """While it is not, no call starts, and those in flight go on."""
        self.busy = 0
        """The asks that are between deciding on a call and storing its receipt."""
        self.cut_off = 0
        """The calls that were hung up because the worker stopped."""
        self.unstored = 0
        """The finished replies that the store has not taken."""
        self.progress: WeakValueDictionary[str, Progress] = WeakValueDictionary()
        """Of the calls in flight, by attempt."""
        self.last_writes_seconds: float = 30
        """How long a worker that is stopping waits for the store to take them."""

    async def permission(self, *stops: "asyncio.Future[Any]") -> None:
        while not self.allowed and not any(stop.done() for stop in stops):
            await asyncio.wait(stops, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)

    @contextmanager
    def working(self) -> Iterator[None]:
        self.busy += 1
        try:
            yield
        finally:
            self.busy -= 1

    async def finish_calls(self) -> None:
        """Starts no more, and returns once every call in flight has its receipt."""
        self.allowed = False
        while self.busy:
            await asyncio.sleep(_POLL_SECONDS)
