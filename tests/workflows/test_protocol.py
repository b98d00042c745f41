"""Debate, task mode, roles, gates, the chair's fallback walk, and retries."""

import pytest

from council import Ask, Council
from council.clients.scripted.server import Answer
from tests.support.panel import ballot, claims, due, fenced, refusal, review, ruling, usual
from tests.support.world import BENCH


def by_claim(document):
    return {f.get("originalClaim", f["claim"]): f for f in document["findings"]}


def test_a_debate_defends_amends_withdraws_and_lets_silence_stand(world):
    actions = {"Keep.": "defend", "Soften.": "amend", "Drop.": "withdraw"}

    def answer(request):
        said = claims(request)
        responses = [
            {"id": i, "action": actions[said[i]], "argument": "See line 3.", "claim": "Softer."}
            for i in due(request)
            if said[i] in actions
        ]
        return fenced({"responses": responses})

    def vote(claim):
        return "agree" if claim.startswith("Point") else "dispute"

    world.panel.once("ada", "review", review("Keep.", "Soften.", "Drop.", "Ignore."))
    world.panel.always("*", "judge", lambda request: ballot(request, vote))
    world.panel.once("ada", "defence", answer)
    world.panel.once(
        "cyd", "revote", lambda r: fenced({"revotes": [{"id": due(r)[0], "verdict": "agree"}]})
    )
    result = world.review("--debate")
    assert (result.code, len(world.calls())) == (0, 10)
    assert "Objection: I checked." in world.calls("ada", "defence")[0].prompt
    assert list(claims(world.calls("bob", "revote")[0]).values()) == ["Keep.", "Softer."]
    found = by_claim(result.file("verdict.json"))
    assert [(found[c]["debate"]["action"], found[c]["tier"]) for c in (*actions, "Ignore.")] == [
        ("defended", "Confirmed"),
        ("amended", "Contested"),
        ("withdrawn", "Disputed"),
        ("no-response", "Disputed"),
    ]
    assert (found["Keep."]["claim"], found["Soften."]["claim"]) == ("Keep.", "Softer.")
    assert by_claim(result.file("tally-provisional.json"))["Keep."]["tier"] == "Disputed"
    assert result.json["debate"] == result.file("debate.json")["summary"]
    assert (result.json["debate"]["revoteApplied"], result.json["debate"]["verdictChanges"]) == (
        3,
        2,
    )
    assert "withdrawn" in result.file("chair-packet.md")
    assert {"rebuttal-p-ada.md", "revote-p-bob.md"} <= {p.name for p in result.folder.iterdir()}


def test_with_nothing_disputed_a_debate_costs_nothing(world):
    result = world.review("--debate")
    assert (result.json["debate"]["outcome"], len(world.calls())) == ("nothing-to-debate", 7)


def test_a_lost_defence_gets_one_repair_and_degrades_the_debate(world):
    world.panel.once("bob", "judge", lambda request: ballot(request, lambda _: "dispute"))
    world.panel.always("ada", "defence", "I stand by it.")
    world.panel.always("ada", "defence-repair", "I really do.")
    result = world.review("--debate")
    assert (result.lost, len(world.calls("ada", "defence-repair"))) == (["debate-degraded"], 1)


def test_a_task_has_its_own_scale_also_on_a_rebuild(world):
    work = {"overall": "Done.", "findings": [], "deliverable": "Use a 60 s expiry."}
    world.panel.once("ada", "review", fenced(work, prose=""))
    world.panel.once("chief", "chair", ruling("Ship it"))
    world.panel.once("chief", "chair-repair", "They agree.\n\n**ANSWER:** converged")
    result = world.review("--intent", "task")
    assert (result.code, result.json["verdict"], result.json["intent"]) == (0, "Converged", "task")
    assert "Use a 60 s expiry." in world.calls("bob", "judge")[0].prompt
    assert "Answer summary" in result.file("report.md") and "concurrence" in result.file(
        "report.md"
    )
    again = world.cli("verdict", result.folder / "tally.json", "--json").json
    assert (again["overallVerdict"], again["intent"]) == ("Converged", "task")
    assert world.cli("stats", "--json").json["models"] == []


def test_only_the_critic_gets_the_adversarial_brief(world):
    result = world.review("--critic", "p/bob")
    briefed = [r.model for r in world.calls(stage="review") if "council's critic" in r.prompt]
    assert (briefed, result.json["criticSeat"]) == (["bob"], "p/bob")
    assert result.file("verdict.json")["seatLoss"]["criticSeated"] is True


def test_lenses_bind_by_position_and_keep_the_run_out_of_the_ledger(world):
    result = world.review("--lenses", "security,Data loss,cost")
    assert "\nData loss\n" in world.calls("bob", "review")[0].prompt
    assert "security" not in world.calls("bob", "review")[0].prompt
    assert result.json["seats"][1]["role"] == "lens:data-loss"
    assert world.cli("stats", "--json").json["models"] == []


def test_an_extra_review_is_judged_but_never_judges_or_defends(world):
    (world.path / "mine.md").write_text(review("My own point."))
    vote = lambda claim: "dispute" if claim == "My own point." else "agree"  # noqa: E731
    world.panel.always("*", "judge", lambda request: ballot(request, vote))
    result = world.review("--claude-review", "mine.md", "--debate")
    mine = by_claim(result.file("verdict.json"))["My own point."]
    assert (mine["tier"], mine["basis"]["d"], mine["debate"]["action"]) == (
        "Disputed",
        3,
        "no-response",
    )
    assert (result.code, len(world.calls())) == (0, 7)


@pytest.mark.parametrize(
    ("gate", "reply", "code"),
    [
        ("none", ruling("Fundamental rethink"), 0),
        ("rethink", ruling("Fix these first"), 0),
        ("rethink", ruling("Fundamental rethink"), 3),
        ("fix", ruling("Fix these first"), 3),
        ("fix", ruling("Ship it"), 0),
        ("rethink", refusal(401, "no"), 3),
    ],
)
def test_the_gate(world, gate, reply, code):
    world.panel.always("chief", "chair", reply)
    assert world.review("--fail-on", gate).code == code
    assert world.cli("watch", "--json").code == code


def test_the_chair_gets_a_repair_and_a_second_try_before_its_fallback(world):
    world.panel.always("chief", "*", "It looks fine to me, ship it.")
    result = world.review("--fallback-chair", "p/spare")
    assert (len(world.calls("chief", "chair")), len(world.calls("chief", "chair-repair"))) == (2, 2)
    assert (result.code, result.file("verdict.json")["chair"]) == (0, "p/spare")


def test_without_a_fallback_the_ledgers_best_model_off_the_bench_chairs(world):
    world.review(bench=["--models", "p/dee,p/ada,p/bob", "--chair", "p/chief"])
    world.panel.always("chief", "*", refusal(402, "no credit"))
    result = world.review()
    assert (result.code, result.file("verdict.json")["chair"]) == (0, "p/dee")


def test_a_failed_chair_costs_one_call_to_mend_and_the_run_counts_once(world):
    world.panel.always("chief", "*", refusal(401, "no"))
    first = world.review()
    second = world.cli("retry", first.json["runId"][:6], "--chair", "p/spare", "--json")
    assert (second.code, second.json["retryOf"]) == (0, first.json["runId"])
    assert (len(world.calls()), second.json["usage"]["calls"]) == (8, 1)
    assert second.json["labelMap"] == first.json["labelMap"]
    third = world.cli("retry", "--json")
    assert (third.json["verdict"], len(world.calls())) == ("Fix these first", 8)
    assert [row["runs"] for row in world.cli("stats", "--json").json["models"]] == [1, 1, 1]


def test_a_retry_asks_a_lost_seat_and_whatever_depends_on_it(world):
    world.panel.once("ada", "review", refusal(401, "no"))
    world.review()
    assert world.cli("retry").code == 0
    assert [len(world.calls(model, "review")) for model in ("ada", "bob", "cyd")] == [2, 1, 1]


def test_a_retry_asks_an_unusable_ballot_anew_but_reuses_a_fallbacks_work(world):
    world.panel.always("cyd", "*", refusal(401, "no"))
    world.panel.once("ada", "judge", "No.")
    world.panel.once("ada", "judge-repair", "No.", "No.")
    assert world.review("--fallback", "p/cyd=p/spare").code == 2
    before = len(world.calls())
    assert world.cli("retry").code == 0
    assert [request.model for request in world.calls()[before:]] == ["ada", "chief"]


def test_a_cut_reply_is_reused_until_its_cap_changes(world):
    world.panel.once("ada", "review", lambda request: Answer(usual(request)[:-60], cut=True))
    assert world.cli("run", "plan.md", *BENCH).code == 2
    assert (world.cli("retry").code, len(world.calls())) == (2, 7)
    assert world.cli("retry", "--max-output-tokens", 9000).code == 0
    assert [len(world.calls(model, "review")) for model in ("ada", "bob")] == [2, 1]


@pytest.mark.parametrize(
    ("context", "flags", "short_by", "calls"),
    [
        (4000, ["--max-output-tokens", 100], 50, 2),
        (None, [], 50, 2),
        (4000, [], 0, 2),
        (4000, ["--max-output-tokens", 100], 0, 1),
        (32_000, ["--max-cost", 0.3], 0, 1),
    ],
    ids=["context", "unknown context", "the context's cap", "own cap", "the ceiling's cap"],
)
def test_only_a_reply_that_its_context_cut_is_asked_again_once_that_has_grown(
    world, context, flags, short_by, calls
):
    prices = {"input_price": 0, "output_price": 100}
    world.provide(**prices, **{"context": context} if context else {})
    world.panel.usual = lambda call: Answer(
        "Half", cut=True, output_tokens=call.max_tokens - short_by
    )
    world.cli("ask", "Why?", "--model", "p/ada", *flags)
    assert (world.cli("retry").code, len(world.calls())) == (2, 1)
    world.provide(**prices, context=64_000)
    for _ in range(2):
        assert (world.cli("retry").code, len(world.calls())) == (2, calls)


@pytest.mark.parametrize(
    ("context", "most", "ceiling", "fills", "calls"),
    [
        (4000, 9000, 5, False, 1),
        (64_000, 4096, 5, False, 1),
        (7000, 9000, 0.3, True, 1),
        (None, 9000, 0.3, True, 1),
        (7000, 9000, 0.3, False, 2),
    ],
    ids=[
        "the context's cap",
        "the provider's cap",
        "a full context",
        "unknown",
        "the ceiling's cap",
    ],
)
def test_a_higher_ceiling_asks_again_only_for_a_reply_that_the_ceiling_cut(
    world, context, most, ceiling, fills, calls
):
    def reply(call):
        if call.max_tokens > most:
            return refusal(
                400, f"max_tokens is too large. This model supports at most {most} tokens"
            )
        sizes = (6500, 500) if fills else (10, call.max_tokens)
        answered.append(call)
        return Answer("Half", cut=True, input_tokens=sizes[0], output_tokens=sizes[1])

    answered, world.panel.usual = [], reply
    world.provide(input_price=0, output_price=100, **{"context": context} if context else {})
    world.cli("ask", "Why?", "--model", "p/ada", "--max-cost", ceiling)
    for higher in (6, 7):
        assert (world.cli("retry", "--max-cost", higher).code, len(answered)) == (2, calls)


def test_the_remedy_of_a_cut_repair_mends_it(world):
    world.panel.always("ada", "review", "Only prose.")
    world.panel.always("ada", "review-repair", Answer('{"overall": "Ha', cut=True))
    assert "--max-output-tokens" in world.review().loss("unstructured-reply")["remedy"]
    world.panel.always("ada", "review-repair", usual)
    assert world.cli("retry", "--max-output-tokens", 9000, "--json").lost == []


def test_a_private_bench_never_falls_back_to_a_hosted_chair(world):
    world.set(OPENAI_API_KEY="sk-test-0123456789abcdef")
    world.review(bench=["--models", "openai/dee,p/ada,p/bob", "--chair", "p/chief"])
    world.panel.always("chief", "*", refusal(402, "no credit"))
    assert (world.review().lost, len(world.calls("dee"))) == (["chair-failed"], 2)


def test_the_stand_in_chair_is_chosen_from_recent_runs_alone(world, monkeypatch):
    def reachable():
        return {route["model"] for route in world.review("--dry-run").json["routes"]}

    world.review(bench=["--models", "p/dee,p/ada,p/bob", "--chair", "p/chief"])
    world.review()
    assert "p/dee" in reachable()
    monkeypatch.setattr("council.clients.orders.review._RECENT_TALLIES", 1)
    assert "p/dee" not in reachable()


async def test_a_retry_sees_the_context_of_a_server_that_was_just_restarted(world):
    world.server.models = {"ada": {"meta": {"n_ctx": 4000}}}
    world.panel.once("ada", "answer", Answer("Half", cut=True))
    async with Council() as council:  # which remembers the list, as a worker does
        run = await council.start(Ask(prompt="Why?", models=["p/ada"]))
        assert (await run.result()).status == "degraded"
        world.server.models = {"ada": {"meta": {"n_ctx": 8000}}}
        assert (await (await council.retry(run)).result()).status == "complete"


def test_a_count_just_short_of_the_cap_does_not_blame_the_context(world):
    world.panel.usual = lambda call: Answer("Half", cut=True, output_tokens=call.max_tokens - 3)
    world.cli("ask", "Why?", "--model", "p/ada")
    world.provide(context=100_000)
    assert (world.cli("retry").code, len(world.calls())) == (2, 1)


def test_a_higher_ceiling_mends_a_count_well_short_of_its_cap_unless_the_cap_is_lower(world):
    world.provide(input_price=0, output_price=100, context=100_000)
    world.panel.usual = lambda call: Answer("Half", cut=True, output_tokens=call.max_tokens - 100)
    run = world.cli("ask", "Why?", "--model", "p/ada", "--max-cost", 0.3, "--json").json["runId"]
    for flags, calls in ((["--max-output-tokens", 1500], 1), ([], 2)):
        assert world.cli("retry", run, "--max-cost", 5, *flags).code == 2
        assert len(world.calls()) == calls


def test_a_cap_spent_on_reasoning_is_told_every_way_to_more_room(world):
    world.panel.once("ada", "review", Answer("", reasoning="Hm.", cut=True))
    remedy = world.review().loss("dead-leg")["remedy"]
    assert all(way in remedy for way in ("--max-output-tokens", "--max-cost", "context"))
