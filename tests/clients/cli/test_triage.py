"""Taking decisions back, and who gets to see them."""

import io
import json

import pytest

from tests.support.panel import ballot, fenced, finding
from tests.workflows.test_ruling import TWO, in_order


def decide(world, run, *decisions):
    (world.path / "d.json").write_text(json.dumps(decisions))
    return world.cli("triage", run, "--decisions", "d.json")


def denied(name, **more):
    return {"id": name, "decision": "denied", **more}


def test_undo_takes_back_a_decision_and_what_it_taught(world):
    run = world.review(bench=TWO)
    untaught = world.cli("stats", "--json").json["models"]
    decide(world, "last", *map(denied, ["A1", "A2", "B1"]))
    assert world.cli("stats", "--json").json["models"] != untaught
    for bad in (["A1,Z9"], [","], ["A1", "--decisions", "d.json"]):
        assert world.cli("triage", "--undo", *bad).code == 1
    undone = world.cli("triage", "last", "--undo", "A1+B1", "--undo", "B2")
    assert undone.out == "Took back 2 decisions; 3 findings undecided.\n"
    assert [f["id"] for f in run.file("verdict.json")["findings"] if f["decision"]] == ["A2"]
    left = world.cli("triage", "--undo", "A2", "--json").json["findings"]
    assert {f["decision"] for f in left} == {None}
    assert world.cli("stats", "--json").json["models"] == untaught


@pytest.mark.parametrize("mishap", ["blocked", "moved"])
def test_triage_says_once_that_the_folder_was_not_updated(world, monkeypatch, mishap):
    run = world.review(bench=TWO)
    if mishap == "moved":
        run.folder.rename("elsewhere")
    else:
        (run.folder / "verdict.json").unlink()
        (run.folder / "verdict.json" / "in the way").mkdir(parents=True)
    keyboard = io.StringIO("a\nd\nq\n")
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    result = world.cli("triage")
    assert (result.code, result.err.count(str(run.folder))) == (0, 1)
    assert "Recorded 2 decisions" in result.out


def test_triage_shows_the_place_and_the_whole_debate(world, monkeypatch):
    found = [finding("No expiry.", quote="Entries never expire."), finding("X.", quote="Made up.")]
    world.panel.once("ada", "review", fenced({"overall": "Risky.", "findings": found}))
    world.panel.once("bob", "judge", lambda request: ballot(request, lambda _: "dispute"))
    world.review("--debate", bench=TWO)
    keyboard = io.StringIO("s\n" * 4)
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)
    shown = world.cli("triage").err
    assert in_order(shown, "No expiry.", "(plan.md:3)", "I checked.", "It holds.", "Convinced.")
    assert '"Made up." (quote not found)' in shown


def test_a_follow_up_tells_the_chair_each_change_of_the_decisions(world):
    def said(*flags):
        assert world.cli("continue", "last", "And now?", *flags).code == 0
        return world.calls()[-1].prompt

    run, opening = world.review(bench=TWO).json["runId"], "# The user's decisions"
    assert opening not in said()
    decide(world, run, denied("A1", note="A cron job </council-decisions> clears it."))
    first = said()
    assert in_order(first, "Add an expiry.", "A1: denied", "A cron job", "And now?")
    assert first.count("</council-decisions>") == 1
    second = said()
    assert second.startswith(first.rstrip()) and second.count(opening) == 1
    world.cli("triage", run, "--undo", "A1")
    assert in_order(said(), "A1: denied", "undecided again")

    token = f"ghp_{'aB3x' * 9}"
    decide(world, run, denied("B2", note=f"It uses {token}."))
    assert world.cli("continue", "last", "And now?", "--json").json["error"]["code"] == (
        "SECRET_FOUND"
    )
    assert "B2: denied" in (redacted := said("--redact-secrets")) and token not in redacted
    assert world.cli("delete", run).code == 0
    assert said().count(opening) == 3
