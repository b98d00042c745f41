"""A parent whose client has a payload codec, which the commands and `council worker` lack."""

import asyncio

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec, WithSerializationContext
from temporalio.service import RPCError

from council import Council, CouncilError
from tests.clients.temporal.conftest import GATED, ORDER, at_gate, terminate_at_gate
from tests.support.encrypted import KEY
from tests.support.holding import held
from tests.support.world import wait_for


class Bound(PayloadCodec, WithSerializationContext):
    """Binds each payload to its namespace, and lets plain ones through."""

    def __init__(self, namespace=b""):
        self.marks = {"encoding": b"binary/bound", "namespace": namespace}

    def with_context(self, context):
        return Bound(context.namespace.encode())

    async def encode(self, payloads):
        return [Payload(metadata=self.marks, data=p.SerializeToString()[::-1]) for p in payloads]

    async def decode(self, payloads):
        return [self._opened(p) if "namespace" in p.metadata else p for p in payloads]

    def _opened(self, payload):
        assert dict(payload.metadata) == self.marks
        return Payload.FromString(payload.data[::-1])


THEIRS = {"data_converter": DataConverter(payload_codec=Bound())}


@pytest.mark.parametrize("key", ["", KEY], ids=["plain", "encrypted"])
async def test_the_commands_resume_answer_and_retry_it(world, hosting, key):
    world.set(COUNCIL_STORE_KEY=key)
    gate = held(world, "cyd", "review")
    async with hosting(GATED, **THEIRS) as start, Council() as council:
        parent = await start()
        await asyncio.to_thread(wait_for, lambda: world.receipts() == 2)
        run = await council.attach("last")
        resumed = asyncio.create_task(run.result())
        await asyncio.wait([resumed], timeout=1)  # in which it meets the running workflow
        gate.set()
        assert (await resumed).status == "waiting"
        await run.approve("approve")
        assert (await run.result()).status == (await parent.result()).status == "complete"
        retry = await council.retry(run)
        assert (await retry.result()).status == "waiting"
        assert (await retry.abort()).status == "aborted"
        for refused in (council.dry_run(ORDER), council.restore(run.id)):
            with pytest.raises(CouncilError, match="payload codec"):
                await refused
    assert list(world.paid().values()) == [1] * 7


async def test_of_two_answers_one_is_refused(world, hosting):
    async with hosting(GATED, **THEIRS) as start, Council() as one, Council() as other:
        parent = await start()
        await at_gate(world)
        runs = [await council.attach("last") for council in (one, other)]
        answers = (run.approve("approve") for run in runs)
        ends = await asyncio.gather(*answers, return_exceptions=True)
        assert sorted(getattr(end, "code", "") for end in ends) == ["", "BAD_ARGS"]
        assert (await parent.result()).status == "complete"


async def test_an_answer_arrives_though_temporal_has_lost_the_history(world, hosting, service):
    async with hosting(GATED, **THEIRS) as start:
        await start()
        await at_gate(world)
    async with Council() as council, asyncio.timeout(90):
        run, client = await council.attach("last"), await Client.connect(service.address)
        await client.workflow_service.delete_workflow_execution(
            DeleteWorkflowExecutionRequest(
                namespace=client.namespace, workflow_execution={"workflow_id": run.id}
            )
        )
        with pytest.raises(RPCError, match="not found"):
            while await client.get_workflow_handle(run.id).describe():
                await asyncio.sleep(0.1)
        answering = asyncio.create_task(run.approve("approve"))
        await asyncio.wait([answering], timeout=1)  # so that it comes before the gate is open again
        async with hosting(**THEIRS):
            await answering
            assert (await run.result()).status == "complete"
    assert list(world.paid().values()) == [1] * 7


async def test_status_ends_one_that_was_terminated(world, hosting, service):
    async with hosting(GATED, **THEIRS) as start, Council() as council:
        parent = await start()
        await terminate_at_gate(world, service)
        await parent.result()
        assert (await (await council.attach("last")).status()).status == "aborted"


async def test_a_worker_without_it_leaves_the_run_and_status_says_why(world, hosting, hire):
    worker = await asyncio.to_thread(hire)
    async with hosting(plugin=False, **THEIRS) as start, Council() as council, asyncio.timeout(90):
        parent = await start()
        while not await council.runs():
            await asyncio.sleep(0.1)
        run = await council.attach("last")
        while "codec" not in str((await run.status()).stuck):
            await asyncio.sleep(0.5)
        worker.stop()
        world.provide()
        async with hosting(**THEIRS):
            assert (await parent.result()).status == "complete"


async def test_status_says_why_when_only_such_a_worker_is_left_for_a_call(world, hosting, hire):
    held(world, "cyd", "review")
    world.provide()
    async with hosting(**THEIRS) as start:
        await start()
        await asyncio.to_thread(wait_for, lambda: len(world.calls()) == 3)
    await asyncio.to_thread(hire)
    async with Council() as council, asyncio.timeout(90):
        run = await council.attach("last")
        while "codec" not in str((await run.status()).stuck):
            await asyncio.sleep(0.5)
