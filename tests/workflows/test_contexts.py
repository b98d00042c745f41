"""Every stage's prompt is forecast against its model's context."""

import pytest

from tests.support.panel import ballot, fenced, finding
from tests.support.world import MODELS

PRICES = {"input_price": 3, "output_price": 15}


def with_contexts(world, tokens, **contexts):
    world.provide(**PRICES)
    world.server.models = {m: {"context_length": contexts.get(m, 128_000)} for m in MODELS}
    (world.path / "plan.md").write_text("abc " * tokens)


def test_material_that_leaves_later_stages_no_room_is_refused_unspent(world):
    with_contexts(world, 122_000)
    for flags in ((), ("--dry-run",)):
        error = world.review(*flags).json["error"]
        assert (error["code"], "128,000" in error["message"]) == ("BAD_INPUT", True)
    assert world.calls() == []


def test_the_chair_and_a_named_stand_in_are_forecast_too(world):
    with_contexts(world, 60_000, chief=64_000, spare=64_000)
    assert "p/chief" in world.review().json["error"]["message"]
    bench = ["--models", "p/ada,p/bob", "--chair", "p/cyd"]
    refused = world.review("--fallback-chair", "p/spare", bench=bench)
    assert ("p/spare" in refused.json["error"]["message"], world.calls()) == (True, [])
    assert world.review(bench=bench).code == 0


def test_a_small_context_with_small_material_is_only_warned_of_before_any_call(world):
    with_contexts(world, 100, chief=8000)
    result = world.cli("run", "plan.md", "--models", "p/ada,p/bob,p/cyd", "--chair", "p/chief")
    assert result.code == 0
    assert result.err.index("p/chief takes 8,000 tokens") < result.err.index("reviews: started")


@pytest.mark.parametrize(("rationale", "kind", "code"), [(1, "info", 0), (200, "degrade", 2)])
def test_a_chair_that_would_overflow_is_told_less_and_the_run_says_so(world, rationale, kind, code):
    def wordy(request):
        return ballot(request).replace("I checked.", "I checked. " * 100)

    with_contexts(world, 100, chief=20_000)
    found = [finding(f"Fault {n}.", rationale="It hurts. " * rationale) for n in range(60)]
    world.panel.once("ada", "review", fenced({"overall": "Bad.", "findings": found}))
    world.panel.always("*", "judge", wordy)
    result = world.review()
    (brief,) = (request.prompt for request in world.calls("chief"))
    assert (result.code, result.loss("chair-brief-shortened")["kind"]) == (code, kind)
    assert (len(brief) < 80_000, "Fault 59." in brief, "I checked" in brief) == (True, True, False)
