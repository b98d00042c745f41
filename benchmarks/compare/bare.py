"""The floor's eleven calls as a Temporal workflow that stores, reads and checks nothing. It shows
what the engine alone costs on this machine.

python -m benchmarks.compare.bare TEMPORAL_ADDRESS URL
"""

import asyncio
import sys
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.compare import floor
from benchmarks.compare.workload import CHAIR, SEATS, TURNS, brief
from council.worker.temporal import connect_to_engine

QUEUE = "bare"
_LIMIT = timedelta(minutes=5)


@workflow.defn
class Bare:
    @workflow.run
    async def run(self) -> None:
        for wave in (SEATS, SEATS, [CHAIR]):
            asks = (
                workflow.execute_activity("ask", m, start_to_close_timeout=_LIMIT) for m in wave
            )
            await asyncio.gather(*asks)


@workflow.defn
class BareLoop:
    @workflow.run
    async def run(self) -> None:
        for _ in range(TURNS + 1):
            await workflow.execute_activity("ask", SEATS[0], start_to_close_timeout=_LIMIT)


async def loop(client):
    await client.execute_workflow(BareLoop.run, id=uuid.uuid4().hex, task_queue=QUEUE)


async def council(client):
    await client.execute_workflow(Bare.run, id=uuid.uuid4().hex, task_queue=QUEUE)


async def main(address, url):
    prompt = brief()
    async with floor.connect(url) as http:

        @activity.defn
        async def ask(model: str) -> None:
            await floor.ask(http, model, prompt)

        async with Worker(
            await connect_to_engine(address),
            task_queue=QUEUE,
            workflows=[Bare, BareLoop],
            activities=[ask],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=300,
            max_eager_activity_reservations_per_workflow_task=len(SEATS),
        ):
            await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
