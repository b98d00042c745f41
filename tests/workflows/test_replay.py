"""What earlier code left behind must still work: histories replay, and stores open whole."""

import asyncio
import base64
import gzip
import json
import re
from contextlib import closing

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from council.protocols import review
from council.store.cipher import PLAIN
from council.store.store import Store
from council.worker.codec import converter_for
from council.worker.config.store_key import store_key
from council.workflows.council import CouncilWorkflow
from council.workflows.journal import Journal
from tests.support.encrypted import KEY
from tests.support.protocols import BUILT_IN
from tests.support.record import RECORDINGS, key_of, record

FOLDERS = sorted(RECORDINGS.iterdir())
LATEST = [folder for folder in FOLDERS if not key_of(folder)][-1]
each_recording = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def text_of(folder):
    return gzip.decompress((folder / "histories.json.gz").read_bytes()).decode()


def payloads_of(folder):
    encoded = re.findall(r'"data": "([^"]+)"', text_of(folder))
    return b"".join(map(base64.b64decode, encoded)).decode(errors="replace")


async def replay(folder, *names, cipher=PLAIN):
    replayer = Replayer(
        workflows=[CouncilWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
        data_converter=converter_for(cipher),
    )
    for name, history in json.loads(text_of(folder)).items():
        if name in names or not names:
            await replayer.replay_workflow(WorkflowHistory.from_json(name, history))


@each_recording
async def test_recorded_histories_replay(folder, tmp_path):
    (tmp_path / "store.db").write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
    with closing(Store(f"sqlite:///{tmp_path}/store.db", store_key(key_of(folder)))) as store:
        await replay(folder, cipher=store.cipher)


async def test_the_replay_notices_a_changed_workflow(monkeypatch):
    monkeypatch.setattr(review.counting, "count", review.debate.recount)
    with pytest.raises(workflow.NondeterminismError):
        await replay(LATEST, "task")


async def test_a_release_may_emit_other_events_than_a_history_holds(monkeypatch):
    def twice(journal, event):
        emit(journal, event)
        emit(journal, event.model_copy(update={"id": f"{event.id}:again"}))

    emit = Journal.emit
    monkeypatch.setattr(Journal, "emit", twice)
    await replay(LATEST)


async def test_an_abort_ends_a_run_when_the_sdk_raises_in_every_wait_that_it_overtakes(monkeypatch):
    async def overtaken(condition):
        before = workflow.cancellation_reason()
        await wait(condition)
        if before is None and workflow.cancellation_reason() is not None:
            raised.append(condition)
            raise asyncio.CancelledError

    wait, raised = workflow.wait_condition, []
    monkeypatch.setattr(workflow, "wait_condition", overtaken)
    await replay(LATEST, "aborted")
    assert raised


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    """A recording that this code makes."""
    path = tmp_path_factory.mktemp("today")
    (path / "home").mkdir()
    asyncio.run(record(path / "recording", path / "home"))
    return path / "recording"


def test_every_protocol_and_step_is_recorded():
    recorded = "".join(text_of(folder) + payloads_of(folder) for folder in FOLDERS)
    names = [f"council.{protocol.name}" for protocol in BUILT_IN]
    names += [step.name for protocol in BUILT_IN for step in protocol.steps]
    assert [name for name in names if f'"{name}"' not in recorded] == []


@pytest.mark.slow
async def test_the_histories_that_this_code_makes_replay_and_hold_no_prose(today):
    await replay(today)
    payloads, store = payloads_of(today), gzip.decompress((today / "store.db.gz").read_bytes())
    assert "p/ada" in payloads
    prose = ("Entries never", "Point 1", "Be brief", "cache expiry", "Do it", "Name it", "Your job")
    prose += ("price_of", "Row 1", "long.txt", "Let me look")
    assert [words for words in prose if words.encode() not in store] == []
    assert [words for words in prose if words in payloads] == []


@each_recording
def test_a_recorded_store_opens_whole_and_its_unfinished_runs_go_on(lone_world, folder):
    (world := lone_world).set(**key_of(folder))
    world.store.write_bytes(gzip.decompress((folder / "store.db.gz").read_bytes()))
    runs = {run["runId"]: run["status"] for run in world.cli("list", "--json").json["runs"]}
    later = ["reading", "split", "round", "unchanged", "chat"] * (folder.name != "format-1")
    assert runs == dict.fromkeys(later, "complete") | {
        "review": "complete",
        "task": "degraded",
        "stress": "complete",
        "deep": "complete",
        "waiting": "waiting",
        "wide": "complete",
        "narrow": "complete",
        "aborted": "aborted",
        "in-flight": "paused",
    }
    for run in runs:
        assert (
            "report.html" in world.cli("rebuild", run, "--json").json["files"] or run == "in-flight"
        )
    assert world.cli("read", "review", "verdict.json").json["findings"][0]["decision"] == "accepted"
    assert len(world.cli("precedents", "list", "--json").json["precedents"]) == 1
    assert world.cli("stats", "--json").json["weights"]
    assert (world.cli("resume", "in-flight").code, len(world.calls())) == (0, 1)
    assert (world.cli("approve", "waiting", "--as", "approve").code, len(world.calls())) == (0, 1)
    again = world.review("--since", "in-flight")
    assert (again.code, again.json["round"]["unchanged"], len(world.calls())) == (0, True, 1)
    assert (world.cli("retry", "in-flight").code, len(world.calls())) == (0, 1)
    assert world.cli("store", "verify").code == 0


def test_the_first_releases_store_reads_the_same_once_it_is_encrypted(world):
    world.store.write_bytes(gzip.decompress((FOLDERS[0] / "store.db.gz").read_bytes()))
    plain = world.store.read_bytes()
    looks = ["list", "--search", "cache"], ["spend"], ["stats"], ["precedents", "list"]
    before = [world.cli(*words, "--json").out for words in looks]
    world.store.write_bytes(plain)  # so that no look has prepared it
    world.set(COUNCIL_STORE_KEY=KEY)
    assert world.cli("store", "encrypt").code == 0
    assert [world.cli(*words, "--json").out for words in looks] == before
