"""A run's stored events, and the trace ids that every process derives from them alike."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from council.schemas import events as e
from council.schemas.asks import AskKey

E = TypeVar("E", bound=e.BaseEvent)
_TRACEPARENT = re.compile(
    r"(?!ff)(?P<version>[0-9a-f]{2})-(?!0{32})(?P<trace>[0-9a-f]{32})"
    r"-(?!0{16})(?P<span>[0-9a-f]{16})-(?P<flags>[0-9a-f]{2})(?P<more>-.*)?"
)


@dataclass(frozen=True)
class Caller:
    """The span of whoever started the run."""

    trace_id: int
    span_id: int
    flags: int


def read_traceparent(header: str | None) -> Caller | None:
    """By hand, because log lines carry trace ids even where OpenTelemetry is never imported."""
    found = _TRACEPARENT.fullmatch(header or "")
    if not found or (found["version"] == "00" and found["more"]):
        return None
    return Caller(*(int(found[part], 16) for part in ("trace", "span", "flags")))


class RunTrace:
    def __init__(self, start: e.RunStarted, events: Sequence[e.Event]) -> None:
        self.start = start
        self.request = start.request
        self.caller = read_traceparent(self.request.traceparent)
        self.trace_id = self.caller.trace_id if self.caller else self._derive(16, "trace")
        self.routes = {
            name: route
            for event in events
            if isinstance(event, e.BenchSeated)
            for name, route in event.routes.items()
        }
        self.stages = {x.stage: x for x in events if isinstance(x, e.StageStarted)}
        self.legs = {(x.stage, x.leg): x for x in events if isinstance(x, e.LegStarted)}
        self.attempts: dict[tuple[AskKey, int], e.AttemptStarted] = {
            (x.key, x.attempt): x for x in events if isinstance(x, e.AttemptStarted)
        }
        self._events = events
        self._order = {event.id: place for place, event in enumerate(events)}

    def __contains__(self, event: e.BaseEvent) -> bool:
        return event.id in self._order

    def before(self, event: e.BaseEvent, kind: type[E]) -> list[E]:
        return [x for x in self._events[: self._order[event.id]] if isinstance(x, kind)]

    def is_late(self, receipt: e.AttemptTerminal) -> bool:
        """Whether its attempt had already been written off."""
        earlier = self.before(receipt, e.AttemptTerminal)
        return any((x.key, x.attempt) == (receipt.key, receipt.attempt) for x in earlier)

    def span_id(self, opening: e.BaseEvent) -> int:
        """Of the span that this event opens."""
        return self._derive(8, opening.id)

    def _derive(self, size: int, name: str) -> int:
        # Users may choose run ids, so an id alone could recur in another store or after a delete.
        request = self.request
        seed = f"{request.store_id}\n{request.run_id}\n{request.created_at.timestamp()}\n{name}"
        return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:size]) or 1
