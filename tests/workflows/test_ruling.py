"""What the chair is told and what it rules, from the provider to every document."""

import gzip

from tests.support.panel import ballot, claims, due, fenced, finding, resolution, review
from tests.support.record import RECORDINGS
from tests.workflows.test_stress import losing, stress

TWO = ["--models", "p/ada,p/bob", "--chair", "p/chief"]


def in_order(text, *parts):
    at = 0
    return all((at := text.find(part, at)) >= 0 for part in parts)


def test_the_chair_merges_what_two_seats_both_raised(world):
    def merging(request):
        one, other = claims(request)
        said = {"duplicates": [{"id": other, "duplicateOf": one}], "mustFix": [one, other]}
        return fenced(said | {"synthesis": "One bug.", "verdict": "Fix these first"})

    world.panel.always("*", "review", review("It never expires."))
    world.panel.once("chief", "chair", merging)
    result = world.cli("run", "plan.md", *TWO)
    assert "duplicates" in world.calls("chief")[0].schema["properties"]
    assert (result.code, result.out.count("must fix")) == (0, 1)
    assert "A1+B1 [major, Confirmed, must fix]" in result.out
    findings = world.cli("read", "last", "verdict.json").json["findings"]
    assert [f["duplicateOf"] for f in findings] == [None, "A1"]


def test_the_terminal_flags_a_failed_gate_that_nothing_bears_out(world):
    nits = [finding(f"Nit {n}.", severity="nit") for n in range(2)]
    world.panel.always("*", "review", fenced({"overall": "Fine.", "findings": nits}))
    world.panel.always("*", "judge", lambda request: ballot(request, lambda _: "dispute"))
    bench = ["--models", "p/ada,p/bob,p/cyd", "--chair", "p/chief"]
    result = world.cli("run", "plan.md", *bench, "--fail-on", "fix")
    assert (result.code, result.out.count("Beware:")) == (3, 1)


def test_objection_answer_and_new_vote_stand_together(world):
    def objecting(request):
        votes = [{"id": i, "verdict": "dispute", "reason": "I object."} for i in due(request)]
        return fenced({"adjudications": votes})

    world.panel.always("*", "review", review("It never expires."))
    world.panel.once("bob", "judge", objecting)
    result = world.review("--debate", bench=TWO)
    [debated] = result.file("debate.json")["findings"]
    [cast] = debated["adjudications"]
    said = cast["previousReason"], debated["debateArgument"], cast["reason"]
    assert said == ("I object.", "It holds.", "Convinced.")
    for name in ("report.md", "report.html", "chair-packet.md"):
        assert in_order(result.file(name), *said)
        assert result.file(name).count("I object.") == 1
    assert "✓†" in result.file("report.md") and "✓†" in result.file("report.html")
    assert "p/bob" not in result.file("chair-packet.md").partition("# Your job")[2]


def test_a_debate_of_the_first_release_shows_its_objections(lone_world):
    world = lone_world
    world.store.write_bytes(gzip.decompress((RECORDINGS / "format-1/store.db.gz").read_bytes()))
    findings = world.cli("read", "review", "verdict.json").json["findings"]
    again = [v for f in findings for v in f["adjudications"] if "previousVerdict" in v]
    assert {(v["previousReason"], v["reason"]) for v in again} == {("I checked.", "Convinced.")}
    report = world.cli("read", "review", "report.md").out
    assert in_order(report, "Objection", "I checked.", "It holds.", "Convinced.")


def test_only_a_whole_stress_test_is_green(world):
    world.panel.always("*", "chairman", resolution(delta="align"))
    whole = stress(world)
    assert 'class="panel verdict good"' in whole.file("report.html")
    lens = whole.file("stress-test.json")["advisors"][0]["lens"]
    world.panel.always("*", "advisor", losing(lens))
    short = stress(world)
    assert (short.json["status"], short.json["verdict"]) == ("degraded", "align")
    assert 'class="panel verdict warn"' in short.file("report.html")
