"""A timeout that counts only the time in which this process could have read a reply."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_LONGEST_STEP_SECONDS = 1.0
_LATE_SECONDS = 0.25


class Countdown:
    """It runs in short steps. A step that ends late was slept through, stopped or starved of its
    event loop, and does not count."""

    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._left = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self.expired = False
        self._longest_stall = 0.0

    def restart(self, seconds: float | None) -> None:
        """None stops it."""
        if self._timer:
            self._timer.cancel()
        if seconds is not None and not self.expired:
            self._left = seconds
            self._begin_step()

    def stall(self) -> float:
        """The longest so far in seconds, counting one that has only just ended."""
        return max(self._longest_stall, self._lateness())

    def _begin_step(self) -> None:
        self._step = min(self._left, _LONGEST_STEP_SECONDS)
        self._began = time.monotonic(), time.time()
        self._timer = asyncio.get_running_loop().call_later(self._step, self._end_step)

    def _end_step(self) -> None:
        if (late := self._lateness()) > _LATE_SECONDS:
            self._longest_stall = max(self._longest_stall, late)
        else:
            self._left -= self._step
        if self._left > 0:
            self._begin_step()
        else:
            self.expired = True
            self._timeout.reschedule(asyncio.get_running_loop().time())

    def _lateness(self) -> float:
        # On most systems only the wall clock goes on while the machine sleeps.
        return max(time.monotonic() - self._began[0], time.time() - self._began[1]) - self._step


@asynccontextmanager
async def countdown(seconds: float) -> AsyncIterator[Countdown]:
    """Raises TimeoutError, as asyncio.timeout does."""
    async with asyncio.timeout(None) as timeout:
        clock = Countdown(timeout)
        clock.restart(seconds)
        try:
            yield clock
        finally:
            clock.restart(None)
