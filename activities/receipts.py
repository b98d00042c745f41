"""The two transactions around a call: the one that allows it, and the one that records it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf

from council.projections.recording import record
from council.projections.store.store import MissingText, Store, Writer
from council.projections.store.turns import Ticket, take_turn
from council.rules import attempt_losses
from council.rules.budget import admit
from council.rules.receipts import CANCELLED, INTERRUPTED, Attempt, collect_attempts
from council.rules.retries import backstop_window, refused_parameters, retry_delay
from council.rules.sizes import cap_within_context
from council.rules.spend import format_dollars
from council.rules.texts import text_hash
from council.schemas.asks import Ask
from council.schemas.calls import Fault, Reply
from council.schemas.events import (
    AbortRequested,
    AttemptStarted,
    AttemptTerminal,
    Event,
    LegTerminal,
    LossRecorded,
    RunTerminal,
    stamp,
)
from council.schemas.losses import Loss
from council.schemas.usage import Cost, Usage

_OF_ATTEMPTS = (AttemptStarted, AttemptTerminal)
_CLOSINGS = (AbortRequested, RunTerminal)


@dataclass(frozen=True)
class Answered:
    receipt: AttemptTerminal
    spent: float
    """By the whole run so far, if it has a ceiling."""


@dataclass(frozen=True)
class Go:
    attempt: Attempt
    without: frozenset[str]
    backstop_seconds: float


@dataclass(frozen=True)
class Backoff:
    seconds: float
    fault: Fault


@dataclass(frozen=True)
class Busy:
    """Another worker's call must end first. With `lease`, it is this very ask's."""

    lease: tuple[str, int] | None = None


@dataclass(frozen=True)
class Queued:
    """The provider's limits allow no call yet."""

    seconds: float


Next = Answered | Go | Backoff | Busy | Queued | Fault


class Receipts:
    def __init__(self, store: Store, owner: str, *, alone: bool) -> None:
        """`alone` says that no other worker can be serving this one's runs."""
        self._store = store
        self._owner = owner
        self._alone = alone

    def begin(
        self,
        ask: Ask,
        prompt_size: int,
        stale: tuple[str, int] | None = None,
        ticket: Ticket | None = None,
    ) -> Next:
        """What to do about an ask. `stale` is a lease that the caller has seen go unrenewed, and
        `ticket` is for a provider that has limits."""
        with self._store.write(ask.run_id) as writer:
            return self._next(writer, ask, prompt_size, stale, ticket)

    def settle(self, ask: Ask, attempt: Attempt, reply: Reply) -> Answered | None:
        """Safe to repeat. Returns what `begin` would now, where that needs no second look."""
        now, name = datetime.now(UTC), text_hash(reply.text) if reply.text else None
        receipt = AttemptTerminal(
            **attempt.stamp(now, "end"),
            key=ask.key,
            attempt=attempt.start.attempt,
            text=name,
            cut=reply.cut,
            fault=reply.fault,
            finish_reason=reply.finish_reason,
            resolved_model=reply.model,
            usage=reply.usage,
            ttft_ms=reply.ttft_ms,
            duration_ms=reply.duration_ms,
        )
        with self._store.write(ask.run_id) as writer:
            writer.put_texts({name: reply.text} if name else {})
            events: list[Event] = [attempt.start, receipt]  # a failover may have lost the start
            if reply.fault and reply.fault.kind == "interrupted":
                events.append(_cut_off(attempt, now))
            elif not reply.fault and attempt.start.attempt > 1:
                own = [a for a in _attempts(writer, ask.run_id) if a.start.key == ask.key]
                mended = attempt_losses.mended(ask, [a.fault for a in own if a.fault])
                events += [_loss(ask.run_id, now, name, loss) for name, loss in mended.items()]
            record(writer, events)
            undisputed = writer.end_lease(attempt.id) and attempt.start.attempt == 1
            if reply.fault or not undisputed:
                return None
            return _answered(receipt, _attempts(writer, ask.run_id) if ask.budget else [])

    def _next(
        self,
        writer: Writer,
        ask: Ask,
        size: int,
        stale: tuple[str, int] | None,
        ticket: Ticket | None,
    ) -> Next:
        now = datetime.now(UTC)
        events = writer.events(ask.run_id, *_OF_ATTEMPTS, *_CLOSINGS, LegTerminal)
        attempts = collect_attempts(events)
        own = [attempt for attempt in attempts if attempt.start.key == ask.key]
        # A workflow that starts anew, its history lost, must see each ended leg end the same way.
        ended = next((end.outcome for end in _leg_ends(events, ask)), None)
        if ended and ended.fault and ask.key.ask >= ended.asks - 1:
            return ended.fault
        for attempt in own:
            if attempt.end and attempt.answered:
                return _answered(attempt.end, attempts)
        if own and own[-1].end is None:
            lease = writer.leases(ask.run_id).get(own[-1].id)
            seen = (own[-1].id, lease.beat) if lease else None
            if lease and seen != stale and (lease.owner == self._owner or not self._alone):
                return Busy(seen)
            record(writer, [own[-1].written_off(now, INTERRUPTED), _cut_off(own[-1], now)])
            writer.end_lease(own[-1].id)
            return self._next(writer, ask, size, None, ticket)
        if ended or any(isinstance(event, _CLOSINGS) for event in events):
            return own[-1].fault if ended and own and own[-1].fault else CANCELLED
        if not own and self._inherit(writer, ask, now):
            return self._next(writer, ask, size, None, ticket)
        faults = [attempt.fault for attempt in own if attempt.fault]
        if own and (last := own[-1].end):
            delay = None if last.reused_from else retry_delay(faults, ask.timeout_seconds)
            if delay is None:
                return faults[-1]
            if delay and (rest := delay - (now - last.ts).total_seconds()) > 0:
                return Backoff(min(rest, delay), faults[-1])
        cap = min([ask.max_output_tokens, *(f.lower_cap for f in faults if f.lower_cap)])
        cap = cap_within_context(ask.route, cap, size)
        grant = admit(ask.budget, ask.key, ask.route.price, size, cap, attempts)
        if grant == "wait":
            return Busy()
        if grant == "refuse":
            return _over_budget(ask)
        if ticket and (wait := take_turn(writer.connection, self._owner, ticket)):
            return Queued(wait)
        attempt = _start(ask, len(own) + 1, now, grant.cap, grant.reserved)
        record(writer, [attempt.start])
        writer.take_lease(attempt.id, self._owner, ask.route.provider)
        return Go(
            attempt,
            refused_parameters(own, attempts, ask.route.model),
            backstop_window(faults, ask.backstop_seconds, ask.timeout_seconds),
        )

    def _inherit(self, writer: Writer, ask: Ask, now: datetime) -> bool:
        """Copies the receipt of the same ask from a run that this one retries."""
        for ancestor in ask.ancestors:
            if not writer.removal(ancestor) and (paid := _reusable(writer, ancestor, ask)):
                assert paid.end
                attempt = _start(ask, 1, now, paid.start.max_output_tokens, 0)
                copy = {
                    **attempt.stamp(now, "end"),
                    "attempt": 1,
                    "usage": Usage(cost=Cost(amount=0, source="reused")),
                    "reused_from": paid.end.reused_from or ancestor,
                    "reused_usage": paid.end.reused_usage or paid.end.usage,
                }
                with suppress(MissingText):  # that run was removed this very moment
                    if paid.end.text:
                        writer.put_texts({paid.end.text: writer.text(paid.end.text)})
                    record(writer, [attempt.start, paid.end.model_copy(update=copy)])
                    return True
        return False


def _reusable(writer: Writer, run_id: str, ask: Ask) -> Attempt | None:
    same = [
        attempt
        for attempt in _attempts(writer, run_id)
        if attempt.end and attempt.start.key == ask.key
        if attempt.start.fingerprint == _fingerprint(ask)
    ]
    ends = _leg_ends(writer.events(run_id, LegTerminal), ask)
    status = ends[0].outcome.status if ends else None
    paid = next((attempt for attempt in same if attempt.answered), None)
    if paid is None:
        # The leg got past this fault with a stand-in, whose reply is the one to reuse.
        return (
            same[-1]
            if same and status == "complete" and ends[0].outcome.ask != ask.key.ask
            else None
        )
    if status == "unusable" and not ask.keeps_prose and not ends[0].outcome.fault:
        return None  # the same reply would fail the same way
    if paid.end and paid.end.cut and _has_more_room(paid.start, ask):
        return None  # that is how a cut reply is mended
    return paid


def _attempts(writer: Writer, run_id: str) -> list[Attempt]:
    return collect_attempts(writer.events(run_id, *_OF_ATTEMPTS))


def _answered(receipt: AttemptTerminal, attempts: list[Attempt]) -> Answered:
    return Answered(receipt, sum(attempt.usage.cost.amount or 0 for attempt in attempts))


def _leg_ends(events: list[Event], ask: Ask) -> list[LegTerminal]:
    ends = (event for event in events if isinstance(event, LegTerminal))
    return [end for end in ends if (end.stage, end.outcome.leg) == (ask.key.stage, ask.key.leg)]


def _fingerprint(ask: Ask) -> str:
    asked = ask.model_dump_json(include={"opening", "prompt", "contract", "terms", "repair"})
    return text_hash(f"{ask.route.model}\n{asked}")


def _limits(ask: Ask) -> tuple[int, float | None]:
    return ask.max_output_tokens, ask.budget.ceiling if ask.budget else None


def _has_more_room(earlier: AttemptStarted, ask: Ask) -> bool:
    (old_cap, old_ceiling), (cap, ceiling) = earlier.limits, _limits(ask)
    squeezed = old_ceiling is not None and earlier.max_output_tokens < old_cap
    return cap > old_cap or (squeezed and (ceiling or inf) > (old_ceiling or inf))


def _start(ask: Ask, number: int, now: datetime, cap: int, reserved: float | None) -> Attempt:
    key = ask.key
    return Attempt(
        AttemptStarted(
            **stamp(ask.run_id, now, "attempt", key.stage, key.leg, key.ask, number, "start"),
            key=key,
            attempt=number,
            model=ask.route.model,
            repair=ask.repair is not None,
            fingerprint=_fingerprint(ask),
            limits=_limits(ask),
            max_output_tokens=cap,
            reserved=reserved,
        )
    )


def _cut_off(attempt: Attempt, now: datetime) -> LossRecorded:
    return _loss(attempt.start.run_id, now, attempt.id, attempt_losses.cut_off(attempt))


def _loss(run_id: str, now: datetime, name: str, loss: Loss) -> LossRecorded:
    return LossRecorded(**stamp(run_id, now, "loss", name), loss=loss)


def _over_budget(ask: Ask) -> Fault:
    assert ask.budget
    held = ask.budget.held_back
    return Fault(
        kind="budget",
        message=f"the ceiling of {format_dollars(ask.budget.ceiling)} leaves no room for this call"
        + (f", with {format_dollars(held)} held back for later stages" if held else ""),
        remedy=f"council retry {ask.run_id} --max-cost USD reuses what was paid for.",
    )
