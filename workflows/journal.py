"""A workflow's events on their way to the store."""

import asyncio
from collections.abc import Callable

from temporalio import workflow

from council.rules.text.hashing import text_hash
from council.schemas.asks import Answer, AskJob
from council.schemas.events import (
    AskWithEvents,
    Event,
    LossRecorded,
    Record,
    RunTerminal,
    Stamp,
    stamp,
)
from council.schemas.losses import Loss
from council.schemas.requests import Request
from council.workflows import activity_calls
from council.workflows.waiting import until

_LINGER_SECONDS = 1


class Journal:
    """Events go in order, with the next ask if there is one, and else in an activity of their own.

    Both are full activities, not local ones: the events are then in history before they are in
    the store, so the store never holds a fact that a replay could take back. Every batch starts
    at the first event not known to be stored, so batches may overlap and arrive in any order.
    What is scheduled never depends on which events wait, so a later release may emit others.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self.stored_end: RunTerminal | None = None
        """For a parent: the run's end as the store shows it, which knows of more losses."""
        self._pending: list[Event] = []
        self._losses: list[Loss] = []
        self._stored = 0
        self._writes_asked = self._writes_done = 0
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
        self._writes_asked += 1

    async def flush(self) -> None:
        self.write_soon()
        due = self._writes_asked
        await until(lambda: self._writes_done >= due or self._writer.done())
        if self._writer.done():
            self._writer.result()

    async def write_unless(self, soon: Callable[[], bool]) -> None:
        """Spares a write if something that is about to happen will bring one anyway."""
        if not soon():
            linger = asyncio.create_task(workflow.sleep(_LINGER_SECONDS))
            await until(lambda: soon() or linger.done())
            linger.cancel()
            if not soon():
                self.write_soon()

    def send(self, ask: AskJob, summary: str, *, carrying: bool) -> "asyncio.Task[Answer]":
        """Starts an ask. One that is `carrying` the events stores them before it calls."""
        events = self._pending if carrying else []
        job = AskWithEvents(run_id=ask.run_id, store_id=ask.store_id, events=events, ask=ask)
        call = activity_calls.start(self._request, activity_calls.ASK, job, Answer, summary)
        sent = self._stored + len(events)

        def note_stored(_: object) -> None:
            if not call.cancelled() and not call.exception():
                self._confirm(sent)

        call.add_done_callback(note_stored)
        return call

    def _confirm(self, count: int) -> None:
        if count > self._stored:
            self._pending, self._stored = self._pending[count - self._stored :], count

    async def _write(self) -> None:
        request = self._request
        while True:
            await until(lambda: self._writes_asked > self._writes_done)
            job = Record(
                run_id=request.run_id,
                store_id=request.store_id,
                events=self._pending,
                tells_end=bool(workflow.info().parent),
            )
            asked, sent = self._writes_asked, self._stored + len(job.events)
            self.stored_end = await activity_calls.start(
                request, activity_calls.RECORD, job, RunTerminal, "events"
            )
            self._confirm(sent)
            self._writes_done = asked
