"""Effort, temperature, output cap and extra fields, from a flag or an alias to the request."""

import pytest

from tests.support.panel import refusal, stage_of, usual

TWINS = ["--models", "p/ada,p/ada,p/bob", "--chair", "p/chief"]


def efforts(calls):
    return sorted((c.model, stage_of(c), c.body.get("reasoning_effort", "")) for c in calls)


def alias(world, name, target, *flags):
    assert world.cli("aliases", "set", name, target, *flags).code == 0


@pytest.mark.parametrize(
    ("model", "effort", "path", "sent"),
    [
        ("openai/ada", "medium", "reasoning_effort", "medium"),
        ("openai/gpt-5-pro", "high", "reasoning.effort", "high"),
        ("anthropic/ada", "low", "output_config.effort", "low"),
        ("google/gemini-3-pro", "low", "generationConfig.thinkingConfig.thinkingLevel", "LOW"),
        ("google/gemini-2.5-pro", "low", "generationConfig.thinkingConfig.thinkingBudget", 1024),
        ("deepseek/ada", "medium", "reasoning_effort", "high"),
        ("openrouter/x/ada", "high", "reasoning.effort", "high"),
    ],
)
def test_each_wire_spells_them_its_own_way(world, model, effort, path, sent):
    world.set(**{f"{model.partition('/')[0].upper()}_API_KEY": "a-test-key"})
    alias(world, "own", model, "--no-validate-model", "--temperature", "0")
    flags = "--model", "own", "--effort", effort, "--no-validate-model"
    assert world.cli("ask", "Why?", *flags).code == 0
    (found,) = (call.body for call in world.calls())
    assert found.get("generationConfig", found)["temperature"] == 0
    for key in path.split("."):
        found = found[key]
    assert found == sent


def test_a_seats_effort_outranks_everyones_and_a_retry_pays_only_for_a_change(world):
    first = world.review("--effort", "low,p/ada#2=high", "--effort", "chair=medium", bench=TWINS)
    reviews = [("ada", "review", "high"), ("ada", "review", "low"), ("bob", "review", "low")]
    assert efforts(world.calls(stage="review")) == reviews
    assert first.json["options"]["efforts"] == {"p/ada#2": "high", "chair": "medium"}
    for flags, calls in [
        ((), []),
        (("--effort", "chair=high"), [("chief", "chair", "high")]),
        (("--effort", "chair=high"), []),
    ]:
        before = len(world.calls())
        assert world.cli("retry", first.json["runId"], *flags).code == 0
        assert efforts(world.calls()[before:]) == calls
    assert world.cli("continue", first.json["runId"], "And?").code == 0
    assert world.calls()[-1].body["reasoning_effort"] == "medium"


def test_one_model_sits_twice_under_two_aliases(world):
    alias(world, "quick", "p/ada", "--effort", "low", "--max-output-tokens", "900")
    alias(world, "deep", "quick", "--effort", "high", "--body", '{"top_p": 0.5}')
    bench = ["--models", "quick,deep", "--chair", "p/chief"]
    assert "effort high" in world.cli("run", "plan.md", *bench, "--dry-run").out
    first = world.review(bench=bench)
    keys = ("reasoning_effort", "max_tokens", "top_p")
    sent = {tuple(map(call.body.get, keys)) for call in world.calls(stage="review")}
    assert sent == {("low", 900, None), ("high", 900, 0.5)}
    assert first.json["options"]["aliasSettings"]["deep"]["body"] == {"top_p": 0.5}

    alias(world, "deep", "quick", "--effort", "medium")
    retry = world.cli("retry", first.json["runId"])
    assert "deep has other settings" in retry.err
    assert efforts(world.calls(stage="review")[2:]) == [("ada", "review", "medium")]


@pytest.mark.parametrize(
    ("field", "said", "dropped"),
    [
        ("reasoning_effort", "Unsupported parameter: 'reasoning_effort'", "effort"),
        ("temperature", "temperature may only be 1 when thinking is enabled", "temperature"),
        ("top_k", "Unrecognized request argument supplied: top_k", "extra body fields"),
    ],
)
def test_a_refused_setting_is_a_note_and_the_others_stay(world, field, said, dropped):
    alias(world, "own", "p/ada", "--effort", "low", "--temperature", "1.5", "--body", '{"top_k":4}')
    world.panel.usual = lambda call: refusal(400, said) if field in call.body else usual(call)
    result = world.cli("ask", "Why?", "--model", "own", "--json")
    assert result.loss("parameter-dropped")["what"].endswith(f"without {dropped}")
    first, second = world.calls()
    assert (result.code, first.body.keys() - second.body.keys()) == (0, {field})
    assert world.cli("retry", result.json["runId"], "--json").loss("parameter-dropped")


@pytest.mark.parametrize("flag", ["hard", "p/nobody=low", "p/ada="])
def test_an_effort_that_names_no_level_or_seat_is_refused(world, flag):
    assert (world.review("--effort", flag).json["error"]["code"], world.calls()) == ("BAD_ARGS", [])


@pytest.mark.parametrize(
    "body", ['{"n": 9}', '{"generationConfig": {"maxOutputTokens": 9}}', "[1]", '{"a": null}']
)
def test_a_body_cannot_undo_what_the_ceiling_rests_on(world, body):
    result = world.cli("aliases", "set", "own", "p/ada", "--body", body, "--json")
    assert result.json["error"]["code"] in ("BAD_ARGS", "BAD_CONFIG")


def test_a_pack_keeps_the_efforts(world):
    first = world.review("--effort", "low,p/bob=high")
    assert world.cli("pack", "save", "mine", "--from-run", first.json["runId"]).code == 0
    again = world.review("--pack", "mine", bench=[]).json["options"]
    assert (again["effort"], again["efforts"]) == ("low", {"p/bob": "high"})
