"""Reaches models with this process's own keys, as a run on the embedded engine does."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from council.clients.session import Session
from council.projections.state import RunState
from council.rules.calls.agents import is_agent
from council.rules.models.aliases import sources_of
from council.rules.models.seats import named_models
from council.rules.money.context import TIGHT
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.losses import REROUTED
from council.schemas.requests import Request
from council.schemas.steps import Bench

if TYPE_CHECKING:
    from council.activities.providers.gateway import Gateway

announced = ContextVar("announced", default=False)
"""Whether the order in hand had its bench announced. Its estimate has to wait for the material."""


async def preflight_here(session: Session, request: Request, *, starting: bool = False) -> Bench:
    """For a run on the embedded engine, whose keys are this process's.

    Only when `starting` is anything downloaded or loaded.
    """
    from council.activities.preflight import SHADOWED, preflight

    names, aliases = _models_of(request), request.options.aliases
    if sources_of(names, aliases):
        from council.clients.models import gguf

        async with gguf.own_gateway(session, names, aliases) as (gateway, llamas):
            bench = await preflight(gateway, request)
            if starting:
                await gguf.provide(session, llamas)
                await gguf.try_each(session, llamas)
                bench = await preflight(gateway, request)  # with their true contexts
    else:
        bench = await preflight(session.gateway, request)
    for loss in bench.losses:
        if loss.channel in (SHADOWED, REROUTED, TIGHT, "models-unchecked", "one-model"):
            session.notify(one_line(f"{loss.what}: {loss.why.rstrip('.')}."))
    if starting and announced.get():
        from council.rules.money.estimate import estimate, format_estimate

        session.notify(f"Estimated cost: {format_estimate(estimate(request, bench))}")
    announced.set(False)
    return bench


def _models_of(request: Request) -> list[str]:
    return named_models(request.seats, request.chair, request.options)


def check_keys(session: Session, state: RunState) -> None:
    """Going on without a key would lose every seat that needs it."""
    request = state.request
    keys = {each.name: each.key_env for each in session.gateway.providers()}
    for route in state.routes.values():
        try:
            session.gateway.check(route)
        except CouncilError as error:
            if route.model == request.ledger_chair:
                continue
            if is_agent(route):
                hint = f"{error.hint} Then: council resume {request.run_id}"
                raise CouncilError(error.code, error.message, hint) from None
            no_key = error.code == "MISSING_KEY"
            if no_key and not keys[route.provider]:
                raise  # a cloud's library is missing
            mend = f"Set {keys[route.provider]}" if no_key else "Add that provider again"
            raise CouncilError(
                "MISSING_KEY",
                f"The run calls {route.model} through {route.provider}, which is not set up here.",
                f"{mend}, then: council resume {request.run_id}",
            ) from None


@asynccontextmanager
async def gateway_for(session: Session, request: Request) -> AsyncIterator["Gateway"]:
    names, aliases = _models_of(request), request.options.aliases
    if sources_of(names, aliases):
        from council.clients.models import gguf

        async with gguf.own_gateway(session, names, aliases) as (gateway, llamas):
            await gguf.provide(session, llamas)
            yield gateway
        return
    if not request.scripted:
        yield session.gateway
        return
    from council.activities.providers.gateway import Gateway
    from council.clients.scripted.demo import demo_providers

    with demo_providers() as providers:
        async with aclosing(Gateway(providers, {"COUNCIL_DISCOVER": "0"})) as gateway:
            yield gateway
