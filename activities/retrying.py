"""What follows a failed attempt: another one, a wait, another worker, or the seat's loss."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime

from council.activities.attempts import attempts_of, routes_of
from council.rules.calls.receipts import Attempt
from council.rules.calls.retries import is_passing, retry_delay, waited
from council.rules.text.printable import format_seconds
from council.schemas.asks import AskJob, AskKey
from council.schemas.calls import Fault, Route
from council.schemas.events import AttemptTerminal
from council.store.presence import workers_by_provider
from council.store.store import Writer

_MOST_KEYS = 4  # that are tried for one ask, however large the fleet
_LATEST_CALLS = 200


@dataclass(frozen=True)
class Backoff:
    seconds: float
    fault: Fault


@dataclass(frozen=True)
class HandBack:
    """This worker cannot make the call, and another may."""

    why: str


class Retrier:
    """One worker's. It remembers which providers have responded to it, or refused its key."""

    def __init__(self, queue: str | None) -> None:
        self._queue = queue
        self._reached: set[str] = set()
        self._refused: deque[tuple[str, AskKey]] = deque(maxlen=4096)

    def note(self, ask: AskJob, receipt: AttemptTerminal) -> None:
        if _is_response(receipt):
            self._reached.add(ask.route.provider)
        if receipt.fault and receipt.fault.kind == "auth":
            self._refused.append((ask.run_id, ask.key))

    def after_fault(
        self, writer: Writer, ask: AskJob, own: list[Attempt], now: datetime
    ) -> Backoff | HandBack | Fault | None:
        """None if it is time to ask again."""
        last, fault = own[-1].end, own[-1].fault
        assert last and fault
        if last.reused_from:
            return fault
        if fault.kind == "auth" and self._queue:
            return self._after_refused_key(writer, ask, own, self._queue)
        is_there = fault.kind != "connection" or self._has_reached(writer, ask)
        patience = ask.patience_seconds if is_there else 0
        delay = retry_delay(own, ask.timeout_seconds, patience)
        if delay is None and patience and is_passing(own[-1]) and waited(own) >= patience:
            story = f"{fault.message.rstrip('.')}; still so after {format_seconds(patience)}"
            return fault.model_copy(update={"message": story})
        if delay is None:
            return fault
        rest = min(delay, delay - (now - last.ts).total_seconds())
        return Backoff(rest, fault) if rest > 0 else None

    def _after_refused_key(
        self, writer: Writer, ask: AskJob, own: list[Attempt], queue: str
    ) -> HandBack | Fault | None:
        """Workers have keys of their own, so the seat is lost only once others fail too."""
        refusals = [a.fault for a in own if a.fault and a.fault.kind == "auth"]
        workers = workers_by_provider(writer, queue)[ask.route.provider]
        if len(refusals) >= min(workers, _MOST_KEYS):
            return refusals[-1]
        return HandBack(refusals[-1].message) if (ask.run_id, ask.key) in self._refused else None

    def _has_reached(self, writer: Writer, ask: AskJob) -> bool:
        """Whether the provider has responded to this worker, to this run or those that it
        retries, or to one of the fleet's latest runs."""
        if ask.route.provider in self._reached:
            return True
        runs = [ask.run_id, *ask.ancestors]
        if self._queue:
            since = writer.seq_before_newest(AttemptTerminal, _LATEST_CALLS)
            runs += [event.run_id for _, event in writer.events_after(None, since, AttemptTerminal)]
        if any(_has_answered(writer, run_id, ask.route) for run_id in dict.fromkeys(runs)):
            self._reached.add(ask.route.provider)
        return ask.route.provider in self._reached


def _has_answered(writer: Writer, run_id: str, route: Route) -> bool:
    routes = routes_of(writer, run_id) or {route.model: route}
    models = {model for model, other in routes.items() if other.provider == route.provider}
    return any(
        attempt.start.model in models and attempt.end and _is_response(attempt.end)
        for attempt in attempts_of(writer, run_id)
    )


def _is_response(receipt: AttemptTerminal) -> bool:
    fault = receipt.fault
    heard = fault is None or fault.status is not None or receipt.ttft_ms is not None
    return heard and not receipt.reused_from
