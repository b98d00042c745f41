"""What was spent across runs: the sum of each run's own cost, by `RunState.spend`'s rules.

Events are read as plain JSON in one query, since folding each run takes several times as long.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import fsum
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import exists, func, select

from council.rules.money.spend import total
from council.schemas.events import (
    AttemptStarted,
    AttemptTerminal,
    BenchSeated,
    LegTerminal,
    RunStarted,
    kind_of,
)
from council.schemas.spend import GroupBy, GroupSpend, ModelSpend, SpendReport
from council.schemas.usage import Cost, CostSource, Spend, Tokens, Usage
from council.store import tables
from council.store.store import Reader, Store

Json = dict[str, Any]
_Bill = tuple[CostSource, float, tuple[int, ...]]
"""Of one call. Its tokens are in the order of `_COUNTS`."""
_COUNTS = tuple(Tokens().model_dump())
_UNKNOWN = Usage().model_dump()
_CLOCK_SKEW = timedelta(days=1)
_RUN, _BENCH, _LEG = kind_of(RunStarted), kind_of(BenchSeated), kind_of(LegTerminal)
_START, _END = kind_of(AttemptStarted), kind_of(AttemptTerminal)
_events, _runs = tables.events.c, tables.runs.c


@dataclass(slots=True)
class _Call:
    model: str
    at: datetime
    end: Json | None = None
    route: str = ""
    """The model that its name led to."""


def spend_report(
    store: Store, since: datetime | None, group_by: GroupBy, model: str | None, *, failed: bool
) -> SpendReport:
    """A call with no receipt counts as one of unknown cost. The demo's calls do not count."""
    by_model: dict[str, list[_Bill]] = defaultdict(list)
    groups: dict[str, list[_Bill]] = defaultdict(list)
    with store.read() as reader:
        for request, call in _calls(reader, since):
            end = call.end or {}
            if (
                (since and call.at < since)
                or "reusedFrom" in end
                or (failed and "fault" not in end)
            ):
                continue
            if any(
                (model or "").casefold() in name.casefold() for name in (call.model, call.route)
            ):
                by_model[call.route].append(bill := _bill(end.get("usage", _UNKNOWN)))
                if group_by != "model":
                    groups[_group_of(request, call, group_by)].append(bill)
    models = _sums(by_model, "model")
    return SpendReport(
        since=since,
        total=_total([bill for bills in by_model.values() for bill in bills]),
        by_model=[ModelSpend(model=key, **dict(spend)) for key, spend in models],
        group_by=group_by,
        groups=[
            GroupSpend(key=key, **dict(spend))
            for key, spend in (models if group_by == "model" else _sums(groups, group_by))
        ],
    )


def _group_of(request: Json, call: _Call, by: GroupBy) -> str:
    if by == "day":
        return call.at.astimezone(UTC).date().isoformat()
    keys = {"run": request["runId"], "tag": request["tag"], "protocol": request["spec"]["protocol"]}
    return keys[by] or ""


def _sums(groups: Mapping[str, list[_Bill]], by: GroupBy) -> list[tuple[str, Spend]]:
    sums = [(key, _total(groups[key])) for key in sorted(groups)]
    return sums if by == "day" else sorted(sums, key=lambda item: -item[1].amount)


def _bill(usage: Json) -> _Bill:
    cost, tokens = usage["cost"], usage["tokens"] or {}
    return cost["source"], cost["amount"] or 0, tuple([tokens.get(name, 0) for name in _COUNTS])


def _total(bills: list[_Bill]) -> Spend:
    """Calls are first merged by their cost's source: a model for each would be most of the time."""
    sources: dict[CostSource, list[_Bill]] = defaultdict(list)
    for bill in bills:
        sources[bill[0]].append(bill)
    merged = []
    for source, own in sources.items():
        _, amounts, counts = zip(*own, strict=True)
        tokens = dict(zip(_COUNTS, map(sum, zip(*counts, strict=True)), strict=True))
        cost = Cost(amount=fsum(amounts), source=source)
        merged.append(Usage(tokens=Tokens.model_validate(tokens), cost=cost))
    covered = len(sources["subscription"])
    unknown = len(sources["unknown"]) + covered
    calls = {"calls": len(bills), "unknown_calls": unknown, "subscription_calls": covered}
    return total(merged).model_copy(update=calls)


def _calls(reader: Reader, since: datetime | None) -> Iterator[tuple[Json, _Call]]:
    """Each with its run's request. Some are older than `since`."""
    kind = _events.kind + ""  # keeps SQLite on the index that is in the order of runs
    # A run that lacks receipts is never listed as complete, so the legs of most go unread.
    complete = exists().where(_runs.run_id == _events.run_id, _runs.status == "complete")
    wanted = kind.in_([_RUN, _BENCH, _START, _END]) | ((kind == _LEG) & ~complete)
    query = select(_events.run_id, _events.body).where(wanted)
    if since:
        recent = _events.kind.in_([_START, _LEG]), _events.seq >= _first_seq(reader, since)
        query = query.where(_events.run_id.in_(select(_events.run_id).where(*recent)))
    rows = reader.connection.execute(
        query.order_by(_events.run_id, _events.seq), execution_options={"yield_per": 1000}
    )
    for _, own in groupby(rows, itemgetter(0)):
        events = [orjson.loads(body) for _, body in own]
        request = next((event["request"] for event in events if event["event"] == _RUN), None)
        if request and not request["scripted"]:
            benches = (event["routes"] for event in events if event["event"] == _BENCH)
            routes = {model: route for bench in benches for model, route in bench.items()}
            for call in _calls_of_run(events):
                call.route = _full_name(routes[call.model]) if call.model in routes else call.model
                yield request, call


def _full_name(route: Json) -> str:
    """The same whether it was reached by an alias, directly or through OpenRouter."""
    via_gateway = route["hosted"] and route["provider"] == "openrouter"
    return str(route["modelId"]) if via_gateway else f"{route['provider']}/{route['modelId']}"


def _calls_of_run(events: Iterable[Json]) -> list[_Call]:
    """Its attempts, and one call for each leg that answered but whose receipts are gone."""
    attempts: dict[tuple[str, str, int, int], _Call] = {}
    answered: dict[tuple[str, str], _Call] = {}
    for event in events:
        if event["event"] == _START:
            attempts[_attempt_of(event)] = _Call(event["model"], _time_of(event))
        elif event["event"] == _END and (call := attempts.get(_attempt_of(event))):
            if call.end is None or "durationMs" in event:  # a worker's report beats a write-off
                call.end = event
        elif event["event"] == _LEG and "text" in (outcome := event["outcome"]):
            answered[event["stage"], outcome["leg"]] = _Call(outcome["model"], _time_of(event))
    receipted = {attempt[:2] for attempt in attempts}
    return [*attempts.values(), *(call for leg, call in answered.items() if leg not in receipted)]


def _attempt_of(event: Json) -> tuple[str, str, int, int]:
    key = event["key"]
    return key["stage"], key["leg"], key["ask"], event["attempt"]


def _time_of(event: Json) -> datetime:
    return datetime.fromisoformat(event["ts"])


def _first_seq(reader: Reader, since: datetime) -> int:
    """Calls are stored in the order of their times, near enough to find `since` by bisection."""
    starts = select(_events.body).where(_events.kind == _START).order_by(_events.seq).limit(1)

    def is_recent(seq: int) -> bool:
        body = reader.connection.scalar(starts.where(_events.seq >= seq))
        return body is None or _time_of(orjson.loads(body)) + _CLOCK_SKEW >= since

    last = reader.connection.scalar(select(func.max(_events.seq))) or 0
    return bisect_left(range(last + 1), True, key=is_recent)
