"""The two transactions around a call: the one that allows it, and the one that records it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from council.activities.attempts import attempts_against_ceiling, lessons_of, with_raised_ceiling
from council.activities.conversations import as_text
from council.activities.retrying import Backoff, HandBack, Retrier
from council.activities.reuse import (
    LegRecord,
    between_calls,
    calls_in_flight,
    context_that_cut,
    family_of,
    fingerprint,
    limits_of,
    reusable,
    was_done_without,
)
from council.projections.recording import record
from council.rules.calls.agents import is_agent
from council.rules.calls.receipts import CANCELLED, INTERRUPTED, WRITTEN_OFF, Attempt
from council.rules.calls.retries import backstop_window, refused_parameters
from council.rules.losses import attempt_losses
from council.rules.money.budget import USEFUL_REPLY_TOKENS, admit, for_paid_parts
from council.rules.money.sizes import cap_within_context
from council.rules.money.spend import format_dollars
from council.rules.text.hashing import text_hash
from council.schemas.asks import AskJob
from council.schemas.base import TextHash
from council.schemas.calls import TOOLS, Fault, Reply, Route
from council.schemas.events import (
    ABORT,
    RUN_END,
    AttemptStarted,
    AttemptTerminal,
    CappedBy,
    Event,
    LossRecorded,
    stamp,
)
from council.schemas.losses import Loss
from council.schemas.messages import ToolCall
from council.schemas.repository import SessionReading
from council.schemas.usage import Cost, Usage
from council.store.store import MissingText, Store, Writer
from council.store.turns import Ticket, take_turn


@dataclass(frozen=True)
class Answered:
    receipt: AttemptTerminal
    ceiling_passed: float | None = None
    """The run's ceiling, if its spend is now above it."""


@dataclass(frozen=True)
class Go:
    attempt: Attempt
    without: frozenset[str]
    backstop_seconds: float


@dataclass(frozen=True)
class Busy:
    """Another worker's call must end first. With `lease`, it asks this very question."""

    lease: tuple[str, int] | None = None


@dataclass(frozen=True)
class Queued:
    """The provider's limits, or the worker's host, allow no call yet."""

    seconds: float


Next = Answered | Go | Backoff | Busy | Queued | HandBack | Fault


class Receipts:
    def __init__(
        self,
        store: Store,
        owner: str,
        *,
        alone: bool,
        queue: str | None = None,
        obstacle: Callable[[Route], str | None] = lambda _: None,
    ) -> None:
        """`alone` says that no other worker can be serving this one's runs. In a fleet, `queue` is
        the one that it shares, and `obstacle` says why it cannot call a route."""
        self._queue, self._obstacle = queue, obstacle
        self._retrier = Retrier(queue)
        self._store, self._owner, self._alone = store, owner, alone

    def begin(
        self,
        ask: AskJob,
        prompt_size: int,
        stale: tuple[str, int] | None = None,
        ticket: Ticket | None = None,
        *,
        may_call: bool = True,
    ) -> Next:
        """What to do about an ask. `stale` is a lease that the caller has seen go unrenewed, and
        `ticket` is for a provider that has limits."""
        with self._store.write(ask.run_id) as writer:
            ask = with_raised_ceiling(writer, ask)
            step = self._next(writer, ask, stale)
            if not isinstance(step, list):
                return step
            return self._call(writer, ask, step, prompt_size, ticket) if may_call else Queued(0)

    def settle(
        self,
        ask: AskJob,
        attempt: Attempt,
        reply: Reply,
        without_tools: bool = False,
        read: SessionReading | None = None,
        texts: Mapping[TextHash, str] = {},
    ) -> Answered | None:
        """Safe to repeat. Returns what `begin` would now, where that needs no second look.
        `texts` are stored with the receipt."""
        now, text, name, turn = datetime.now(UTC), reply.text, None, None
        if ask.turn and reply.message and reply.message.of(ToolCall):
            turn, text = as_text(ask.turn.after, reply.message)
        elif text:
            name = text_hash(text)
        receipt = AttemptTerminal(
            **attempt.stamp(now, "end"),
            key=ask.key,
            attempt=attempt.start.attempt,
            text=name,
            turn=turn,
            without_tools=True if without_tools and ask.turn and not ask.turn.last else None,
            reading=read,
            cut=reply.cut,
            context=context_that_cut(ask.route, attempt.start, reply),
            fault=reply.fault,
            finish_reason=reply.finish_reason,
            resolved_model=reply.model,
            usage=reply.usage,
            ttft_ms=reply.ttft_ms,
            duration_ms=reply.duration_ms,
        )
        self._retrier.note(ask, receipt)
        with self._store.write(ask.run_id) as writer:
            writer.put_texts({receipt.reply: text, **texts} if receipt.reply else {})
            if reply.fault and is_agent(ask.route):
                receipt = _with_earlier_losses(receipt, LegRecord.read(writer, ask.run_id, ask))
            events: list[Event] = [attempt.start, receipt]  # a failover may have lost the start
            if reply.fault and reply.fault.kind == "interrupted":
                is_stopped = ask.thread and writer.event(ask.run_id, *ABORT, ask.key.stage)
                # Whoever wrote it off has said why, and it may never be asked again.
                if not (is_stopped or writer.event(ask.run_id, attempt.id, WRITTEN_OFF)):
                    events.append(_cut_off(attempt, now))
            elif not reply.fault and attempt.start.attempt > 1:
                leg = LegRecord.read(writer, ask.run_id, ask)
                own = [a for a in leg.attempts if a.start.key == ask.key]
                mended = attempt_losses.mended(ask, [a.fault for a in own if a.fault])
                events += [_loss(ask.run_id, now, name, loss) for name, loss in mended.items()]
            record(writer, events)
            undisputed = writer.end_lease(attempt.id) and attempt.start.attempt == 1
            if reply.fault or not undisputed:
                return None
            return _answered(writer, with_raised_ceiling(writer, ask), receipt)

    def _next(
        self, writer: Writer, ask: AskJob, stale: tuple[str, int] | None
    ) -> Next | list[Attempt]:
        """If it is time to call, the ask's attempts so far."""
        now, leg = datetime.now(UTC), LegRecord.read(writer, ask.run_id, ask)
        own = [attempt for attempt in leg.attempts if attempt.start.key == ask.key]
        # A workflow that starts anew, its history lost, must see each ended leg end the same way.
        ended = leg.outcome
        if ended and ended.fault and ask.key.ask >= ended.asks - 1:
            return ended.fault
        for attempt in sorted(own, key=leg.is_stray):
            if attempt.end and attempt.answered:
                return _answered(writer, ask, attempt.end)
        if own and own[-1].end is None:
            lease = writer.leases(ask.run_id).get(own[-1].id)
            seen = (own[-1].id, lease.beat) if lease else None
            if lease and seen != stale and (lease.owner == self._owner or not self._alone):
                return Busy(seen)
            record(writer, [own[-1].written_off(now, INTERRUPTED), _cut_off(own[-1], now)])
            writer.end_lease(own[-1].id)
            return self._next(writer, ask, None)
        closings = [(*ABORT, ask.key.stage)] if ask.thread else [ABORT, RUN_END]
        if ended or any(writer.event(ask.run_id, *closing) for closing in closings):
            return own[-1].fault if ended and own and own[-1].fault else CANCELLED
        family = family_of(writer, ask)
        if _inherit(writer, ask, reusable(ask, leg, family), len(own) + 1, now):
            return self._next(writer, ask, None)
        if not own and was_done_without(ask, family):
            return _over_budget(ask)
        if own and (outcome := self._retrier.after_fault(writer, ask, own, now)):
            return outcome
        if seen := calls_in_flight(writer, ask, family):
            if seen != stale:
                return Busy(seen)
            name = f"overtaken:{ask.key.stage}:{ask.key.leg}"
            record(writer, [_loss(ask.run_id, now, name, attempt_losses.overtaken(ask))])
        elif not own and (seen := between_calls(ask, family)) and seen != stale:
            return Busy(seen)
        return own

    def _call(
        self, writer: Writer, ask: AskJob, own: list[Attempt], size: int, ticket: Ticket | None
    ) -> Next:
        if self._queue and (why := self._obstacle(ask.route)):
            return HandBack(why)
        faults = [attempt.fault for attempt in own if attempt.fault]
        taken = min([ask.max_output_tokens, *(f.lower_cap for f in faults if f.lower_cap)])
        cap = fitting = cap_within_context(ask.route, taken, size)
        # Only a ceiling makes other asks matter, and they may be thousands.
        attempts = attempts_against_ceiling(writer, ask) if ask.budget else own
        grant = admit(ask.budget, ask.key, ask.route.price, size, cap, attempts)
        if isinstance(grant, str) and ask.budget and ask.budget.parts:
            # It only lets a call in. A larger cap could starve the parts that have yet to start.
            ask = ask.model_copy(update={"budget": for_paid_parts(ask.budget, ask.key, attempts)})
            cap = min(cap, USEFUL_REPLY_TOKENS)
            grant = admit(ask.budget, ask.key, ask.route.price, size, cap, attempts)
        if grant == "wait":
            return Busy()
        if grant == "refuse":
            return _over_budget(ask)
        if ticket and (wait := take_turn(writer.connection, self._owner, ticket)):
            return Queued(wait)
        by: CappedBy | None = None
        if grant.cap == fitting < ask.max_output_tokens:
            by = "context" if fitting < taken else "provider"
        attempt = _start(ask, len(own) + 1, datetime.now(UTC), grant.cap, by, grant.reserved)
        record(writer, [attempt.start])
        writer.take_lease(attempt.id, self._owner, ask.route.provider)
        lessons = lessons_of(self._store, writer, ask.run_id)
        without = refused_parameters(own, lessons, ask.route.model)
        if ask.turn and ask.turn.last and any(fault.kind == "no-answer" for fault in faults):
            without |= {TOOLS}  # some servers ignore the ban on them
        return Go(
            attempt,
            without,
            backstop_window(faults, ask.backstop_seconds, ask.timeout_seconds),
        )


def _inherit(
    writer: Writer, ask: AskJob, receipts: list[Attempt], number: int, now: datetime
) -> bool:
    """Copies the first of a family's receipts whose reply can be read."""
    unreadable = None
    for paid in receipts:
        assert paid.end
        try:
            writer.put_texts({name: writer.text(name)} if (name := paid.end.reply) else {})
        except MissingText as error:
            unreadable = attempt_losses.not_reusable(ask, error.message)
            continue
        attempt = _start(ask, number, now, paid.start.max_output_tokens, paid.start.capped_by, 0)
        copy = {
            **attempt.stamp(now, "end"),
            "key": ask.key,
            "attempt": number,
            "usage": Usage(cost=Cost(amount=0, source="reused")),
            "reused_from": paid.end.reused_from or paid.end.run_id,
            "reused_usage": paid.end.reused_usage or paid.end.usage,
        }
        record(writer, [attempt.start, paid.end.model_copy(update=copy)])
        return True
    if unreadable:
        name = f"unreadable:{ask.key.stage}:{ask.key.leg}"
        record(writer, [_loss(ask.run_id, now, name, unreadable)])
    return False


def _with_earlier_losses(receipt: AttemptTerminal, leg: LegRecord) -> AttemptTerminal:
    """A retry takes over only the last of an ask's failed sessions, so that one tells of all."""
    ends = [a.end for a in leg.attempts if a.end and a.start.key == receipt.key]
    told = (loss for end in (*ends, receipt) if end.reading for loss in end.reading.losses)
    losses = list(dict.fromkeys(told))  # each receipt repeats those before it
    if not losses:
        return receipt
    reading = (receipt.reading or SessionReading(uses=[])).model_copy(update={"losses": losses})
    return receipt.model_copy(update={"reading": reading})


def _answered(writer: Writer, ask: AskJob, receipt: AttemptTerminal) -> Answered:
    if not ask.budget:
        return Answered(receipt)
    spent = sum(attempt.usage.cost.amount or 0 for attempt in attempts_against_ceiling(writer, ask))
    return Answered(receipt, ask.budget.ceiling if spent > ask.budget.ceiling else None)


def _start(
    ask: AskJob, number: int, now: datetime, cap: int, by: CappedBy | None, reserved: float | None
) -> Attempt:
    key = ask.key
    return Attempt(
        AttemptStarted(
            **stamp(ask.run_id, now, "attempt", key.stage, key.leg, key.ask, number, "start"),
            key=key,
            attempt=number,
            model=ask.route.model,
            repair=ask.repair is not None,
            fingerprint=fingerprint(ask),
            limits=limits_of(ask),
            max_output_tokens=cap,
            capped_by=by,
            reserved=reserved,
        )
    )


def _cut_off(attempt: Attempt, now: datetime) -> LossRecorded:
    return _loss(attempt.start.run_id, now, attempt.id, attempt_losses.cut_off(attempt))


def _loss(run_id: str, now: datetime, name: str, loss: Loss) -> LossRecorded:
    return LossRecorded(**stamp(run_id, now, "loss", name), loss=loss)


def _over_budget(ask: AskJob) -> Fault:
    assert ask.budget
    held = ask.budget.held_back
    return Fault(
        kind="budget",
        message=f"the ceiling of {format_dollars(ask.budget.ceiling)} leaves no room for this call"
        + (f", with {format_dollars(held)} held back for later stages" if held else ""),
        remedy=f"council retry {ask.run_id} --max-cost USD reuses what was paid for.",
    )
