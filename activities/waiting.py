"""Waits for whichever of several things ends first."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


async def first_of(*futures: "asyncio.Future[Any]") -> "asyncio.Future[Any]":
    """Of several that are done, the earliest in the argument list. The rest go on."""
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    return next(future for future in futures if future.done())


def for_a_future(work: Callable[[], T]) -> T:
    """A future cannot hold a StopIteration, so whoever awaits one would wait for ever."""
    try:
        return work()
    except StopIteration as error:
        raise RuntimeError("StopIteration").with_traceback(error.__traceback__) from None
