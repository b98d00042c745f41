"""Decides how many turns a leg gets, and when it must stop reading and answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from council.rules.calls.receipts import Attempt
from council.rules.money.budget import (
    READING_TURN_TOKENS,
    TURN_BYTES,
    USEFUL_REPLY_TOKENS,
    Forecast,
    cost_of,
    worst_case,
)
from council.rules.money.sizes import likely_tokens
from council.schemas.asks import AskJob, LegPlan
from council.schemas.calls import Route
from council.schemas.limits import USUAL_TURNS
from council.schemas.requests import Request

FUMBLES = ("bad-stream", "no-answer")
"""Faults of a model that may be unable to call tools, and yet able to answer."""
LEAST_ROOM = 3000
"""In bytes. With less room for results, another turn is not worth its price."""
_SHARE_OF_ROOM = 0.8  # other legs go on spending meanwhile
_BYTES_A_TOKEN = 3  # code takes more tokens than prose
_ASSUMED_ROOM = 300_000  # for all of a leg's results, where the context is not known


def seat_turns(max_turns: int | None) -> int:
    return max_turns or USUAL_TURNS


def judge_turns(max_turns: int | None) -> int:
    return max(min(seat_turns(max_turns), 2), seat_turns(max_turns) // 2)


def with_turns(calls: list[Forecast], request: Request) -> list[Forecast]:
    """Those who read others' replies get half, and the chair only its answer."""
    if not request.tools:
        return calls
    most = request.options.max_turns

    def turns(stage: str) -> int:
        own = [call for call in calls if call.stage == stage]
        if not all(call.replies_read for call in own):
            return seat_turns(most)
        is_chairs = [call.model for call in own] == [request.chair]
        return judge_turns(most) if request.snapshot and not is_chairs else 1

    by_stage = {stage: turns(stage) for stage in dict.fromkeys(call.stage for call in calls)}
    return [replace(call, turns=by_stage[call.stage]) for call in calls]


def turns_in(stage: str, calls: Sequence[Forecast], plans: Sequence[LegPlan]) -> int:
    """For each leg of a wave. To keep history small, a seat's legs on one part share its turns."""
    turns = max((call.turns for call in calls if call.stage == stage), default=1)
    legs = max(Counter((plan.seat, plan.opening) for plan in plans).values(), default=1)
    return max(min(turns, 2), turns // legs)


def room_in_context(route: Route, tokens: int, read_bytes: int) -> int:
    """The bytes of results that fit, in a conversation of `tokens` that has had `read_bytes`."""
    if not route.context:
        return _ASSUMED_ROOM - read_bytes
    reply = min(max(route.context // 8, USEFUL_REPLY_TOKENS), 16_000)
    return (route.context - tokens - reply) * _BYTES_A_TOKEN


def affordable(ask: AskJob, size: int, attempts: Sequence[Attempt]) -> float:
    """The bytes of results with which a conversation of `size` can still pay for its answer."""
    budget, price = ask.budget, ask.route.price
    if not (budget and price and price.input):
        return inf
    spent = sum(attempt.committed for attempt in attempts if attempt.end)
    room = _SHARE_OF_ROOM * (budget.ceiling - budget.held_back - spent)
    base = worst_case(price, size, USEFUL_REPLY_TOKENS)
    return (room - base) / (worst_case(price, size + 1, USEFUL_REPLY_TOKENS) - base)


def can_afford_more(ask: AskJob, first: int, size: int, attempts: Sequence[Attempt]) -> bool:
    """Whether another turn of reading, and then an answer, fit the leg's share of the ceiling.

    `first` and `size` are the conversation's bytes at its start and now. The wave is sure of two
    turns a leg. Its legs share half of what is spare, and the rest covers their reservations.
    """
    budget, price, key = ask.budget, ask.route.price, ask.key
    if not (budget and price and (price.input or price.output)):
        return True

    def two_turns(size: int) -> float:
        read = 2 * likely_tokens(size) + likely_tokens(TURN_BYTES) // 2
        return cost_of(price, read, READING_TURN_TOKENS + USEFUL_REPLY_TOKENS)

    wave = [attempt for attempt in attempts if attempt.start.key.stage == key.stage]
    elsewhere = sum(a.committed for a in attempts if a.start.key.stage != key.stage)
    spare = budget.ceiling - budget.held_back - elsewhere - budget.wave_needs
    spent = sum(attempt.committed for attempt in wave if attempt.start.key.leg == key.leg)
    beyond = spent + two_turns(size) - two_turns(first)
    return beyond <= spare / 2 / budget.legs and worst_case(price, size - first, 0) <= spare / 2
