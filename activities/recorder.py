"""Stores a workflow's events."""

import asyncio
from collections import OrderedDict
from datetime import datetime

from council.activities.write_queue import Writes
from council.projections.recording import append
from council.schemas.events import Record
from council.store.store import Store

_REMEMBERED = 4096


class Recorder:
    """The asks of a wave bring the same events, again with every retry. They share one write."""

    def __init__(self, store: Store, writes: Writes) -> None:
        self._store, self._run = store, writes.run
        self._writes: OrderedDict[tuple[str, str, datetime], asyncio.Task[int]] = OrderedDict()

    async def __call__(self, job: Record) -> None:
        if not job.events:
            return
        # The time tells apart two runs that were given one id.
        key = job.run_id, job.events[-1].id, job.events[-1].ts
        if (write := self._writes.get(key)) is None:
            write = asyncio.create_task(self._run(append, self._store, job.run_id, job.events))
            write.add_done_callback(lambda done: _failed(done) and self._writes.pop(key, None))
            self._writes[key] = write
            if len(self._writes) > _REMEMBERED:
                self._writes.popitem(last=False)
        await asyncio.shield(write)


def _failed(write: "asyncio.Task[int]") -> bool:
    return write.cancelled() or write.exception() is not None
