"""Estimates a run's calls and cost, for a dry run."""

from collections import defaultdict
from dataclasses import replace
from math import fsum

from council.rules.money.budget import (
    READING_TURN_TOKENS,
    TURN_BYTES,
    TYPICAL_TURN_BYTES,
    USEFUL_REPLY_TOKENS,
    Forecast,
    cost_of,
)
from council.rules.money.sizes import likely_tokens, output_cap
from council.rules.money.spend import format_dollars
from council.rules.protocols import forecast
from council.rules.text.printable import one_line
from council.schemas.calls import Route
from council.schemas.requests import Request
from council.schemas.runs import DryRun, PlannedCalls
from council.schemas.steps import Bench

_SHORT_REPLY_TOKENS = 500
_LONG_REPLY_BYTES = 16_000


def estimate(request: Request, bench: Bench) -> DryRun:
    """From short replies and no optional stage, to every call running to its output cap."""
    calls, alike = forecast(request), defaultdict(list)
    for call in calls:
        alike[replace(call, opening_bytes=None)].append(call.opening_size(request))
    stages = [
        _planned(
            request,
            replace(call, opening_bytes=sum(sizes) // len(sizes)),
            len(sizes) * call.rounds,
            bench.routes[call.model],
        )
        for call, sizes in alike.items()
        if call.rounds
    ]
    openings = [part.opening_bytes for part in getattr(request.spec, "parts", ())]
    high = fsum(stage.high or 0 for stage in stages)
    needed = [call for call in calls if not call.optional]
    likely = fsum(_likely(request, call, bench.routes[call.model]) for call in needed)
    return DryRun(
        protocol=request.spec.protocol,
        seats=request.seats,
        chair=request.chair,
        routes=list(bench.routes.values()),
        efforts=request.options.efforts,
        material_tokens=likely_tokens(sum(openings) or request.opening_bytes),
        parts=len(openings) if len(openings) > 1 else None,
        stages=stages,
        min_calls=sum(stage.calls for stage in stages if not stage.optional),
        max_calls=sum(stage.calls * (stage.turns or 1) for stage in stages),
        cost_low=fsum(stage.low or 0 for stage in stages if not stage.optional),
        cost_high=min(high, request.options.max_cost or high),
        cost_likely=min(likely, request.options.max_cost or likely) if request.tools else None,
        unpriced=list(dict.fromkeys(stage.model for stage in stages if stage.low is None)),
        degrades=[*request.notes, *bench.losses],
    )


def format_estimate(plan: DryRun) -> str:
    unpriced = one_line(", ".join(plan.unpriced))
    if unpriced and not plan.cost_high:
        return f"unknown, with no price for {unpriced}"
    low, high = format_dollars(plan.cost_low), format_dollars(plan.cost_high)
    cost = f"{low} with short replies, to {high} with each at its cap" if plan.cost_high else low
    return f"{cost}, not counting {unpriced}" if unpriced else cost


def _planned(request: Request, call: Forecast, count: int, route: Route) -> PlannedCalls:
    low = high = None
    if price := route.price:
        cap = output_cap(route, request.options.max_output_tokens)
        short = likely_tokens(call.prompt_size(request, 4 * _SHORT_REPLY_TOKENS))
        low = count * cost_of(price, short, min(cap, _SHORT_REPLY_TOKENS))
        long = call.prompt_size(request, _LONG_REPLY_BYTES)
        sizes = [long + turn * TURN_BYTES for turn in range(call.turns)]
        tokens = [min(size // 3, route.context or size) for size in sizes[1:]]
        high = count * cost_of(price, sum(tokens, long // 3), cap * call.turns)
    return PlannedCalls(
        stage=call.stage,
        model=call.model,
        calls=count,
        turns=call.turns if call.turns > 1 else None,
        optional=call.optional,
        low=low,
        high=high,
    )


def _likely(request: Request, call: Forecast, route: Route) -> float:
    """With half of its turns used, results and replies of the usual size, and no cache."""
    turns, size = -(-call.turns // 2), call.prompt_size(request)
    read = likely_tokens(sum(size + turn * TYPICAL_TURN_BYTES for turn in range(turns)))
    written = (turns - 1) * READING_TURN_TOKENS + USEFUL_REPLY_TOKENS
    return call.rounds * cost_of(route.price, read, written) if route.price else 0
