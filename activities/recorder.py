"""Storing a workflow's events."""

import asyncio

from council.projections.recording import append
from council.projections.store.store import Store
from council.schemas.events import Record


class Recorder:
    """The asks of a wave bring the same events, and those that arrive together share a write."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._writes: dict[tuple[str, str], asyncio.Task[int]] = {}

    async def __call__(self, job: Record) -> None:
        if not job.events:
            return
        key = job.run_id, job.events[-1].id
        if key not in self._writes:
            write = asyncio.to_thread(append, self._store, job.run_id, job.events)
            self._writes[key] = asyncio.create_task(write)
            self._writes[key].add_done_callback(lambda _: self._forget(key))
        await asyncio.shield(self._writes[key])

    def _forget(self, key: tuple[str, str]) -> None:
        if not (write := self._writes.pop(key)).cancelled():
            write.exception()  # those who still wait have it; the others' retries will
