"""A healthy review, from the command line to the provider and back."""

import json
import re

import pytest

from benchmarks import limits
from council.clients.scripted.server import Answer
from tests.support.forking import PlainPopen
from tests.support.panel import (
    PLAN,
    ballot,
    claims,
    due,
    fenced,
    finding,
    labels,
    review,
    ruling,
    usual,
)

FILES = {
    *("run.json", "events.jsonl", "briefing-stage1.md", "bundle-stage2.md"),
    *("chair-packet.md", "chair-output.md", "tally-input.json", "tally.json", "verdict.json"),
    *("report.md", "report.html"),
    *(f"{kind}-p-{seat}.md" for kind in ("review", "judge") for seat in ("ada", "bob", "cyd")),
}


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
def test_a_review_reaches_its_verdict_in_every_wire_format(world, wire):
    url = world.server.url + ("/v1" if wire == "openai" else "")
    assert world.cli("provider", "add", "p", "--url", url, "--wire", wire).code == 0
    result = world.review()
    assert (result.code, result.json["verdict"], result.json["degrades"]) == (
        0,
        "Fix these first",
        [],
    )
    assert [request.wire for request in world.calls()] == [wire] * 7
    assert {path.name for path in result.folder.iterdir()} == FILES
    assert result.file("run.json") == result.json
    verdict = result.file("verdict.json")
    assert verdict["tierCounts"]["Confirmed"] == 6
    assert [f["grounding"]["line"] for f in verdict["findings"]] == [3, 4] * 3
    assert len(verdict["runStats"]) == 7


def test_every_prompt_opens_with_the_same_bytes_and_holds_the_material(world):
    world.review()
    openings = {request.prompt.partition("# Your job")[0] for request in world.calls()}
    assert len(openings) == 1
    assert PLAN.strip() in openings.pop()


def test_judges_and_chair_are_blind_and_never_judge_their_own(world):
    world.panel.always("ada", "review", review("As Claude, I, p/ada, beat GPT-5 here."))
    result = world.review()
    own = {seat: label for label, seat in result.json["labelMap"].items()}
    for request in world.calls(stage="judge"):
        assert set(labels(request)) == set(own.values()) - {own[f"p/{request.model}"]}
    for request in [*world.calls(stage="judge"), *world.calls(stage="chair")]:
        assert not re.search(r"p/(ada|bob|cyd)|Claude|GPT", request.prompt)
    first_places = [labels(request)[0] for request in world.calls(stage="judge")]
    assert sorted(first_places) == sorted(own.values())


def test_twins_are_two_paid_seats_and_each_others_peers(world):
    result = world.review(bench=["--models", "p/ada,p/ada", "--chair", "p/chief"])
    assert result.code == 0
    assert [seat["id"] for seat in result.json["seats"]] == ["p/ada#1", "p/ada#2"]
    assert len(world.calls("ada", "review")) == 2
    tally = result.file("tally.json")
    assert all(f["tier"] == "Confirmed" and f["sameModelCorroboration"] for f in tally["findings"])
    assert "ranking" not in world.calls(stage="judge")[0].schema["properties"]


def test_a_quote_that_is_not_in_the_material_is_shown_to_judges_as_such(world):
    made_up = fenced({"overall": "Hm.", "findings": [finding("Slow.", quote="takes 9 seconds")]})
    world.panel.once("ada", "review", made_up)
    result = world.review()
    assert (
        "Quote (NOT FOUND in the material): takes 9 seconds"
        in world.calls("bob", "judge")[0].prompt
    )
    slow = next(f for f in result.file("verdict.json")["findings"] if f["claim"] == "Slow.")
    assert slow["grounding"] == {"found": False}


def test_past_a_hundred_findings_a_judge_votes_in_batches(world):
    world.panel.once("ada", "review", review(*(f"Fault {n}." for n in range(150))))
    result = world.review()
    assert sorted(len(due(request)) for request in world.calls("bob", "judge")) == [52, 100]
    tally = result.file("tally.json")
    assert [len(f["adjudications"]) for f in tally["findings"]] == [2] * 154
    assert len(result.file("tally-input.json")["rankings"]) == 3


def test_a_missing_vote_is_no_vote_and_is_reported(world):
    def one_vote(request):
        vote = {"id": due(request)[0], "verdict": "agree", "reason": "Yes."}
        return fenced({"ranking": labels(request), "adjudications": [vote, vote | {"id": "Z9"}]})

    world.panel.once("ada", "judge", one_vote)
    result = world.review()
    assert (result.code, len(world.calls())) == (0, 7)
    assert "3 findings" in result.loss("missing-votes")["what"]
    assert result.loss("unknown-ids")["kind"] == "info"
    assert len(result.file("tally-input.json")["adjudications"]) == 9


def test_duplicates_are_shown_as_one(world):
    def marking(request):
        first, second = (i for i, claim in claims(request).items() if claim.startswith("Point 1"))
        votes = [
            {"id": i, "verdict": "agree", "duplicateOf": first if i == second else None}
            for i in due(request)
        ]
        return fenced({"ranking": labels(request), "adjudications": votes})

    world.panel.always("*", "judge", marking)
    result = world.cli("run", "plan.md", "--models", "p/ada,p/bob,p/cyd", "--chair", "p/chief")
    assert "A1+B1+C1 [major, Confirmed]" in result.out


def test_the_field_decides_whatever_the_prose_says(world):
    world.panel.once(
        "chief", "chair", "This failed before. Fundamental rethink?\n" + ruling("Ship it")
    )
    blocker = {"overall": "No.", "findings": [finding("Data loss.", severity="blocker")]}
    world.panel.once("ada", "review", fenced(blocker))
    result = world.cli("run", "plan.md", "--models", "p/ada,p/bob", "--chair", "p/chief")
    assert "Verdict: Ship it" in result.out
    assert "over 1 Confirmed blocker" in result.out


def test_with_nothing_to_judge_no_judge_is_paid(world):
    world.panel.always("*", "review", review())
    result = world.review(bench=["--models", "p/ada,p/bob", "--chair", "p/chief"])
    assert (result.code, len(world.calls())) == (0, 3)


def test_big_texts_travel_by_hash(world):
    (world.path / "plan.md").write_text(PLAN + "A line of the plan.\n" * 60_000)
    long = "Words of a long review. " * 130_000
    world.panel.once("ada", "review", fenced({"overall": "Long.", "findings": []}, prose=long))
    world.panel.always("*", "judge", ballot)
    result = world.review()
    assert result.code == 0
    assert len(result.file("review-p-ada.md")) > 3_000_000
    assert len(result.file("events.jsonl")) < 100_000


def test_the_providers_own_cost_is_the_same_everywhere(world):
    world.panel.always("*", "*", lambda request: Answer(usual(request), cost=0.0125))
    result = world.review()
    assert result.json["usage"]["amount"] == result.json["usage"]["reported"] == 0.0875
    rows = result.file("verdict.json")["runStats"]
    assert sum(row["usage"]["cost"]["amount"] for row in rows) == pytest.approx(0.0875)
    for shown in ("list", "status", "watch", "read"):
        assert "$0.0875" in world.cli(shown).out


def test_hosted_providers_get_the_schema_on_repairs_only(world):
    world.set(
        OPENAI_API_KEY="sk-test-0123456789abcdef", ANTHROPIC_API_KEY="sk-ant-0123456789abcdef"
    )
    world.panel.once("cyd", "review", "No JSON here.")
    result = world.review(bench=["--models", "openai/cyd,anthropic/bob", "--chair", "openai/chief"])
    assert result.code == 0
    assert [request for request in world.calls() if request.schema] == world.calls(
        "cyd", "review-repair"
    )
    assert "maxItems" not in json.dumps(world.calls("cyd", "review-repair")[0].schema)
    assert result.json["usage"]["unknownCalls"] == 6  # no price is known, and none is guessed


def test_a_draft_in_inline_reasoning_is_neither_the_review_nor_shown_to_judges(world):
    answer = json.dumps({"overall": "Risky.", "findings": [finding("It leaks.")]})
    world.panel.once("ada", "review", f"<thought>Musing. {review()}</thought>{answer}\nDone.")
    result = world.review()
    assert "It leaks." in [each["claim"] for each in result.file("verdict.json")["findings"]]
    assert (result.code, [call for call in world.calls() if "Musing" in call.prompt]) == (0, [])


def test_a_batch_holds_only_what_it_votes_on_and_the_first_has_every_reviews_gravest(world):
    nits = [finding(f"Nit {n}.", severity="nit") for n in range(150)]
    found = [*nits, finding("The worst.", severity="blocker")]
    world.panel.once("ada", "review", fenced({"overall": "Bad.", "findings": found}))
    world.review()
    first, second = sorted(world.calls("bob", "judge"), key=lambda r: -len(due(r)))
    assert [list(claims(request)) for request in (first, second)] == [due(first), due(second)]
    assert {"The worst.", "Point 2 of dyc."} <= {*claims(first).values()}
    assert ("Rank Review" in first.prompt, "Rank Review" in second.prompt) == (True, False)


@pytest.mark.parametrize("flags", [[], ["--quorum", "2"]])
def test_a_wave_too_wide_to_start_at_once_casts_every_vote_and_shares_its_prompts(
    world, monkeypatch, flags
):
    monkeypatch.setattr("council.workflows.wave._MOST_AT_ONCE", 4)
    monkeypatch.setattr("council.rules.review.batches.VOTES_PER_CALL", 2)
    monkeypatch.setattr("council.rules.review.batches._MOST_SORTED", 10)
    world.panel.always("*", "review", lambda request: limits.reply(request, 4))
    result = world.review(*flags)
    assert (result.code, len(result.file("tally-input.json")["adjudications"])) == (0, 3 * 2 * 4)
    prompts = "SELECT count(*) FROM texts WHERE CAST(body AS TEXT) LIKE '# Your job: judge%'"
    assert 4 < world.sql(prompts)[0][0] < len(world.calls(stage="judge"))


@pytest.mark.slow
def test_the_benchmark_of_the_limits_counts_every_vote(tmp_path, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", PlainPopen)
    report = limits.measure(tmp_path, 3, 4)
    assert (report["exit code"], report["votes"], report["votes due"]) == (0, 24, 24)


def test_a_report_with_too_many_votes_lists_those_that_do_not_agree(world, monkeypatch):
    def objecting(request):
        return ballot(request, lambda _: "dispute").replace("I checked.", "Not so.")

    monkeypatch.setattr("council.projections.reports.review.MOST_VOTES_SHOWN", 11)
    world.panel.once("ada", "judge", objecting)
    result = world.review()
    for report in map(result.file, ("report.md", "report.html")):
        assert [words in report for words in ("too many votes", "Not so", "I checked")] == [1, 1, 0]
    assert sum(len(f["adjudications"]) for f in result.file("verdict.json")["findings"]) == 12


def test_a_repair_that_lists_nothing_for_a_reply_in_prose_degrades_the_run(world):
    world.panel.once("ada", "review", "Nothing expires, which is a blocker.")
    world.panel.once("ada", "review-repair", fenced({"overall": "Fine.", "findings": []}))
    result = world.review()
    assert (result.code, result.lost) == (2, ["unverified-repair"])
    for call in (*world.calls("bob", "judge"), *world.calls("chief")):
        assert "which is a blocker" in call.prompt
