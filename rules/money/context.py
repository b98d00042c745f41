"""Whether every stage's prompt will fit its model, before anything is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from council.rules.models.seats import bench_model
from council.rules.money.budget import TYPICAL_REPLY_BYTES, USEFUL_REPLY_TOKENS, Forecast
from council.rules.money.sizes import likely_tokens, output_cap
from council.rules.stage_names import stage_name
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.requests import Request

TIGHT = "context-tight"
_SHORTEST_REPLY_BYTES = 600


def check_material(tokens: Mapping[str, int], routes: Mapping[str, Route]) -> None:
    """`tokens` gives the most material that each model is sent at once."""
    for model, route in routes.items():
        if route.context and tokens[model] > route.context:
            raise CouncilError(
                "BAD_INPUT",
                f"The material is about {tokens[model]:,} tokens, and {model} takes "
                f"{route.context:,}.",
                "Choose a model with a larger context, or send less. Material is never cut.",
            )


def check_contexts(
    calls: Sequence[Forecast], request: Request, routes: Mapping[str, Route]
) -> list[Loss]:
    """Refuses a council that would be paid for and then overflow. Warns of one that may."""
    paid = any(not route.price or route.price.input for route in routes.values())
    warnings = {}
    for call in _with_stand_ins(calls, request):
        route = routes[call.model]
        if not route.context or (usual := _tokens(call, request, route)) <= route.context:
            continue
        what = f"{call.model} takes {route.context:,} tokens"
        why = (
            f"in {stage_name(call.stage)} it needs about {usual:,}: the material, the replies "
            "that it reads, and its own"
        )
        remedy = "Choose a model with a larger context, seat fewer, or send less."
        is_sure = _tokens(call, request, route, _SHORTEST_REPLY_BYTES) > route.context
        # A retry has its earlier replies already, and they may be shorter than usual.
        opening = likely_tokens(call.opening_size(request))
        is_likely = not request.ancestors and 2 * opening > route.context
        if is_sure or (paid and is_likely):
            message = f"{what}, and {why}. Nothing was spent."
            raise CouncilError("BAD_INPUT", message, f"{remedy} Material is never cut.")
        effect = "Unless the replies are short, that call will overflow."
        warnings[call.model] = Loss(
            kind="info", channel=TIGHT, what=what, why=why, effect=effect, remedy=remedy
        )
    return list(warnings.values())


def _tokens(
    call: Forecast, request: Request, route: Route, reply_bytes: int = TYPICAL_REPLY_BYTES
) -> int:
    cap = min(output_cap(route, request.options.max_output_tokens), USEFUL_REPLY_TOKENS)
    reply_bytes = min(reply_bytes, 4 * cap)
    return likely_tokens(call.prompt_size(request, reply_bytes) + reply_bytes)


def _with_stand_ins(calls: Sequence[Forecast], request: Request) -> list[Forecast]:
    """The calls that a result needs and that read earlier replies."""
    options = request.options
    needed = [call for call in calls if call.replies_read and not call.optional]
    needed = [replace(call, replies_read=1) if call.shortens else call for call in needed]
    stand_ins = [(bench_model(seat), model) for seat, model in options.fallbacks.items()]
    stand_ins += [(request.chair, options.fallback_chair)] if options.fallback_chair else []
    return needed + [
        replace(call, model=model) for call in needed for of, model in stand_ins if of == call.model
    ]
