"""Reads a run's attempts, and the ceiling that they count against."""

from datetime import UTC, datetime

from council.rules.calls.receipts import Attempt, collect_attempts
from council.schemas.asks import AskJob, AskKey
from council.schemas.events import AttemptStarted, AttemptTerminal, CeilingRaised, stamp
from council.schemas.usage import Cost, Usage
from council.store.store import Reader


def attempts_of(reader: Reader, run_id: str) -> list[Attempt]:
    return collect_attempts(reader.events(run_id, AttemptStarted, AttemptTerminal))


def attempts_against_ceiling(reader: Reader, ask: AskJob) -> list[Attempt]:
    """In a chat, one stands for all of its earlier turns, which are then never read."""
    if not ask.thread:
        return attempts_of(reader, ask.run_id)
    when, key = stamp(ask.run_id, datetime.now(UTC)), AskKey(stage="", leg="", ask=0)
    usage = Usage(cost=Cost(amount=ask.thread.spent, source="estimated"))
    earlier = Attempt(
        AttemptStarted.model_construct(key=key, reserved=0),
        AttemptTerminal(**when, key=key, attempt=1, usage=usage),
    )
    return [earlier, *collect_attempts(reader.events_under(ask.run_id, "attempt", ask.key.stage))]


def with_raised_ceiling(reader: Reader, ask: AskJob) -> AskJob:
    if not ask.budget:
        return ask
    raised = reader.events_under(ask.run_id, "ceiling", *[ask.key.stage] * bool(ask.thread))
    ceiling = max(
        [ask.budget.ceiling, *(e.max_cost for e in raised if isinstance(e, CeilingRaised))]
    )
    return ask.model_copy(update={"budget": ask.budget.model_copy(update={"ceiling": ceiling})})
