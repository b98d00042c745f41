"""Real processes, really killed. The provider does the counting."""

import json
import os
import pty
import shutil
import signal
import sqlite3
import threading
from contextlib import closing, suppress

import pytest

from council.clients.scripted.server import Answer
from tests.support.holding import held, read_until, start_until_held
from tests.support.panel import refusal, usual
from tests.support.world import BENCH, wait_for


def kill_engine(world):
    os.kill(world.cli("engine", "status", "--json").json["pid"], signal.SIGKILL)


def essence(verdict):
    found = sorted(
        (f["raiser"], f["claim"], f["tier"], f["basis"]["a"]) for f in verdict["findings"]
    )
    return verdict["overallVerdict"], found


@pytest.mark.parametrize(
    ("model", "stage", "receipts"),
    [("cyd", "review", 2), ("cyd", "judge", 5), ("chief", "chair", 6)],
)
def test_sigkill_of_command_and_engine_repeats_no_finished_call(lone_world, model, stage, receipts):
    world = lone_world
    process, _ = start_until_held(world, model, stage, receipts)
    process.kill()
    world.finish(process)
    kill_engine(world)
    for seen in (world.cli("status", "--json").json, world.cli("list", "--json").json["runs"][0]):
        assert (seen["status"], seen["usage"]["unknownCalls"]) == ("paused", 1)
    resumed = world.cli("resume", "last", "--json")
    assert (resumed.code, list(world.paid().values()), len(world.calls())) == (0, [1] * 7, 8)
    assert resumed.loss("call-cut-off")["kind"] == "heal"
    assert resumed.json["usage"]["unknownCalls"] == 1
    undisturbed = world.review()
    assert essence(resumed.file("verdict.json")) == essence(undisturbed.file("verdict.json"))


def test_a_live_watch_shows_that_a_run_is_paused(world):
    process, _ = start_until_held(world, "cyd", "review", 2)
    process.kill()
    world.finish(process)
    master, slave = pty.openpty()
    world.set(TERM="xterm", COLUMNS="120")
    world.spawn("watch", stdout=slave, stderr=slave)
    os.close(slave)
    with os.fdopen(master, "rb", buffering=0) as screen:
        shown = b""
        while b"council resume" not in shown:
            shown += screen.read(4096)
    row = [line for line in shown.decode().splitlines() if "p/cyd" in line][-1]
    assert ("paused" in row, "unknown" in row) == (True, True)


def test_a_call_outlives_the_engines_death(lone_world):
    world = lone_world
    process, gate = start_until_held(world, "cyd", "judge", 5, "--json")
    kill_engine(world)
    gate.set()
    result = world.finish(process)
    assert (result.code, len(world.calls()), result.json["degrades"]) == (0, 7, [])


def test_receipts_spare_the_calls_even_when_temporals_history_is_lost(lone_world):
    world = lone_world
    process, _ = start_until_held(world, "cyd", "judge", 5)
    process.kill()
    world.finish(process)
    world.cli("engine", "stop", "--force")
    shutil.rmtree(world.home / "engine")
    assert (world.cli("resume").code, list(world.paid().values())) == (0, [1] * 7)


def test_answers_at_the_gate_outlive_temporals_history(lone_world):
    world = lone_world
    assert world.review("--require-approval").code == 4
    assert world.cli("approve", "last", "--as", "request-changes", "--note", "Be brief.").code == 4
    world.cli("engine", "stop", "--force")
    shutil.rmtree(world.home / "engine")
    approved = world.cli("approve", "last", "--as", "approve", "--json")
    assert [row["answer"] for row in approved.json["approvals"]] == ["request-changes", "approve"]
    assert (approved.code, len(world.calls())) == (0, 8)


def test_after_an_older_backup_is_restored_abort_and_retry_reuse_what_it_holds(lone_world):
    world, backup = lone_world, lone_world.path / "backup.db"
    judging = held(world, "cyd", "judge")
    process, reviewing = start_until_held(world, "cyd", "review", 2)
    world.sql("VACUUM INTO ?", str(backup))
    reviewing.set()
    wait_for(lambda: len(world.sql("SELECT 1 FROM events WHERE kind = 'leg-terminal'")) == 5)
    process.kill()
    world.finish(process)
    judging.set()
    with closing(sqlite3.connect(backup)) as source, closing(sqlite3.connect(world.store)) as store:
        source.backup(store)
    assert world.cli("abort", "last", "--json").json["status"] == "aborted"
    assert "store-incomplete" in world.cli("status", "--json").lost
    assert world.cli("rebuild", "last", "--from-history", "--json").json["files"]
    assert world.cli("retry", "last").code == 0
    assert [len(world.calls(model, "review")) for model in ("ada", "bob", "cyd")] == [1, 1, 2]


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_pauses_the_run_and_names_the_way_on(world, sent, code):
    process, _ = start_until_held(world, "cyd", "review", 2)
    wait_for(lambda: list(world.path.glob("council-*/review-p-ada.md")))  # written as the run goes
    process.send_signal(sent)
    result = world.finish(process)
    (run,) = world.cli("list", "--json").json["runs"]
    assert (result.code, run["status"]) == (code, "paused")
    assert f"council resume {run['runId']}" in result.err and "Traceback" not in result.err
    assert (world.cli("resume").code, list(world.paid().values())) == (0, [1] * 7)


def test_a_model_that_was_retired_during_a_pause_loses_only_its_seat(world):
    process, _ = start_until_held(world, "cyd", "review", 2)
    process.terminate()
    world.finish(process)
    world.panel.always("cyd", "*", refusal(404, "The model `cyd` does not exist"))
    result = world.cli("resume", "--json")
    assert (result.code, result.lost, len(world.calls("cyd"))) == (2, ["dead-leg"], 2)


def test_resuming_without_the_key_is_refused_and_loses_no_seat(world):
    world.provide(key_env="P_KEY")
    world.set(P_KEY="key-0123456789abcdef")
    process, _ = start_until_held(world, "cyd", "review", 2)
    process.terminate()
    world.finish(process)
    world.unset("P_KEY")
    refused = world.cli("resume", "--json")
    assert (refused.code, refused.json["error"]["code"]) == (1, "MISSING_KEY")
    world.set(P_KEY="key-0123456789abcdef")
    assert world.cli("resume").code == 0


def test_a_pause_does_not_use_up_a_stragglers_grace(world):
    process, _ = start_until_held(world, "cyd", "review", 2, "--quorum", 2, "--grace", 3)
    process.kill()  # recovery alone takes longer than the grace
    world.finish(process)
    assert world.cli("resume", "--json").lost == []


def test_abort_hangs_up_and_a_retry_reuses_what_was_paid(world):
    process, _ = start_until_held(world, "cyd", "judge", 5)
    aborted = world.cli("abort", "last", "--json")
    assert (aborted.code, aborted.json["status"], world.finish(process).code) == (0, "aborted", 1)
    wait_for(lambda: world.calls("cyd", "judge")[0].disconnected)
    assert "running" not in [row["status"] for row in aborted.json["legs"] + aborted.json["stages"]]
    assert "asked again" not in world.cli("status", "--json").out
    assert (world.cli("retry").code, list(world.paid().values())) == (0, [1] * 7)


def test_an_abort_that_can_host_no_worker_leaves_no_seat_running(world):
    process, _ = start_until_held(world, "cyd", "review", 2)
    process.kill()
    process.wait()
    (world.home / "config.toml").write_text("broken = [")
    aborted = world.cli("abort", "last", "--json").json
    statuses = {leg["seat"]: leg["status"] for leg in aborted["legs"]}
    assert (aborted["status"], statuses["p/cyd"]) == ("aborted", "cancelled")
    assert "running" not in statuses.values()
    assert [stage["status"] for stage in aborted["stages"]] == ["failed"]


def test_aborting_a_paused_run_starts_no_call(world):
    process, _ = start_until_held(world, "cyd", "review", 2)
    process.terminate()
    world.finish(process)
    assert world.cli("retry", "--json").json["error"]["code"] == "BAD_ARGS"
    assert (world.cli("abort", "last", "--json").json["status"], len(world.calls())) == (
        "aborted",
        3,
    )


@pytest.mark.long
def test_while_the_store_cannot_be_written_replies_are_held_and_no_call_starts(world):
    process, gate = start_until_held(world, "cyd", "review", 2)
    with closing(sqlite3.connect(world.store, timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        gate.set()
        read_until(process, "Holding finished replies")
        assert len(world.calls()) == 3
    assert (world.finish(process).code, len(world.calls())) == (0, 7)


def test_an_unwritable_folder_loses_no_reply(world):
    def swap_it_for_a_file():
        shutil.rmtree(world.path / "out", ignore_errors=True)
        with suppress(IsADirectoryError):  # the run is writing there meanwhile
            return (world.path / "out").write_text("a file in its way")

    def block_the_folder(request):
        wait_for(lambda: (world.path / "out" / "judge-p-ada.md").exists())
        wait_for(swap_it_for_a_file)
        return usual(request)

    world.panel.once("chief", "chair", block_the_folder)
    result = world.review("--out-dir", "out")
    assert (result.code, result.json["verdict"]) == (2, "Fix these first")
    assert "council rebuild" in result.err and "council rebuild" in world.cli("rebuild").err
    (world.path / "out").unlink()
    assert (world.cli("rebuild").code, len(world.calls())) == (0, 7)
    assert "Add an expiry." in result.file("chair-output.md")


def test_a_run_that_cannot_be_detached_says_how_to_go_on(lone_world):
    (lone_world.home / "hosts").write_text("in the way of a folder")
    error = lone_world.review("--detach").json["error"]
    assert error["code"] != "INTERNAL" and "council resume" in error["hint"]


def test_a_detached_run_goes_on_alone_and_watch_exits_as_it_does(world):
    gate = held(world, "cyd", "judge")
    world.panel.always("chief", "*", refusal(401, "no"))
    started = world.review("--detach")
    assert (started.code, started.json["status"]) == (0, "running")
    assert (started.folder / "run.json").exists()
    gate.set()
    watched = world.cli("watch", started.json["runId"], "--json")
    lines = [json.loads(line) for line in watched.out.splitlines()]
    assert (watched.code, lines[0]["event"], lines[-1]["event"]) == (
        2,
        "run-started",
        "run-terminal",
    )
    assert watched.out == started.file("events.jsonl")


def test_a_detached_run_that_loses_its_folder_exits_2_for_watch_and_the_hook(world):
    gate = held(world, "chief", "chair")
    started = world.review("--detach", "--on-complete", "echo $COUNCIL_EXIT_CODE > told")
    manifest = started.folder / "run.json"  # which is written last
    wait_for(lambda: sum(len(x["attempts"]) for x in started.file("run.json").get("legs", [])) == 7)
    started.folder.rename("moved")
    started.folder.mkdir()
    manifest.write_text('{"runId": "another"}')
    (started.folder / "report.html").write_text("Another run's.")
    gate.set()
    watched = world.cli("watch", started.json["runId"])
    assert watched.code == 2 and "holds another run" in watched.err
    assert "report.html" not in watched.out
    told = world.path / "told"
    assert wait_for(lambda: told.exists() and told.read_text()) == "2\n"


def test_two_commands_started_at_once_share_one_engine(lone_world):
    world, gate = lone_world, threading.Event()
    world.panel.always("chief", "chair", lambda request: Answer(usual(request), hold=gate))
    both = [world.spawn("run", "plan.md", *BENCH) for _ in range(2)]
    wait_for(lambda: len(world.calls("chief")) == 2)
    assert world.cli("engine", "status", "--json").json["users"] == 2
    gate.set()
    assert [world.finish(process).code for process in both] == [0, 0]


@pytest.mark.parametrize(
    ("command", "stage", "receipts", "calls"),
    [
        (["stress-test", "plan.md", "--advice", "plan.md", "--force"], "peer", 9, 11),
        (["decide", "Should we cache?", "--deep"], "audit", 3, 4),
    ],
)
def test_sigkill_in_a_decision_council_repeats_no_finished_call(
    lone_world, command, stage, receipts, calls
):
    world = lone_world
    held(world, "ada", stage)
    process = world.spawn(*command, "--models", "p/ada")
    wait_for(lambda: world.calls("ada", stage) and world.receipts() >= receipts)
    process.kill()
    world.finish(process)
    kill_engine(world)
    assert (world.cli("resume").code, world.paid().total(), len(world.calls())) == (
        0,
        calls,
        calls + 1,
    )
