"""A handle on one run."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from council.activities.call_control import CallControl
from council.clients.api.following import Feed, FolderWriter
from council.clients.hosting.deployments import deployment_of
from council.clients.hosting.hosts import Background, resume_hint
from council.clients.session import Session
from council.projections.family import retries_of
from council.projections.folder import Folder, default_folder
from council.projections.state import INCOMPLETE, RunState
from council.projections.view import RunView
from council.projections.views import view_of
from council.rules.text.printable import one_line
from council.schemas.approval import ApprovalWord
from council.schemas.errors import CouncilError, Problem
from council.schemas.events import Event, LossRecorded, RunTerminal, stamp
from council.schemas.requests import Request
from council.schemas.runs import RunDocument, Written
from council.schemas.verdict import DecisionEntry, Verdict
from council.store.store import Lease

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from council.projections.review.view import ReviewView
    from council.schemas.fixes import Applied

_POLL_SECONDS = 0.1
_QUIET_SECONDS = 3
_BUSY_SECONDS = 10  # a call goes on streaming after its workflow is terminated
_ABORT_SECONDS = 15


class Run:
    """Get one from `Council.start` or `Council.attach`."""

    def __init__(self, session: Session, events: list[tuple[int, Event]]) -> None:
        self._session = session
        self._feed = Feed(session, events)
        self._folder_writer = FolderWriter(session, self._feed)
        self.deployment = deployment_of(session, self.request)
        self.id = self.request.run_id
        self.folder = Path(self.request.out_dir) if self.request.out_dir else None

    @property
    def request(self) -> Request:
        return self._state.request

    @property
    def calls(self) -> CallControl:
        """Of the worker that this process hosts for it, if any."""
        return self._session.calls[self.id]

    @property
    def folder_error(self) -> CouncilError | None:
        """Why the run folder is not up to date, if it is not."""
        return self._folder_writer.error

    @property
    def is_at_rest(self) -> bool:
        """As last read: it has ended, or waits for approval."""
        return self._state.is_at_rest

    @property
    def is_paused(self) -> bool:
        is_left = not (self._state.is_at_rest or self._session.is_driving(self.id))
        return is_left and self.deployment.is_paused(self.request)

    @property
    def _state(self) -> RunState:
        return self._feed.state

    async def events(self) -> AsyncIterator[Event]:
        """Every event from the first, as they happen, until the run ends or waits for approval."""
        shown, last = set[str](), None  # not a count, since the store may go back
        async for state in self.states():
            if state is last:
                continue
            last = state
            for event in [event for event in state.events if event.id not in shown]:
                shown.add(event.id)
                if not isinstance(event, RunTerminal):
                    yield event
                    continue
                if state.end and state.end != event:  # the store has lost a part of the run
                    yield LossRecorded(**stamp(self.id, event.ts, "loss", "store"), loss=INCOMPLETE)
                yield state.end or event
                return

    async def states(
        self, *, every: float = _POLL_SECONDS, quietly: bool = False
    ) -> AsyncIterator[RunState]:
        """The run's state every so many seconds, until it is at rest. This does not resume it."""
        told, asked_at = None, time.monotonic()
        while True:
            yield (state := await self._feed.latest())
            if state.is_at_rest:
                return
            still = time.monotonic() - max(asked_at, self._feed.moved_at or 0)
            is_driven = self._session.is_driving(self.id)
            is_overdue = not is_driven and time.monotonic() - asked_at > _BUSY_SECONDS
            if (still > _QUIET_SECONDS or is_overdue) and not quietly:
                stuck, asked_at = await self._why_stuck(), time.monotonic()
                if stuck and stuck != told:
                    self._session.notify(f"{stuck.message} {stuck.hint}")
                told = stuck
            drive = self._session.drives.get(self.id)
            if drive and not drive.done():
                await asyncio.wait([drive], timeout=max(every, self._feed.rest_seconds))
                continue
            self._check_drive()
            await asyncio.sleep(max(_POLL_SECONDS, self._feed.rest_seconds))

    async def result(self, *, resume: bool = True) -> RunDocument:
        """Waits until the run ends, however it ends, or waits for approval. Returns run.json."""
        if resume:
            await self.resume()
        # Temporal tells of a run's end at once, so only a gate has to be looked for often.
        gated = self.request.options.require_approval
        async for _ in self.states(every=_POLL_SECONDS if gated else _QUIET_SECONDS / 2):
            pass
        # This lets the workflow close, or settle at its gate.
        await self._stop_driving(_QUIET_SECONDS if self._state.end else _POLL_SECONDS)
        # A background host on this machine leaves its log behind if the folder gave it trouble.
        is_here = resume or self._session.host_file(self.id, ".log").exists()
        await self._folder_writer.write(create=is_here)
        return await asyncio.to_thread(self._feed.view().manifest)

    async def status(self) -> RunDocument:
        """run.json as it stands, which also tells a paused or stuck run from a running one."""
        await self._feed.refresh()
        stuck = None if self._state.is_at_rest else await self._why_stuck()
        if self._state.gate and not self._session.is_driving(self.id):
            await self._ask_temporal()  # which records the end of one that was terminated there
        state = await self._feed.refresh()
        paused = self.is_paused
        view = view_of(state.as_paused() if paused else state, self._session.store.text)
        document = await asyncio.to_thread(view.manifest)
        if state.is_at_rest:
            retries = await asyncio.to_thread(self.retries)
            return document.model_copy(update={"retried_by": retries})
        if paused:
            return document.model_copy(update={"status": "paused", "stuck": None})
        return document.model_copy(update={"stuck": stuck or state.outage})

    def retries(self) -> list[str]:
        """The ids of the runs that descend from this one, oldest first."""
        return self._session.store.look(retries_of, self.request)

    async def resume(self, *, detach: bool = False, max_cost: float | None = None) -> None:
        """Hosts the run's worker if none lives: here, or with `detach` in the background.

        `max_cost` raises the run's ceiling first.
        """
        if self._session.is_driving(self.id) and max_cost is None:
            return
        await self._feed.refresh()
        if max_cost is not None:
            from council.clients.api.ceiling import raise_ceiling

            await asyncio.to_thread(raise_ceiling, self._session.store, self._state, max_cost)
            await self._feed.refresh()
        if self._state.is_at_rest or self._session.is_driving(self.id):
            return
        self.deployment.check_can_serve(self._state)
        if detach:
            await self._move_to_background()
        else:
            self.drive()

    async def _move_to_background(self) -> None:
        host = Background(self._session, self.id)
        await self._stop_driving(0)
        # It returns only once the run is under way, so that a refusal still reaches the caller.
        async for state in self.states(quietly=True):
            if self.deployment.is_handed_over(state, host.age):
                # Or a quick run could end, for whoever watches it, before it has a folder.
                return await self._folder_writer.claim()
            if host.failure and not (await self.view()).state.is_at_rest:
                raise host.failure

    async def abort(self) -> RunDocument:
        """Ends the run for good. What was paid for is kept."""
        from council.clients.hosting import control

        await self._feed.refresh()
        if not self._state.end and await control.request_abort(self._session, self.request):
            self.drive()
            try:
                async with asyncio.timeout(_ABORT_SECONDS):
                    return await self.result(resume=False)
            except (TimeoutError, CouncilError):  # its plug-in or its model's file may be gone
                await control.force_abort(self._session, self.request)
        return await self.result(resume=False)

    async def approve(
        self,
        answer: ApprovalWord,
        note: str | None = None,
        by: str | None = None,
        *,
        draft: int | None = None,
        detach: bool = False,
    ) -> None:
        """Answers the draft that waits, if it is `draft`. `result` then gives the outcome."""
        if draft is None and (seen := (await self._feed.refresh()).gate):
            draft = seen.round  # before any wait, or it might answer the next one
        async with self._session.answering[self.id]:
            try:
                await self._answer(answer, note, by, draft)
                if detach and answer != "request-changes":
                    await self.result()  # which calls no model, and so takes no time
                elif detach:
                    await self._move_to_background()
            finally:
                self.calls.allowed = True

    async def _answer(
        self, answer: ApprovalWord, note: str | None, by: str | None, draft: int | None
    ) -> None:
        """The worker that takes the answer starts no call, since this process may not stay: its
        answer may be refused for another's, or the redraft be left to the background."""
        from council.clients.api import approving

        state, session = await self._feed.refresh(), self._session
        if not state.gate or draft not in (None, state.gate.round):
            given = state.answers[-1].approval if state.answers else None
            why = f"{given.by} has answered {given.answer}" if given else f"it is {state.status}"
            message = f"Run {self.id} is not waiting for this answer: {why}."
            raise CouncilError("BAD_ARGS", message, f"See `council status {self.id}`.")
        self.deployment.check_can_serve(state, calling=answer == "request-changes")
        approval = await asyncio.to_thread(
            approving.prepare, session, self.id, state.gate.round, answer, note, by
        )
        self.drive()
        self.calls.allowed = False
        try:
            await approving.send(session, self.request, approval)
        except CouncilError:
            await self._stop_driving(0)
            raise
        while len((await self._feed.latest()).answers) < approval.round and not self._state.end:
            self._check_drive()
            await asyncio.sleep(_POLL_SECONDS / 2)

    async def verdict(self) -> Verdict:
        """Of a review: its verdict.json, with the findings, votes and decisions."""
        view = await self._review()
        return await asyncio.to_thread(lambda: view.verdict)

    async def triage(
        self, decisions: Sequence[DecisionEntry], *, undo: Sequence[str] = (), by: str | None = None
    ) -> int:
        """Records a person's decisions on a review's findings, and takes back those on the
        findings in `undo`. Says how many of either changed something. `by` is by default the
        user's login name."""
        from council.clients.api.people import person

        view, store, now = await self._review(), self._session.store, datetime.now(UTC)
        changed = await asyncio.to_thread(view.triage, store, decisions, now, undo, person(by))
        await self._feed.refresh()
        await self._folder_writer.update()
        return changed

    async def apply(
        self, ids: Sequence[str] = (), *, folder: str | Path | None = None, dry_run: bool = False
    ) -> "Applied":
        """Writes the fixes of these findings, or of the accepted ones: all of them, or none.
        `folder` is another copy of the reviewed tree."""
        from council.clients.api.applying import apply

        view, root = await self._review(), None if folder is None else Path(folder)
        applied, decisions = await asyncio.to_thread(apply, view, ids, root, dry_run=dry_run)
        if not dry_run:
            await self.triage(decisions)
        return applied

    async def _review(self) -> "ReviewView":
        from council.projections.review.view import ReviewView

        if not isinstance(view := await self.view(), ReviewView):
            message = f"Run {self.id} is no review, so it has no findings."
            raise CouncilError("BAD_ARGS", message, f"See `council read {self.id}`.")
        return view

    async def view(self) -> RunView:
        await self._feed.refresh()
        return self._feed.view()

    async def read(self, name: str) -> str:
        """One of the run's documents, straight from the store."""
        view = await self.view()
        pages = {page.name: page for page in view.pages()}
        if name not in pages:
            raise view.fault or CouncilError(
                "NOT_FOUND",
                f"Run {self.id} has no {one_line(name, 80)}{'' if self._state.end else ' yet'}.",
                f"It has: {', '.join(pages)}.",
            )
        return await asyncio.to_thread(pages[name].render)

    async def rebuild(self, out_dir: str | Path | None = None) -> Written:
        """Writes every document anew, with no engine and no model."""
        path = Path(out_dir).absolute() if out_dir else self.folder or default_folder(self.id)
        return await asyncio.to_thread(Folder(path).write, await self.view())

    @property
    def progress(self) -> dict[str, Lease]:
        """Of the calls in flight, by attempt."""
        return self._feed.leases

    def watch(self, attempt: str) -> None:
        """For the next few seconds, `progress` has the text of this call's reply so far."""
        self._session.store.watch(self.id, attempt)

    def drive(self, lock: "BaseFileLock | None" = None) -> None:
        if not self._session.is_driving(self.id):
            self.calls.allowed = True
            self._session.drives[self.id] = asyncio.create_task(self._drive(lock))

    async def _drive(self, lock: "BaseFileLock | None") -> None:
        from council.clients.hosting.driver import drive

        writing = asyncio.create_task(self._folder_writer.keep_writing())
        try:
            await drive(self._session, self.request, lock)
        finally:
            writing.cancel()
            await self._feed.latest()
            await self._folder_writer.write()

    def _check_drive(self) -> None:
        """Raises whatever ended the task that was seeing the run through."""
        if (drive := self._session.drives.get(self.id)) and drive.done() and not drive.cancelled():
            drive.result()

    async def _stop_driving(self, after_seconds: float) -> None:
        if drive := self._session.drives.get(self.id):
            await asyncio.wait([drive], timeout=after_seconds)
            if not self._state.end:  # somebody may have sent the draft back this very moment
                await self.calls.finish_calls()
            drive.cancel()
            await asyncio.wait([drive])
            self._session.drives.pop(self.id, None)

    async def _why_stuck(self) -> Problem | None:
        if self.deployment.is_paused(self.request):
            return Problem(
                code="INTERRUPTED", message="The run is paused.", hint=resume_hint(self.id)
            )
        return self._state.outage or await self._ask_temporal()

    async def _ask_temporal(self) -> Problem | None:
        quiet = datetime.now(UTC) - max(event.ts for event in self._state.events)
        if quiet.total_seconds() < _QUIET_SECONDS and not self._state.gate:
            return None
        from council.clients.hosting import control

        return await control.diagnose(self._session, self.request)
