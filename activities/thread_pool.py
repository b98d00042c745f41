"""Threads of their own for writes that must not wait behind a busy worker's other work."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class ThreadPool:
    def __init__(self, name: str, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=f"council-{name}")

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Like `asyncio.to_thread`."""
        context = contextvars.copy_context()
        return await asyncio.wrap_future(self._pool.submit(context.run, lambda: work(*arguments)))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
