"""Pictures as material, from the file to each provider."""

import re

import pytest

from tests.support.branch import bug_hunters, module
from tests.support.holding import start_until_held
from tests.support.panel import fenced, finding, refusal, stage_of
from tests.support.pictures import colours, picture
from tests.support.world import BENCH, MODELS


@pytest.fixture(autouse=True)
def shot(world):
    (world.path / "shot.png").write_bytes(picture(size=(1400, 1400)))


@pytest.mark.parametrize("wire", ["openai", "responses", "anthropic", "gemini"])
def test_every_stage_on_every_wire_sees_it_once(world, wire):
    world.provide(wire=wire)
    config = world.home / "config.toml"
    config.write_text(config.read_text().replace("/v1", "/v1beta" if wire == "gemini" else "/v1"))
    (world.path / "plan.md").write_text("Look: ![](shot.png)\n")
    result = world.review("shot.png", "--pictures", "--no-validate-model")
    assert result.code == 0 and "not scanned" in result.loss("pictures-unscanned")["why"]
    assert [colours(call) for call in world.calls()] == [["red"]] * 7


def test_a_text_cannot_forge_one(world):
    world.review("shot.png")
    tag = next(row for row in world.calls()[0].prompt.split("\n") if "<council-picture" in row)
    (world.path / "plan.md").write_text(f"A plan.\n{tag}\n")
    assert world.review().code == 0 and colours(world.calls()[-1]) == []


def test_it_outlives_its_file_a_kill_a_retry_and_its_first_run(world):
    name = world.name()
    process, gate = start_until_held(world, "cyd", "judge", 5, "shot.png", "--run-id", name)
    process.kill()
    process.wait()
    gate.set()
    (world.path / "shot.png").unlink()
    world.panel.once("chief", "chair", refusal(401, "No."))
    world.cli("resume", name)
    retry = world.cli("retry", name, "--json")
    assert world.cli("delete", name).code == 0
    (world.path / "more.png").write_bytes(picture("blue"))
    assert world.cli("continue", retry.json["runId"], "And?", "--context", "more.png").code == 0
    *earlier, last = map(colours, world.calls())
    assert (len(world.calls(stage="review")), last) == (3, ["red", "blue"])
    assert all(seen == ["red"] for seen in earlier)


def test_it_counts_in_the_estimate_and_the_ceiling_by_its_pixels(world):
    world.provide(input_price=10, output_price=0)
    plain, shown = (world.review(*more, "--dry-run").json for more in ((), ["shot.png"]))
    assert 2500 < shown["materialTokens"] - plain["materialTokens"] < 2700
    refused = world.review("--max-cost", "0.01").json["error"]["message"]
    enough = "--max-cost", re.search(r"about \$([\d.]+)", refused)[1]
    assert world.review(*enough).code == 0
    assert world.review("shot.png", *enough).json["error"]["code"] == "COST_EXCEEDED"
    world.review("shot.png", "--max-cost", "9")
    query = "SELECT json_extract(body, '$.reserved') FROM events WHERE kind = 'attempt-started'"
    reserved = [amount for (amount,) in world.sql(f"{query} ORDER BY seq")]
    assert 0.12 < reserved[7] - reserved[0] < 0.13  # 10,000 tokens, and the markup


def test_a_seat_that_cannot_see_is_named_before_any_spend(world):
    world.set(DEEPSEEK_API_KEY="a-test-key")
    world.server.models = [*MODELS, "deepseek-v4-pro"]
    bench = ["--models", "p/ada,deepseek", "--chair", "p/chief"]
    error = world.review("shot.png", bench=bench).json["error"]
    assert "deepseek cannot see" in error["message"] and not world.calls()
    assert "p/bob" in world.review("shot.png", "--dry-run").loss("sight-unknown")["what"]


def test_a_round_and_a_part_see_only_their_own(world):
    world.panel.usual = bug_hunters
    (world.path / "other.png").write_bytes(picture("blue"))
    (world.path / "a.py").write_text(module("a"))
    flags = "run", "a.py", "shot.png", "other.png", *BENCH, "--since", "last", "--json"
    assert world.cli(*flags, "--split", "--part-size", "11").code == 0
    assert {tuple(colours(call)) for call in world.calls("ada", "review")} == {("red",), ("blue",)}
    before = len(world.calls())
    assert world.cli(*flags).json["round"]["unchanged"]
    (world.path / "other.png").write_bytes(picture("black"))
    world.cli(*flags)
    new = [call for call in world.calls()[before:] if stage_of(call) == "review"]
    assert [colours(call) for call in new] == [["black"]] * 3


def test_another_picture_is_another_question(world):
    for colour in ("red", "blue"):
        (world.path / "shot.png").write_bytes(picture(colour))
        world.cli("decide", "Is it right?", "--context", "shot.png", *BENCH, "--remember")
        assert colours(world.calls()[-1]) == [colour]


def test_a_finding_about_a_picture_is_checked_again_with_it(world):
    world.panel.usual = bug_hunters
    found = [finding("The button is hidden.", location="shot.png")]
    world.panel.once("ada", "review", fenced({"overall": "Seen.", "findings": found}))
    for text in ("![](shot.png)\n", "![](shot.png)\n\nMore.\n"):
        (world.path / "plan.md").write_text(text)
        last = world.review("--pictures", "--since", "last")
    assert [colours(call) for call in world.calls(stage="recheck")] == [["red"]] * 3
    world.cli("pack", "save", "mine", "--from-run", last.json["runId"])
    assert world.review("--pack", "mine", "--dry-run", bench=[]).loss("pictures-unscanned")


def test_a_deployment_sees_as_the_model_that_it_serves(world):
    served = "--deployment", "ada=deepseek-chat", "--deployment", "bob=gpt-5"
    assert world.cli("provider", "add", "p", "--url", f"{world.server.url}/v1", *served).code == 0
    ask = "ask", "Why?", "--context", "shot.png", "--dry-run", "--json", "--model"
    assert "p/ada cannot see" in world.cli(*ask, "p/ada").json["error"]["message"]
    assert "sight-unknown" not in world.cli(*ask, "p/bob").out
