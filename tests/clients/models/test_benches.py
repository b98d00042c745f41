import asyncio
from contextlib import aclosing

import pytest

from council.activities.preflight import preflight
from council.activities.providers.gateway import Gateway
from council.clients.api.council import Council
from council.clients.models.bench import choose_bench
from council.clients.orders import Review
from council.clients.scripted.server import Answer, ScriptedServer
from council.rules.models.presets import EMBEDDED
from council.schemas.config import ProviderConfig
from council.schemas.events import RunStarted
from tests.support.panel import usual
from tests.support.vendors import ANTHROPIC, KEY, OPENROUTER, configure, discover

SONNET, GPT, GEMINI = (
    "anthropic/claude-sonnet-5.5",
    "openai/gpt-6.2-sol",
    "google/gemini-3.1-pro-preview",
)


def plan(world, *flags):
    return world.cli("run", "plan.md", "--dry-run", "--json", *flags)


def bench(world, *flags):
    result = plan(world, *flags)
    assert result.code == 0, result.out
    return [seat["alias"] for seat in result.json["seats"]], result.json["chair"]


def routes(result):
    return {r["model"]: f"{r['provider']}/{r['modelId']}" for r in result.json["routes"]}


def test_one_key_and_no_flag_reach_a_verdict(world, vendors):
    world.set(OPENROUTER_API_KEY=KEY)
    result = world.cli("run", "plan.md", "--json")
    assert result.code == 0, result.err
    assert f"Bench (auto): {SONNET}, {GPT}, {GEMINI}; chair deepseek/deepseek-v4-pro" in result.err
    assert result.err.index("Estimated cost: $0.0") < result.err.index("started")
    assert {request.model for request in vendors.requests} <= set(OPENROUTER)
    assert len(vendors.listings) == 1


def test_a_run_keeps_its_aliases_and_records_who_answered(world, vendors):
    world.set(OPENROUTER_API_KEY=KEY)
    configure('[aliases]\nsonnet = "anthropic/claude-sonnet-4.5"\nboss = "opus"')
    result = world.review(bench=["--models", "sonnet,gpt", "--chair", "boss"])
    assert result.code == 0, result.err
    assert {(leg["seat"], leg["resolvedModel"]) for leg in result.json["legs"]} == {
        ("sonnet", "anthropic/claude-sonnet-4.5"),
        ("gpt", GPT),
        ("chair", "anthropic/claude-opus-5.5"),
    }
    assert result.err.count("shadows the built-in") == 1
    assert "Estimated" not in result.err


@pytest.mark.parametrize("target", [SONNET, f"openrouter/{SONNET}", "anthropic/claude-sonnet-*"])
def test_an_alias_that_agrees_with_the_built_in_one_passes_in_silence(user, target):
    user.set(OPENROUTER_API_KEY=KEY)
    configure(f'[aliases]\nsonnet = "{target}"')
    result = plan(user, "--models", "sonnet,gpt", "--chair", "opus")
    assert (result.code, result.err) == (0, "")


@pytest.mark.parametrize(
    ("preset", "seats", "chair"),
    [
        ("frontier", "anthropic/claude-opus-5.5 openai/gpt-6.3-astra " + GEMINI, "x-ai/grok-4.7"),
        (
            "budget",
            "google/gemini-3.8-flash openai/gpt-6-luna anthropic/claude-haiku-5.5",
            "deepseek/deepseek-v4.1-flash",
        ),
        (
            "free",
            "openrouter/qwen/qwen4-35b:free openrouter/z-ai/glm-5:free "
            "openrouter/moonshotai/kimi-k2.6:free",
            "openrouter/qwen/qwen3-coder:free",
        ),
    ],
)
def test_presets_come_from_the_catalogue_one_a_vendor(user, preset, seats, chair):
    user.set(OPENROUTER_API_KEY=KEY)
    assert bench(user, "--council", preset) == (seats.split(), chair)


def test_one_vendor_is_enough(user):
    user.set(ANTHROPIC_API_KEY=KEY)
    assert bench(user) == (
        ["anthropic/claude-sonnet-5-5", "anthropic/claude-opus-5-5"],
        "anthropic/claude-haiku-4-5-20251001",
    )


def test_the_gateway_comes_from_the_flag_then_the_config(user):
    user.set(ANTHROPIC_API_KEY=KEY, OPENROUTER_API_KEY=KEY)
    named = ["--models", "sonnet,haiku", "--chair", "opus"]
    assert routes(plan(user, *named))["sonnet"] == "anthropic/claude-sonnet-5-5"
    configure('gateway = "openrouter"')
    assert routes(plan(user, *named))["sonnet"] == f"openrouter/{SONNET}"
    direct = ["--gateway", "direct"]
    assert routes(plan(user, *named, *direct))["sonnet"] == "anthropic/claude-sonnet-5-5"
    refused = plan(user, "--models", "sonnet,gpt", "--chair", "opus", *direct).json["error"]
    assert refused["code"] == "MISSING_KEY"
    assert "OPENAI_API_KEY" in refused["hint"]
    assert "OPENROUTER" not in refused["hint"]


def test_a_picked_bench_makes_room_for_what_was_named(user):
    user.set(OPENROUTER_API_KEY=KEY)
    assert bench(user, "--chair", "sonnet") == ([GPT, GEMINI, "deepseek/deepseek-v4-pro"], "sonnet")
    assert bench(user, "--critic", "gpt")[0] == [SONNET, GEMINI, "gpt"]
    assert len(bench(user, "--lenses", "a,b,c,d,e,f")[0]) == 6
    assert bench(user, "--models", "sonnet,gemini")[1] == GPT


def test_a_private_or_free_bench_never_gets_a_chair_of_another_kind(user):
    user.set(OPENROUTER_API_KEY=KEY)
    user.provide()
    assert bench(user, "--models", "p/ada,p/bob")[1] == "p/cyd"
    free = "qwen/qwen4-35b:free,qwen/qwen3-coder:free"
    assert bench(user, "--models", free)[1] == "openrouter/z-ai/glm-5:free"


def test_an_alias_cannot_put_the_chair_on_the_bench(user):
    user.set(OPENROUTER_API_KEY=KEY)
    error = plan(user, "--models", "sonnet,gpt", "--chair", SONNET).json["error"]
    assert f"The chair {SONNET} is the same model as sonnet" in error["message"]


def test_the_configured_default_wins_over_picking(user):
    user.set(OPENROUTER_API_KEY=KEY)
    configure('council = "mine"\nchair = "grok"\n[presets.mine]\nmodels = ["gpt", "haiku"]')
    assert bench(user) == (["gpt", "haiku"], "grok")
    assert bench(user, "--models", "grok,gpt")[1] == SONNET
    assert bench(user, "--council", "free")[1].endswith(":free")


def test_local_servers_are_found_without_being_added(user, vendors):
    listed = ["nomic-embed-text", "qwen3:8b", "qwen3:4b", "kimi-k3:cloud", "gemma4:e4b", "phi4"]
    with ScriptedServer(user.panel, listed) as ollama:
        discover(user, vendors.url, ollama=ollama.url.removeprefix("http://"))
        seats = ["ollama/qwen3:8b", "ollama/gemma4:e4b", "ollama/phi4"]
        assert bench(user) == bench(user, "--council", "local") == (seats, "ollama/qwen3:4b")
        user.set(COUNCIL_DISCOVER="0")
        asked = len(ollama.listings)
        assert plan(user).json["error"]["code"] == "MISSING_KEY"
        assert len(ollama.listings) == asked


def test_a_lone_model_holds_a_council_and_says_so(world):
    configure("")
    with ScriptedServer(world.panel, ["ada"]) as vllm:
        discover(world, vllm.url, vllm=f"{vllm.url}/v1")
        result = world.cli("run", "plan.md", "--json")
    assert result.code == 0, result.err
    assert result.loss("one-model")["what"] == "ada holds every seat and the chair"


def test_a_named_bench_asks_for_nothing_but_its_own_list(user, vendors):
    user.set(OPENROUTER_API_KEY=KEY)
    user.provide()
    discover(user, vendors.url, ollama=vendors.url)
    assert user.review("--dry-run").code == 0
    assert (len(user.server.listings), vendors.listings) == (1, [])


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        ([], {}, "--council embedded"),
        ([], {"ANTHROPIC_API_KEY": "sk-wrong-0123456789"}, "Bad key [masked]"),
        ([], {"TEMPORAL_ADDRESS": "unused.invalid:1"}, "Give --models and --chair"),
        (["--models", "a/b,c/d"], {"TEMPORAL_ADDRESS": "unused.invalid:1"}, "Give --chair"),
        (["--council", "embedded"], {"TEMPORAL_ADDRESS": "unused.invalid:1"}, "embedded engine"),
        (["--council", "free"], {}, "council key openrouter"),
        (["--council", "local"], {}, "No local server"),
        (["--council", "budgte"], {}, "Did you mean budget?"),
        (["--council", "free", "--models", "a/b"], {}, "exclude each other"),
        (["--models", "sonet,sonet", "--chair", "sonet2"], {}, "Did you mean sonnet?"),
        (["--models", "qwen,gpt"], {"OPENROUTER_API_KEY": KEY}, "openrouter lists none"),
    ],
)
def test_refusals_say_what_to_do(user, flags, env, words):
    user.set(**env)
    result = user.cli("run", "plan.md", *flags)
    assert result.code == 1
    assert words in result.err


async def test_with_nothing_found_a_person_is_offered_the_embedded_council(user):
    asked = []
    async with Council(confirm=lambda question: not asked.append(question)) as council:
        order = await choose_bench(council.session, Review(files="plan.md"))
    assert len(asked) == 1
    assert [*order.models, order.chair] == list(EMBEDDED)
    assert order.options.aliases == EMBEDDED


async def test_a_relays_list_that_was_seen_earlier_does_not_move_the_bench(user, vendors):
    relay = f'[providers.openrouter]\nurl = "{vendors.url}/v1"\ncloud = "gateway"'
    configure(f'[providers.home]\nurl = "{user.server.url}/v1"\n{relay}')
    async with Council() as council:
        orders = [await choose_bench(council.session, Review(files="plan.md")) for _ in range(2)]
    assert {name.partition("/")[0] for order in orders for name in order.models} == {"home"}


def test_other_protocols_pick_as_many_as_they_usually_seat(user):
    user.set(OPENROUTER_API_KEY=KEY)

    def picked(*command):
        result = user.cli(*command, "--dry-run", "--json").json
        return {seat["alias"] for seat in result["seats"]}, result["chair"] or None

    assert picked("ask", "Why?") == ({SONNET}, None)
    assert picked("fanout", "--prompt", "Why?") == ({SONNET, GPT, GEMINI}, None)
    assert picked("decide", "Which database?") == ({SONNET, GPT}, GEMINI)
    assert picked("decide", "Which database?", "--models", "haiku") == ({"haiku"}, "haiku")


def test_a_retry_pays_no_seat_again_when_its_family_has_moved_on(world, vendors):
    world.set(OPENROUTER_API_KEY=KEY)
    assert world.review(bench=["--models", "grok,gpt", "--chair", "opus"]).code == 0
    vendors.openrouter["x-ai/grok-5"] = {}
    world.cli("models", "--refresh")
    paid = len(vendors.requests)
    result = world.cli("retry", "last", "--chair", "haiku", "--json")
    assert result.code == 0, result.out
    assert [request.model for request in vendors.requests[paid:]] == ["anthropic/claude-haiku-5.5"]


@pytest.fixture
def new_sonnet(user, monkeypatch):
    """A model that Anthropic lists and the price table lacks."""
    monkeypatch.setitem(ANTHROPIC, "claude-sonnet-9-1", {})
    user.set(ANTHROPIC_API_KEY=KEY)
    return "anthropic/claude-sonnet-9-1"


@pytest.mark.parametrize(("config", "flags"), [("", ["--max-cost", "9"]), ("max_cost = 9", [])])
def test_under_a_ceiling_only_priced_models_are_picked(user, new_sonnet, config, flags):
    assert new_sonnet in bench(user)[0]
    configure(config)
    result = plan(user, *flags)
    assert all(route["price"] for route in result.json["routes"])
    assert new_sonnet in result.err and new_sonnet not in routes(result)
    chaired = plan(user, "--models", "opus,haiku", *flags)
    assert all(route["price"] for route in chaired.json["routes"])


def test_with_no_priced_model_a_ceiling_refuses_to_pick(user, new_sonnet, monkeypatch):
    for name in set(ANTHROPIC) - {"claude-sonnet-9-1"}:
        monkeypatch.delitem(ANTHROPIC, name)
    refused = plan(user, "--max-cost", "9").json["error"]
    assert refused["code"] == "BAD_MODEL" and "[prices]" in refused["hint"]


def test_openrouters_list_prices_a_vendors_own_new_model(user, vendors, new_sonnet):
    vendors.openrouter["anthropic/claude-sonnet-9.1"] = OPENROUTER["anthropic/claude-sonnet-4.5"]
    user.set(OPENROUTER_API_KEY=KEY)
    for flags in (["--models", "sonnet,haiku", "--chair", "opus"], ["--max-cost", "9"]):
        found = {r["modelId"]: r["price"] for r in plan(user, *flags).json["routes"]}
        assert found["claude-sonnet-9-1"] == {"input": 3, "output": 3}


def test_the_key_of_your_own_openrouter_stays_with_it(user, vendors, new_sonnet):
    user.set(OPENROUTER_API_KEY="relay-key-0123456789")
    vendors.openrouter["anthropic/claude-sonnet-9.1"] = OPENROUTER["anthropic/claude-sonnet-4.5"]
    configure(
        f'[providers.openrouter]\nurl = "{user.server.url}/v1"\nkey_env = "OPENROUTER_API_KEY"'
    )
    found = plan(user, "--models", f"{new_sonnet},haiku", "--chair", "opus").json["routes"]
    assert {r["model"]: r["price"] for r in found}[new_sonnet] == {"input": 3, "output": 3}
    assert not any("relay-key" in str(each.headers) for each in vendors.listings)


def test_your_own_openrouter_and_the_real_one_keep_their_own_lists(user, vendors, new_sonnet):
    user.set(OPENROUTER_API_KEY=KEY)
    vendors.openrouter["anthropic/claude-sonnet-9.1"] = OPENROUTER["anthropic/claude-sonnet-4.5"]
    user.server.models = {"x-ai/grok-4.7": {"pricing": {"prompt": "1e-4", "completion": "1e-4"}}}
    configure(f'[providers.openrouter]\nurl = "{user.server.url}/v1"')
    grok = "openrouter/x-ai/grok-4.7"
    found = plan(user, "--models", f"{new_sonnet},{grok}", "--chair", "opus").json["routes"]
    prices = {route["model"]: route["price"] for route in found}
    assert [prices[new_sonnet], prices[grok]] == [{"input": n, "output": n} for n in (3, 100)]


def test_a_relay_that_stands_for_openrouter_gets_its_key(user, vendors, new_sonnet):
    user.set(OPENROUTER_API_KEY=KEY)
    configure(f'[providers.openrouter]\nurl = "{vendors.url}/v1"\nkey_env = "OPENROUTER_API_KEY"')
    assert plan(user, "--models", f"{new_sonnet},haiku", "--chair", "opus").code == 0
    asked = [each for each in vendors.listings if each.wire != "anthropic"]
    assert {each.headers.get("authorization") for each in asked} == {f"Bearer {KEY}"}


def test_a_price_counts_with_its_provider_in_capitals(user, new_sonnet):
    configure('[prices]\n"Anthropic/claude-sonnet-9-1" = { input = 7, output = 9 }')
    prices = {route["model"]: route["price"] for route in plan(user).json["routes"]}
    assert prices[new_sonnet]["output"] == 9


def test_the_price_of_your_own_server_is_not_the_vendors_of_that_name(user):
    user.set(GEMINI_API_KEY=KEY)
    configure(
        f'[providers.gemini]\nurl = "{user.server.url}/v1"\n'
        '[prices]\n"gemini/ada" = { input = 7, output = 9 }'
    )
    bench = ["--models", "gemini/ada,google/ada", "--chair", "gemini/chief"]
    prices = {route["model"]: route["price"] for route in plan(user, *bench).json["routes"]}
    assert (prices["gemini/ada"]["output"], prices["google/ada"]) == (9, None)


@pytest.mark.parametrize(
    ("priced", "seated"),
    [
        ("p/ada", "p/ada"),
        ("p/ada", "p/ada:latest"),
        ("p/ada:latest", "p/ada"),
        ("p/bob-newest", "p/bob-newest"),
        ("p/bob-2411", "p/bob-newest"),
        ("anthropic/claude-haiku-4-5-20251001", "anthropic/claude-haiku-4-5"),
    ],
)
def test_a_price_bounds_and_bills_a_model_under_each_of_its_ids(world, vendors, priced, seated):
    world.server.models = {"ada:latest": {}, "bob-2411": {"aliases": ["bob-newest"]}}
    world.set(ANTHROPIC_API_KEY=KEY)
    configure(
        f'[providers.p]\nurl = "{world.server.url}/v1"\ninput_price = 1\noutput_price = 1\n'
        f'[prices]\n"{priced}" = {{ input = 0, output = 100 }}'
    )
    world.panel.usual = lambda call: Answer(usual(call), output_tokens=2000)
    ask = ["ask", "Why?", "--models", seated, "--json"]
    assert (world.cli(*ask, "--max-cost", "0.05").code, world.calls() + vendors.requests) == (1, [])
    assert world.cli(*ask).json["usage"]["amount"] == 0.2


@pytest.mark.parametrize("name", ["ollama/llama3", "Ollama/llama3", "Codex/gpt-5"])
def test_a_local_server_or_an_agent_is_never_looked_for_on_openrouter(world, vendors, name):
    world.set(OPENROUTER_API_KEY=KEY)
    vendors.down = True  # or its list would refuse the name
    refused = world.cli("ask", "Why?", "--models", name, "--json").json["error"]
    assert (refused["code"], vendors.requests) == ("MISSING_KEY", [])


@pytest.mark.parametrize(
    ("spare", "sits"), [("near/spare", True), ("far/spare", False), ("p/spare:cloud", False)]
)
async def test_the_ledgers_chair_takes_nothing_away_from_a_local_bench(world, spare, sits):
    await asyncio.to_thread(world.finish, world.spawn("ask", "Why?", "--model", "p/ada"))
    ((body,),) = world.sql("SELECT body FROM events WHERE kind = 'run-started'")
    request = RunStarted.model_validate_json(body).request
    options = request.options.model_copy(update={"validate_models": False})
    request = request.model_copy(update={"ledger_chair": spare, "options": options})
    urls = {
        "p": world.server.url,
        "near": world.server.url,
        "far": "https://models.example.invalid",
    }
    servers = {name: ProviderConfig(url=f"{url}/v1") for name, url in urls.items()}
    async with aclosing(Gateway(servers, {"COUNCIL_DISCOVER": "0"})) as gateway:
        assert (spare in (await preflight(gateway, request)).routes) == sits


def test_the_users_price_seats_and_bills_a_model(user, vendors, new_sonnet):
    configure(f'[prices]\n"{new_sonnet}" = {{ input = 0, output = 10 }}')
    user.panel.always("*", "*", lambda request: Answer(usual(request), output_tokens=1000))
    result = user.cli("run", "plan.md", "--max-cost", "20", "--json")
    assert (result.code, result.json["usage"]["unknownCalls"]) == (0, 0)
    legs = [leg for leg in result.json["legs"] if leg["seat"] == new_sonnet]
    assert [leg["usage"]["amount"] for leg in legs] == [0.01, 0.01]
