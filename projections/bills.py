"""What a run's calls cost, by `RunState.spend`'s rules, as lines that can be added up exactly.

Events are read as plain JSON in one query, since folding each run takes several times as long.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from operator import add, itemgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import exists

from council.schemas.events import (
    AttemptStarted,
    AttemptTerminal,
    BenchSeated,
    LegTerminal,
    RunStarted,
    kind_of,
)
from council.schemas.usage import CostSource, Tokens, Usage
from council.store import tables
from council.store.reader import EVENT_ROWS, Reader, UnreadableEvent

Json = dict[str, Any]

COUNTS = tuple(Tokens().model_dump())
UNITS_A_DOLLAR = 10**15
_UNKNOWN = Usage().model_dump()
_RUN, _BENCH, _LEG = kind_of(RunStarted), kind_of(BenchSeated), kind_of(LegTerminal)
_START, _END = kind_of(AttemptStarted), kind_of(AttemptTerminal)
_events, _runs = tables.events.c, tables.runs.c
_BATCH = 500


class Item(NamedTuple):
    """What a line's calls have in common."""

    day: str
    run: str
    tag: str
    protocol: str
    model: str
    route: str
    """The model that its name led to."""
    failed: bool
    source: CostSource


Figures = Sequence[int]
"""The calls, their cost in units, and their tokens in the order of `COUNTS`."""
Line = tuple[Item, Figures]


@dataclass(slots=True)
class _Call:
    model: str
    at: datetime
    end: Json | None = None


def merged(lines: Iterable[Line]) -> list[Line]:
    """Without those that have come to nothing."""
    sums: dict[Item, Figures] = {}
    for item, figures in lines:
        sums[item] = list(map(add, sums[item], figures)) if item in sums else figures
    return [(item, figures) for item, figures in sums.items() if figures[0]]


def day_of(time: datetime) -> str:
    return time.astimezone(UTC).date().isoformat()


def bills(reader: Reader, run_ids: Sequence[str], since: datetime | None = None) -> list[Line]:
    """A call with no receipt counts as one of unknown cost. The demo's calls do not count."""
    batches = (run_ids[start : start + _BATCH] for start in range(0, len(run_ids), _BATCH))
    runs = (events for batch in batches for events in _events_by_run(reader, batch))
    return merged(line for events in runs for line in _lines(events, since))


def _events_by_run(reader: Reader, run_ids: Sequence[str]) -> Iterator[list[Json]]:
    kind = _events.kind + ""  # keeps SQLite on the index that is in the order of runs
    # A run that lacks receipts is never listed as complete, so the legs of most go unread.
    complete = exists().where(_runs.run_id == _events.run_id, _runs.status == "complete")
    wanted = kind.in_([_RUN, _BENCH, _START, _END]) | ((kind == _LEG) & ~complete)
    query = EVENT_ROWS.where(_events.run_id.in_(run_ids), wanted)
    for run_id, own in groupby(
        reader.bodies(query.order_by(_events.run_id, _events.seq)), itemgetter(0)
    ):
        try:
            yield [orjson.loads(body) for _, body in own]
        except orjson.JSONDecodeError:
            raise UnreadableEvent(run_id, "it is not JSON") from None


def _lines(events: list[Json], since: datetime | None) -> Iterator[Line]:
    request = next((event["request"] for event in events if event["event"] == _RUN), None)
    if not request or request["scripted"]:
        return
    benches = (event["routes"] for event in events if event["event"] == _BENCH)
    routes = {model: _full_name(route) for bench in benches for model, route in bench.items()}
    run = request["runId"], request["tag"] or "", request["spec"]["protocol"]
    for call in _calls_of_run(events):
        end = call.end or {}
        if "reusedFrom" in end or (since and call.at < since):
            continue
        usage, route = end.get("usage", _UNKNOWN), routes.get(call.model, call.model)
        cost, tokens = usage["cost"], usage["tokens"] or {}
        item = Item(day_of(call.at), *run, call.model, route, "fault" in end, cost["source"])
        units = round((cost["amount"] or 0) * UNITS_A_DOLLAR)
        yield item, [1, units, *(tokens.get(name, 0) for name in COUNTS)]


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
