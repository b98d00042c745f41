"""Where a worker's writes run. On SQLite, those that are waiting share one thread and one commit.

SQLite has one writer, so more threads would only take the interpreter from each other.
"""

import asyncio
import contextvars
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from council.activities.thread_pool import Arguments, T, ThreadPool
from council.store.database import StoreUnavailable
from council.store.store import Store

_BATCH_SECONDS = 0.02  # other writers wait for its end


@dataclass
class _Job:
    work: Callable[[], Any]
    done: "asyncio.Future[Any]"
    result: Any = None
    error: BaseException | None = None

    def run(self) -> None:
        try:
            self.result = None if self.done.cancelled() else self.work()
        except StopIteration as error:  # a future cannot hold one, and would never end
            raise RuntimeError("StopIteration").with_traceback(error.__traceback__) from None


class WriteQueue:
    """Work must be safe to repeat. Nobody learns its result before that is on the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = _new_thread()
        self._urgent, self._usual = deque[_Job](), deque[_Job]()
        self._is_due = False

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await self._add(self._usual, lambda: work(*arguments))

    async def run_first(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """For receipts, whose commit waits for no other kind of work."""
        return await self._add(self._urgent, lambda: work(*arguments))

    def close(self) -> None:
        """Ends its thread. An activity that outlasts its worker's stop gets another."""
        self._thread.shutdown(wait=False)
        self._thread = _new_thread()

    def _add(self, queue: deque[_Job], work: Callable[[], T]) -> "asyncio.Future[T]":
        loop, context = asyncio.get_running_loop(), contextvars.copy_context()
        queue.append(job := _Job(lambda: context.run(work), loop.create_future()))
        if not self._is_due:
            self._is_due = True
            self._thread.submit(self._run_all, loop)
        return job.done

    def _run_all(self, loop: asyncio.AbstractEventLoop) -> None:
        self._is_due = False
        while queue := self._urgent or self._usual:
            batch = self._run_batch(queue)
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(_tell, batch)

    def _run_batch(self, queue: deque[_Job]) -> list[_Job]:
        batch, until = list[_Job](), time.monotonic() + _BATCH_SECONDS
        try:
            with self._store.one_commit():
                while queue and time.monotonic() < until:
                    if self._urgent and queue is not self._urgent:
                        break  # a receipt has come
                    batch.append(job := queue.popleft())
                    job.run()
        except StoreUnavailable as error:
            for job in batch:
                job.error = error
        except BaseException:  # all were taken back, so each goes alone, and only one fails
            for job in batch:
                try:
                    job.run()
                except BaseException as error:
                    job.error = error
        return batch


class WriteThreads:
    """The same for PostgreSQL, where writes overlap, and receipts have threads of their own."""

    def __init__(self) -> None:
        urgent = ThreadPool("receipts", threads=3)
        self.run, self.run_first, self.close = asyncio.to_thread, urgent.run, urgent.close


Writes = WriteQueue | WriteThreads


def writes_to(store: Store) -> Writes:
    return WriteQueue(store) if store.is_local else WriteThreads()


def _new_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix="council-writes")


def _tell(batch: list[_Job]) -> None:
    for job in batch:
        if job.done.cancelled():
            continue
        if job.error:
            job.done.set_exception(job.error)
        else:
            job.done.set_result(job.result)
