"""Finds the receipts of related runs that a retry can use in place of a call."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from math import inf

from council.activities.attempts import routes_of
from council.projections.family import lock_family, relatives, request_of
from council.rules.calls.receipts import Attempt, collect_attempts
from council.rules.calls.retries import retry_delay
from council.rules.repository.turns import FUMBLES
from council.rules.text.hashing import text_hash
from council.schemas.asks import AskJob, LegOutcome
from council.schemas.calls import Reply, Route
from council.schemas.events import AttemptStarted, LegTerminal
from council.schemas.requests import Request
from council.store.store import Lease, Reader, Writer

_NO_LEASE = Lease("", 0, None, 0)
# A provider's count may stop short of the cap that cut a reply. Between these two marks either the
# cap or the context may have cut it, so more of either asks again.
_SLACK_TOKENS = 32
_NEARLY_ALL = 0.9


class Shortfall(IntEnum):
    """How far a leg fell short of a whole answer."""

    NONE = 0
    CUT = 1
    UNUSABLE = 2
    NO_ANSWER = 3


@dataclass(frozen=True)
class LegRecord:
    """What one run's store holds of the leg that an ask belongs to."""

    run_id: str
    attempts: list[Attempt]
    outcome: LegOutcome | None
    since: datetime | None = None
    """When the ask's own run began, if this is a relative's that may be running beside it."""
    shares_stand_ins: bool = False
    """Whether the ask's own run can follow it to a stand-in."""

    @classmethod
    def read(
        cls, reader: Reader, run_id: str, ask: AskJob, since: datetime | None = None
    ) -> "LegRecord":
        stage, leg = ask.key.stage, ask.key.leg
        attempts = collect_attempts(reader.events_under(run_id, "attempt", stage, leg))
        end = reader.event(run_id, "leg", stage, leg, "end")
        return cls(
            run_id,
            [attempt for attempt in attempts if attempt.start.key.leg == leg],
            end.outcome if isinstance(end, LegTerminal) else None,
            None if end and since and end.ts < since else since,  # both are Temporal's times
        )

    def same_as(self, ask: AskJob) -> list[Attempt]:
        asked = fingerprint(ask)
        return [attempt for attempt in self.attempts if attempt.start.fingerprint == asked]

    def tries_at(self, ask: AskJob) -> list[Attempt]:
        return [attempt for attempt in self.same_as(ask) if attempt.start.key == ask.key]

    def ran_beside(self, attempt: Attempt) -> bool:
        """Then the two runs share even its failure. The cause of an older one may be gone."""
        end = attempt.end  # a copy bears the date of its copying
        return bool(end and not end.reused_from and self.since and end.ts >= self.since)

    def fumbles(self, ask: AskJob) -> list[Attempt]:
        """Its tries at this very ask, if the last was billed and failed while both runs ran."""
        tries = self.tries_at(ask)
        fault = tries[-1].fault if tries and self.ran_beside(tries[-1]) else None
        is_shared = fault and fault.kind in FUMBLES and not _has_more_room(tries[-1], ask)
        return tries if is_shared else []

    def has_gone_past(self, ask: AskJob) -> bool:
        return bool(self.outcome) or any(a.start.key.ask > ask.key.ask for a in self.attempts)

    def found_unusable(self, attempt: Attempt) -> bool:
        """Whether the reply could not be used at all, though no repair of it met a fault."""
        end, model = self.outcome, attempt.start.model
        if not end or end.model == model:
            return bool(end and end.status == "unusable" and not end.fault)
        # The outcome is a stand-in's. A gap before its first ask is a repair that was refused.
        last = [other for other in self.attempts if other.start.model == model][-1]
        asked = {end.asks - 1, *(other.start.key.ask for other in self.attempts)}
        return last.answered and last.start.key.ask + 1 in asked

    def is_stray(self, attempt: Attempt) -> bool:
        """Of two replies to one ask, as when a frozen worker wakes, the one that went unused."""
        used = self.outcome
        is_first = used is not None and used.ask == attempt.start.key.ask
        return bool(is_first and used and attempt.end and attempt.end.text != used.text)

    def shortfall(self, attempt: Attempt, ask: AskJob) -> Shortfall:
        """Of the answer that a turn with tools led to. Any other attempt has none."""
        end = self.outcome
        if not (attempt.end and attempt.end.turn):
            return Shortfall.NONE
        if not (end and end.text):
            return Shortfall.NO_ANSWER
        if end.model != ask.route.model and not self.shares_stand_ins:
            return Shortfall.NO_ANSWER
        if end.status != "complete":
            return Shortfall.UNUSABLE
        return Shortfall.CUT if end.cut else Shortfall.NONE


def family_of(writer: Writer, ask: AskJob) -> list[LegRecord]:
    """The ask's leg in each relative, none of which begins a call until this write ends."""
    if not (ask.ancestors and (request := request_of(writer, ask.run_id))):
        return []
    lock_family(writer, request)
    # Temporal dates the stages. The request's date is the client's, whose clock may be far off.
    began = next((event.ts for event in writer.events_under(ask.run_id, "stage")), None)
    seated = routes_of(writer, ask.run_id)

    def read(other: Request) -> LegRecord:
        is_ancestor = other.run_id in ask.ancestors
        leg = LegRecord.read(writer, other.run_id, ask, None if is_ancestor else began)
        is_alike = is_ancestor or _stand_ins(other) == _stand_ins(request)
        # A spare chair that nobody named is left out where its key is missing.
        is_seated = bool(leg.outcome and leg.outcome.model in seated)
        return replace(leg, shares_stand_ins=is_alike and is_seated)

    return [read(other) for other in relatives(writer, request)]


def _stand_ins(request: Request) -> object:
    return request.options.fallbacks, request.options.fallback_chair


def calls_in_flight(writer: Writer, ask: AskJob, family: list[LegRecord]) -> tuple[str, int] | None:
    """The leases of the relatives that are making this very call, to be watched as one."""
    beats = {
        f"{leg.run_id}:{attempt.id}": lease.beat
        for leg in family
        for attempt in leg.same_as(ask)
        # One that has just ended has no lease either, and the next look finds its receipt.
        if attempt.end is None and (lease := writer.leases(leg.run_id).get(attempt.id, _NO_LEASE))
    }
    return (" ".join(beats), sum(beats.values())) if beats else None


def between_calls(ask: AskJob, family: list[LegRecord]) -> tuple[str, int] | None:
    """The relatives about to try this ask again, as a lease that is still."""
    runs = [leg.run_id for leg in family if leg.fumbles(ask) and not leg.has_gone_past(ask)]
    return (" ".join(runs), 0) if runs else None


def fingerprint(ask: AskJob) -> str:
    asked = ask.model_dump_json(include={"opening", "prompt", "contract", "terms", "repair"})
    if turn := ask.turn:
        asked += f"\n{turn.tools.snapshot} {turn.after} {bool(turn.last)}"
    # A new cap makes no new question: it mends only a reply that was cut.
    if ask.route.settings and (
        said := ask.route.settings.model_dump(exclude={"max_output_tokens"})
    ):
        asked += f"\n{json.dumps(said, sort_keys=True)}"
    return text_hash(f"{ask.route.model}\n{asked}")


def limits_of(ask: AskJob) -> tuple[int, float | None]:
    return ask.max_output_tokens, ask.budget.ceiling if ask.budget else None


def reusable(ask: AskJob, own: LegRecord, family: Sequence[LegRecord]) -> list[Attempt]:
    """Their receipts for the same question, the best first."""
    ends = [attempt.end for attempt in own.same_as(ask) if attempt.end]
    if any(end.key == ask.key and end.reused_from for end in ends):
        return []  # it has taken a relative's fault, and goes on as that did
    had = {end.reply for end in ends}
    runs = {leg.run_id for leg in family}
    replies = [
        (leg, attempt)
        for leg in family
        for attempt in leg.same_as(ask)
        if attempt.end and attempt.answered and _is_of_use(leg, attempt, ask)
        # Until a leg ends, only the original of an answer that it copied can tell its worth.
        if leg.outcome or attempt.end.turn or attempt.end.reused_from not in runs
        # A stand-in's reply serves that model as a first choice too, but not as its second try.
        if attempt.start.key == ask.key or attempt.end.reply not in had
    ]

    def rank(reply: tuple[LegRecord, Attempt]) -> tuple[int, ...]:
        leg, attempt = reply
        cut = bool(attempt.end and attempt.end.cut)
        unusable, elsewhere = leg.found_unusable(attempt), attempt.start.key != ask.key
        return leg.shortfall(attempt, ask), unusable, cut, leg.is_stray(attempt), elsewhere

    ranked = [attempt for _, attempt in sorted(replies, key=rank)]
    if all(leg.shortfall(attempt, ask) for leg, attempt in replies):
        return _passed_faults(ask, own, family) or ranked
    return ranked


def was_done_without(ask: AskJob, family: Sequence[LegRecord]) -> bool:
    """Whether a ceiling no lower refused a relative this turn, and its leg still answered."""
    if not (ask.budget and ask.turn and ask.turn.after):
        return False
    for leg in family:
        asks = {attempt.start.key.ask: attempt.start.limits[1] for attempt in leg.attempts}
        end, number = leg.outcome, ask.key.ask
        if (
            end
            and end.value
            and (end.ask or 0) > number
            and number not in asks
            and (asks.get(end.ask or 0) or 0) >= ask.budget.ceiling
        ):
            return True
    return False


def _is_of_use(leg: LegRecord, attempt: Attempt, ask: AskJob) -> bool:
    end = leg.outcome
    if attempt.end and attempt.end.turn:  # what it read holds, however it then answered
        later = (a for a in leg.attempts if a.start.key.ask > attempt.start.key.ask)
        return any(a.end and a.end.turn for a in later) or not _has_more_room(attempt, ask)
    was_made_good = end and end.status == "complete" and leg.shares_stand_ins
    is_kept = ask.keeps_prose or was_made_good or leg.ran_beside(attempt)
    if leg.found_unusable(attempt) and not is_kept:
        return False  # the same reply would fail the same way
    return not _has_more_room(attempt, ask)


def _passed_faults(ask: AskJob, own: LegRecord, family: Sequence[LegRecord]) -> list[Attempt]:
    """A relative got past this fault, and the reply that it then had is the one to reuse."""
    if any(attempt.start.key == ask.key for attempt in own.attempts):
        return []
    for leg in family:
        fumbles = leg.fumbles(ask)
        if fumbles and retry_delay(fumbles, ask.timeout_seconds, ask.patience_seconds) is None:
            return fumbles[-1:]  # it has used up the tries, and the two share what comes next
        tries, end = leg.tries_at(ask), leg.outcome
        failed = tries[-1] if tries and tries[-1].fault else None
        if not (failed and end and end.status == "complete" and end.ask != ask.key.ask):
            continue
        if end.model == ask.route.model:  # it answered without that turn
            holds = not _has_more_room(failed, ask)
        else:
            holds = leg.shares_stand_ins
        if holds:
            return [failed]
    return []


def context_that_cut(route: Route, start: AttemptStarted, reply: Reply) -> int | None:
    """None if a cap cut it that a larger context would leave as it is."""
    if not reply.cut:
        return None
    if (tokens := reply.usage.tokens) and tokens.output + _SLACK_TOKENS < start.max_output_tokens:
        return route.context or tokens.input + tokens.output
    return route.context if start.capped_by == "context" else None


def _has_more_room(attempt: Attempt, ask: AskJob) -> bool:
    """Whether the attempt was cut, and the ask has more of whatever cut it."""
    earlier, end = attempt.start, attempt.end
    if not (end and end.cut):
        return False
    (old_cap, old_ceiling), (cap, ceiling) = earlier.limits, limits_of(ask)
    tokens = (end.reused_usage or end.usage).tokens
    fell_short = tokens and tokens.output < earlier.max_output_tokens * _NEARLY_ALL
    was_lowered = earlier.max_output_tokens < min(old_cap, cap)
    squeezed = was_lowered and not (earlier.capped_by or fell_short)
    has_grown = (ask.route.context or 0) > (end.context or inf)
    return cap > old_cap or has_grown or (squeezed and (ceiling or inf) > (old_ceiling or inf))
