"""A council as the child of a user's workflow, under the SDK's default sandbox and converter."""

import asyncio
import os
import signal
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowFailureError
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.exceptions import CancelledError
from temporalio.worker import Replayer, Worker

from council import Council, CouncilError
from council.temporal import CouncilPlugin
from tests.clients.temporal.conftest import GATED, ORDER, answer, at_gate, ended, terminate_at_gate
from tests.clients.temporal.parents import Parent
from tests.support.encrypted import KEY, bytes_of_history
from tests.support.holding import held
from tests.support.otlp import otlp_fixture  # noqa: F401
from tests.support.panel import QUOTES, refusal
from tests.support.world import wait_for

EXAMPLE = Path(__file__).parents[3] / "examples" / "release" / "release.py"


async def test_the_parent_gets_the_verdict_and_no_history_holds_the_material(world, hosting):
    async with hosting(fails_once=True) as start:
        result = await (parent := await start()).result()
    assert (result.status, result.verdict, result.exit_code) == ("complete", "Fix these first", 0)
    assert list(world.paid().values()) == [1] * 7
    async with Council() as council:
        assert [run.run_id for run in await council.runs()] == [result.run_id]
        run = await council.attach(result.run_id)
        assert "Add an expiry." in await run.read("report.md")
        child = (await run.deployment.client()).get_workflow_handle(run.id)
        assert (await child.describe()).parent_id == parent.id
        histories = [await handle.fetch_history() for handle in (parent, child)]
    held_there = b"".join(event.SerializeToString() for h in histories for event in h.events)
    assert run.request.material.encode() in held_there
    assert not any(words.encode() in held_there for words in (*QUOTES, "Add an expiry"))
    await Replayer(workflows=[Parent], plugins=[CouncilPlugin()]).replay_workflow(histories[0])


async def test_with_no_plugin_a_fleet_serves_it_across_a_workers_death(world, hosting, hire):
    held(world, "cyd", "judge")
    worker = await asyncio.to_thread(hire)
    async with hosting(plugin=False) as start:
        parent = await start()
        await asyncio.to_thread(wait_for, lambda: len(world.calls(stage="judge")) == 3)
        async with Council() as council:
            async for state in (await council.attach("last")).states(quietly=True):
                if sum(bool(attempt.end) for attempt in state.attempts) == 5:
                    break
        worker.stop()
        await asyncio.to_thread(hire)
        assert (await parent.result()).status == "complete"
    assert (list(world.paid().values()), len(world.calls())) == ([1] * 7, 8)


@pytest.mark.parametrize("how", ["cancel", "terminate"])
async def test_ending_the_parent_aborts_the_council(world, hosting, how):
    held(world, "cyd", "review")
    async with hosting() as start:
        parent = await start()
        await asyncio.to_thread(wait_for, lambda: world.receipts() == 2)
        await getattr(parent, how)()
        with pytest.raises(WorkflowFailureError) as failure:
            await parent.result()
        if how == "cancel":  # which ends the parent only once the council's end is on record
            assert isinstance(failure.value.cause, CancelledError)
            assert world.sql("SELECT status FROM runs") == [("aborted",)]
        assert (await ended()).status == "aborted"
    assert world.calls(stage="judge") == []


async def test_a_parent_that_does_not_wait_leaves_no_council_running(world, hosting):
    held(world, "cyd", "review")
    async with hosting() as start:
        await (await start("leave")).result()
        assert (await ended()).status == "aborted"


async def test_a_council_that_a_person_ends_or_that_fails_is_a_result(world, hosting):
    async with hosting(GATED) as start:
        for word, status in (("discard", "discarded"), (None, "aborted")):
            parent, before = await start(), len(world.calls())
            await asyncio.to_thread(wait_for, lambda n=before: len(world.calls()) == n + 7)
            async with Council() as council:
                run = await council.attach("last")
                assert (await run.result(resume=False)).status == "waiting"
                await (run.approve(word) if word else run.abort())
            result = await parent.result()
            assert (result.status, result.exit_code) == (status, 1)
        world.panel.always("*", "review", refusal(401, "No."))
        result = await (await start()).result()
    problem = (await ended()).error
    assert (result.status, result.error) == ("failed", problem.message)
    assert result.error_code == problem.code


@pytest.mark.parametrize(
    ("order", "how", "said"),
    [(replace(ORDER, files="gone.md"), "", "gone.md"), (ORDER, "guess", "prepare_council")],
)
@pytest.mark.parametrize("key", ["", KEY], ids=["plain", "encrypted"])
async def test_a_refused_order_or_a_guessed_input_fails_the_parent(
    world, hosting, order, how, said, key
):
    world.set(COUNCIL_STORE_KEY=key)
    async with hosting(order) as start:
        with pytest.raises(WorkflowFailureError) as failure:
            await (await start(how)).result()
    assert (said in failure.value.cause.cause.message, world.calls()) == (True, [])


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        sealed = {"encoding": b"reversed"}
        return [Payload(metadata=sealed, data=p.SerializeToString()[::-1]) for p in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(payload.data[::-1]) for payload in payloads]


@pytest.mark.filterwarnings("ignore:The opentelemetry._:DeprecationWarning")  # the SDK's imports
async def test_the_trace_nests_and_the_users_codec_is_used(world, hosting, otlp):
    from temporalio.contrib.opentelemetry import TracingInterceptor

    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracing = TracingInterceptor(provider.get_tracer("theirs"))
    converter = DataConverter(payload_codec=Reversing())
    async with hosting(interceptors=[tracing], data_converter=converter) as start:
        assert (await (await start()).result()).status == "complete"
    (theirs,) = (
        s.context for s in exporter.get_finished_spans() if s.name == "RunActivity:prepare"
    )
    (run,) = otlp.named("run")
    assert (int(run.trace, 16), int(run.parent, 16)) == (theirs.trace_id, theirs.span_id)


async def test_the_councils_queue_cannot_be_the_users_too(world, hosting, service):
    client, queue = await Client.connect(service.address), os.environ["COUNCIL_TASK_QUEUE"]
    with pytest.raises(CouncilError, match="COUNCIL_TASK_QUEUE"):
        Worker(client, task_queue=queue, workflows=[Parent], plugins=[CouncilPlugin()])


def test_the_example_waits_for_the_verdict_and_then_for_a_person(world, hosting):
    def release(*words):
        return subprocess.Popen(
            [sys.executable, EXAMPLE, *words], stdout=subprocess.PIPE, text=True
        )

    world.provide(input_price=1, output_price=1)
    version = uuid.uuid4().hex
    with release("worker") as worker:
        try:
            with release("start", f"{version}.1", "lost.md", "p/ada,p/bob", "p/chief") as starter:
                said = starter.communicate(timeout=60)[0]
                assert said.startswith("Held back") and "lost.md" in said
            with release("start", f"{version}.0", "plan.md", "p/ada,p/bob", "p/none") as starter:
                assert "is failed, p/none is not in" in starter.communicate(timeout=60)[0]
            assert "Every run so far was refused" in world.cli("status", "last").err
            with release("start", version, "plan.md", "p/ada,p/bob", "p/chief") as starter:
                wait_for(lambda: world.cli("status", "--json").json.get("status") == "complete")
                assert starter.poll() is None
                release("approve", version).communicate()
                assert starter.communicate(timeout=60)[0].startswith(f"Released {version}")
        finally:
            worker.kill()


@pytest.mark.parametrize("fails", [False, True])
async def test_a_parent_needs_no_key_and_its_history_holds_nothing_private(world, hosting, fails):
    world.set(COUNCIL_STORE_KEY=KEY)
    for model in ("ada", "bob", "cyd") if fails else ():
        world.panel.always(model, "review", refusal(402, "Okapi has no credit."))
    async with hosting(replace(ORDER, tag="Okapi")) as start:
        result = await (parent := await start()).result()
    assert (result.status, result.exit_code) == (("failed", 1) if fails else ("complete", 0))
    assert (result.error or result.verdict).startswith("COUNCIL_QUORUM" if fails else "Fix these")
    assert result.error_code == ("COUNCIL_QUORUM" if fails else None)
    events = (await parent.fetch_history()).events
    held_there = b"".join(event.SerializeToString() for event in events)
    assert b"Okapi" not in held_there + await bytes_of_history(result.run_id)


@pytest.mark.parametrize(("word", "status"), [("approve", "complete"), ("discard", "discarded")])
async def test_a_parent_gets_its_result_though_the_store_was_encrypted_meanwhile(
    world, hosting, hire, word, status
):
    worker = await asyncio.to_thread(hire)
    async with hosting(GATED, plugin=False) as start:
        parent = await start()
        await at_gate(world)
        await asyncio.to_thread(worker.stop, signal.SIGTERM)
        world.set(COUNCIL_STORE_KEY=KEY)
        await asyncio.to_thread(  # once the worker no longer counts as present
            wait_for, lambda: world.finish(world.spawn("store", "encrypt")).code == 0
        )
        await asyncio.to_thread(hire, COUNCIL_STORE_KEY=KEY)
        await answer(word)
        result = await parent.result()
    assert result.status == status and (word == "approve" or result.error.startswith("DISCARDED"))


@pytest.mark.parametrize(
    "loss",
    [
        "DELETE FROM events WHERE kind LIKE 'attempt-%'",
        "DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%Point 1 of ada%'",
    ],
    ids=["receipts", "texts"],
)
async def test_a_parent_learns_that_the_store_has_lost_part_of_the_run(world, hosting, loss):
    async with hosting(GATED) as start:
        parent = await start()
        await at_gate(world)
        world.sql(loss)
        await answer("approve")
        result = await parent.result()
    assert (result.status, result.exit_code) == ("degraded", 2)
    assert [each.channel for each in (await ended()).degrades] == ["store-incomplete"]
    assert world.sql("SELECT status FROM runs") == [("degraded",)]


@pytest.mark.parametrize(("how", "status"), [("cancel", "aborted"), ("go on", "failed")])
async def test_a_parent_ends_though_the_store_is_older_than_its_child(world, hosting, how, status):
    gate = held(world, "cyd", "review")
    async with hosting() as start:
        parent = await start()
        await asyncio.to_thread(wait_for, lambda: world.receipts() == 2)
        ((run_id,),) = world.sql("SELECT run_id FROM runs")
        for table in ("events", "runs", "text_uses", "texts"):
            world.sql(f"DELETE FROM {table}")
        if how == "cancel":
            await parent.cancel()
            with pytest.raises(WorkflowFailureError):
                await asyncio.wait_for(parent.result(), 60)
        else:
            gate.set()
            assert (await asyncio.wait_for(parent.result(), 60)).status == status
    async with Council() as council:
        run, _ = await council.restore(run_id)
        assert (await run.status()).status == status


async def test_the_status_of_a_council_that_was_terminated_at_its_gate(world, hosting, service):
    async with hosting(GATED) as start:
        parent = await start()
        await terminate_at_gate(world, service)
        assert (await parent.result()).error_code == "ABORTED"
    async with Council() as council:
        assert (await (await council.attach("last")).status()).status == "aborted"


async def test_watching_a_council_that_was_terminated_at_its_gate(world, hosting, service):
    async with hosting(GATED) as start:
        parent = await start()
        await terminate_at_gate(world, service)
        await parent.result()
    assert world.finish(world.spawn("watch")).code == 1
    assert world.sql("SELECT status FROM runs") == [("aborted",)]


async def test_retrying_a_council_that_was_terminated_at_its_gate(world, hosting, service):
    async with hosting(GATED) as start, Council() as council:
        parent = await start()
        await terminate_at_gate(world, service)
        await parent.result()
        retry = await council.retry(await council.attach("last"))
        assert ((await retry.result()).status, len(world.calls())) == ("waiting", 7)


async def test_following_a_council_that_is_terminated_while_a_call_streams(world, hosting, service):
    held(world, "cyd", "review")
    async with hosting() as start:
        parent = await start()
        await asyncio.to_thread(wait_for, lambda: world.receipts() == 2)
        ((run_id,),) = world.sql("SELECT run_id FROM runs")
        await (await Client.connect(service.address)).get_workflow_handle(run_id).terminate()
        await parent.result()
        assert (await asyncio.wait_for(ended(), 60)).status == "aborted"


async def test_answering_a_council_that_was_terminated_at_its_gate_shows_it_aborted(
    world, hosting, service
):
    async with hosting(GATED) as start:
        parent = await start()
        await terminate_at_gate(world, service)
        assert (await parent.result()).status == "aborted"
        with pytest.raises(CouncilError, match="has ended"):
            await answer("approve")
    assert (await ended()).status == "aborted"
