"""How large the parts of a split review are, and what splitting would cost."""

from collections.abc import Iterable

from council.rules.money.estimate import estimate
from council.rules.money.spend import format_dollars
from council.rules.protocols import forecast
from council.rules.review.briefs import OUTLINE_BYTES
from council.rules.text.printable import plural
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_SPLIT_CALLS, MAX_SPLIT_REVIEWS, MIN_PART_KB, MOST_PART_KB
from council.schemas.requests import Part, Request, ReviewSpec
from council.schemas.runs import DryRun
from council.schemas.steps import Bench

_BYTES_A_TOKEN = 1.6  # two fifths of a context; the rest is for replies and for what tools return
_FULLNESS = 0.8


def part_size(routes: Iterable[Route]) -> int:
    """In KB, for the smallest context among the seats."""
    fitting = (int(r.context * _BYTES_A_TOKEN / 1000) for r in routes if r.context)
    return max(min([MOST_PART_KB, *fitting]), MIN_PART_KB)


def check_size(request: Request) -> None:
    """Refuses a split that would outgrow a workflow's history."""
    parts = len(request.settings(ReviewSpec).parts)
    reviews, calls = parts * len(request.seats), sum(call.turns for call in forecast(request))
    if parts > 1 and (reviews > MAX_SPLIT_REVIEWS or calls > MAX_SPLIT_CALLS):
        raise CouncilError(
            "BAD_INPUT",
            f"In {parts:,} parts this is {reviews:,} reviews and up to {calls:,} calls. The limits "
            f"are {MAX_SPLIT_REVIEWS:,} and {MAX_SPLIT_CALLS:,}.",
            "Raise --part-size, lower --max-turns, seat fewer, or narrow it with --include.",
        )


def suggest_split(request: Request, routes: dict[str, Route]) -> str:
    spec = request.settings(ReviewSpec)
    if spec.is_split:
        return "Lower --part-size."
    if spec.intent == "task" or spec.extra_review or spec.is_unchanged:
        return ""
    size = 1000 * part_size(routes[seat.alias] for seat in request.seats)
    if request.opening_bytes <= size:
        return ""
    count = int(request.opening_bytes / size / _FULLNESS) + 1
    outline = min(OUTLINE_BYTES, size // 8)
    part = Part(contents="", opening="", opening_bytes=request.opening_bytes // count + outline)
    changes = {
        "spec": spec.model_copy(update={"parts": [part] * count}),
        "opening_bytes": outline,
        "options": request.options.model_copy(update={"max_cost": None}),
    }
    return split_offer(estimate(request.model_copy(update=changes), Bench(routes=routes)))


def split_offer(plan: DryRun) -> str:
    cost = f"{format_dollars(plan.cost_low)} to {format_dollars(plan.cost_high)}"
    cost += f", not counting {', '.join(plan.unpriced)}" * bool(plan.unpriced)
    cost = "an unknown cost" if plan.unpriced and not plan.cost_high else cost
    calls = plural(plan.min_calls, "call")
    return f"--split reviews it in about {plan.parts} parts, with {calls}, for {cost}."
