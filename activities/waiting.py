"""Waits for whichever of several things ends first."""

import asyncio
from typing import Any


async def first_of(*futures: "asyncio.Future[Any]") -> "asyncio.Future[Any]":
    """Of several that are done, the earliest in the argument list. The rest go on."""
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    return next(future for future in futures if future.done())
