"""`prune` and `delete`, on real runs and on both databases."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, select

from council.clients.scripted.server import Answer
from council.projections import pruning
from council.projections.recording import record
from council.projections.review import learning
from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError
from council.schemas.events import AttemptTerminal, LedgerRecorded, stamp
from council.store import tables
from council.store.store import Store
from tests.support.panel import refusal, usual
from tests.support.postgres import DATABASES, store_url
from tests.support.world import BENCH, wait_for


@pytest.fixture(params=DATABASES)
def store(request, world):
    world.set(COUNCIL_STORE_URL=store_url(request.param, world.path))
    with closing(Store(os.environ["COUNCIL_STORE_URL"])) as opened:
        yield opened


def count(store, table):
    with store.read() as reader:
        return reader.connection.scalar(select(func.count()).select_from(table))


def listed(world):
    return [run["runId"] for run in world.cli("list", "--json").json["runs"]]


def test_pruning_keeps_what_was_learnt_and_nothing_revives_the_run(world, store):
    old = world.review()
    run_id, texts = old.json["runId"], count(store, tables.texts)
    events, ledger = store.events(run_id), learning.ledger(store)
    assert world.cli("prune", "--older-than", "1h", "--json").json["runs"] == []
    foreseen = world.cli("prune", "--older-than", "0s", "--dry-run", "--json").json
    assert (foreseen["texts"], store.events(run_id)) == (texts, events)

    pruned = world.cli("prune", "--older-than", "0s", "--json").json
    assert pruned["runs"] == [{"runId": run_id, "history": "deleted"}]
    assert (count(store, tables.texts), count(store, tables.text_uses)) == (0, 0)
    assert learning.ledger(store) == ledger != []
    assert len(store.events(run_id, AttemptTerminal)) == 7
    assert "Add an expiry." in old.file("chair-output.md")

    with pytest.raises(CouncilError, match="was pruned"), store.write(run_id) as writer:
        record(writer, events)
    with pytest.raises(CouncilError, match="was pruned"), store.write(run_id) as writer:
        writer.put_texts({"late": "A late reply."})
    with store.write(run_id) as writer:
        when = stamp(run_id, datetime.now(UTC), "again")
        assert record(writer, [LedgerRecorded(**when, lineage=run_id, rows=ledger)])
    for command in (["status"], ["retry"], ["rebuild"], ["rebuild", "--from-history"]):
        assert world.cli(*command, run_id, "--json").json["error"]["code"] == "NOT_FOUND"
    assert listed(world) == []

    assert world.cli("delete", run_id).code == 0
    assert (store.events(None), learning.ledger(store)) == ([], [])
    assert "was deleted" in world.cli("delete", run_id).err


def test_a_run_stays_while_it_or_its_retry_is_unfinished_and_shared_texts_outlast_it(world, store):
    gate = threading.Event()
    world.panel.always("chief", "chair", refusal(401, "no"))
    first = world.review().json["runId"]
    world.panel.always("chief", "chair", lambda request: Answer(usual(request), hold=gate))
    asked = len(world.calls())
    retry = world.spawn("retry", "--json")
    wait_for(lambda: len(world.calls()) > asked)
    assert "has not ended" in world.cli("delete", "last").err
    assert "still needed" in world.cli("delete", first).err
    pruned = world.cli("prune", "--older-than", "0s", "--json").json
    assert (pruned["runs"], [run["runId"] for run in pruned["spared"]]) == ([], [first])
    gate.set()
    second = world.finish(retry)
    assert world.cli("delete", first).code == 0
    rebuilt = world.cli("rebuild", "--out-dir", "again", "--json").json
    assert (listed(world), rebuilt["missing"]) == ([second.json["runId"]], [])
    assert (world.path / "again" / "report.md").read_text() == second.file("report.md")


def test_a_text_that_another_run_is_storing_at_that_moment_stays(store):
    same = text_hash("Shared.")
    with store.write("old") as writer:
        writer.put_texts({same: "Shared.", text_hash("Not shared."): "Not shared."})
    with ThreadPoolExecutor(1) as pool:
        with store.write("new") as writer:
            writer.put_texts({same: "Shared."})
            removing = pool.submit(pruning.remove, store, "old", "deleted")
            wait([removing], timeout=0.5)
        removing.result()
    assert (store.text(same), count(store, tables.texts)) == ("Shared.", 1)


def test_a_history_that_cannot_be_reached_is_said_to_stay(world):
    assert world.cli("run", "plan.md", *BENCH).code == 0
    world.set(COUNCIL_HOME=world.path / "elsewhere")
    deleted = world.cli("delete", "last")
    assert (deleted.code, listed(world)) == (0, [])
    assert "history stays" in deleted.err


@pytest.mark.parametrize(
    "age", ["30", "d", "1.5d", "-1d", "1y", "1M", "", "2999-01-01", "20261201"]
)
def test_an_unclear_age_is_refused(world, age):
    assert world.cli("prune", f"--older-than={age}", "--json").json["error"]["code"] == "BAD_ARGS"


def test_an_age_from_before_the_calendar_prunes_nothing(world):
    assert "Pruned 0 runs" in world.cli("prune", "--older-than", "999999999999w").out
