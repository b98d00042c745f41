"""Legs and their calls, as rows of a document."""

from council.projections.state import LegState, RunState
from council.rules.calls.receipts import Attempt
from council.rules.money.spend import total
from council.rules.steps import CHAIR
from council.schemas.calls import FaultKind
from council.schemas.legs import AttemptRow, LegRow
from council.schemas.runs import BudgetRefusal, ChairAttempt, ChairOutcome
from council.schemas.tally import RunStat
from council.schemas.usage import Cost, Usage

_CHAIR_OUTCOMES: dict[FaultKind, ChairOutcome] = {
    "timeout": "timeout",
    "backstop": "no-output",
    "no-answer": "no-output",
}


def leg_rows(state: RunState) -> list[LegRow]:
    return [_leg_row(leg, state.status == "aborted") for leg in state.legs.values()]


def _leg_row(leg: LegState, is_aborted: bool) -> LegRow:
    """An abort by force leaves a leg with no end of its own."""
    asks = {attempt.start.key.ask: attempt.start.repair for attempt in leg.attempts}
    answer = _answer(leg)
    return LegRow(
        stage=leg.start.stage,
        leg=leg.start.leg,
        seat=leg.start.seat,
        role=leg.start.role,
        model=leg.outcome.model if leg.outcome else leg.model,
        resolved_model=answer.end.resolved_model if answer and answer.end else None,
        status=leg.outcome.status if leg.outcome else "cancelled" if is_aborted else "running",
        conformance=leg.outcome.conformance if leg.outcome else None,
        started_at=leg.start.ts,
        ended_at=leg.ended_at,
        ttft_ms=answer.end.ttft_ms if answer and answer.end else None,
        retries=len(leg.attempts) - len(asks),
        repairs=sum(asks.values()),
        usage=total(leg.usages),
        attempts=[_attempt_row(attempt) for attempt in leg.attempts],
        reads=[use.what + " (failed)" * use.failed for use in leg.uses],
    )


def _attempt_row(attempt: Attempt) -> AttemptRow:
    end = attempt.end
    outcome = "running"
    if end:
        outcome = end.fault.kind if end.fault else "reused" if end.reused_from else "answered"
    return AttemptRow(
        started_at=attempt.start.ts,
        ended_at=end.ts if end else None,
        ttft_ms=end.ttft_ms if end else None,
        repair=attempt.start.repair,
        outcome=outcome,
    )


def _answer(leg: LegState) -> Attempt | None:
    """The call that gave the leg its reply."""
    ask = leg.outcome.ask if leg.outcome else None
    return next((a for a in leg.attempts if a.answered and a.start.key.ask == ask), None)


def run_stats(state: RunState, *, as_first_paid: bool = False) -> list[RunStat]:
    """One row a call. Each ended leg has exactly one row in its own role, even with no call.

    With `as_first_paid`, a reused reply shows what the earlier run paid for it.
    """
    aliases = {seat.id: seat.alias for seat in state.request.seats}
    rows = []
    for leg in state.legs.values():
        if not (outcome := leg.outcome):
            continue
        seat, is_chair = leg.start.seat, leg.start.seat == CHAIR
        main = _answer(leg) or next(reversed(leg.attempts), None)
        for attempt in [*leg.attempts] if main else [main]:
            end = attempt.end if attempt else None
            usage = attempt.usage if attempt else _no_call(leg)
            other = "repair" if attempt and attempt.start.repair else None
            other = other or ("reading" if end and end.turn else None)
            other = other or ("chair-attempt" if is_chair else "superseded")
            row = RunStat(
                model=aliases.get(seat) or (attempt.start.model if attempt else leg.model),
                role=other,
                was_chair=is_chair and attempt is main,
                wave_id=state.stages[leg.start.stage].wave_id,
                resolved_model=end.resolved_model if end else None,
                seat=seat if aliases.get(seat, seat) != seat else None,
                part=outcome.portion,
                status="complete" if attempt and attempt.answered else "error",
                duration_ms=end.duration_ms if end else None,
                ttft_ms=end.ttft_ms if end else None,
                usage=(end.reused_usage if end and as_first_paid else None) or usage,
            )
            if attempt is main:
                own = {
                    "role": leg.start.role,
                    "status": "complete" if outcome.text else "error",
                    "conformance": outcome.conformance,
                    "findings_unverified": outcome.unverified or None,
                    "repair_refused": outcome.repair_refused or None,
                }
                row = row.model_copy(update=own)
            rows.append(row)
    return rows


def _no_call(leg: LegState) -> Usage:
    return Usage() if leg.unreceipted else Usage(cost=Cost(amount=0, source="unbilled"))


def chair_attempts(state: RunState) -> list[ChairAttempt]:
    """How each of the chair's asks ended."""
    last = {
        attempt.start.key: attempt
        for leg in state.legs.values()
        if leg.start.seat == CHAIR
        for attempt in leg.attempts
    }
    return [
        ChairAttempt(
            wave_id=state.stages[key.stage].wave_id,
            model=attempt.start.model,
            outcome=_CHAIR_OUTCOMES.get(attempt.fault.kind, "error")
            if attempt.fault
            else "completed",
            reason=attempt.fault.message if attempt.fault else None,
        )
        for key, attempt in last.items()
        if attempt.end
    ]


def budget_refusals(state: RunState) -> list[BudgetRefusal]:
    return [
        BudgetRefusal(
            wave_id=state.stages[leg.start.stage].wave_id, models=[leg.model], reason=fault.message
        )
        for leg in state.legs.values()
        if leg.outcome and (fault := leg.outcome.fault) and fault.kind == "budget"
    ]
