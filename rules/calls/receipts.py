"""Pairs start and end events into attempts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from council.schemas.calls import Fault
from council.schemas.events import AttemptStarted, AttemptTerminal, BaseEvent, Stamp, stamp
from council.schemas.usage import Charge, Usage

INTERRUPTED = Fault(
    kind="interrupted",
    message="its worker stopped before the reply was in",
    remedy="Resume the run.",
    retryable=True,
)
WRITTEN_OFF = "written-off"
CANCELLED = Fault(
    kind="cancelled",
    message="the call was cancelled before it finished",
    remedy="Retry the run to ask again.",
)


@dataclass(frozen=True)
class Attempt:
    start: AttemptStarted
    end: AttemptTerminal | None = None

    @property
    def id(self) -> str:
        return self.start.id.removesuffix(":start")

    @property
    def fault(self) -> Fault | None:
        return self.end.fault if self.end else None

    @property
    def answered(self) -> bool:
        return self.end is not None and self.end.fault is None

    @property
    def usage(self) -> Usage:
        return self.end.usage if self.end else Usage()

    @property
    def committed(self) -> float:
        """What it cost or, while that is unknown, the most that it can have cost."""
        amount = self.usage.cost.amount
        return (self.start.reserved or 0) if amount is None else amount

    @property
    def charge(self) -> Charge:
        return Charge(usage=self.end.usage if self.end else None, committed=self.committed)

    def stamp(self, ts: datetime, suffix: str) -> Stamp:
        return stamp(self.start.run_id, ts, self.id, suffix)

    def written_off(self, ts: datetime, fault: Fault) -> AttemptTerminal:
        """The end of an attempt that nobody saw end. If its worker reports after all, that wins."""
        return AttemptTerminal(
            **self.stamp(ts, WRITTEN_OFF),
            key=self.start.key,
            attempt=self.start.attempt,
            fault=fault,
            usage=Usage(),
        )


def collect_attempts(events: Sequence[BaseEvent]) -> list[Attempt]:
    attempts = {(e.key, e.attempt): Attempt(e) for e in events if isinstance(e, AttemptStarted)}
    for event in events:
        if isinstance(event, AttemptTerminal):
            attempt = attempts.get((event.key, event.attempt))
            if attempt and (attempt.end is None or event.duration_ms is not None):
                attempts[event.key, event.attempt] = replace(attempt, end=event)
    return list(attempts.values())
