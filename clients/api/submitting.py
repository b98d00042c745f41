"""Takes an order through all that comes before it is stored: team, bench and size of parts."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from council.clients.api.requests import Submission, from_order
from council.clients.api.team import with_team_file
from council.clients.hosting.deployments import deployment_of
from council.clients.models.bench import choose_bench
from council.clients.orders import Fanout, Order, Review
from council.clients.session import Session
from council.inputs.reading import TooMuch
from council.rules.models.seats import for_another_bench
from council.rules.money.estimate import estimate
from council.rules.review.part_size import part_size, split_offer
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.schemas.runs import DryRun


async def submission_of(session: Session, order: Order) -> Submission:
    if isinstance(order, Review):
        order = await asyncio.to_thread(with_team_file, session, order)
    order = await choose_bench(session, order)
    try:
        return await _read(session, order)
    except TooMuch as error:
        if isinstance(order, Review) and not order.split:
            with suppress(CouncilError):
                unbounded = order.options.model_copy(update={"max_cost": 1e7})
                split = await _read(session, replace(order, split=True, options=unbounded))
                offer = split_offer(await dry_run_of(session, split.request))
                error = TooMuch(error.code, error.message, f"{offer} {error.hint}")
        raise error from None


async def dry_run_of(session: Session, request: Request) -> DryRun:
    return estimate(request, await deployment_of(session, request).preview(request))


async def _read(session: Session, order: Order) -> Submission:
    if isinstance(order, Review) and order.split and order.part_size is None:
        # In a task of its own, so that the probe does not use up the bench's announcement.
        order = replace(order, part_size=await asyncio.create_task(_part_size(session, order)))
    return await asyncio.to_thread(from_order, session, order)


async def _part_size(session: Session, order: Review) -> int | None:
    """Only where the keys are can the models' contexts be looked up, so it previews a question."""
    if not (models := list(dict.fromkeys([*order.models, *order.options.fallbacks.values()]))):
        return None
    options = for_another_bench(order.options).model_copy(update={"efforts": {}, "max_cost": 1e7})
    probe = Fanout(prompt="?", models=models, options=options, repo=False, write_folder=False)
    request = (await asyncio.to_thread(from_order, session, probe)).request
    try:
        return part_size((await deployment_of(session, request).preview(request)).routes.values())
    except CouncilError as error:
        if error.code != "ENGINE_UNAVAILABLE":
            raise
        return None  # the run waits for a worker like any other, with parts of the usual size
