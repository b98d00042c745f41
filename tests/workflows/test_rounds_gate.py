"""A round never passes what nobody has reviewed, mended or denied."""

import pytest

from tests.support.branch import Branch, bug_hunters, decide, module, progress
from tests.support.panel import fenced, refusal

GATE = ("--fail-on", "fix")
A = module("a", line10="x = BUG")


@pytest.fixture
def branch(world):
    branch = Branch(world)
    branch.commit({"a.py": A, "b.py": module("b")})
    return branch


def fates(result):
    found = result.file("verdict.json")["findings"]
    return {(f["grounding"]["file"], f["grounding"]["line"], f["progress"]) for f in found}


def test_an_old_denial_does_not_override_a_new_rethink(world, branch):
    decide(world, branch.review(*GATE), "x")
    branch.commit({"b.py": module("b", line3="y = BUG")})
    world.panel.always(
        "chief", "chair", fenced({"synthesis": "No.", "verdict": "Fundamental rethink"})
    )
    assert branch.round(*GATE).code == 3 == branch.round(*GATE).code


@pytest.mark.parametrize("flags", [(), ("--split", "--part-size", "2")])
def test_each_copy_of_a_fault_has_its_own_fate(world, branch, flags):
    branch.commit({"b.py": module("b", line10="x = BUG")})
    branch.review(*GATE, *flags)
    branch.commit({"a.py": module("a")})
    second = branch.round(*GATE, *flags)
    assert (second.code, fates(second)) == (3, {("a.py", 10, "fixed"), ("b.py", 10, "open")})

    decide(world, second, "x")
    branch.commit({"b.py": module("b", line10="x = BUG", line35="x = BUG"), "a.py": A})
    third = branch.round(*GATE, *flags)
    assert third.code == 3 and {("b.py", 10, "dismissed"), ("b.py", 35, "open")} <= fates(third)


@pytest.mark.parametrize("how", ["unreadable", "moved"])
def test_a_file_that_can_no_longer_be_seen_is_not_fixed(world, branch, how):
    branch.review(*GATE)
    if how == "moved":
        (world.path / "vendor").mkdir()
        branch.git("mv", "a.py", "vendor/a.py")
    branch.commit({"b.py": module("b", 41)} | ({"a.py": A + "# \0"} if how != "moved" else {}))
    second = branch.round(*GATE, "--exclude", "vendor")
    assert (second.code, progress(second)) == (3, {"x": "open"})


@pytest.mark.parametrize("edit", ["x = BUG + 1", "    x = BUG"])
def test_a_late_denial_does_not_cover_code_that_has_changed_since(world, branch, edit):
    first = branch.review(*GATE)
    branch.commit({"a.py": A.replace("x = BUG", edit)})
    branch.round(*GATE)
    decide(world, first, "x")
    assert "dismissed" not in {fate for *_, fate in fates(branch.round(*GATE))}


def test_a_retry_of_an_earlier_round_is_not_the_last(world, branch):
    world.panel.once("cyd", "review", refusal(401, "No."))
    first = branch.review()
    branch.commit({"b.py": module("b", line3="y = BUG")})
    branch.round()
    assert world.cli("retry", first.json["runId"]).code == 0
    third = branch.round()
    assert (third.calls, set(progress(third))) == ([], {"x", "y"})


def test_a_chair_that_has_still_to_rule_sees_the_material(world, branch):
    world.panel.always("chief", "chair", refusal(401, "No."))
    branch.review()
    world.panel.always("chief", "chair", bug_hunters)
    (call,) = branch.round().calls
    assert "+b_7 = compute" in call.prompt


def test_a_round_does_not_go_on_from_other_work_unasked(world, branch):
    first = branch.review().json["runId"]
    branch.git("switch", "-qc", "other", "main")
    branch.commit({"c.py": module("c")})
    assert "other work" in branch.review("--since", first).json["error"]["message"]
    assert branch.review("--since", first, "--full").json["round"]["number"] == 2


def test_denying_one_of_several_duplicates_says_which_are_left(world, branch):
    first = branch.review(*GATE)
    world.triage(first.json["runId"], A1="denied")
    assert first.file("verdict.json")["gate"]["why"].endswith("themselves: B1, C1.")


def test_the_teams_prompt_does_not_replace_one_that_was_typed(world, branch):
    branch.on_main({".council.toml": 'prompt = "Be kind."\n'})
    branch.git("rebase", "-q", "main")
    branch.review("--prompt", "Look at locking.")
    assert branch.round().calls == [] == branch.round().calls
