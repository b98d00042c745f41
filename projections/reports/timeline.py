"""Legs and their attempts, laid on one time axis in percent of its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from council.projections.reports.filters import duration, in_utc
from council.rules.models.seats import bench_model
from council.rules.stage_names import stage_title
from council.rules.text.printable import plural
from council.schemas.legs import AttemptRow, LegRow

_THINNEST = 0.4
_NO_FAULT = ("running", "answered", "reused")


class Bar:
    def __init__(
        self, attempt: AttemptRow, open_end: datetime, start: datetime, end: datetime
    ) -> None:
        whole = elapsed_ms(start, end) or 1

        def percent(milliseconds: float | None) -> float:
            return round(100 * (milliseconds or 0) / whole, 2)

        kind = attempt.outcome if attempt.outcome in _NO_FAULT else "fault"
        self.kind = "repair" if kind == "answered" and attempt.repair else kind
        """`answered`, `repair`, `fault`, `running` or `reused`."""
        lasted = elapsed_ms(attempt.started_at, attempt.ended_at or open_end)
        self.width = max(_THINNEST, percent(lasted))
        self.left = min(percent(elapsed_ms(start, attempt.started_at)), round(100 - self.width, 2))
        self.waiting = min(self.width, percent(attempt.ttft_ms))
        """The part of `width` before the first token."""
        self.title = f"repair: {attempt.outcome}" if attempt.repair else attempt.outcome
        if attempt.ended_at:
            self.title += f", {duration(lasted)}"
        if attempt.ttft_ms is not None:
            self.title += f", first token after {duration(attempt.ttft_ms)}"


@dataclass(frozen=True)
class TimelineRow:
    leg: LegRow
    bars: list[Bar]
    duration_ms: float | None
    notes: str
    """Empty for a leg that simply answered."""


@dataclass(frozen=True)
class Timeline:
    stages: dict[str, list[TimelineRow]]
    duration_ms: float

    @property
    def kinds(self) -> set[str]:
        return {bar.kind for lanes in self.stages.values() for lane in lanes for bar in lane.bars}


def timeline(legs: Sequence[LegRow]) -> Timeline | None:
    """A leg that still runs reaches the last recorded moment, since a report reads no clock."""
    if not legs:
        return None
    spans: list[LegRow | AttemptRow] = [*legs, *(row for leg in legs for row in leg.attempts)]
    moments = [in_utc(at) for span in spans for at in (span.started_at, span.ended_at) if at]
    start, end = min(moments), max(moments)
    lanes: dict[str, list[TimelineRow]] = {}
    for leg in legs:
        bars = [Bar(attempt, leg.ended_at or end, start, end) for attempt in leg.attempts]
        lane = TimelineRow(leg, bars, elapsed_ms(leg.started_at, leg.ended_at), _notes(leg))
        lanes.setdefault(stage_title(leg.stage), []).append(lane)
    return Timeline(lanes, elapsed_ms(start, end) or 0)


def elapsed_ms(start: datetime | None, end: datetime | None) -> float | None:
    if start is None or end is None:
        return None
    return max(0.0, (in_utc(end) - in_utc(start)).total_seconds() * 1000)


def _notes(leg: LegRow) -> str:
    notes: list[str] = [] if leg.status == "complete" else [leg.status]
    outcomes = [attempt.outcome for attempt in leg.attempts]
    if faults := [outcome for outcome in outcomes if outcome not in _NO_FAULT]:
        notes.append(f"{plural(len(faults), 'failed attempt')}: {', '.join(dict.fromkeys(faults))}")
    if leg.repairs:
        notes.append(plural(leg.repairs, "repair"))
    if "reused" in outcomes:
        notes.append("reused from an earlier run")
    if leg.model != bench_model(leg.seat) and leg.model != leg.leg:
        notes.append(f"asked {leg.model}")
    return " · ".join(notes)
