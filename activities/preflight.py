"""Finds a route for every model, and refuses what cannot work, before anything is spent."""

import asyncio
import re
from functools import partial

from council.activities.providers import own_models
from council.activities.providers.gateway import Gateway
from council.activities.providers.hosted import vendor_of
from council.activities.providers.pricing import FREE, dearer, undated
from council.rules.calls.agents import is_agent
from council.rules.losses import attempt_losses
from council.rules.models.aliases import BUILT_IN, followed
from council.rules.models.seats import named_models
from council.rules.models.settings import with_settings
from council.rules.models.sight import check_sight, sees
from council.rules.money.budget import needed_for, needs_ceiling
from council.rules.money.context import check_contexts, check_material
from council.rules.money.sizes import likely_tokens
from council.rules.money.spend import format_dollars
from council.rules.protocols import forecast, protocol_of
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.losses import REROUTED, Loss
from council.schemas.requests import ChatSpec, Request
from council.schemas.steps import Bench

SHADOWED = "alias-shadowed"


class LeavesOwnServer(CouncilError):
    def __init__(self, model: str, provider: str, now: str) -> None:
        super().__init__(
            "BAD_MODEL",
            f"So far {model} went to your own {provider}, {now}.",
            "If that provider is gone, `council provider add` brings it back. To leave it, start a "
            "new chat, or a new run, as a push to a pull request does.",
        )
        self.provider = provider


async def preflight(
    gateway: Gateway, request: Request, kept: dict[str, Route] | None = None
) -> Bench:
    """`kept` are the routes of a run that had begun before Temporal lost its history."""
    named = named_models(request.seats, request.chair, request.options)
    models = list(kept or dict.fromkeys([*named, *filter(None, [request.ledger_chair])]))
    calls = forecast(request)
    largest = max((call.opening_size(request) for call in calls), default=request.opening_bytes)
    seated = {*(seat.alias for seat in request.seats), *request.options.fallbacks.values()}
    sizes = {m: likely_tokens(largest if m in seated else request.opening_bytes) for m in models}
    finding = (_route(gateway, model, request, sizes[model]) for model in models)
    found = kept.values() if kept else await asyncio.gather(*finding, return_exceptions=True)
    routes = {}
    for model, route in zip(models, found, strict=True):
        if isinstance(route, Route):
            fits = sizes[model] <= (route.context or sizes[model])
            is_able = fits and (sees(route) or not request.pictures)
            if model in named or (is_able and not is_agent(route)):  # which never sits unasked
                routes[model] = with_settings(route, request.options)
        elif model in named or not isinstance(route, CouncilError):
            raise route
    spare = None if kept else routes.get(request.ledger_chair or "")
    is_local = gateway.stays_local
    if spare and not is_local(spare) and all(is_local(routes[model]) for model in named):
        del routes[spare.model]  # nobody asked for it
    unchecked = {
        routes[model].provider: why
        for model in named
        if (why := _why_unchecked(gateway, routes[model], request))
    }
    losses = [_unchecked(provider, why) for provider, why in unchecked.items()]
    aliases = request.options.aliases
    losses += [_shadowed(routes[m]) for m in named if gateway.shadows(routes[m], aliases)]
    losses += filter(None, (_rerouted(routes[m], request.earlier_routes.get(m)) for m in named))
    if check_routes := protocol_of(request).check_routes:
        losses += check_routes(request, routes)
    losses += check_sight(routes.values()) if request.pictures else []
    try:
        check_material(sizes, routes)
        losses += check_contexts(calls, request, routes)
    except CouncilError as error:
        suggest = protocol_of(request).when_too_large
        hint = f"{suggest(request, routes) if suggest else ''} {error.hint}".strip()
        raise CouncilError(error.code, error.message, hint) from None
    if ceiling := request.options.max_cost:
        # A stand-in that nobody asked for may not loosen the ceiling.
        routes = {model: route for model, route in routes.items() if route.price or model in named}
        _check_ceiling(request, routes, ceiling)
        losses += [_unpriced(routes[model]) for model in named if routes[model].price is None]
    return Bench(routes=routes, losses=losses)


def callable_providers(gateway: Gateway) -> list[str]:
    keyed = [each.name for each in gateway.providers() if each.key_set or not each.key_env]
    return [*keyed, *gateway.agents.found()]


async def _route(gateway: Gateway, model: str, request: Request, tokens: int) -> Route:
    options, was = request.options, _earlier_route(model, request)
    own = was.provider if was and not was.hosted else None
    is_gone = was and own and _is_removed(gateway, was)
    stays = own == "openrouter" and not is_gone and options.gateway != "direct"
    find = partial(
        gateway.route,
        model,
        validate=options.validate_models,
        via="openrouter" if stays else options.gateway,
        aliases=options.aliases,
    )
    try:
        # The user may have just restarted their server, to mend what the run lost.
        route = await find(afresh=bool(own and request.ancestors and options.validate_models))
    except CouncilError:
        if own and is_gone:
            raise LeavesOwnServer(model, own, "which is not set up here") from None
        raise
    if route.hosted and not own and (gone := _gone_twin(gateway, route, request)):
        own = gone.provider
    is_theirs = route.hosted or bool(
        was and route.cloud and not was.cloud and route.provider != own
    )
    if own and (is_theirs or route.provider == "openrouter" != own):
        now = f"and now it would go to {'the hosted ' * is_theirs}{route.provider}"
        raise LeavesOwnServer(model, own, now)
    if was and was.full_name == route.full_name and _why_unchecked(gateway, route, request):
        route = await _priced_as_before(gateway, route, was)
    if route.hosted and route.context and tokens > route.context:
        fresh = await find(afresh=True)  # the list on file may be a day old
        route = route if gateway.unchecked(fresh) else fresh
    return route


def _why_unchecked(gateway: Gateway, route: Route, request: Request) -> str | None:
    """A skipped list matters for an added server, whose price and context no table knows."""
    is_added = not (route.hosted or route.provider == own_models.PROVIDER)
    if is_added and not request.options.validate_models:
        return "--no-validate-model skips the list"
    return gateway.unchecked(route)


async def _priced_as_before(gateway: Gateway, route: Route, was: Route) -> Route:
    """This machine may never have seen the list that priced it, its provider's or a reseller's."""
    listed = dearer(was.list_price, route.list_price)
    route = await gateway.repriced(route.model_copy(update={"list_price": listed}))
    is_lost = route.price in (None, FREE) and was.price not in (None, FREE)
    if is_lost and gateway.unchecked(route) and not (route.priced_as or was.priced_as):
        return route.model_copy(update={"price": was.price})
    return route


def _earlier_route(model: str, request: Request) -> Route | None:
    """One to the user's own server holds under the model's full name and its aliases too."""
    earlier, name = request.earlier_routes, followed(model, request.options.aliases)
    same = (x for x in earlier.values() if not x.hosted and x.full_name == name)
    return earlier.get(model) or next(same, None)


def _gone_twin(gateway: Gateway, route: Route, request: Request) -> Route | None:
    """The same model's route to a server of the user's that has been removed. A name that was
    hosted before, or that asks for OpenRouter, is meant to go where it goes."""
    earlier, name = request.earlier_routes, followed(route.model, request.options.aliases)
    if route.model in earlier or name.startswith("openrouter/"):
        return None
    twins = (x for x in earlier.values() if not x.hosted and _identity(x) == _identity(route))
    return next((twin for twin in twins if _is_removed(gateway, twin)), None)


def _identity(route: Route) -> tuple[str, str]:
    """Its maker and model, however a provider spells them."""
    name = route.model_id if route.provider == "openrouter" else route.full_name
    maker, _, model_id = name.partition("/")
    return vendor_of(maker), re.sub("[-:]latest$", "", undated(model_id).lower()).replace(".", "-")


def _is_removed(gateway: Gateway, route: Route) -> bool:
    try:
        gateway.check(route)
    except CouncilError as error:
        return error.code == "NOT_FOUND"
    return False


def _check_ceiling(request: Request, routes: dict[str, Route], ceiling: float) -> None:
    """A retry is not checked, since it pays only for what it cannot reuse."""
    needed = needed_for(forecast(request), request, routes)
    if needed > ceiling and not request.ancestors:
        dry_run = "" if isinstance(request.spec, ChatSpec) else "; --dry-run shows the cost"
        raise CouncilError(
            "COST_EXCEEDED",
            f"This council {needs_ceiling(needed)}, and --max-cost is {format_dollars(ceiling)}. "
            "Nothing was spent.",
            f"Raise --max-cost, or choose fewer or cheaper models{dry_run}.",
        )


def _unchecked(provider: str, why: str) -> Loss:
    return Loss(
        kind="info",
        channel="models-unchecked",
        what=f"The model names were not checked against {provider}'s list",
        why=why,
        effect="A misspelt name shows only when that model is called. A price that only the list "
        "gives is the last one seen, and is not applied if none was. Without its context, a cut "
        "that the server does not report goes unseen.",
    )


def _shadowed(route: Route) -> Loss:
    return Loss(
        kind="info",
        channel=SHADOWED,
        what=f"Your alias {route.model} leads to {route.model_id}",
        why=f"it shadows the built-in one, which follows {BUILT_IN[route.model]}",
        effect="The run uses yours.",
        remedy=f"`council aliases remove {route.model}` goes back to the built-in one.",
    )


def _rerouted(route: Route, was: Route | None) -> Loss | None:
    if not was or (was.provider, was.model_id) == (route.provider, route.model_id):
        return None
    return Loss(
        kind="info",
        channel=REROUTED,
        what=f"{route.model} no longer leads where it did before",
        why=f"it now leads to {route.model_id}"
        + ", through another provider" * (was.provider != route.provider),
        effect="Its calls from then on go there, at that price.",
    )


def _unpriced(route: Route) -> Loss:
    if is_agent(route):
        return attempt_losses.unbounded_agent(route.model)
    model = route.model
    return Loss(
        kind="degrade",
        channel="inexact-under-ceiling",
        what=f"{model} has no known price",
        why="neither its provider's list nor the price table has it",
        effect="The ceiling cannot bound its calls, so the cost shown may be only a floor.",
        remedy="Choose a priced model, or give its price under [prices] in config.toml.",
    )
