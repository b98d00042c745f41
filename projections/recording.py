"""Appends events, with all that must follow from them in the same transaction."""

from collections.abc import Sequence

from council.projections.family import request_of
from council.projections.run_list import refresh_row, reopen_row
from council.projections.state import INCOMPLETE, degraded, fold
from council.projections.views import view_of
from council.rules.calls.receipts import CANCELLED, collect_attempts
from council.schemas.events import (
    RUN_END,
    RUN_START,
    ApprovalRequested,
    AttemptStarted,
    AttemptTerminal,
    Event,
    LegTerminal,
    LossRecorded,
    MessageSent,
    RunStarted,
    RunTerminal,
    TurnEnded,
    stamp,
)
from council.schemas.losses import Loss
from council.store.store import Store, Writer


def append(store: Store, run_id: str, events: Sequence[Event]) -> int:
    """In a transaction of their own. Says how many were new."""
    with store.write(run_id) as writer:
        return len(record(writer, events))


def record(writer: Writer, events: Sequence[Event]) -> list[Event]:
    """Returns the events that were new."""
    fresh = []
    for event in events:
        if isinstance(event, RunTerminal | LegTerminal | TurnEnded) and _may_leave_calls(event):
            fresh += _write_off_calls(writer, event)
        if isinstance(event, ApprovalRequested | RunTerminal):
            fresh += _inherit_decisions(writer, event)
        if isinstance(event, RunTerminal) and _ends_without_a_text(writer):
            when = stamp(writer.run_id, event.ts, "loss", "texts")
            fresh += writer.append([LossRecorded(**when, loss=INCOMPLETE)])
            event = degraded(event)
        fresh += writer.append(
            _closing(writer, event) if isinstance(event, RunTerminal) else [event]
        )
    if _changes_the_list(writer, fresh) and _has_start(writer):
        refresh_row(writer, fold(writer.events(writer.run_id)))
    elif any(isinstance(event, MessageSent) for event in fresh):
        reopen_row(writer)
    return fresh


def stored_end(store: Store, end: RunTerminal) -> RunTerminal | None:
    """The end that the store bears out, which is worse than the workflow's if it lacks a part."""
    events = store.events(end.run_id)
    return fold(events).end if any(isinstance(x, RunStarted) for x in events) else degraded(end)


def _has_start(writer: Writer) -> bool:
    """A backup may be older than the run. Its events are kept until history restores the rest."""
    return bool(writer.event(writer.run_id, *RUN_START))


def _ends_without_a_text(writer: Writer) -> bool:
    """Not when its end comes again, since the first one stands."""
    is_lacking = bool(writer.lacking_text(writer.run_id))
    return is_lacking and _has_start(writer) and not writer.event(writer.run_id, *RUN_END)


def _may_leave_calls(end: LegTerminal | RunTerminal | TurnEnded) -> bool:
    if isinstance(end, LegTerminal):
        return end.outcome.status != "complete"
    return isinstance(end, RunTerminal) or bool(end.error)


def _write_off_calls(writer: Writer, end: LegTerminal | RunTerminal | TurnEnded) -> list[Event]:
    """Ends the calls that outlive their leg. A worker that loses a lease hangs up."""
    fresh = []
    if isinstance(end, LegTerminal):
        events = writer.events_under(writer.run_id, "attempt", end.stage, end.outcome.leg)
    else:
        events = writer.events(writer.run_id, AttemptStarted, AttemptTerminal)
    for attempt in collect_attempts(events):
        key = attempt.start.key
        if attempt.end is None and (
            not isinstance(end, LegTerminal) or (key.stage, key.leg) == (end.stage, end.outcome.leg)
        ):
            fresh += writer.append([attempt.written_off(max(end.ts, attempt.start.ts), CANCELLED)])
            writer.end_lease(attempt.id)
    return fresh


def _inherit_decisions(writer: Writer, rest: ApprovalRequested | RunTerminal) -> list[Event]:
    """Not when that event comes again, by when people may have decided otherwise."""
    request = request_of(writer, writer.run_id)
    if not request or writer.event(writer.run_id, rest.id):
        return []
    if not (request.ancestors or getattr(request.spec, "round", None)):
        return []
    from council.projections.review.inherited_decisions import (
        carried_decisions,
        inherited_decisions,
    )

    carried = writer.append(carried_decisions(writer, request, rest.ts))
    return carried + writer.append(inherited_decisions(writer, request, rest.ts))


def _closing(writer: Writer, end: RunTerminal) -> list[Event]:
    """The protocol's summaries, then the end, so that whoever follows the run can stop there."""
    if not _has_start(writer):
        return [end]
    view = view_of(fold([*writer.events(writer.run_id), end]), writer.text)
    with view.tolerantly():  # a run restored from history alone has nothing to summarise
        return [*view.closing_events(), end]
    if not (fault := view.fault) or writer.event(writer.run_id, *RUN_END):
        return [end]
    loss = Loss(
        kind="degrade",
        channel="summary-failed",
        what="The run's summary was not stored",
        why=fault.message,
        effect="The ledger and the precedents lack this run.",
    )
    when = stamp(writer.run_id, end.ts, "loss", "summary")
    return [LossRecorded(**when, loss=loss), degraded(end)]


def _changes_the_list(writer: Writer, fresh: Sequence[Event]) -> bool:
    if any(isinstance(event, RunStarted | RunTerminal) for event in fresh):
        return True
    return bool(fresh and writer.event(writer.run_id, *RUN_END))  # such as a late receipt
