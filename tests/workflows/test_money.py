import re
import shutil
import signal
import threading

import pytest

from council import Council, Fanout
from council.clients.scripted.server import Answer, Raw
from tests.support.holding import held
from tests.support.panel import refusal, usual
from tests.support.vendors import KEY, configure
from tests.support.world import BENCH, wait_for

PRICES = {"input_price": 3, "output_price": 15}
HAIKU = "anthropic/claude-haiku-4-5"
CHEAP = '[prices]\n"{}" = {{ input = 0, output = 0.01 }}'
CLOUD = 'cloud = "gateway"\ndeployments = { prod = "claude-haiku-4-5" }\n'


def greedy(request):
    """Bills the most that it honestly could."""
    return Answer(
        usual(request), input_tokens=len(request.prompt.encode()), output_tokens=request.max_tokens
    )


def billed(requests):
    return sum(3 * len(r.prompt.encode()) + 15 * r.max_tokens for r in requests) / 1e6


def test_a_dry_run_calls_no_model_and_brackets_the_cost(world):
    world.provide(**PRICES)
    plan = world.review("--dry-run", "--debate").json
    assert (plan["minCalls"], plan["maxCalls"], world.calls()) == (7, 13, [])
    assert "p: chief" in world.cli("run", "plan.md", *BENCH, "--dry-run").out
    assert world.cli("list", "--json").json["runs"] == []
    world.panel.always("*", "*", lambda request: Answer(usual(request), output_tokens=1500))
    assert plan["costLow"] < world.review().json["usage"]["amount"] < plan["costHigh"]


def test_a_ceiling_too_low_is_refused_unspent_and_the_one_it_names_is_enough(world):
    world.provide(**PRICES)
    (world.path / "plan.md").write_text("A sentence of the plan.\n" * 2000)
    refused = world.review("--max-cost", 0.05)
    assert (refused.code, refused.json["error"]["code"], world.calls()) == (1, "COST_EXCEEDED", [])
    enough = re.search(r"about \$([\d.]+)", refused.json["error"]["message"])[1]
    world.panel.always("*", "*", lambda request: Answer(usual(request), output_tokens=1500))
    assert world.review("--max-cost", enough).code == 0


@pytest.mark.parametrize(
    "command",
    [["run", "plan.md", *BENCH], ["fanout", "--prompt", "Why?", "--models", "p/ada,p/bob"]],
    ids=["review", "fanout"],
)
def test_a_retry_that_its_ceiling_stops_names_one_that_is_enough(world, command):
    world.provide(**PRICES)
    world.panel.always("*", "*", refusal(403, "No."))
    assert world.cli(*command).code == 1
    world.panel.always("*", "*", usual)
    error = world.cli("retry", "last", "--max-cost", 0.0001, "--json").json["error"]
    enough = re.search(r"about \$([\d.]+)", error["message"])[1]
    assert error["code"] == "COST_EXCEEDED"
    assert world.cli("retry", "last", "--max-cost", enough).code == 0


def test_the_cap_is_lowered_so_that_the_worst_case_fits_also_across_a_crash(world):
    world.provide(**PRICES)
    world.panel.always("*", "*", greedy)
    world.panel.once("cyd", "review", Answer("Thinking", hold=threading.Event()))
    process = world.spawn("run", "plan.md", *BENCH, "--max-cost", 0.8)
    wait_for(lambda: world.calls("cyd") and world.receipts() == 2)
    process.kill()
    world.finish(process)
    result = world.cli("resume", "--json")
    assert (result.code, len(world.calls())) == (0, 8)
    assert billed(world.calls()) <= 0.8
    assert all(2048 <= request.max_tokens < 8192 for request in world.calls()[:3])


@pytest.mark.parametrize(
    ("model", "before", "after"),
    [
        ("p/ada", "", "input_price = 0\noutput_price = 90"),
        ("p/ada", "input_price = 0\noutput_price = 1", "input_price = 0\noutput_price = 90"),
        ("p/ada", "", '[prices]\n"p/ada" = { input = 0, output = 90 }'),
        (HAIKU, CHEAP.format(HAIKU), ""),
        ("openrouter/dear", CHEAP.format("openrouter/dear"), ""),
        ("p/prod", CLOUD + CHEAP.format("p/prod"), CLOUD),
        ("p/dear", "input_price = 0\noutput_price = 0.01", ""),
        ("p/dear", CHEAP.format("p/dear"), ""),
    ],
    ids=[
        *("was free", "server's rates", "own price", "to the table", "to the list", "a cloud's"),
        *("from its rates to a server's list", "to a server's list"),
    ],
)
def test_a_price_raised_before_a_resume_cannot_pass_the_ceiling(world, model, before, after):
    world.server.models = listing("dear", 5) | {x: {} for x in ("ada", "prod", "claude-haiku-4-5")}
    server = f'[providers.p]\nurl = "{world.server.url}/v1"\n'
    world.set(ANTHROPIC_API_KEY=KEY, OPENROUTER_API_KEY=KEY)
    configure(server + before)
    world.panel.always("*", "*", greedy)
    ceiling = 0.3 if model == "p/ada" else 0.02
    kill_in_mid_call(world, model, ceiling)
    configure(server + after)
    forget_lists(world)
    result = world.cli("resume", "--json")
    assert result.code == 0 and ceiling / 2 < result.json["usage"]["amount"] <= ceiling


def kill_in_mid_call(world, model, ceiling):
    held(world, model.partition("/")[2], "answer")
    process = world.spawn("ask", "Why?", "--model", model, "--max-cost", ceiling)
    wait_for(world.calls)
    process.kill()
    world.finish(process)


def forget_lists(world):
    """As on another machine, while the list is down."""
    world.server.models = lambda _: Raw(503, b"{}")
    shutil.rmtree(world.home / "catalogue")


def listing(model, dollars):
    return {model: {"pricing": {"prompt": "0", "completion": str(dollars / 1e6)}}}


def test_a_list_that_is_cheaper_than_the_table_does_not_lift_the_ceiling(world):
    world.server.models = listing("gpt-5", 1)
    world.set(OPENAI_API_KEY=KEY)
    world.panel.always("*", "*", greedy)
    ask = ["ask", "Why?", "--model", "openai/gpt-5", "--json", "--max-cost"]
    assert "Nothing was spent" in world.cli(*ask, 0.02).json["error"]["message"]
    assert 0.025 < world.cli(*ask, 0.05).json["usage"]["amount"] <= 0.05


def test_a_retry_keeps_the_price_of_a_list_that_is_down(world):
    world.server.models = listing("ada", 15)
    world.panel.always("*", "*", greedy)
    world.panel.once("ada", "answer", refusal(403, "No."))
    assert world.cli("ask", "Why?", "--model", "p/ada", "--max-cost", 0.1).code == 1
    forget_lists(world)
    assert 0.05 < world.cli("retry", "last", "--json").json["usage"]["amount"] <= 0.1


@pytest.mark.parametrize(
    ("last", "code", "cost"),
    [(listing("ada", 15), 0, 0.015), (listing("ada", -1e6), 2, 0), ({"ada": {}}, 0, 0)],
    ids=["priced", "variable", "no longer priced"],
)
def test_a_new_run_takes_the_last_price_of_a_list_that_is_down(world, last, code, cost):
    for world.server.models in (listing("ada", 90), last):
        world.cli("models")
    world.server.models = lambda _: Raw(503, b"{}")
    world.panel.always("*", "*", Answer("Because.", output_tokens=1000))
    result = world.cli("ask", "Why?", "--model", "p/ada", "--max-cost", 1, "--json")
    assert (result.code, result.json["usage"]["amount"]) == (code, cost)


def test_a_server_that_is_up_is_asked_again_though_its_prices_are_kept(world):
    world.server.models = listing("ada", 15)
    world.cli("models")
    world.server.models = listing("bob", 15)
    assert (
        world.cli("ask", "Why?", "--model", "p/ada", "--json").json["error"]["code"] == "BAD_MODEL"
    )


def test_a_servers_kept_price_never_overrides_the_list_that_a_run_saw(world):
    world.server.models = listing("ada", 90)
    world.cli("models")
    (kept,) = (world.home / "catalogue").glob("p-*")
    old, world.server.models = kept.read_bytes(), listing("ada", 1)
    world.panel.always("*", "*", Answer("Because.", output_tokens=1000))
    kill_in_mid_call(world, "p/ada", 5)
    kept.write_bytes(old)
    assert world.cli("resume", "--json").json["usage"]["amount"] == 0.001


def test_a_retry_keeps_a_resellers_price_while_the_lists_are_down(world):
    world.server.models = listing("anthropic/claude-new", 15) | {"claude-new": {}}
    world.set(ANTHROPIC_API_KEY=KEY, OPENROUTER_API_KEY=KEY)
    world.panel.always("*", "*", greedy)
    world.panel.once("claude-new", "answer", refusal(403, "No."))
    assert world.cli("ask", "Why?", "--model", "anthropic/claude-new", "--max-cost", 0.1).code == 1
    forget_lists(world)
    assert 0.05 < world.cli("retry", "last", "--json").json["usage"]["amount"] <= 0.1


def test_a_server_that_was_free_is_not_so_once_it_is_a_gateway(world):
    world.panel.once("ada", "answer", refusal(403, "No."))
    assert world.cli("ask", "Why?", "--model", "p/ada").code == 1
    world.provide(cloud="gateway")
    world.server.models = lambda _: Raw(503, b"{}")
    assert world.cli("retry", "--max-cost", 1, "--json").lost == ["inexact-under-ceiling"]


@pytest.mark.long
def test_a_resume_reserves_at_a_listed_price_that_has_been_seen_to_rise(world):
    world.server.models = listing("dear", 1)
    world.set(OPENROUTER_API_KEY=KEY)
    world.panel.always("*", "*", greedy)
    kill_in_mid_call(world, "openrouter/dear", 0.4)
    world.server.models = listing("dear", 90)
    world.cli("models", "--refresh")
    assert 0.15 < world.cli("resume", "--json").json["usage"]["amount"] <= 0.4


def test_a_worker_with_dearer_prices_cannot_pass_the_ceiling(world, hire):
    (dear := world.path / "dear").mkdir()
    rates = "input_price = 0\noutput_price = 90"
    (dear / "config.toml").write_text(f'[providers.p]\nurl = "{world.server.url}/v1"\n{rates}')
    world.panel.always("*", "*", greedy)
    held(world, "ada", "answer")
    first = hire("--drain", 0)
    process = world.spawn("ask", "Why?", "--model", "p/ada", "--max-cost", 0.3, "--json")
    wait_for(world.calls)
    first.stop(signal.SIGINT)
    hire(COUNCIL_HOME=str(dear))
    result = world.finish(process)
    assert result.code == 0 and 0.15 < result.json["usage"]["amount"] <= 0.3


@pytest.mark.parametrize(
    ("stage", "code", "verdict_file"), [("review", 1, False), ("judge", 2, True)]
)
def test_hitting_the_ceiling_keeps_the_paid_work_for_a_retry(world, stage, code, verdict_file):
    def dear(request):
        is_last = len(world.calls(stage=stage)) == 3
        return Answer(usual(request), cost=4.99 if is_last else None)

    world.provide(**PRICES)
    world.panel.always("*", stage, dear)
    result = world.review("--max-cost", 5.02)
    assert (result.code, result.json["verdict"]) == (code, None)
    assert (result.folder / "verdict.json").exists() == verdict_file
    assert result.json["budgetRefusals"]
    if verdict_file:
        assert "chair-skipped-cost-ceiling" in result.lost
    else:
        assert result.json["error"]["code"] == "COST_EXCEEDED"
    assert (world.cli("retry", "--max-cost", 1).code, list(world.paid().values())) == (0, [1] * 7)


def test_a_model_with_no_price_is_never_taken_for_free(world):
    world.set(OPENAI_API_KEY="sk-test-0123456789abcdef")
    world.provide(**PRICES)
    result = world.cli(
        "run", "plan.md", "--models", "p/bob,openai/cyd", "--chair", "p/chief", "--max-cost", 5
    )
    assert result.err.index("openai/cyd has no known price") < result.err.index("reviews: started")
    assert (result.code, "Cost: at least $" in result.out) == (2, True)


def test_a_call_that_was_turned_away_costs_nothing(world):
    world.provide(**PRICES)
    world.panel.always("ada", "*", refusal(401, "no"))
    assert world.review().json["legs"][0]["usage"] | {"tokens": 0} == {
        "calls": 1,
        "unknownCalls": 0,
        "tokens": 0,
        "amount": 0,
        "reported": 0,
        "estimated": 0,
    }


def test_a_run_that_checks_no_names_takes_the_last_price_seen_and_says_so(world):
    world.server.models = listing("ada", 15)
    world.panel.always("*", "*", Answer("Because.", output_tokens=1000))
    ask = ["ask", "Why?", "--model", "p/ada", "--no-validate-model", "--json"]
    unseen = world.cli(*ask)
    assert not world.server.listings
    assert (unseen.code, unseen.json["usage"]["amount"]) == (0, 0)
    assert "--no-validate-model" in unseen.loss("models-unchecked")["why"]
    world.cli("models")
    seen = world.cli(*ask)
    assert seen.json["usage"]["amount"] == 0.015 and seen.loss("models-unchecked")


async def test_an_unchecked_model_is_noted_though_the_next_of_its_server_is_known(world):
    world.server.models = ["bob"]
    async with Council() as council:  # which remembers the list
        await council.dry_run(Fanout(prompt="Why?", models=["p/bob"]))
        world.server.models = lambda _: Raw(503, b"{}")
        run = await council.start(Fanout(prompt="Why?", models=["p/ada", "p/bob"]))
        assert [loss.channel for loss in (await run.result()).degrades] == ["models-unchecked"]


def test_a_retry_that_checks_no_names_keeps_the_price_of_a_list_not_seen_here(world):
    world.server.models = listing("ada", 15)
    world.cli("models")
    world.panel.always("*", "*", greedy)
    world.panel.once("ada", "answer", refusal(403, "No."))
    ask = ["ask", "Why?", "--model", "p/ada", "--no-validate-model", "--max-cost", 0.1]
    assert world.cli(*ask).code == 1
    forget_lists(world)
    assert 0.05 < world.cli("retry", "last", "--json").json["usage"]["amount"] <= 0.1


@pytest.mark.parametrize("now", [{}, {"input_price": 0, "output_price": 0}], ids=["none", "zero"])
def test_a_retry_that_checks_no_names_takes_the_servers_new_rates(world, now):
    world.provide(input_price=100, output_price=100)
    world.panel.once("ada", "answer", refusal(403, "No."))
    assert world.cli("ask", "Why?", "--model", "p/ada", "--no-validate-model").code == 1
    world.provide(**now)
    result = world.cli("retry", "--max-cost", 0.01, "--json")
    assert (result.code, result.json["usage"]["amount"]) == (0, 0)
