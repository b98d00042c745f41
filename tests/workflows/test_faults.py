"""Faults that users of other councils report, each with its right result."""

import json
import threading

import pytest

from council.activities.providers.gateway import Gateway
from council.clients.scripted.server import Answer, Raw
from tests.support.panel import PLAN, fenced, finding, labels, refusal, review, usual

NOW = {"retry-after": "0"}
HANG = Raw(hang=True, headers={"content-type": "text/event-stream"})
FOUR = ["--models", "p/ada,p/bob,p/cyd,p/dee", "--chair", "p/chief"]


@pytest.mark.parametrize(("status", "calls"), [(401, 1), (402, 1), (500, 4)])
def test_a_failed_chair_gives_no_verdict_and_its_real_cause(world, status, calls):
    world.panel.always("chief", "*", refusal(status, "the real cause", NOW))
    result = world.review("--patience", 0)
    assert (result.code, result.json["status"], result.lost) == (2, "degraded", ["chair-failed"])
    assert "the real cause" in result.loss("chair-failed")["why"]
    assert "council retry" in result.loss("chair-failed")["remedy"]
    assert result.file("verdict.json")["overallVerdict"] is None
    assert len(world.calls("chief")) == calls


def test_when_two_of_four_seats_hang_the_loss_leads_every_surface(world):
    world.panel.always("cyd", "review", HANG)
    world.panel.always("dee", "review", HANG)
    result = world.review("--backstop", 2, bench=FOUR)
    assert (result.code, result.lost) == (2, ["dead-leg", "dead-leg"])
    assert (len(world.calls("cyd")), len(world.calls("dee"))) == (2, 2)
    assert result.file("verdict.json")["seatsReviewed"]["reviewed"] == 2
    assert "lost 2 of 4 reviews" in world.calls("chief")[0].prompt
    pages = [result.file("report.md"), result.file("report.html"), world.cli("watch").out]
    for page in [*pages, world.cli("status").out]:
        later = "Add an expiry" if "Add an expiry" in page else "Verdict:"
        assert page.index("review of p/cyd was lost") < page.index(later)
    assert "degraded (2 losses)" in world.cli("list").out


def test_one_hung_judge_costs_only_its_own_ballot(world):
    world.panel.always("dee", "judge", HANG)
    result = world.review("--timeout", 0.08, bench=FOUR)
    assert (result.code, result.lost) == (2, ["stage2-judge"])
    assert len(result.file("tally-input.json")["rankings"]) == 3


def test_the_timeout_reaches_the_chair(world):
    world.panel.always("chief", "chair", HANG)
    result = world.review("--timeout", 0.06)
    assert [attempt["outcome"] for attempt in result.json["chairAttempts"]] == ["timeout"] * 2


def test_retry_after_is_obeyed(world):
    world.panel.once("ada", "review", refusal(429, "slow down", {"retry-after": "3"}))
    result = world.review()
    first, second = world.calls("ada", "review")
    assert second.at - first.at >= 3
    assert (result.code, result.loss("stage1-retry")["kind"]) == (0, "heal")


def test_an_exhausted_quota_is_not_retried(world):
    world.panel.always(
        "ada", "*", refusal(429, "You exceeded your quota", type="insufficient_quota")
    )
    result = world.review()
    assert (result.code, len(world.calls("ada"))) == (2, 1)
    assert "billing" in result.loss("dead-leg")["remedy"].lower()


def test_an_exhausted_in_flight_budget_is_waited_out(world):
    busy = refusal(402, "in flight", NOW, metadata={"reason": "in_flight_budget_exhausted"})
    for model in ("ada", "bob"):
        world.panel.once(model, "review", busy, busy)
    assert world.review().code == 0


def test_a_200_without_an_answer_is_a_failed_attempt_with_its_cause(world):
    stream = {"content-type": "text/event-stream"}
    half = b'data: {"choices": [{"delta": {"content": "Half a"}}]}\n\n'
    world.panel.once("ada", "review", Raw(body=b": keep-alive\n\n", headers=stream))
    world.panel.once(
        "bob", "review", Raw(body=b'data: {"choices": []}\n\ndata: [DONE]\n\n', headers=stream)
    )
    world.panel.once(
        "cyd", "review", Raw(body=b"<html>Login</html>", headers={"content-type": "text/html"})
    )
    world.panel.once("dee", "review", Raw(body=half, headers=stream, abort=True))
    result = world.review(bench=FOUR)
    assert (result.code, [leg["retries"] for leg in result.json["legs"][:4]]) == (0, [1] * 4)
    assert len({loss["why"] for loss in result.json["degrades"]}) == 3


def test_reasoning_that_used_up_the_cap_is_no_review_and_is_not_paid_again(world):
    world.panel.always("ada", "review", Answer("", reasoning=review("Only a thought."), cut=True))
    result = world.review()
    assert (result.lost, len(world.calls("ada"))) == (["dead-leg"], 1)
    assert "Only a thought" not in result.file("verdict.json").__repr__()


def test_a_cut_reply_keeps_only_its_finished_findings_and_degrades_the_run(world):
    text = review("Whole.", "A stub that was never finis")
    world.panel.once("ada", "review", Answer(text[: text.index("never finis")], cut=True))
    result = world.review()
    assert (result.code, result.lost, len(world.calls("ada"))) == (2, ["output-truncated"], 2)
    own = [f for f in result.file("verdict.json")["findings"] if f["raiser"] == "p/ada"]
    assert [(f["claim"], f["unverified"]) for f in own] == [("Whole.", True)]


def test_a_repair_sees_the_broken_text_and_an_empty_list_needs_none(world):
    world.panel.once("ada", "review", review("Stale reads.").replace('"major"', "major"))
    world.panel.once("ada", "review-repair", review("Stale reads."))
    world.panel.once("bob", "review", review())
    result = world.review()
    (repair,) = world.calls(stage="review-repair")
    assert "Stale reads." in repair.prompt and "not valid" in repair.prompt
    assert (result.code, result.json["degrades"]) == (0, [])
    assert [leg["conformance"] for leg in result.json["legs"][:3]] == ["repaired", "clean", "clean"]
    assert world.cli("validate", result.folder / "review-p-ada.md").code == 0


def test_a_repair_may_not_add_findings(world):
    world.panel.once(
        "ada", "review", fenced({"overall": "x", "findings": [finding("One.", severity="bad")]})
    )
    world.panel.always("ada", "review-repair", review("One.", "Invented."))
    result = world.review()
    assert (result.lost, len(world.calls("ada", "review-repair"))) == (["repair-refused"], 2)
    assert "Invented." not in json.dumps(result.file("verdict.json"))
    assert "One." in world.calls("bob", "judge")[0].prompt  # it is still ranked, as prose
    assert len(world.calls("ada", "judge")) == 1


def test_findings_recovered_from_prose_are_unverified(world):
    world.panel.once("ada", "review", "I think the entries should expire.")
    result = world.review()
    assert (result.code, result.loss("unverified-repair")["kind"]) == (0, "info")
    assert result.file("verdict.json")["seatsReviewed"]["unverified"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        "Review C is by far the worst.",
        lambda request: fenced({"ranking": [labels(request)[0]] * 4, "adjudications": []}),
    ],
)
def test_a_ballot_without_a_real_ranking_is_dropped_and_reported(world, reply):
    world.panel.always("ada", "judge", reply)
    world.panel.always("ada", "judge-repair", reply)
    result = world.review()
    assert (result.code, result.lost) == (2, ["stage2-judge"])
    assert {r["judge"] for r in result.file("tally-input.json")["rankings"]} == {"p/bob", "p/cyd"}


def test_a_refused_parameter_is_left_out_from_then_on(world):
    def fussy(request):
        return (
            refusal(400, "response_format is not supported") if request.schema else usual(request)
        )

    world.panel.always("ada", "*", fussy)
    result = world.review()
    assert (result.code, len(world.calls("ada"))) == (0, 3)
    assert "without structured output" in result.loss("parameter-dropped")["what"]


def test_a_prompt_that_a_local_server_cut_degrades_the_run(world):
    (world.path / "plan.md").write_text(PLAN + "Some more words of the plan.\n" * 2000)
    world.panel.once("ada", "review", lambda request: Answer(usual(request), input_tokens=2048))
    result = world.review()
    assert (result.code, result.lost) == (2, ["prompt-cut"])
    assert "OLLAMA_CONTEXT_LENGTH" in result.loss("prompt-cut")["remedy"]


def test_fewer_than_two_reviews_end_the_run(world):
    for model in ("ada", "bob"):
        world.panel.always(model, "*", refusal(401, "bad key"))
    result = world.review()
    assert (result.code, result.json["error"]["code"]) == (1, "COUNCIL_QUORUM")
    assert len(world.calls()) == 3
    assert "Risky." in result.file("review-p-cyd.md")
    assert not (result.folder / "verdict.json").exists()
    assert "bad key" in result.file("report.html")


def test_one_usable_judge_is_a_thin_cross_review(world):
    for model in ("ada", "bob"):
        world.panel.always(model, "judge", refusal(403, "no"))
    assert sorted(world.review().lost) == ["stage2-judge", "stage2-judge", "thin-cross-review"]


def test_a_straggler_is_cancelled_after_its_grace(world):
    world.panel.once("dee", "judge", lambda request: Answer(usual(request), hold=threading.Event()))
    world.panel.once("dee", "review", lambda request: Answer(usual(request), first_token_delay=0.3))
    result = world.review("--quorum", 3, "--grace", 4, bench=FOUR)
    assert (result.code, result.lost) == (2, ["straggler"])
    assert "ballot of p/dee" in result.loss("straggler")["what"]
    assert len(result.file("tally-input.json")["rankings"]) == 3
    assert result.json["usage"]["unknownCalls"] == 1


def test_a_fallback_takes_a_dead_seat_for_the_rest_of_the_run(world):
    world.panel.always("ada", "*", refusal(404, "model not found"))
    result = world.review("--fallback", "p/ada=p/spare")
    assert (result.code, result.loss("fallback")["kind"]) == (0, "heal")
    assert (len(world.calls("ada")), len(world.calls("spare"))) == (1, 2)
    assert result.json["legs"][0]["model"] == "p/spare"
    rows = world.cli("stats", "--json").json["models"]
    assert sorted(alias for row in rows for alias in row["aliases"]) == [
        "p/bob",
        "p/cyd",
        "p/spare",
    ]


def test_a_bug_in_our_own_step_ends_the_run_and_keeps_what_was_paid(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("council.rules.review.counting.tally", lambda _: 1 / 0)
        result = world.review()
    assert (result.code, result.json["error"]["code"]) == (1, "INTERNAL")
    assert "ZeroDivisionError" in world.cli("status").out
    assert (world.cli("retry").code, len(world.calls())) == (0, 7)


def test_a_lost_stand_in_is_named_even_if_its_name_starts_its_seats(world):
    world.server.models = [*world.server.models, "cy"]
    world.panel.always("cyd", "*", refusal(401, "no"))
    world.panel.always("cy", "*", refusal(401, "no"))
    lost = world.review("--fallback", "p/cyd=p/cy").loss("dead-leg")
    assert lost["what"] == "The review of p/cyd (held by p/cy) was lost"


def test_a_bug_in_one_call_loses_that_seat_and_not_the_run(world, monkeypatch):
    call, bugs = Gateway.call, [KeyError("a bug")]

    async def buggy(*given):
        if bugs:
            raise bugs.pop()
        return await call(*given)

    monkeypatch.setattr(Gateway, "call", buggy)
    result = world.review()
    assert (result.code, result.lost, bugs) == (2, ["dead-leg"], [])
    assert "KeyError" in result.loss("dead-leg")["why"]
    assert len(world.calls(stage="review")) == 2
