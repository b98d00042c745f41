from datetime import UTC, datetime

import pytest

from council.activities.providers.backend import Progress
from council.activities.providers.endpoints import Directory
from council.activities.providers.pricing import usage_of
from council.activities.providers.wires.decoder import Stream
from council.clients.scripted.server import Answer, Raw
from council.schemas.usage import Cost, Price, Tokens
from tests.activities.providers.kit import KEY, MODELS, call, delta, ended, error, sse


def counted(**usage):
    return Raw(body=sse(delta("stop", content="Yes"), {"choices": [], "usage": usage}, "[DONE]"))


async def test_openai_counts_include_the_cached_and_the_reasoning(bench):
    response = counted(
        prompt_tokens=1000,
        completion_tokens=100,
        prompt_tokens_details={"cached_tokens": 400, "cache_write_tokens": 50},
        completion_tokens_details={"reasoning_tokens": 60},
    )
    usage = (await bench.ask("openai/gpt-4o", response)).usage
    assert usage.tokens == Tokens(
        input=1000, output=100, reasoning=60, cache_read=400, cache_write=50
    )
    assert usage.cost == Cost(amount=0.003, source="estimated")


@pytest.mark.parametrize(
    ("counts", "output"),
    [
        ({"total_tokens": 759}, 659),
        ({"total_tokens": 759, "completion_tokens_details": {"reasoning_tokens": 582}}, 659),
        ({"completion_tokens_details": {"reasoning_tokens": 582}}, 659),
        ({"total_tokens": 177, "completion_tokens_details": {"reasoning_tokens": 70}}, 77),
        ({"total_tokens": 100}, 77),
    ],
)
async def test_reasoning_that_the_completion_leaves_out_is_billed(bench, counts, output):
    bench.configure(input_price=0, output_price=1000)
    response = counted(prompt_tokens=100, completion_tokens=77, **counts)
    usage = (await bench.ask("local/m", response)).usage
    assert (usage.tokens.output, usage.cost.amount) == (output, pytest.approx(output / 1000))


async def test_geminis_total_counts_what_its_parts_leave_out(bench):
    counts = {"promptTokenCount": 100, "candidatesTokenCount": 77, "totalTokenCount": 759}
    body = ended("gemini", "STOP").body + sse({"usageMetadata": counts})
    assert (await bench.ask(MODELS["gemini"], Raw(body=body))).usage.tokens.output == 659


async def test_deepseek_counts_come_on_the_finish_frame(bench):
    counts = {"prompt_tokens": 100, "prompt_cache_hit_tokens": 64, "completion_tokens": 5}
    body = sse(delta("stop", content="Yes") | {"usage": counts}, "[DONE]")
    usage = (await bench.ask("deepseek/deepseek-chat", Raw(body=body))).usage
    assert usage.tokens == Tokens(input=100, output=5, cache_read=64)
    assert usage.cost.source == "estimated"


async def test_anthropic_counts_add_up_and_are_final_only_at_the_end(bench):
    counts = {"cache_read_input_tokens": 1000, "cache_creation_input_tokens": 2000}
    usage = {"input_tokens": 100, "output_tokens": 1, **counts}
    start = sse({"type": "message_start", "message": {"usage": usage}})
    start += ended("anthropic", None).body
    last = {"output_tokens": 200, "input_tokens": None}
    end = sse({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": last})
    usage = (await bench.ask(MODELS["anthropic"], Raw(body=start + end))).usage
    assert usage.tokens == Tokens(input=3100, output=200, cache_read=1000, cache_write=2000)
    assert usage.cost.amount == pytest.approx(0.0003 + 0.0003 + 0.0075 + 0.003)
    assert (await bench.ask(MODELS["anthropic"], Raw(body=start))).usage.cost == Cost()


async def test_gemini_keeps_the_last_counts_and_adds_the_thoughts(bench):
    early = {"promptTokenCount": 100, "candidatesTokenCount": 1}
    last = early | {"candidatesTokenCount": 7, "thoughtsTokenCount": 30}
    body = sse({"usageMetadata": early}) + ended("gemini", "STOP").body
    body += sse({"usageMetadata": last | {"cachedContentTokenCount": 40}})
    usage = (await bench.ask(MODELS["gemini"], Raw(body=body))).usage
    assert usage.tokens == Tokens(input=100, output=37, reasoning=30, cache_read=40)


@pytest.mark.parametrize("model", ["openrouter/openai/gpt-4o", "local/m"])
@pytest.mark.parametrize("cost", [0.0123, 0.0])
async def test_the_providers_own_figure_wins(bench, model, cost):
    usage = (await bench.ask(model, Answer("Yes", cost=cost))).usage
    assert usage.cost == Cost(amount=cost, source="reported")


async def test_a_key_of_ones_own_at_openrouter_adds_the_upstream_bill(bench):
    response = counted(cost=0.25, is_byok=True, cost_details={"upstream_inference_cost": 5})
    assert (await bench.ask("qwen/qwen3", response)).usage.cost.amount == 5.25


@pytest.mark.parametrize(
    ("model", "response"),
    [
        *((model, Answer("Yes", usage=False)) for model in MODELS.values()),
        ("openai/unheard-of", Answer("Yes")),
        ("openrouter/openrouter/auto", Answer("Yes")),
        ("openai/gpt-4o", counted(prompt_tokens=0, completion_tokens=0)),
        ("openai/gpt-4o", counted(prompt_tokens=9, cost=-1)),
        (
            "openai/gpt-4o",
            counted(prompt_tokens=9, completion_tokens=1, prompt_cache_hit_tokens=99),
        ),
    ],
)
async def test_a_cost_that_is_not_known_is_never_zero(bench, model, response):
    reply = await bench.ask(model, response)
    assert (reply.text, reply.usage.cost) == ("Yes", Cost(amount=None, source="unknown"))


@pytest.mark.parametrize("response", [Answer("Yes"), error(500), Raw(abort=True)])
async def test_an_unpriced_added_provider_is_free_whatever_happens(bench, response):
    assert (await bench.gateway.route("local/m")).price == Price(input=0, output=0)
    assert (await bench.ask("local/m", response)).usage.cost == Cost(amount=0, source="free")


async def test_an_added_provider_is_billed_at_its_configured_price(bench):
    answer = Answer("Yes", input_tokens=1000, output_tokens=100)
    bench.configure(input_price=2, output_price=10)
    assert (await bench.gateway.route("local/m")).price == Price(input=2, output=10)
    assert (await bench.ask("local/m", answer)).usage.cost == Cost(amount=0.003, source="estimated")
    bench.configure(input_price=2)
    assert (await bench.gateway.route("local/m")).price is None
    assert (await bench.ask("local/m", answer)).usage.cost == Cost()


async def test_a_silently_cut_prompt_shows_in_the_count(bench):
    reply = await bench.ask("local/m", Answer("Yes", input_tokens=2048), prefix="word " * 20_000)
    assert reply.usage.tokens.input == 2048


def test_deepseek_is_priced_by_the_hour_of_the_call():
    endpoint = Directory({}, {"DEEPSEEK_API_KEY": KEY}).named("deepseek")
    stream = Stream(tokens=Tokens(input=1_000_000), tokens_final=True)
    hours = [datetime(2026, 1, 5, hour, tzinfo=UTC) for hour in (12, 20)]
    usages = [usage_of(endpoint, "deepseek-chat", stream, turned_away=False, at=at) for at in hours]
    assert [usage.cost.amount for usage in usages] == [0.27, 0.135]


@pytest.mark.parametrize(
    ("model", "price"),
    [
        ("openai/gpt-4o", Price(input=2.5, output=10)),
        ("anthropic/claude-sonnet-4-5", Price(input=7.5, output=22.5)),  # top tier, cache write
        ("deepseek/deepseek-chat", Price(input=0.27, output=1.1)),  # peak hours
        ("openai/unheard-of", None),
    ],
)
async def test_a_route_has_the_dearest_rates(bench, model, price):
    assert (await bench.gateway.route(model, validate=False)).price == price


async def test_openrouters_list_outranks_the_price_table(bench, server):
    base = {"prompt": "0.000001", "completion": "0.000002"}
    tier = {"input_cache_write": "0.000004", "completion": "0.000009"}
    server.models = {
        "openai/gpt-4o": {"pricing": base | {"overrides": [tier]}},
        "openai/gpt-4o-mini": {"pricing": {"prompt": "-1", "completion": "-1"}},
        "a/b:free": {"pricing": {"prompt": "0", "completion": "0"}},
    }
    routes = [await bench.gateway.route(f"openrouter/{name}") for name in server.models]
    expected = [Price(input=4, output=9), None, Price(input=0, output=0)]
    assert [route.price for route in routes] == expected


@pytest.mark.parametrize("model", ["openrouter/new/model", "local/new/model"])
async def test_a_price_that_only_the_list_has_is_billed(bench, server, model):
    server.models = {"new/model": {"pricing": {"prompt": "0.000002", "completion": "0.00001"}}}
    server.script = lambda _: Answer("Yes", input_tokens=1000, output_tokens=100)
    reply = await bench.gateway.call(*call(await bench.gateway.route(model)), Progress())
    assert reply.usage.cost == Cost(amount=0.003, source="estimated")
