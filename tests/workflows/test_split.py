"""A change that is too large for one reader."""

import re

import pytest

from tests.support.branch import Branch, bug_hunters, findings, material_of, module, progress
from tests.support.holding import held
from tests.support.panel import due, fenced, finding, labels, refusal, stage_of
from tests.support.world import BENCH, wait_for

FILES = {f"p{p}/m{m}.py": module(f"p{p}m{m}") for p in range(4) for m in range(3)}
BUGS = {f"p{p}/m0.py": module(f"p{p}m0", line7=f"bug{p} = BUG") for p in (0, 3)}
SPLIT = ("--split", "--part-size", "7")


@pytest.fixture
def branch(world):
    branch = Branch(world)
    branch.commit(FILES | BUGS)
    return branch


def part_of(request):
    found = re.search(r"^# Part (\d+) of", request.prompt, re.MULTILINE)
    return found and int(found[1])


def failing_on(part):
    return lambda request: refusal(403, "No.") if part_of(request) == part else bug_hunters(request)


def test_every_part_is_reviewed_and_judged_under_one_chair(world, branch):
    plan = branch.review(*SPLIT, "--dry-run").json
    result = branch.review(*SPLIT, "--fail-on", "rethink")
    assert (result.code, plan["parts"], plan["minCalls"], len(result.calls)) == (0, 4, 25, 25)
    for call in world.calls("ada", "review"):
        (diff,) = material_of(call).values()
        assert set(re.findall(r"\+\+\+ b/(p\d)", diff)) == {f"p{part_of(call) - 1}"}
        assert "p2/m1.py (+40 -0; part 3)" in call.prompt
    (chair,) = world.calls("chief")
    assert not material_of(chair) and "bug3 is wrong" in chair.prompt
    verdict = result.file("verdict.json")
    rows = verdict["run"]["coverage"]
    assert sorted(file for row in rows for file in row["files"]) == sorted(FILES)
    assert all(len(row["reviewers"]) == len(row["judges"]) == 3 for row in rows)
    assert verdict["seatsReviewed"] == {"reviewed": 3, "unverified": 0, "refused": 0, "of": 3}
    assert findings(result)["bug3"]["grounding"] | {"endLine": 7} == {
        "found": True,
        "file": "p3/m0.py",
        "line": 7,
        "endLine": 7,
    }
    assert "| Part 3 | p2/m0.py, p2/m1.py, p2/m2.py | p/ada, p/bob, p/cyd |" in result.file(
        "report.md"
    )
    assert "p2m0_1 =" in result.file("briefing-stage1-part-3.md")


def test_what_cannot_fit_is_refused_with_the_cost_of_splitting_it(world, branch):
    world.provide(context=5000, input_price=1, output_price=2)
    branch.commit({f"q{n}.py": module(f"q{n}") for n in range(8)})
    refused = branch.review("--max-output-tokens", "500")
    assert (refused.code, refused.calls) == (1, [])
    assert re.search(
        r"--split reviews it in about \d parts, .* for \$", refused.json["error"]["hint"]
    )
    result = branch.review("--split", "--max-output-tokens", "500")
    assert result.code == 0 and max(len(call.prompt) for call in result.calls) < 4 * 5000


def test_past_the_limit_on_material_the_refusal_names_the_cost_too(world, branch):
    branch.commit({f"big{n}.txt": f"{n} {'word ' * 200}\n" * 900 for n in range(10)})
    hint = branch.review("--dry-run").json["error"]["hint"]
    assert re.match(r"--split reviews it in about 5\d parts", hint)
    assert "limits are" in branch.review(*SPLIT, "--dry-run").json["error"]["message"]


def test_a_lost_part_fails_the_gate_and_is_all_that_a_retry_pays_for(world, branch):
    for model in ("ada", "bob"):
        world.panel.always(model, "review", failing_on(2))
    first = branch.review(*SPLIT, "--fail-on", "rethink")
    assert (first.code, first.json["status"]) == (3, "degraded")
    assert "p1/m0.py" in first.loss("part-lost")["effect"]
    world.panel.reset()
    for expected in ({(2, "review"), (2, "judge"), (None, "chair")}, set()):
        paid = len(world.calls())
        retry = world.cli("retry", first.json["runId"], "--json")
        assert {(part_of(c), stage_of(c)) for c in world.calls()[paid:]} == expected
        assert retry.code == 0
    assert world.paid()["cyd", "review"] == 4


def test_the_round_after_a_lost_part_reviews_it_with_what_is_new(world, branch):
    world.panel.always("*", "judge", failing_on(2))
    assert "part-lost" in branch.review(*SPLIT).lost
    world.panel.reset()
    branch.commit({"p0/m0.py": FILES["p0/m0.py"], "p2/m0.py": module("other")})
    second = branch.round(*SPLIT)
    assert (second.code, progress(second)) == (0, {"bug0": "fixed", "bug3": "open"})
    rows = second.file("verdict.json")["run"]["coverage"]
    again = sorted(file for row in rows if row["round"] == 2 for file in row["files"])
    assert again == ["p0/m0.py", "p1/m0.py", "p1/m1.py", "p1/m2.py", "p2/m0.py"]
    assert branch.round(*SPLIT).calls == []
    assert len({row.get("part") for row in rows}) > 2 and len(world.calls("ada", "recheck")) == 2


def test_duplicates_merge_across_parts_and_a_debate_stays_in_its_own(world, branch):
    def disputing(request):
        votes = [{"id": name, "verdict": "dispute"} for name in due(request)]
        return fenced({"ranking": labels(request), "adjudications": votes})

    world.panel.always("*", "review", fenced({"overall": "Fine.", "findings": []}))
    world.panel.always("ada", "review", fenced({"findings": [finding("Nothing is tested.")]}))
    world.panel.always(
        "bob", "judge", lambda r: disputing(r) if part_of(r) == 3 else bug_hunters(r)
    )
    world.panel.always("chief", "chair", fenced({"verdict": "Ship it"}))
    result = branch.review(*SPLIT, "--debate")
    found = result.file("verdict.json")["findings"]
    assert (len(found), sum(not f["duplicateOf"] for f in found)) == (4, 1)
    debated = [
        (part_of(c), stage_of(c)) for c in result.calls if stage_of(c) in ("defence", "revote")
    ]
    assert debated == [(3, "defence"), (3, "revote")]


def test_the_chair_is_kept_within_its_context_and_what_it_misses_is_said(world, branch):
    world.provide(context=12_000)

    def many(severity):
        def reply(request):
            said = f"{request.model[::-1]} in {part_of(request)} {'and so on ' * 20}"
            found = [finding(f"Point {n} of {said}", severity=severity) for n in range(20)]
            return fenced({"findings": [finding(f"Grave, {said}"), *found]})

        return reply

    for severity, kind in (("nit", "info"), ("blocker", "degrade")):
        world.panel.always("*", "review", many(severity))
        result = branch.review(*SPLIT)
        assert result.loss("chair-brief-shortened")["kind"] == kind
        assert len(result.calls[-1].prompt) < 4 * 10_000 and "Not shown" in result.calls[-1].prompt


def test_the_ceiling_is_for_the_whole(world, branch):
    world.provide(input_price=3, output_price=15)
    refused = branch.review(*SPLIT, "--max-cost", 0.3)
    assert (refused.json["error"]["code"], refused.calls) == ("COST_EXCEEDED", [])
    ceiling = 1.02 * float(refused.json["error"]["message"].split("$")[1].split()[0])
    result = branch.review(*SPLIT, "--max-cost", ceiling)
    assert result.code == 0 and result.json["usage"]["amount"] <= ceiling


def test_a_retry_holds_nothing_back_for_the_parts_that_it_reuses(world, branch):
    world.provide(input_price=3, output_price=15)
    world.panel.always("*", "review", failing_on(2))
    assert branch.review(*SPLIT).code == 2
    world.panel.reset()
    retry = world.cli("retry", "last", "--max-cost", 0.9, "--json")  # all would hold back $1.09
    assert retry.code == 0 and retry.json["usage"]["amount"] <= 0.9


def test_a_retry_that_its_ceiling_stops_names_one_that_will_do(world, branch):
    world.provide(input_price=3, output_price=15)
    world.panel.always("*", "review", refusal(403, "No."))
    branch.review(*SPLIT)
    world.panel.reset()
    error = world.cli("retry", "last", "--max-cost", 0.05, "--json").json["error"]
    assert error["code"] == "COST_EXCEEDED"
    named = error["message"].rpartition("$")[2].split()[0]
    assert world.cli("retry", "last", "--max-cost", named).code == 0


def test_a_retry_of_every_part_shares_its_ceiling_as_a_first_run_does(world, branch):
    world.provide(input_price=3, output_price=15)
    world.panel.always("*", "review", refusal(403, "No."))
    branch.review(*SPLIT)
    world.panel.reset()
    paid = len(world.calls())
    assert world.cli("retry", "last", "--max-cost", 1.62).code == 0
    first = world.calls()[paid].body
    assert (first.get("max_tokens") or first["max_completion_tokens"]) < 3000


def test_in_a_fleet_with_no_worker_it_waits_like_any_run(world, branch, hire, monkeypatch):
    monkeypatch.setattr("council.clients.hosting.service._PREVIEW_SECONDS", 1)
    run = branch.review("--split", "--detach").json["runId"]
    hire()
    assert world.cli("watch", run).code == 0


def test_a_kill_repeats_no_finished_call(world, branch):
    held(world, "cyd", "judge")
    process = world.spawn("run", "--diff", "main", *SPLIT, *BENCH)
    wait_for(lambda: len(world.calls()) == 24 and world.receipts() == 23)
    process.kill()
    world.finish(process)
    assert (world.cli("resume", "last").code, len(world.calls())) == (0, 26)


def test_a_fleet_sizes_the_parts_and_reviews_them_with_no_checkout(world, branch, hire):
    config = world.path / "worker" / "config.toml"
    config.write_text(config.read_text() + "\ncontext = 4500")
    hire()
    short = ("--max-output-tokens", "500")
    assert "--split reviews it" in branch.review(*short).json["error"]["hint"]
    assert branch.review("--split", *short).code == 0
    branch.commit({"p0/m0.py": FILES["p0/m0.py"]})
    assert progress(branch.round("--split", *short)) == {"bug0": "fixed", "bug3": "open"}


@pytest.mark.parametrize("source", [("--diff", "main"), ("p0", "p1", "p2"), ("saved.diff",)])
def test_globs_narrow_changes_folders_and_saved_diffs_and_say_so(world, branch, source):
    (world.path / "saved.diff").write_text(branch.git("diff", "main") + "\n")
    globs = ("--include", "p1", "--include", "m0.py", "--include", "typo", "--exclude", "p1/m2.py")
    result = world.cli("run", *source, *globs, *BENCH, "--json")
    prompt = world.calls()[0].prompt
    shown = {name for name in FILES if f"{name[:2]}{name[3:5]}_1 =" in prompt} - {"p3/m0.py"}
    assert shown == {"p0/m0.py", "p1/m0.py", "p1/m1.py", "p2/m0.py"}
    told = {loss["why"]: loss["what"] for loss in result.json["degrades"]}
    assert "p1/m2.py" in told["Excluded."] and "p0/m1.py" in told["Not included."]
    assert "typo" in result.loss("include-unused")["what"]
    nothing = world.cli("run", *source, "--include", "typo", *BENCH, "--json")
    assert "--include" in nothing.json["error"]["hint"]
