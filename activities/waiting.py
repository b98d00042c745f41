"""Waits for whichever of several things ends first, or for all of them to stop."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def first_of(*futures: "asyncio.Future[Any]") -> "asyncio.Future[Any]":
    """Of several that are done, the earliest in the argument list. The rest go on."""
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    return next(future for future in futures if future.done())


async def all_of(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Raises the first error as it is, where a task group would wrap it, and stops the rest."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: "Iterable[asyncio.Future[Any]]") -> bool:
    """Waits until they have stopped. Says whether any was under way."""
    cancelled = {task: task.cancel() for task in tasks}
    await asyncio.gather(*cancelled, return_exceptions=True)
    return any(cancelled.values())
