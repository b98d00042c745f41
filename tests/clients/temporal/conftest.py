import asyncio
import uuid
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from council import Council, Options, Review
from council.temporal import CouncilPlugin, prepare_council
from tests.clients.temporal.parents import Parent
from tests.support.otlp import otlp_fixture  # noqa: F401
from tests.support.world import wait_for

ORDER = Review(files="plan.md", models=["p/ada", "p/bob", "p/cyd"], chair="p/chief")
GATED = replace(ORDER, options=Options(require_approval=True))


@pytest.fixture
def hosting(world, service):
    """Runs the user's Worker, and yields a function that starts their workflow."""
    world.set(TEMPORAL_ADDRESS=service.address, COUNCIL_TASK_QUEUE=uuid.uuid4().hex)

    @asynccontextmanager
    async def hosting(order=ORDER, *, plugin=True, fails_once=False, **connection):
        @activity.defn
        async def prepare():
            prepared = await prepare_council(order)
            assert not fails_once or activity.info().attempt > 1
            return prepared

        client, queue = await Client.connect(service.address, **connection), uuid.uuid4().hex
        plugins = [CouncilPlugin()] if plugin else []
        async with Worker(
            client, task_queue=queue, workflows=[Parent], activities=[prepare], plugins=plugins
        ):
            yield lambda how="": client.start_workflow(
                Parent.run, how, id=uuid.uuid4().hex, task_queue=queue
            )

    return hosting


async def ended(run="last"):
    async with Council() as council:
        return await (await council.attach(run)).result(resume=False)


async def at_gate(world):
    await asyncio.to_thread(wait_for, lambda: len(world.calls()) == 7)
    assert (await ended()).status == "waiting"


async def terminate_at_gate(world, service):
    await at_gate(world)
    client = await Client.connect(service.address)
    await client.get_workflow_handle((await ended()).run_id).terminate()


async def answer(word):
    async with Council() as council:
        await (await council.attach("last")).approve(word)
