import asyncio
import os
import pty

import pytest
from temporalio.client import WorkflowUpdateFailedError

from council import Council
from council.schemas.approval import APPROVE
from tests.support.panel import resolution, ruling
from tests.support.world import BENCH

DECIDE = ["decide", "Should we cache?", "--models", "p/ada", "--require-approval"]


def test_all_three_answers_outlive_the_engine(lone_world):
    world = lone_world
    draft = world.cli(*DECIDE, "--run-id", "one")
    assert (
        draft.code,
        "Do it, by synthesis." in draft.out,
        "council approve one" in draft.err,
    ) == (4, True, True)
    assert world.cli(*DECIDE, "--run-id", "two", "--json").json["status"] == "waiting"
    world.cli("engine", "stop")
    assert (world.cli("watch", "one").code, world.cli("resume", "one").code) == (4, 4)
    assert [
        run["runId"] for run in world.cli("list", "--status", "waiting", "--json").json["runs"]
    ] == ["two", "one"]

    sent_back = world.cli(
        "approve", "one", "--as", "request-changes", "--note", "Weigh the cost.", "--json"
    )
    assert (sent_back.code, len(world.calls())) == (4, 7)
    assert (
        "Weigh the cost." in world.calls()[-1].prompt
        and "Do it, by synthesis." in world.calls()[-1].prompt
    )
    assert world.cli("precedents", "list", "--json").json["precedents"] == []
    assert world.cli("approve", "one", "--as", "approve", "--draft", 1).code == 1
    world.cli("engine", "stop")

    approved = world.cli("approve", "one", "--as", "approve", "--by", "lead", "--json")
    last = approved.json["approvals"][-1]
    assert (approved.code, last["round"], last["by"], bool(last["answeredAt"])) == (
        0,
        2,
        "lead",
        True,
    )
    assert "by lead" in approved.file("report.html")
    assert "lead has answered approve" in world.cli("approve", "one", "--as", "discard").err
    world.cli("engine", "stop")

    discarded = world.cli("approve", "two", "--as", "discard", "--json")
    assert (discarded.code, discarded.json["status"], discarded.json["verdict"]) == (
        1,
        "discarded",
        None,
    )
    (kept,) = world.cli("precedents", "list", "--json").json["precedents"]
    assert (kept["runId"], kept["approvedBy"], len(world.calls())) == ("one", "lead", 7)


def test_changes_to_a_review_go_to_its_chair_alone(world):
    world.panel.once("chief", "chair", ruling("Ship it"))
    draft = world.review("--require-approval", "--fail-on", "fix")
    assert (draft.code, (draft.folder / "verdict.json").exists()) == (4, False)
    assert world.cli("approve", "last", "--as", "ok").code == 1
    assert "--note" in world.cli("approve", "last", "--as", "request-changes").err
    world.cli("approve", "last", "--as", "request-changes", "--note", "Too kind.")
    final = world.cli("approve", "last", "--as", "approve", "--json")
    assert (final.code, final.file("verdict.json")["overallVerdict"], len(world.calls())) == (
        3,
        "Fix these first",
        8,
    )
    assert "Ship it" in final.file("chair-output.md") and "Fix these" in final.file(
        "chair-output.2.md"
    )


def test_a_waiting_run_can_be_aborted(world):
    world.cli(*DECIDE)
    assert world.cli("abort", "last", "--json").json["status"] == "aborted"


def test_in_a_terminal_a_person_answers_on_the_spot_and_ok_is_no_answer(world):
    master, slave = pty.openpty()
    process = world.spawn("run", "plan.md", *BENCH, "--require-approval", stdin=slave, stdout=slave)
    os.close(slave)
    os.write(master, b"ok\n\nr\nBe brief.\napprove\n")
    with os.fdopen(master, "rb", buffering=0) as screen, pytest.raises(OSError):
        while screen.read(4096):
            pass
        raise OSError  # which is how Linux reports the end
    assert (world.finish(process).code, len(world.calls())) == (0, 8)


async def test_an_invalid_or_second_answer_never_enters_history(world):
    await asyncio.to_thread(lambda: world.finish(world.spawn(*DECIDE)))
    async with Council() as api:
        run = await api.attach("last")
        run.drive()
        handle = (await run.deployment.client()).get_workflow_handle(run.id)
        good = {"round": 1, "answer": "approve", "by": "lead"}
        for wrong in ({"answer": "ok"}, {"round": 0}, {"round": 2}, {"answer": "request-changes"}):
            with pytest.raises(WorkflowUpdateFailedError):
                await handle.execute_update(APPROVE, good | wrong)
        both = (handle.execute_update(APPROVE, good | {"by": name}) for name in ("one", "two"))
        answers = await asyncio.gather(*both, return_exceptions=True)
        await handle.result()
        history = [e async for e in handle.fetch_history_events()]
    assert answers.count(None) == 1
    assert (
        sum(e.HasField("workflow_execution_update_accepted_event_attributes") for e in history) == 1
    )


def test_nothing_gets_round_a_gate(world):
    world.cli(*DECIDE[:-1], "--run-id", "ungated")
    assert "gate" in world.cli(*DECIDE, "--run-id", "ungated").err
    world.cli(*DECIDE)
    assert "it is waiting" in world.cli("continue", "last", "Restate it.").err
    world.cli("approve", "last", "--as", "discard")
    assert (world.cli("continue", "last", "Restate it.").code, world.cli("retry").code) == (1, 4)


def test_a_revision_is_audited_anew_and_a_retry_keeps_it(world):
    world.cli(*DECIDE, "--deep")
    world.cli("approve", "last", "--as", "request-changes", "--note", "Weigh the cost.")
    assert (len(world.calls(stage="audit")), len(world.calls())) == (2, 6)
    world.cli("abort", "last")
    again = world.cli("retry", "--json")
    assert (again.code, len(world.calls())) == (4, 6)
    assert "Weigh the cost." in again.file("chair-packet.2.md")


def test_changes_to_a_stress_test_cost_one_call_to_its_chairman(world):
    (world.path / "advice.md").write_text("Use a cache. [CONFLICT] Some object.")
    flags = ["--advice", "advice.md", "--models", "p/ada", "--require-approval"]
    assert (world.cli("stress-test", "plan.md", *flags).code, len(world.calls())) == (4, 11)
    world.panel.once("ada", "chairman", resolution(recommendation="Go at once."))
    sent_back = world.cli("approve", "last", "--as", "request-changes", "--note", "Weigh the cost.")
    assert (sent_back.code, len(world.calls())) == (4, 12)
    assert all(words in world.calls()[-1].prompt for words in ("Weigh the cost.", "Go slowly."))
    approved = world.cli("approve", "last", "--as", "approve", "--json")
    assert approved.code == 0 and "Go at once." in approved.file("council-synthesis.md")
