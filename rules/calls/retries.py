"""When a failed ask goes out again, and how. It is all counted from receipts, since Temporal's
own count of attempts includes crashes, which are never a seat's fault."""

from collections.abc import Sequence
from math import inf

from council.rules.calls.receipts import Attempt
from council.rules.text.hashing import text_hash
from council.schemas.calls import Fault, FaultKind

_TRIES: dict[FaultKind, int] = {
    "rate-limit": 8,
    "server": 4,
    "connection": 4,
    "bad-stream": 3,  # these three may each have been billed in full
    "no-answer": 2,
    "backstop": 2,
    "parameter": 8,
}
_PASSING = ("rate-limit", "server", "connection")
_MAX_BACKOFF_SECONDS = 30
_JITTER = 0.3


def is_passing(attempt: Attempt) -> bool:
    """Whether it met trouble of the provider's that waiting may mend, and that cost nothing."""
    if not (attempt.end and (fault := attempt.fault) and fault.retryable):
        return False
    source = attempt.usage.cost.source
    unbilled = source == "unbilled" or (source == "free" and attempt.end.ttft_ms is None)
    return unbilled and fault.kind in _PASSING


def retry_delay(
    attempts: Sequence[Attempt], timeout_seconds: float, patience_seconds: float = 0
) -> float | None:
    """Seconds to wait after the last of an ask's attempts, which failed, or None to give up."""
    last = attempts[-1]
    fault = last.fault
    assert fault
    if fault.kind == "interrupted":
        return 0
    if fault.retry_after and fault.retry_after > max(timeout_seconds, patience_seconds):
        return None
    if is_passing(last) and (rest := patience_seconds - waited(attempts)) > 0:
        return _waits(attempts, rest)[-1]
    # With patience, an outage that was waited out leaves the seat its own tries.
    counted = [a for a in attempts if is_passing(last) or not (patience_seconds and is_passing(a))]
    tries = sum(a.fault.kind == fault.kind for a in counted if a.fault)
    if tries >= _tries_for(fault):
        return None
    if fault.kind == "parameter":
        return 0 if fault.drop or fault.lower_cap else None
    if not fault.retryable:
        return None
    return 0 if fault.kind == "backstop" else _wait(last, tries)


def waited(attempts: Sequence[Attempt]) -> float:
    """How long an ask has put up with passing trouble, up to its last attempt's end.

    It is summed from the waits that were due, and not read off a clock, so a pause adds nothing.
    """
    calls = sum(a.end.duration_ms or 0 for a in attempts if a.end and is_passing(a)) / 1000
    return calls + sum(_waits(attempts)[:-1])


def _waits(attempts: Sequence[Attempt], most: float = inf) -> list[float]:
    return [_wait(a, tries, most) for tries, a in enumerate(filter(is_passing, attempts), 1)]


def _wait(attempt: Attempt, tries: int, most: float = inf) -> float:
    """The jitter comes from the attempt's name, so that every worker works out the same."""
    assert attempt.fault
    asked = attempt.fault.retry_after
    if asked is not None and tries < _tries_for(attempt.fault):
        return asked
    jitter = 1 - _JITTER * int(text_hash(attempt.start.run_id + attempt.id)[:4], 16) / 0xFFFF
    backoff = jitter * min(2.0 ** min(tries - 1, 16), _MAX_BACKOFF_SECONDS)
    return max(asked or 0, min(backoff, most))


def _tries_for(fault: Fault) -> int:
    return _TRIES.get(fault.kind, 3)


def backstop_window(faults: Sequence[Fault], seconds: float, timeout_seconds: float) -> float:
    """The backstop's one retry gets double the window, kept below the timeout."""
    if any(fault.kind == "backstop" for fault in faults):
        return max(seconds, min(2 * seconds, 0.95 * timeout_seconds))
    return seconds


def refused_parameters(
    own: Sequence[Attempt], run: Sequence[Attempt], model: str
) -> frozenset[str]:
    """What this ask was refused, and what the model's other asks succeeded without."""
    cured = {attempt.start.key for attempt in run if attempt.answered}
    lessons = [a for a in run if a.start.model == model and a.start.key in cured]
    return frozenset(a.fault.drop for a in [*own, *lessons] if a.fault and a.fault.drop)
