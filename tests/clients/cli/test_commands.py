import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from tests.support.encrypted import KEY
from tests.support.panel import fenced, finding, refusal
from tests.support.repository import shop
from tests.support.schemas import conforming
from tests.support.world import BENCH


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_needs_no_key_and_says_that_it_is_scripted(world):
    result = world.cli("demo", "--out-dir", "demo")
    assert (result.code, world.calls()) == (0, [])
    assert "Verdict: Fix these first" in result.out and "scripted: no model" in result.out
    assert (
        "replies in this run are scripted"
        in (world.path / "demo" / "report.html").read_text().lower()
    )
    assert world.cli("stats", "--json").json["models"] == []


def test_every_json_document_meets_its_published_schema(world):
    world.panel.once("ada", "review", refusal(503, "busy", {"retry-after": "0"}))
    world.panel.always("cyd", "judge", refusal(401, "no"))
    run = world.review("--debate", "--critic", "p/bob", "--tag", "nightly")
    for name in ("run.json", "tally.json", "tally-provisional.json", "verdict.json", "debate.json"):
        conforming(run.file(name))
    for line in run.file("events.jsonl").splitlines():
        conforming(json.loads(line))
    commands = [
        *("list", "status", "read", "rebuild", "stats", "abort last", "engine status"),
        *("provider list", "provider test p", "validate plan.md"),
        f"run plan.md {' '.join(BENCH)} --dry-run",
    ]
    kinds = {conforming(world.cli(*line.split(), "--json").json)["type"] for line in commands}
    assert len(kinds) == len(commands) - 1


def test_a_rebuild_gives_the_same_bytes_with_no_engine(lone_world):
    world = lone_world
    run = world.review("--debate")
    before = contents(run.folder)
    world.cli("engine", "stop")
    shutil.rmtree(run.folder)
    assert (world.cli("rebuild").code, world.cli("rebuild", "--out-dir", "copy").code) == (0, 0)
    assert contents(run.folder) == contents(world.path / "copy") == before
    assert world.cli("read", "last", "verdict.json").out.encode() == before["verdict.json"]
    assert (world.cli("engine", "status", "--json").json["running"], len(world.calls())) == (
        False,
        7,
    )


def test_history_restores_the_workflows_own_events(world):
    run = world.review()
    before = contents(run.folder)
    world.sql("DELETE FROM events WHERE kind NOT LIKE 'attempt-%'")
    assert "--from-history" in world.cli("status").err
    restored = world.cli("rebuild", "--from-history", "--out-dir", "copy", "--json")
    after = contents(world.path / "copy")
    assert sorted(after.pop("events.jsonl").splitlines()) == sorted(
        before.pop("events.jsonl").splitlines()
    )
    assert (restored.code, after) == (0, before)
    assert world.cli("rebuild", "--from-history", "--json").json["restoredEvents"] == 0


def test_a_run_restored_into_an_empty_store_does_not_look_whole(world):
    run_id = world.review().json["runId"]
    world.set(COUNCIL_STORE_URL=f"sqlite:///{world.path}/new.db")
    restored = world.cli("rebuild", run_id, "--from-history", "--out-dir", "copy", "--json")
    assert (restored.code, "verdict.json" in restored.json["missing"]) == (2, True)
    status = world.cli("status", "--json")
    assert (status.json["status"], status.lost) == ("degraded", ["store-incomplete"])
    assert status.json["usage"]["unknownCalls"] == 7
    assert world.cli("spend", "--json").json["total"] == status.json["usage"]


def test_a_run_whose_texts_went_after_its_end_does_not_look_whole(world):
    first = world.review()
    world.sql("DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%Point 1 of ada%'")
    status = world.cli("status", "--json")
    assert (status.json["status"], status.lost) == ("degraded", ["store-incomplete"])
    assert (world.cli("watch").code, world.cli("rebuild").code) == (2, 2)
    assert first.file("run.json")["status"] == "complete"  # the folder has lost nothing
    assert world.cli("read", "last", "run.json").lost == ["store-incomplete"]
    for flags, count in (([], 1), (["--status", "degraded"], 1), (["--status", "complete"], 0)):
        listed = world.cli("list", "--json", *flags).json["runs"]
        assert [(run["status"], run["losses"]) for run in listed] == [("degraded", 1)] * count
    paid = world.paid()
    assert world.cli("retry", "last", "--json").json["status"] == "complete"
    assert world.paid() - paid == {("ada", "review"): 1}


def test_a_folder_without_its_log_is_not_replaced_from_a_store_that_lacks_texts(world):
    result = world.review()
    world.sql("DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%# Your job: judg%'")
    (result.folder / "events.jsonl").unlink()
    assert (world.cli("rebuild").code, result.file("run.json")["status"]) == (2, "complete")


def test_a_decision_reaches_the_folder_of_a_run_that_has_lost_a_text(world):
    result = world.review()
    world.sql("DELETE FROM texts WHERE CAST(body AS TEXT) LIKE '%# Your job: judg%'")
    assert world.cli("status", "--json").lost == ["store-incomplete"]
    world.triage("last", A1="denied")
    assert "denied" in [found["decision"] for found in result.file("verdict.json")["findings"]]


def test_a_run_does_not_look_whole_once_a_text_has_proved_damaged_or_all_are_gone(world):
    world.review()
    world.sql("UPDATE texts SET body = x'00' WHERE CAST(body AS TEXT) LIKE '%Point 1 of ada%'")
    assert world.cli("rebuild", "last", "--out-dir", "copy").code == 2
    assert json.loads((world.path / "copy/run.json").read_text())["status"] == "degraded"
    for table in ("text_uses", "texts"):
        world.sql(f"DELETE FROM {table}")
    assert world.cli("status", "--json").lost == ["store-incomplete"]
    assert world.cli("list", "--json").json["runs"][0]["status"] == "degraded"
    world.sql("UPDATE events SET body = '{' WHERE kind = 'attempt-terminal'")
    assert "event that cannot be read" in world.cli("spend").err


def test_a_run_that_cannot_be_read_is_listed_as_such_beside_the_others(world):
    whole = world.review().json["runId"]
    damaged = world.review("--require-approval").json["runId"]
    world.sql("UPDATE events SET body = '{' WHERE run_id = ? AND kind = 'leg-terminal'", damaged)
    first, second = world.cli("list", "--json").json["runs"]
    assert (first["runId"], first["losses"], first["usage"]["unknownCalls"]) == (damaged, 1, 1)
    assert (second["runId"], second["status"]) == (whole, "complete")
    assert f"{damaged}: The store has an event that cannot be read" in world.cli("list").out


@pytest.mark.parametrize(
    ("key", "kind"), [("", "run-terminal"), (KEY, "run-started")], ids=["plain", "encrypted"]
)
def test_a_run_whose_start_or_end_is_damaged_stops_no_other_and_can_be_deleted(world, key, kind):
    world.set(COUNCIL_STORE_KEY=key)
    shop(world.path)
    ask = "ask", "Why?", "--model", "p/ada", "--repo", "--json"
    damaged = world.cli(*ask).json["runId"]
    world.sql("UPDATE events SET body = substr(body, 2) WHERE kind = ?", kind)
    assert world.cli(*ask).code == 0
    assert len(world.cli("list", "--json").json["runs"]) == 2
    assert "`council delete`" in world.cli("prune", "--older-than", "0s").err
    deleted = world.cli("delete", damaged, "--json").json["runs"]
    assert deleted == [{"runId": damaged, "history": "deleted"}]
    assert world.cli("store", "verify").code == 0


def test_model_text_never_drives_the_terminal(world):
    hostile = "\x1b[2J\x1b]0;owned\x07\x9b31m \u202e [bold red]x[/] | <b>"
    world.panel.once(
        "ada",
        "review",
        hostile + fenced({"overall": hostile, "findings": [finding(hostile, severity="blocker")]}),
    )
    world.panel.always("cyd", "judge", refusal(401, hostile))
    master, slave = pty.openpty()
    world.set(TERM="xterm", COLUMNS="120")
    process = world.spawn("run", "plan.md", *BENCH, stdout=slave, stderr=slave)
    os.close(slave)
    shown = b""
    with os.fdopen(master, "rb", buffering=0) as screen, pytest.raises(OSError):
        while chunk := screen.read(4096):
            shown += chunk
        raise OSError  # which is how Linux reports the end
    text = shown.decode() + world.cli("read").out + world.cli("status").out
    assert process.wait() == 2
    assert "First token" in text and "[bold red]x[/]" in text
    assert not [mark for mark in ("\x1b[2J", "\x1b]0", "\x07", "\x9b", "\u202e") if mark in text]


def test_piped_progress_is_plain_lines_on_stderr(world):
    result = world.cli("run", "plan.md", *BENCH)
    assert "cross-review: p/bob complete" in result.err and "\x1b" not in result.err
    assert result.out.strip().startswith("Verdict: Fix these first")
    assert result.out.strip().endswith("report.html")


def test_material_can_come_from_standard_input(world):
    process = world.spawn("run", "-", *BENCH, stdin=subprocess.PIPE)
    process.communicate("A piped plan.\n")
    assert (process.returncode, "A piped plan." in world.calls()[0].prompt) == (0, True)


def test_providers_are_added_listed_tested_and_removed(world):
    assert world.cli("provider", "add", "lab", "--url", f"{world.server.url}/v1").code == 0
    assert "lab/chief" in world.cli("provider", "test", "lab").out
    assert world.cli("provider", "add", "x", "--url", "ftp://h").code == 1
    assert world.cli("provider", "add", "x", "--url", "http://h", "--input-price", 1).code == 1
    assert world.cli("provider", "remove", "lab").code == 0
    assert "lab" not in world.cli("provider", "list").out


@pytest.mark.parametrize("command", ["--help", "list"])
def test_reading_commands_do_not_load_temporal(world, command):
    code = f"import sys, council.clients.cli.main as m; m.run(['{command}'])"
    code += "; sys.exit('temporalio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
