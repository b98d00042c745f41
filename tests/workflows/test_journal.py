"""How a workflow's events reach the store."""

import asyncio
import threading
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest

from council import Ask, Council, CouncilError, Fanout
from council.activities.recorder import Recorder
from council.activities.write_queue import writes_to
from council.clients.scripted.server import Answer
from council.schemas.events import AbortRequested, Record, stamp
from council.store.database import StoreUnavailable
from council.store.store import Store
from council.workflows.activity_calls import ASK, RECORD
from council.workflows.inputs import unwrapped
from tests.support.panel import usual


async def scheduled(api, run):
    """The input of each activity, by the activity's name."""
    handle = (await run.deployment.client()).get_workflow_handle(run.id)
    found = [
        e.activity_task_scheduled_event_attributes async for e in handle.fetch_history_events()
    ]
    return [
        (one.activity_type.name, Record.model_validate_json(unwrapped(one.input.payloads[0].data)))
        for one in found
        if one.activity_type.name
    ]


async def test_an_ask_carries_the_events_and_stores_them_before_it_calls(world):
    def answer(request):
        stored.extend(kind for (kind,) in world.sql("SELECT kind FROM events ORDER BY seq"))
        return "Yes."

    stored = []
    world.panel.once("ada", "answer", answer)
    async with Council() as api:
        await (run := await api.start(Ask(prompt="Is it?", models=["p/ada"]))).result()
        assert [name for name, _ in await scheduled(api, run)] == [ASK, RECORD]
    assert stored[-3:] == ["stage-started", "leg-started", "attempt-started"]


async def test_a_wide_wave_does_not_repeat_its_events_in_every_ask(world):
    async with Council() as api:
        run = await api.start(Fanout(prompt="Is it?", models=["p/ada"] * 26))
        assert (await run.result()).status == "complete"
        carried = [len(job.events) for name, job in await scheduled(api, run) if name == ASK]
    assert carried == [0] * 26


async def test_a_leg_that_ends_early_is_stored_while_another_is_still_out(world):
    release = threading.Event()
    world.panel.once("bob", "answer", lambda request: Answer(usual(request), hold=release))
    async with Council() as api, asyncio.timeout(60):
        run = await api.start(Fanout(prompt="Is it?", models=["p/ada", "p/bob"]))
        async for event in run.events():
            if event.event == "leg-terminal":
                release.set()
        assert [leg.status for leg in (await run.result()).legs] == ["complete"] * 2


async def test_a_repeated_batch_is_written_once_unless_its_write_failed(tmp_path, monkeypatch):
    def write(run_id):
        writes[run_id] += 1
        if writes[run_id] == 1:
            raise StoreUnavailable("here", "it is down")
        return real(run_id)

    with closing(Store(f"sqlite:///{tmp_path}/store.db")) as store:
        writes, real, record = Counter(), store.write, Recorder(store, writes_to(store))
        monkeypatch.setattr(store, "write", write)
        event = AbortRequested(**stamp("r", datetime.now(UTC), "abort"))
        job = Record(run_id="r", store_id=store.id, events=[event])
        with pytest.raises(CouncilError):
            await record(job)
        await asyncio.gather(record(job), record(job))
        await record(job)
        assert (writes["r"], store.events("r")) == (2, [event])
