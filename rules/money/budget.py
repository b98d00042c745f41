"""The cost ceiling: what a call may reserve, and what is held back for later stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from council.rules.calls.receipts import Attempt
from council.rules.money.sizes import likely_tokens, most_tokens, output_cap
from council.rules.money.spend import format_dollars
from council.schemas.asks import AskKey, Budget, portion_of
from council.schemas.calls import Route
from council.schemas.requests import Request
from council.schemas.usage import Price

USEFUL_REPLY_TOKENS = 2048
"""The cap is never lowered past this: a reply that is sure to be cut is money wasted."""
TYPICAL_REPLY_BYTES = 6000
TURN_BYTES = 48_000
"""The most that the results of one turn's tools can add to a conversation."""
TYPICAL_TURN_BYTES = 8000
READING_TURN_TOKENS = 300
"""What a model usually writes in a turn that only calls tools."""
_INSTRUCTION_BYTES = 3000
_MARKUP = 1.2  # a gateway's bill has been seen 17% above its listed rates


@dataclass(frozen=True)
class Grant:
    cap: int
    reserved: float | None


@dataclass(frozen=True)
class Forecast:
    """A call that a protocol expects to make."""

    stage: str
    model: str
    replies_read: float = 0
    """How many earlier replies its prompt holds."""
    optional: bool = False
    """The run has a result without it, so no money is held back for it."""
    rounds: int = 1
    """The most times that its stage is held."""
    turns: int = 1
    """The most that it may take with tools. It is set for the protocol."""
    opening_bytes: int | None = None
    """Set if its prompt does not open as the run's do."""
    shortens: bool = False
    """Its prompt holds only as much of the replies as fits."""

    def opening_size(self, request: Request) -> int:
        return self.opening_bytes or request.opening_bytes

    def prompt_size(self, request: Request, reply_bytes: float = TYPICAL_REPLY_BYTES) -> int:
        replies = self.replies_read * reply_bytes
        return int(self.opening_size(request) + _INSTRUCTION_BYTES + replies)


def cost_of(price: Price, input_tokens: int, output_tokens: int) -> float:
    return (input_tokens * price.input + output_tokens * price.output) / 1e6


def worst_case(price: Price, prompt_size: int, cap: int) -> float:
    return _MARKUP * cost_of(price, most_tokens(prompt_size), cap)


def admit(
    budget: Budget | None,
    key: AskKey,
    price: Price | None,
    prompt_size: int,
    cap: int,
    attempts: Sequence[Attempt],
) -> Grant | Literal["wait", "refuse"]:
    """Decides one call, given every attempt of the run. The caller holds the run's lock."""
    if budget is None:
        return Grant(cap, worst_case(price, prompt_size, cap) if price else None)
    room = budget.ceiling - budget.held_back - sum(attempt.committed for attempt in attempts)
    least = min(cap, USEFUL_REPLY_TOKENS)
    needed = worst_case(price, prompt_size, least) if price else None
    if needed == 0:
        return Grant(cap, 0)
    if room <= 0 or room < (needed or 0):
        if any(attempt.end is None for attempt in attempts):
            return "wait"  # a call in flight will most likely settle for less than it reserved
        # Calls of unknown cost keep their whole reservations, which no forecast allowed for.
        # Sooner than stop there, the run spends what it held back: most replies cost far less.
        stranded = sum(a.committed for a in attempts if a.usage.cost.amount is None)
        last_room = room + (0 if budget.optional else min(stranded, budget.held_back))
        if last_room <= 0 or last_room < (needed or 0):
            return "refuse"
    if price is None:
        return Grant(cap, None)
    if price.output:
        # Only half of what is spare is shared out. The rest covers a repair, replies that make
        # later prompts long, or a wave that is cut off and keeps its reservations.
        under_way = {a.start.key.leg for a in attempts if a.start.key.stage == key.stage}
        spare = max(0, room - max(budget.wave_needs, needed or 0))
        share = spare / 2 / max(1, budget.legs - len(under_way - {key.leg}))
        cap = int(min(cap, least + share * 1e6 / (_MARKUP * price.output)))
    return Grant(cap, worst_case(price, prompt_size, cap))


def for_paid_parts(budget: Budget, key: AskKey, attempts: Sequence[Attempt]) -> Budget:
    """A part whose replies have all been reused so far will most likely go on that way."""
    paid = {
        portion_of(leg) for leg in (key.leg, *(a.start.key.leg for a in attempts if a.committed))
    }
    share = min(1, len(paid) / (budget.parts or 1))
    freed = (budget.held_for_parts or 0) * (1 - share)
    return budget.model_copy(update={"held_back": budget.held_back - freed})


def needed_for(calls: Sequence[Forecast], request: Request, routes: Mapping[str, Route]) -> float:
    """Enough to make these calls, one at a time if need be."""
    return sum(_needs(calls, request, routes))


def needs_ceiling(needed: float) -> str:
    """With a margin, so that the figure is enough as it is shown."""
    return f"needs a ceiling of about {format_dollars(needed * 1.01)} to be sure of a verdict"


def budget_for(
    stage: str,
    legs: int,
    calls: Sequence[Forecast],
    request: Request,
    routes: Mapping[str, Route],
    *,
    is_repeat: bool = False,
    parts: int = 1,
) -> Budget | None:
    if request.options.max_cost is None:
        return None
    last = max((i for i, call in enumerate(calls) if call.stage == stage), default=len(calls))
    own = [call for call in calls if call.stage == stage]
    # A stage may be forecast as needed at first, and as optional when it is held again.
    own = [call for call in own if call.optional == is_repeat] or own
    now = [replace(call, optional=False, rounds=1) for call in own]
    likely, headroom = _needs(now, request, routes)
    later_likely, later_headroom = _needs(calls[last + 1 :], request, routes)
    of_parts = [call for call in calls[last + 1 :] if call.opening_bytes]
    may_reuse_parts = parts > 1 and bool(request.ancestors)
    return Budget(
        ceiling=request.options.max_cost,
        # This wave gives its own headroom back as its calls settle.
        held_back=later_likely + max(0, later_headroom - headroom),
        wave_needs=likely + headroom,
        legs=legs,
        optional=all(call.optional for call in own),
        parts=parts if may_reuse_parts else None,
        held_for_parts=_needs(of_parts, request, routes)[0] if may_reuse_parts else None,
    )


def _needs(
    calls: Sequence[Forecast], request: Request, routes: Mapping[str, Route]
) -> tuple[float, float]:
    """The likely cost of all the calls, and the most that any one reserves beyond its own."""
    likely, headroom = 0.0, 0.0
    for call in calls:
        route = routes[call.model]
        if route.price and not call.optional:
            size = call.prompt_size(request)
            cap = min(output_cap(route, request.options.max_output_tokens), USEFUL_REPLY_TOKENS)
            cost = cost_of(route.price, likely_tokens(size), cap)
            if call.turns > 1:  # one turn of reading comes first, and its results may be large
                read = likely_tokens(size + TYPICAL_TURN_BYTES)
                likely += cost_of(route.price, read, READING_TURN_TOKENS) * call.rounds
                size += TURN_BYTES
            likely += cost * call.rounds
            headroom = max(headroom, worst_case(route.price, size, cap) - cost)
    return likely, headroom
