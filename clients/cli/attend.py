"""Starts or finds a run, shows its progress, and exits with its code."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from council.clients.api.council import Council
from council.clients.api.milestones import Milestones
from council.clients.api.run import Run
from council.clients.cli.council import with_council
from council.clients.cli.flags import BenchFlags, OutputFlags, Showing
from council.clients.cli.hooks import after_detached, on_complete
from council.clients.cli.output import ask, emit, note, say, write_exactly
from council.clients.cli.pausing import parting, wind_down
from council.clients.cli.summary import exit_code, show_draft, show_dry_run, show_ending
from council.clients.hosting.hosts import waiting_hint
from council.clients.hosting.process import Interrupted
from council.schemas.approval import ApprovalWord
from council.schemas.errors import CouncilError, Exit
from council.schemas.runs import RunDocument

if TYPE_CHECKING:
    from council.clients.orders import Order

Begin = Callable[[Council], Awaitable[Run]]
_ANSWERS: dict[str, ApprovalWord] = {"a": "approve", "r": "request-changes", "d": "discard"}
_QUESTION = "{}, [r]equest changes, [d]iscard, or [l]eave it waiting: "
_RETRY = ("t", "try", "retry")


@dataclass
class _Attended:
    code: int
    document: RunDocument | None = None
    """None while the run goes on in the background."""
    has_empty_draft: bool = False


def hold(order: "Order", flags: BenchFlags) -> int:
    if not flags.dry_run:
        return attend(lambda council: council.start(order, detach=flags.detach), flags)
    estimate = with_council(lambda council: council.dry_run(order))
    (emit if flags.json else show_dry_run)(estimate)
    return Exit.COMPLETE


def attend(begin: Begin, flags: OutputFlags) -> int:
    """`begin` starts or resumes the run. In a terminal, a person answers its gate on the spot."""
    attended = _attend_once(begin, flags)
    while attended.code == Exit.WAITING and attended.document and _can_ask(flags):
        if not (answering := _ask_person(attended.document, attended.has_empty_draft)):
            break
        attended = _attend_once(answering, flags)
    if flags.on_complete and attended.document:
        on_complete(flags.on_complete, attended.document, attended.code)
    return attended.code


def attend_run(name: str, go_on: Callable[[Run], Awaitable[None]], flags: OutputFlags) -> int:
    """The same for a run that exists, which `go_on` sets going again."""

    async def begin(council: Council) -> Run:
        await go_on(run := await council.attach(name))
        return run

    return attend(begin, flags)


def _attend_once(begin: Begin, flags: OutputFlags) -> _Attended:
    runs: list[Run] = []

    async def work(council: Council) -> _Attended:
        runs.append(run := await begin(council))
        if flags.detach and not (await run.view()).state.is_at_rest:
            if flags.on_complete:
                after_detached(flags.on_complete, run.id, council.session.store_key)
            return _Attended(await _leave(run, flags))
        try:
            await show_progress(run, note, live=not flags.plain)
        except asyncio.CancelledError:
            await wind_down(run)
            raise
        code, document = await conclude(run, flags, resume=True), await run.status()
        return _Attended(code, document, (await run.view()).state.has_empty_draft)

    try:
        return with_council(work)
    except Interrupted as stop:
        if not runs:
            raise
        raise parting(runs[0], stop) from None


async def show_progress(run: Run, show: Callable[[str], None], *, live: bool) -> None:
    state = (await run.view()).state
    if state.is_at_rest and show is note:
        return
    if live and sys.stderr.isatty():
        from council.clients.cli.live import show_live

        await show_live(run)
        return
    # After an answer at the gate, what led up to it has been seen.
    milestones, seen = Milestones(run.request), state.answers[-1:] if show is note else []
    async for event in run.events():
        lines = list(milestones.lines(event))
        seen = [] if event in seen else seen
        for line in [] if seen else lines:
            show(line)


async def conclude(run: Run, showing: Showing, *, resume: bool) -> int:
    document = await run.result(resume=resume)
    if document.status == "refused" and document.error:
        raise CouncilError.of(document.error)
    if showing.json:
        emit(document)
    elif document.status == "waiting":
        write_exactly(await run.read("report.md"))
        show_draft(document, view := await run.view())
        note(f"\n{waiting_hint(view.state)}")
    else:
        show_ending(document, await run.view(), run)
    return exit_code(run, document.exit_code)


async def _leave(run: Run, showing: Showing) -> int:
    if showing.json:
        emit(await run.status())
    else:
        note(f"Running in the background. Follow it with: council watch {run.id}")
        say(run.id)
    return Exit.COMPLETE


def _can_ask(flags: OutputFlags) -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and not (flags.json or flags.detach)


def _ask_person(shown: RunDocument, is_empty: bool) -> Begin | None:
    """Only these words answer: not "ok", and not an empty line."""
    words = _ANSWERS | {answer: answer for answer in _ANSWERS.values()}
    offered = [*_RETRY, *(w for w in words if words[w] != "approve")] if is_empty else words
    question = _QUESTION.format("There is no result. [t]ry again" if is_empty else "[a]pprove")
    try:
        while (word := ask(question).lower()) not in (*offered, "l", "leave"):
            pass
        remark = ""
        while words.get(word) == "request-changes" and not remark:
            remark = ask("What should change? ")
    except EOFError:
        return None

    async def begin(council: Council) -> Run:
        run = await council.attach(shown.run_id)
        if word in _RETRY:
            return await council.retry(run, beside=True)
        await run.approve(words[word], remark, draft=len(shown.approvals))
        return run

    return begin if word in offered else None
