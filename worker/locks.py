"""File locks, which the system frees when their holder dies."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor


def try_lock(path: Path) -> BinaryIO | None:
    """The open file, locked until every process that has it closes it; None if it is held."""
    file = path.open("ab")
    locked = False
    try:
        locked = lock_descriptor(file.fileno(), blocking=False)
    finally:
        if not locked:
            file.close()
    return file if locked else None


def is_locked(path: Path) -> bool:
    if (file := try_lock(path)) is not None:
        file.close()
    return file is None


@asynccontextmanager
async def exclusively(path: Path, on_wait: Callable[[], None]) -> AsyncIterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if (lock := try_lock(path)) is None:
        on_wait()
        while (lock := try_lock(path)) is None:
            await asyncio.sleep(0.2)
    with lock:
        yield
