"""A workflow's events on their way to the store."""

import asyncio
from collections.abc import Callable

from temporalio import workflow

from council.rules.texts import text_hash
from council.schemas.asks import Answer, Ask
from council.schemas.events import Errand, Event, LossRecorded, Record, Stamp, stamp
from council.schemas.losses import Loss
from council.schemas.requests import Request
from council.workflows import activity_calls

_MOST_CARRIED = 20  # each ask of a wave carries them all, so history would grow with the square
_LINGER_SECONDS = 1


class Journal:
    """Events go in order, with the next ask if there is one, and else in an activity of their own.

    Both are full activities, not local ones: the events are then in history before they are in
    the store, so the store never holds a fact that a replay could take back. Every batch starts
    at the first event not known to be stored, so batches may overlap and arrive in any order.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._pending: list[Event] = []
        self._losses: list[Loss] = []
        self._stored = 0
        self._due = 0
        self._writer = asyncio.create_task(self._write())

    @property
    def degraded(self) -> bool:
        return any(loss.kind == "degrade" for loss in self._losses)

    def stamp(self, *id_parts: str | int) -> Stamp:
        return stamp(self._request.run_id, workflow.now(), *id_parts)

    def emit(self, event: Event) -> None:
        self._pending.append(event)

    def lose(self, *losses: Loss) -> None:
        for loss in losses:
            if loss not in self._losses:
                self._losses.append(loss)
                name = text_hash(loss.model_dump_json())[:16]
                self.emit(LossRecorded(**self.stamp("loss", name), loss=loss))

    def write_soon(self) -> None:
        self._due = self._emitted

    async def flush(self) -> None:
        self._due = due = self._emitted
        await workflow.wait_condition(lambda: self._stored >= due or self._writer.done())
        if self._writer.done():
            self._writer.result()

    async def write_unless(self, soon: Callable[[], bool]) -> None:
        """Spares a write if something that is about to happen will bring one anyway."""
        try:
            if not soon():
                await workflow.wait_condition(soon, timeout=_LINGER_SECONDS)
        except TimeoutError:
            self.write_soon()

    async def make_portable(self) -> None:
        if len(self._pending) > _MOST_CARRIED:
            await self.flush()

    def send(self, ask: Ask, summary: str) -> "asyncio.Task[Answer]":
        """Starts an ask, which stores the events before it calls."""
        job = Errand(run_id=ask.run_id, store_id=ask.store_id, events=self._pending, ask=ask)
        call, sent = activity_calls.start(activity_calls.ASK, job, Answer, summary), self._emitted

        def note_stored(_: object) -> None:
            if not call.cancelled() and not call.exception():
                self._confirm(sent)

        call.add_done_callback(note_stored)
        return call

    @property
    def _emitted(self) -> int:
        return self._stored + len(self._pending)

    def _confirm(self, count: int) -> None:
        if count > self._stored:
            self._pending, self._stored = self._pending[count - self._stored :], count

    async def _write(self) -> None:
        request = self._request
        while True:
            await workflow.wait_condition(lambda: self._due > self._stored)
            job = Record(run_id=request.run_id, store_id=request.store_id, events=self._pending)
            sent = self._emitted
            await activity_calls.start(activity_calls.RECORD, job, None, job.events[-1].event)
            self._confirm(sent)
