"""What was spent across runs."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import select

from council.projections import daily_sums
from council.projections.bills import COUNTS, UNITS_A_DOLLAR, Figures, Line, bills, day_of
from council.rules.money.spend import total
from council.schemas.events import RunStarted, kind_of
from council.schemas.spend import GroupBy, GroupSpend, ModelSpend, SpendReport
from council.schemas.usage import Cost, CostSource, Spend, Tokens, Usage
from council.store import tables
from council.store.database import StoreUnavailable
from council.store.store import Store


def spend_report(
    store: Store, since: datetime | None, group_by: GroupBy, model: str | None, *, failed: bool
) -> SpendReport:
    part = (model or "").casefold()
    try:
        found = _from_sums(store, since, by_run=group_by in ("run", "tag"))
    except (StoreUnavailable, ValueError):  # they cannot be written just now, or are damaged
        found = _from_events(store, since)
    lines = [
        (item, figures)
        for item, figures in found
        if (item.failed or not failed)
        and (part in item.model.casefold() or part in item.route.casefold())
    ]
    models = _sums(lines, "model")
    return SpendReport(
        since=since,
        total=_total(lines),
        by_model=[ModelSpend(model=key, **dict(spend)) for key, spend in models],
        group_by=group_by,
        groups=[
            GroupSpend(key=key, **dict(spend))
            for key, spend in (models if group_by == "model" else _sums(lines, group_by))
        ],
    )


def _from_sums(store: Store, since: datetime | None, *, by_run: bool) -> list[Line]:
    daily_sums.catch_up(store)
    with store.read() as reader:
        first = day_of(since) if since else ""
        if not since or since.astimezone(UTC).time() == time():
            return daily_sums.from_day(reader, first, by_run=by_run)
        rest_of_day = bills(reader, daily_sums.runs_of_day(reader, first), since)
        later = daily_sums.from_day(reader, day_of(since + timedelta(days=1)), by_run=by_run)
        return [*(line for line in rest_of_day if line[0].day == first), *later]


def _from_events(store: Store, since: datetime | None) -> list[Line]:
    events = tables.events.c
    started = select(events.run_id).where(events.kind == kind_of(RunStarted))
    with store.read() as reader:
        return bills(reader, list(reader.connection.scalars(started)), since)


def _sums(lines: Iterable[Line], by: GroupBy) -> list[tuple[str, Spend]]:
    groups: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        groups[getattr(line[0], "route" if by == "model" else by)].append(line)
    sums = [(key, _total(groups[key])) for key in sorted(groups)]
    return sums if by == "day" else sorted(sums, key=lambda item: -item[1].amount)


def _total(lines: Iterable[Line]) -> Spend:
    """Calls are first merged by their cost's source: a model for each would be most of the time."""
    sources: dict[CostSource, list[Figures]] = defaultdict(list)
    for item, figures in lines:
        sources[item.source].append(figures)
    usages, calls = [], defaultdict[str, int](int)
    for source, own in sources.items():
        calls[source], units, *counts = map(sum, zip(*own, strict=True))
        tokens = Tokens.model_validate(dict(zip(COUNTS, counts, strict=True)))
        usages.append(Usage(tokens=tokens, cost=Cost(amount=units / UNITS_A_DOLLAR, source=source)))
    covered = calls["subscription"]
    counted = {
        "calls": sum(calls.values()),
        "unknown_calls": calls["unknown"] + covered,
        "subscription_calls": covered,
    }
    return total(usages).model_copy(update=counted)
