"""Removes ended runs from the store."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import delete, func, insert, select

from council.projections import daily_sums
from council.projections.family import (
    lock_family,
    relatives,
    request_of,
    unfinished_descendant,
    unfinished_retry,
)
from council.projections.run_list import find_kept_run
from council.projections.state import fold
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.events import (
    AttemptStarted,
    AttemptTerminal,
    BenchSeated,
    Event,
    LegStarted,
    LegTerminal,
    RunStarted,
    RunTerminal,
    StageStarted,
    kind_of,
)
from council.schemas.requests import ChatSpec, Request
from council.store import tables
from council.store.reader import UnreadableEvent
from council.store.store import LESSONS, Reader, Removal, Store, Writer

_KEPT = (
    *LESSONS,
    kind_of(RunStarted),
    kind_of(BenchSeated),
    kind_of(RunTerminal),
    kind_of(AttemptStarted),
    kind_of(AttemptTerminal),
)
"""What the ledger, weights, spend and precedents are folded from."""
_events, _runs, _uses = tables.events.c, tables.runs.c, tables.text_uses.c
_BATCH = 500


def ended_before(store: Store, cutoff: datetime) -> list[str]:
    """Oldest first."""
    stamp = cutoff.astimezone(UTC).isoformat(timespec="microseconds")
    query = select(_runs.run_id).where(_runs.created_at < stamp).order_by(_runs.created_at)
    with store.read() as reader:
        return [
            run_id
            for run_id in reader.connection.scalars(query).all()
            if (end := _end_of(reader, run_id)) and end.ts < cutoff
        ]


def _end_of(reader: Reader, run_id: str) -> Event | None:
    if ends := reader.events(run_id, RunTerminal):
        return ends[0]
    request = request_of(reader, run_id)
    is_chat = request and isinstance(request.spec, ChatSpec)
    return fold(reader.events(run_id)).end if is_chat else None


def find_any(store: Store, name: str) -> str:
    """Also finds, by its whole id, what is not listed: a pruned run, or a tally from a file."""
    name = one_line(name)
    with store.read() as reader:
        if reader.connection.scalar(select(_events.seq).where(_events.run_id == name).limit(1)):
            return name
        return find_kept_run(reader, name)


class StillNeeded(CouncilError):
    def __init__(self, run_id: str, retry: str) -> None:
        self.why = f"the retry {retry} has not ended, and reuses its replies"
        hint = f"Wait for that, or end it with `council abort {retry}`."
        super().__init__("BAD_ARGS", f"Run {run_id} is still needed: {self.why}.", hint)


def needed(store: Store) -> dict[str, StillNeeded]:
    """The runs whose replies an unfinished retry may yet reuse."""
    with store.read() as reader:
        unfinished = reader.connection.scalars(select(_runs.run_id).where(_runs.summary.is_(None)))
        requests = filter(None, [request_of(reader, run_id) for run_id in unfinished.all()])
        return {
            other.run_id: StillNeeded(other.run_id, retry.run_id)
            for retry in requests
            if retry.ancestors
            for other in relatives(reader, retry)
        }


def texts_freed_by(store: Store, run_ids: Sequence[str]) -> tuple[int, int]:
    """How many texts only these runs use, and their bytes."""
    uses: dict[str, int] = defaultdict(int)
    facts: dict[str, tuple[int, int]] = {}
    others = tables.text_uses.alias().c
    users = select(func.count()).where(others.hash == _uses.hash).scalar_subquery()
    query = select(_uses.hash, users, func.length(tables.texts.c.body)).join(
        tables.texts, tables.texts.c.hash == _uses.hash
    )
    with store.read() as reader:
        for start in range(0, len(run_ids), _BATCH):
            batch = query.where(_uses.run_id.in_(run_ids[start : start + _BATCH]))
            for name, count, size in reader.connection.execute(batch):
                uses[name] += 1
                facts[name] = count, size
    sizes = [size for name, (count, size) in facts.items() if uses[name] == count]
    return len(sizes), sum(sizes)


def remove(store: Store, run_id: str, how: Removal) -> Request | None:
    """All or nothing, and safe to repeat. Returns the run's request, if it had one."""
    with store.write(run_id) as writer:
        execute, request = writer.connection.execute, _checked(writer, how)
        spared = _spared(writer, run_id) if how == "pruned" else ()
        execute(delete(tables.events).where(_events.run_id == run_id, _events.kind.not_in(spared)))
        execute(delete(tables.leases).where(tables.leases.c.run_id == run_id))
        listed = execute(delete(tables.runs).where(_runs.run_id == run_id)).rowcount
        if request or listed:  # a tally from a file has no late writers, and may be recorded again
            execute(delete(tables.removals).where(tables.removals.c.run_id == run_id))
            execute(insert(tables.removals).values(run_id=run_id, how=how))
        writer.drop_texts()
        if how == "deleted":
            daily_sums.take_out(writer)
    return request


def _checked(writer: Writer, how: Removal) -> Request | None:
    """Refuses a run that must stay. One that cannot be read cannot be aborted, so it may go."""
    run_id, request = writer.run_id, None
    try:
        if request := request_of(writer, run_id):
            lock_family(writer, request)
            if not _end_of(writer, run_id):
                writer.events(run_id)  # which raises if one is damaged
                hint = f"Wait for it, or end it with `council abort {run_id}`."
                raise CouncilError("BAD_ARGS", f"Run {run_id} has not ended.", hint)
    except UnreadableEvent:
        if how != "deleted":
            raise
    retry = unfinished_retry(writer, request) if request else unfinished_descendant(writer, run_id)
    if retry:
        raise StillNeeded(run_id, retry)
    return request


def _spared(reader: Reader, run_id: str) -> tuple[str, ...]:
    """Where receipts are gone, only the legs tell `spend` that its total lacks something."""
    kinds = RunStarted, StageStarted, LegStarted, LegTerminal, AttemptStarted
    if request_of(reader, run_id):
        legs = fold(reader.events(run_id, *kinds)).legs.values()
        if any(leg.unreceipted for leg in legs):
            return *_KEPT, kind_of(StageStarted), kind_of(LegStarted), kind_of(LegTerminal)
    return _KEPT
