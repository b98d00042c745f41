"""Runs a coroutine as a process's whole job, and stops it cleanly on a signal."""

import asyncio
import os
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from council.schemas.errors import CouncilError

T = TypeVar("T")
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Interrupted(CouncilError):
    def __init__(self, signal_number: int, message: str = "Interrupted.", hint: str = "") -> None:
        super().__init__("INTERRUPTED", message, hint)
        self.signal_number = signal_number


_received: ContextVar[list[int]] = ContextVar("received")


def was_ctrl_c() -> bool:
    """Of the signal that has cancelled the work."""
    return _received.get([]) == [signal.SIGINT]


@contextmanager
def until_next_signal() -> Iterator[None]:
    """For work that was cancelled and lingers by choice: the next signal cancels it once more."""
    received = _received.get()
    first = received.pop()
    try:
        yield
    finally:
        received[:] = received or [first]


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """The first signal cancels `work`, which may then clean up. A second ends the process."""
    loop = asyncio.new_event_loop()
    received: list[int] = []
    _received.set(received)
    task = loop.create_task(work)

    def stop(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            os._exit(128 + number)
        if not received:
            loop.call_soon_threadsafe(task.cancel)
        received.append(number)

    # A hang-up that nohup ignores stays ignored.
    wanted = [n for n in _SIGNALS if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in wanted}
    try:
        return loop.run_until_complete(task)
    except asyncio.CancelledError:
        raise Interrupted(received[0]) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        loop.run_until_complete(loop.shutdown_asyncgens())
        # Unlike asyncio.run, this does not wait for a worker that cannot reach a dead engine.
        if not asyncio.all_tasks(loop):
            loop.close()
