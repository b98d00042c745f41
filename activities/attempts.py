"""Reads a run's attempts, their routes, and the ceiling that they count against."""

from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from council.activities.forgetting import keep_newest
from council.rules.calls.receipts import Attempt, collect_attempts
from council.schemas.asks import AskJob, AskKey
from council.schemas.calls import Route
from council.schemas.events import (
    AttemptStarted,
    AttemptTerminal,
    BenchSeated,
    CeilingRaised,
    Event,
    stamp,
)
from council.schemas.usage import Cost, Usage
from council.store.store import Reader, Store

_REMEMBERED_RUNS = 256
_ReadSoFar = tuple[tuple[int, Event] | None, list[AskKey]]
"""The last of a run's receipts that was read, with its number, and the asks so far."""
# By store and then by run, since on the embedded engine each turn of a chat has a new worker.
_read: WeakKeyDictionary[Store, dict[str, _ReadSoFar]] = WeakKeyDictionary()


def attempts_of(reader: Reader, run_id: str) -> list[Attempt]:
    return collect_attempts(reader.events(run_id, AttemptStarted, AttemptTerminal))


def routes_of(reader: Reader, run_id: str) -> dict[str, Route]:
    """Empty until the run is seated."""
    bench = reader.event(run_id, "bench")
    return bench.routes if isinstance(bench, BenchSeated) else {}


def lessons_of(store: Store, reader: Reader, run_id: str) -> list[Attempt]:
    """Finds the attempts of the asks in which a parameter was refused, and reads no receipt
    twice. A run may have thousands, and every call needs these few."""
    read = _read.setdefault(store, {})
    last, keys = read.pop(run_id, (None, []))
    fresh = reader.events_after(run_id, last[0] - 1 if last else 0, AttemptTerminal)
    if last and last not in fresh[:1]:  # its write was taken back, or a backup was restored
        return lessons_of(store, reader, run_id)
    ends = [end for _, end in fresh if isinstance(end, AttemptTerminal)]
    keys = list(dict.fromkeys(keys + [end.key for end in ends if end.fault and end.fault.drop]))
    read[run_id] = fresh[-1] if fresh else None, keys
    keep_newest(read, _REMEMBERED_RUNS)
    asks = (("attempt", key.stage, key.leg, key.ask) for key in keys)
    return collect_attempts([e for ask in asks for e in reader.events_under(run_id, *ask)])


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
