"""Describes a run that waits for a provider or a worker."""

from collections.abc import Iterable, Mapping, Sequence

from council.rules.calls.receipts import Attempt
from council.rules.calls.retries import is_passing
from council.rules.text.printable import format_seconds, one_line, plural
from council.schemas.calls import Route
from council.schemas.errors import Problem


def outage(
    open_legs: Iterable[Sequence[Attempt]], routes: Mapping[str, Route], patience_seconds: float
) -> Problem | None:
    """`open_legs` holds the attempts of each leg that has not ended."""
    waiting = [attempts[-1] for attempts in open_legs if attempts and is_passing(attempts[-1])]
    if not (waiting and patience_seconds and (fault := waiting[0].fault)):
        return None
    models = (attempt.start.model for attempt in waiting)
    providers = dict.fromkeys(routes[m].provider if m in routes else m for m in models)
    return Problem(
        code="PROVIDER_FAILED",
        message=f"Waiting for {', '.join(providers)}, with {plural(len(waiting), 'call')} to make: "
        f"{one_line(fault.message, 300).rstrip('.')}.",
        hint=f"Each is asked again for up to {format_seconds(patience_seconds)} (--patience), "
        "and nothing is billed meanwhile.",
    )


def no_worker(queue: str) -> Problem:
    return Problem(
        code="ENGINE_UNAVAILABLE",
        message=f"No worker is serving the task queue '{queue}'.",
        hint="Start one with `council worker`; the run is waiting for it.",
    )
