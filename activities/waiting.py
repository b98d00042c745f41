"""Waits for whichever of several things ends first, or for all of them to stop."""

import asyncio
from collections.abc import Iterable
from typing import Any


async def first_of(*futures: "asyncio.Future[Any]") -> "asyncio.Future[Any]":
    """Of several that are done, the earliest in the argument list. The rest go on."""
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    return next(future for future in futures if future.done())


async def cancel_all(tasks: "Iterable[asyncio.Future[Any]]") -> bool:
    """Waits until they have stopped. Says whether any was under way."""
    cancelled = {task: task.cancel() for task in tasks}
    await asyncio.gather(*cancelled, return_exceptions=True)
    return any(cancelled.values())
