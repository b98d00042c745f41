"""A review that goes on from an earlier one."""

import json

import pytest

from council.clients.scripted.server import Answer
from tests.support.branch import Branch, checks, decide, findings, material_of, module, progress
from tests.support.chatting import chat, echo
from tests.support.holding import held
from tests.support.material import noise
from tests.support.panel import due, fenced, finding, labels, refusal, stage_of
from tests.support.repository import reading
from tests.support.world import BENCH, wait_for

A = module("a", line10="a_10 = BUG", line30="a_30 = BUG")
GATE = ("--fail-on", "fix")


@pytest.fixture
def branch(world):
    branch = Branch(world, {"a.py": module("a"), "b.py": module("b")})
    branch.commit({"a.py": A, "new.py": module("new", line5="new_5 = BUG")}, "Add the feature")
    return branch


def sent(result):
    return sum(len(json.dumps(call.body)) for call in result.calls)


def sarif(world, result):
    out = world.cli("report", result.folder / "verdict.json", "--sarif").json["runs"][0]["results"]
    return {r["message"]["text"].split()[0]: r for r in out}


def test_three_rounds_across_a_rebase_a_rename_and_a_merge(world, branch):
    first = branch.round(*GATE)
    assert (first.code, first.loss("no-earlier-round")["kind"]) == (3, "info")
    decide(world, first, "a_30")

    branch.on_main({"a.py": "# A header.\n" * 3 + module("a"), "b.py": module("b", line3="theirs")})
    branch.git("rebase", "-q", "main")
    branch.git("mv", "new.py", "moved.py")
    mended = A.replace("a_10 = BUG", "a_10 = 0").replace("a_12 =", "a_12 = BUG +")
    branch.commit({"a.py": "# A header.\n" * 3 + mended}, "Mend it")
    second = branch.round(*GATE)
    assert progress(second) == {
        "a_10": "fixed",
        "a_30": "dismissed",
        "new_5": "open",
        "a_12": "new",
    }
    assert (second.code, second.json["round"]["number"]) == (3, 2)
    prompt = second.calls[0].prompt
    assert "-a_10 = BUG\n+a_10 = 0" in prompt and "Mend it" in prompt
    assert not any(old in prompt for old in ("theirs", "+a_30", "+new_5", "Add the feature"))
    then, now = sarif(world, first)["new_5"], sarif(world, second)["new_5"]
    assert now["partialFingerprints"] == then["partialFingerprints"]
    assert now["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "moved.py"}
    assert {name: r["baselineState"] for name, r in sarif(world, second).items()} == {
        "new_5": "unchanged",
        "a_12": "new",
    }
    assert "Round 2: 1 fixed, 1 still open, 1 dismissed, 1 new" in second.file("report.md")

    branch.on_main({"c.py": "more\n"})
    branch.git("merge", "-q", "--no-edit", "main")
    text = (world.path / "a.py").read_text()
    branch.commit({"a.py": text.replace("BUG +", "1 +"), "moved.py": module("new")})
    third = branch.round(*GATE)
    assert progress(third) == {"a_30": "dismissed", "new_5": "fixed", "a_12": "fixed"}
    assert (third.code, third.json["verdict"]) == (0, "Ship it")
    assert findings(third)["a_30"]["grounding"]["line"] == 33
    rows = world.sql("SELECT body FROM events WHERE kind = 'ledger-recorded'")
    assert [json.loads(body)["rows"][0]["findingsRaised"] for (body,) in rows] == [3, 1, 0]


def test_with_nothing_changed_there_is_no_call_and_the_verdict_stands(world, branch):
    first = branch.review(*GATE).json["runId"]
    branch.on_main({"a.py": module("a", line1="theirs")})
    branch.git("rebase", "-q", "main")
    branch.git("commit", "-q", "--amend", "-m", "Reworded")
    assert branch.round("--dry-run").json["minCalls"] == 0
    again = branch.round(*GATE)
    assert (again.calls, again.code, again.json["verdict"]) == ([], 3, "Fix these first")
    assert set(progress(again).values()) == {"open"} and again.json["round"]["unchanged"]
    third = branch.round(*GATE).json["runId"]
    for words in (["continue", again.json["runId"], "Why?"], ["chat", third]):
        assert f"since run {first}. Name that one." in world.cli(*words).err
    assert (
        branch.round("--prompt", "Now look at speed.").loss("round")["why"].startswith("the prompt")
    )
    assert "look at speed" in branch.round("--full").calls[0].prompt


def test_a_one_file_push_to_forty_files_sends_under_a_quarter(world):
    branch = Branch(world)
    files = {f"m{n}.py": module(f"m{n}", 60) for n in range(40)}
    branch.commit(files | {"m1.py": module("m1", 60, line3="m1_3 = BUG")})
    first = branch.review()
    branch.commit({"m7.py": module("m7", 60, line9="m7_9 = 0")})
    world.panel.once("ada", "review", reading_the_rest)
    second = branch.round()
    assert second.code == 0 and sent(second) < sent(first) / 4
    assert "+m20_1 = compute" in world.calls("ada", "review")[-1].results[0]


def reading_the_rest(request):
    return Answer("", calls=[("read_file", {"path": "m20.py.diff"})])


def test_fixed_takes_the_word_of_two_judges(world, branch):
    branch.review()
    branch.commit({"a.py": A.replace("a_10 = BUG", "a_10 = the same fault")})
    world.panel.once("ada", "recheck", refusal(403, "No."))
    world.panel.once("bob", "recheck", lambda request: checks(request, "unsure"))
    second = branch.round()
    assert (progress(second)["a_10"], second.lost) == ("open", ["recheck-lost"])
    paid = len(world.calls())
    retry = world.cli("retry", "last", "--json")
    assert [(c.model, stage_of(c)) for c in world.calls()[paid:]] == [
        ("ada", "recheck"),
        ("chief", "chair"),
    ]
    assert (progress(retry)["a_10"], retry.code) == ("fixed", 0)


def test_a_denial_holds_until_its_code_changes_and_its_note_is_told_blind(world, branch):
    first = branch.review()
    ids = [f["id"] for f in first.file("verdict.json")["findings"] if "a_30" in f["claim"]]
    note = "p/ada is wrong: it is meant."
    entries = [{"id": name, "decision": "denied", "note": note} for name in ids]
    (world.path / "d.json").write_text(json.dumps(entries))
    world.cli("triage", "last", "--decisions", "d.json")
    branch.commit({"a.py": A.replace("a_29 =", "a_29 = 1 +")})
    again = finding("a_30 is still wrong.", quote="a_30 = BUG", location="a.py:30")
    world.panel.once("ada", "review", fenced({"overall": "Again.", "findings": [again]}))

    def same_as_before(request):
        (name,) = due(request)
        earlier = next(row for row in request.prompt.split("\n") if "DISMISSED" in row).split()[0]
        votes = [{"id": name, "verdict": "agree", "duplicateOf": earlier}]
        return fenced({"ranking": labels(request), "adjudications": votes})

    for judge in ("bob", "cyd"):
        world.panel.once(judge, "judge", same_as_before)
    second = branch.round()
    on_it = [f for f in second.file("verdict.json")["findings"] if "a_30" in f["claim"]]
    assert [f["progress"] for f in on_it] == ["dismissed"] * 4
    assert all("[model] is wrong: it is meant." in c.prompt for c in second.calls)
    assert not any("p/ada" in call.prompt for call in second.calls)

    branch.commit({"a.py": A.replace("a_30 = BUG", "a_30 = BUG * 2")})
    world.panel.always("*", "review", fenced({"overall": "Nothing new.", "findings": []}))
    world.panel.always("*", "recheck", lambda request: checks(request, "open"))
    third = findings(branch.round())["a_30"]
    assert (third["progress"], third["earlier"]["reopened"]) == ("open", True)


def test_denying_all_that_must_be_fixed_overrides_the_gate(world, branch):
    world.set(LOGNAME="lead")
    first = branch.review(*GATE)
    for name in ("a_10", "a_30"):
        assert "The gate fails." in decide(world, first, name).out
    assert "was denied, by lead" in decide(world, first, "new_5").out
    status = world.cli("status", "last", "--json").json
    assert (status["exitCode"], status["verdict"]) == (0, "Fix these first")
    assert status["gate"]["overriddenBy"] == ["lead"] and "Gate overridden" in first.file(
        "report.md"
    )
    again = branch.round(*GATE)
    assert (again.code, again.calls, again.json["gate"]["overriddenBy"]) == (0, [], ["lead"])
    assert world.cli("list", "--json").json["runs"][0]["exitCode"] == 0
    assert world.cli("triage", "last", "--undo", findings(again)["a_10"]["id"]).code == 0
    assert world.cli("watch", "last").code == 3 == branch.round(*GATE).code


def test_an_unchanged_round_points_to_the_run_in_which_the_chair_ruled(world, branch):
    world.panel.always("chief", "*", refusal(400, "No."))
    branch.review()
    world.panel.reset()
    ruled, *_, last = (branch.round().json["runId"] for _ in range(3))
    assert f"since run {ruled}. Name that one." in world.cli("chat", last).err
    world.cli("delete", ruled)
    for words in (["chat", last], ["continue", last, "Why?"]):
        assert "--full" in world.cli(*words).err


def test_a_chair_that_forgets_an_open_must_fix_does_not_open_the_gate(world, branch):
    branch.review(*GATE)
    branch.commit({"b.py": module("b", line2="b_2 = 0")})
    world.panel.once("chief", "chair", fenced({"synthesis": "Fine.", "verdict": "Ship it"}))
    second = branch.round(*GATE)
    assert (second.code, second.json["verdict"]) == (3, "Ship it")
    assert "still open" in second.json["gate"]["why"]


def test_a_late_decision_on_an_old_round_counts_and_teaches_once(world, branch):
    first = branch.review()
    branch.round()
    decide(world, first, "a_10")
    assert progress(branch.round())["a_10"] == progress(branch.round())["a_10"] == "dismissed"
    assert [row["denied"] for row in world.cli("stats", "--json").json["models"]] == [1] * 3
    assert world.cli("delete", first.json["runId"]).code == 0
    assert progress(branch.round())["a_10"] == "dismissed"


@pytest.mark.parametrize("stage", ["review", "judge"])
def test_a_round_that_ends_early_is_readable_and_loses_no_decision(world, branch, stage):
    decide(world, branch.review(), "a_10")
    branch.commit({"b.py": module("b", line3="b_3 = BUG")})
    world.panel.always("*", stage, refusal(402, "No credit."))
    failed = branch.round()
    assert failed.code and "No credit." in failed.file("report.md")
    assert world.cli("rebuild", "last").code == 0
    world.panel.reset()
    assert progress(world.cli("retry", "last", "--json"))["a_10"] == "dismissed"


def test_last_passes_over_a_chat_and_duplicates_are_named_as_they_are_shown(world, branch):
    first = branch.review()
    world.panel.always("chief", "answer", echo)
    assert chat(world, ["Why?"], "last").code == 0
    assert "Recorded 2 decisions" in world.triage("last", **{"A1+B1": "denied"}).out
    assert {f["id"] for f in first.file("verdict.json")["findings"] if f["decision"]} == {
        "A1",
        "B1",
    }


def test_a_round_on_a_degraded_one_is_degraded_until_all_is_read_again(world, branch):
    world.panel.once("cyd", "review", refusal(403, "No."))
    assert branch.review().lost == ["dead-leg"]
    assert branch.round().lost == ["earlier-run-degraded"]
    branch.commit({"a.py": A + "more = 1\n"})
    assert branch.round().lost == ["earlier-run-degraded"]
    full = branch.round("--full")
    assert (full.code, set(progress(full).values())) == (0, {"open"})


def test_a_secret_that_was_let_through_once_is_not_sent_again(world, branch):
    token = "ghp" + "_" + noise(36)
    branch.commit({"b.py": module("b", line2=f"b_2 = BUG('{token}')", line4="b_4 = 0")})
    assert token in branch.review("--allow-secrets").calls[0].prompt
    branch.commit({"b.py": module("b", line4="b_4 = 0")})
    second = branch.round()
    assert progress(second)["b_2"] == "fixed"
    assert not any(token in call.prompt for call in second.calls)
    assert not any(token in path.read_text() for path in second.folder.iterdir())


def test_a_file_that_is_now_excluded_is_neither_sent_nor_taken_for_fixed(branch):
    branch.review()
    branch.commit({"a.py": A + "more = 1\n"})
    second = branch.round("--exclude", "new.py")
    assert progress(second)["new_5"] == "open"
    assert not any("new_5 = BUG" in call.prompt for call in second.calls)


def test_last_keeps_to_its_branch_and_a_run_that_cannot_be_followed_is_refused(world, branch):
    first = branch.review()
    branch.git("switch", "-qc", "other")
    assert "round" not in branch.round().json
    branch.git("switch", "-q", "topic")
    name = world.name()
    assert branch.round("--run-id", name).json["round"]["since"] == first.json["runId"]
    assert branch.round("--run-id", name).json["runId"] == name
    asked = world.cli("ask", "--prompt", "Why?", "--model", "p/ada", "--json").json["runId"]
    for flags in (["--since", asked], ["--since", "nothing"], ["--since", ""], ["--full"]):
        refused = branch.review(*flags)
        assert (refused.code, refused.calls) == (1, [])


def test_a_quote_that_no_round_found_is_not_said_to_have_changed(world, branch):
    made_up = finding("x_1 is wrong.", location="a.py:3", quote="x_1 = never written")
    world.panel.once("ada", "review", fenced({"overall": "Read.", "findings": [made_up]}))
    world.panel.always("*", "recheck", lambda request: checks(request, "open"))
    branch.review()
    for number, value in enumerate(("gone", "gone again")):
        branch.commit({"a.py": A.replace("a_10 = BUG", f"a_10 = {value}")}, f"Push {number}")
        report = branch.round().file("report.md")
        assert "a.py:3; quote not found" in report and "quote has changed since" in report
        assert "a.py:3; quote has changed since" not in report


def test_files_have_rounds_too(world):
    Branch(world)
    (world.path / "plan.md").write_text(module("p", 200, line100="p_100 = BUG"))
    world.review()
    (world.path / "plan.md").write_text(module("p", 200))
    second = world.review("--since", "last")
    assert progress(second) == {"p_100": "fixed"}
    (shown,) = material_of(world.calls()[-1]).values()
    assert "-p_100 = BUG" in shown and "p_50 " not in shown


def test_a_round_reads_the_repository_debates_and_survives_a_kill(world, branch):
    branch.review()
    branch.commit({"a.py": A.replace("a_10 = BUG", "a_10 = 0"), "long.txt": "A row.\n" * 9})
    paid = world.receipts()
    world.panel.always("ada", "recheck", reading(2, then=checks))
    held(world, "cyd", "recheck", checks)
    flags = ("--diff", "main", "--since", "last", "--repo", "--debate", *BENCH)
    process = world.spawn("run", *flags)
    wait_for(lambda: world.calls("cyd", "recheck") and world.receipts() == paid + 9)
    process.kill()
    world.finish(process)
    before = len(world.calls())
    resumed = world.cli("resume", "last", "--json")
    assert [(c.model, stage_of(c)) for c in world.calls()[before:]] == [
        ("cyd", "recheck"),
        ("chief", "chair"),
    ]
    assert (resumed.code, progress(resumed)["a_10"]) == (0, "fixed")


def test_a_follow_up_takes_new_files_and_a_diff(world, branch):
    branch.review()
    (world.path / "b.py").write_text(module("b", line2="b_2 = uncommitted"))
    result = world.cli("continue", "last", "And now?", "--diff", "--context", "plan.md")
    assert result.code == 0
    world.cli("continue", "last", "Sure?")
    for call in world.calls("chief", "answer"):
        assert "+b_2 = uncommitted" in call.prompt and "Entries never expire" in call.prompt
    (world.path / "b.py").write_text("ghp" + "_" + noise(36))
    refused = world.cli("continue", "last", "This?", "--diff", "--json")
    assert refused.json["error"]["code"] == "SECRET_FOUND"
