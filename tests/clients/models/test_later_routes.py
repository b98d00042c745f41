"""Where a run that goes on sends its calls, once the keys or the providers have changed."""

import asyncio

import pytest

from council import Council, CouncilError
from tests.support.chatting import chat, chat_id
from tests.support.holding import held
from tests.support.panel import refusal
from tests.support.vendors import KEY, configure
from tests.support.world import MODELS, wait_for

GPT = "openai/gpt-5.5"
REFUSED = "your own openai"


def servers(world, *names):
    return "".join(f'[providers.{name}]\nurl = "{world.server.url}/v1"\n' for name in ("p", *names))


@pytest.fixture(autouse=True)
def _more_models(world, vendors, monkeypatch):
    more = ["gpt-5.5", GPT, "anthropic/claude-sonnet-5.5", "claude-sonnet-5-5"]
    monkeypatch.setattr(world.server, "models", [*MODELS, *more])
    world.set(OPENROUTER_API_KEY=KEY)


def lose_a_ballot(world, seat, model, times=1):
    world.panel.once(model, "judge", *[refusal(403, "No.")] * times)
    assert world.review(bench=["--models", f"{seat},p/bob", "--chair", "p/chief"]).code == 2


@pytest.mark.parametrize("relay", [[], ["openrouter"]])
def test_your_own_servers_model_is_never_retried_elsewhere(world, vendors, relay):
    configure(servers(world, "openai", *relay))
    lose_a_ballot(world, GPT, "gpt-5.5")
    world.cli("provider", "remove", "openai")
    assert REFUSED in world.cli("retry", "last").err and vendors.requests == []


def test_a_retry_stays_on_your_own_relay_though_a_key_has_come(world, vendors):
    configure(servers(world, "openrouter"))
    lose_a_ballot(world, "sonnet", "anthropic/claude-sonnet-5.5")
    world.set(ANTHROPIC_API_KEY=KEY)
    assert world.cli("retry", "last").code == 0 and vendors.requests == []


def test_a_retry_says_that_a_model_has_another_provider(world):
    world.set(ANTHROPIC_API_KEY=KEY)
    lose_a_ballot(world, "sonnet", "claude-sonnet-5-5")
    world.unset("ANTHROPIC_API_KEY")
    retried = world.cli("retry", "last", "--json")
    assert retried.code == 0 and "another provider" in retried.loss("rerouted")["why"]


def test_every_later_retry_says_that_a_model_has_another_provider(world):
    world.set(ANTHROPIC_API_KEY=KEY)
    lose_a_ballot(world, "sonnet", "bob", times=2)
    world.unset("ANTHROPIC_API_KEY")
    for code in (2, 0):
        retried = world.cli("retry", "last", "--json")
        assert retried.code == code and "another provider" in retried.loss("rerouted")["why"]


def test_nothing_that_goes_on_from_a_review_leaves_your_own_server(world, vendors):
    async def next_round():
        async with Council() as council:
            await council.next_round(await council.attach(run))

    configure(servers(world, "openai"))
    run = world.review(bench=["--models", "p/ada,p/bob", "--chair", GPT]).json["runId"]
    about = chat_id(chat(world, [], run))
    world.cli("provider", "remove", "openai")
    assert REFUSED in world.cli("continue", run, "Why?").err
    assert REFUSED in chat(world, ["Why?"], run).err and REFUSED in chat(world, ["Why?"], about).err
    (world.path / "plan.md").write_text("Another plan.\n")
    with pytest.raises(CouncilError, match=REFUSED):
        asyncio.run(next_round())
    assert vendors.requests == []


def test_a_chat_leaves_your_own_server_only_for_another_name(world, vendors):
    configure(servers(world, "openai"))
    first = chat_id(
        chat(world, [f"/model {GPT}", "One", "/model p/bob", "Two"], "--model", "p/ada")
    )
    world.cli("provider", "remove", "openai")
    for _ in range(2):
        assert REFUSED in chat(world, [f"/model {GPT}", "Three"], first).err
    assert vendors.requests == []
    assert chat(world, [f"/model openrouter/{GPT}", "Four"], first).code == 0 and vendors.requests


def test_a_run_keeps_its_routes_though_temporal_has_lost_it(lone_world, vendors):
    world = lone_world
    configure(servers(world, "openrouter"))
    gate = held(world, "bob", "review")
    process = world.spawn("run", "plan.md", "--models", "sonnet,p/bob", "--chair", "p/chief")
    wait_for(lambda: len(world.calls()) == 2 and world.receipts() == 1)
    process.kill()
    world.finish(process)
    gate.set()
    world.cli("engine", "stop", "--force")
    for file in (world.home / "engine").glob("temporal.db*"):
        file.unlink()
    world.set(ANTHROPIC_API_KEY=KEY)
    assert world.cli("resume", "last").code == 0 and vendors.requests == []


@pytest.mark.parametrize("seating", [f"/model {GPT}", f"/council {GPT},p/bob"])
def test_a_chat_keeps_to_your_own_server_however_the_model_was_seated(world, vendors, seating):
    configure(servers(world, "openai"))
    first = chat_id(chat(world, ["One", seating], "--model", "p/ada"))
    world.cli("provider", "remove", "openai")
    for lines in ([f"/council {GPT},p/bob"], [f"/model {GPT}", "Two"]):
        assert REFUSED in chat(world, lines, first).err
    assert vendors.requests == []


def test_a_retry_has_no_note_on_a_chair_that_it_replaces(world):
    world.set(ANTHROPIC_API_KEY=KEY)
    world.panel.once("bob", "judge", *[refusal(403, "No.")] * 3)
    world.review(bench=["--models", "p/ada,p/bob", "--chair", "sonnet"])
    world.unset("ANTHROPIC_API_KEY")
    assert all(world.cli("retry", "last", "--json").loss("rerouted") for _ in range(2))
    assert "rerouted" not in world.cli("retry", "last", "--json", "--chair", "p/chief").out


def test_a_relay_is_left_neither_for_a_flag_nor_when_it_is_gone(world, vendors):
    configure(servers(world, "openrouter"))
    world.unset("OPENROUTER_API_KEY")
    lose_a_ballot(world, "sonnet", "anthropic/claude-sonnet-5.5")
    world.set(ANTHROPIC_API_KEY=KEY)
    said = "your own openrouter, and now it would go to the hosted anthropic"
    assert said in world.cli("retry", "last", "--gateway", "direct").err
    world.cli("provider", "remove", "openrouter")
    refused = world.cli("retry", "last", "--json").json["error"]
    assert said in refused["message"] and refused["code"] == "BAD_MODEL" and not vendors.requests


@pytest.fixture
def worker(world, hire):
    def start(name, *own, **variables):
        (home := world.path / name).mkdir()
        (home / "config.toml").write_text(servers(world, *own))
        hired = hire(COUNCIL_HOME=str(home), **variables)
        wait_for(lambda: hired.probe("/readyz")[0] == 200)

    return start


@pytest.mark.parametrize("seat", [GPT, "anthropic/claude-sonnet-5-5", "mine/ada"])
def test_a_fleet_leaves_a_retry_to_the_worker_with_your_own_server(world, vendors, worker, seat):
    worker("first", seat.partition("/")[0])
    lose_a_ballot(world, seat, "bob")
    run = world.cli("status", "last", "--json").json["runId"]
    worker("second", **{"ANTHROPIC_API_KEY": KEY} if "anthropic" in seat else {})
    assert [world.cli("retry", run).code for _ in range(4)] == [0] * 4 and vendors.requests == []


def test_a_fleets_dry_run_takes_nothing_from_the_run_that_has_its_id(world, worker):
    worker("first")
    name = world.name()
    assert world.review("--run-id", name).code == 0
    bench = ["--models", "p/ada,p/dee", "--chair", "p/chief"]
    planned = world.review("--run-id", name, "--dry-run", bench=bench).json
    assert [route["model"] for route in planned["routes"]][:3] == ["p/ada", "p/dee", "p/chief"]


@pytest.mark.parametrize(
    ("first", "later"),
    [("mine", GPT), (GPT, "mine"), (GPT, "gpt"), (GPT, "ours"), (GPT, "OpenAI/gpt-5.5")],
)
def test_a_chat_keeps_to_your_own_server_under_a_models_other_name(world, vendors, first, later):
    configure(servers(world, "openai") + f'[aliases]\nmine = "{GPT}"\nours = "mine"\n')
    del vendors.openrouter["openai/gpt-6.2-sol"]
    thread = chat_id(chat(world, ["One"], "--model", first))
    world.cli("provider", "remove", "openai")
    for lines in ([f"/council {later},p/bob"], [f"/model {later}", "Two"]):
        assert REFUSED in chat(world, lines, thread).err
    assert vendors.requests == []


@pytest.mark.parametrize("failing", [[], ["gpt-5.5", "bob"]])
def test_a_chat_keeps_to_your_own_server_though_its_council_is_deleted(world, vendors, failing):
    configure(servers(world, "openai"))
    for model in failing:
        world.panel.once(model, "review", refusal(403, "No."))
    thread = chat_id(chat(world, ["One", f"/council {GPT},p/bob"], "--model", "p/ada"))
    assert world.cli("delete", "last").code == 0
    world.cli("provider", "remove", "openai")
    assert REFUSED in chat(world, [f"/model {GPT}", "Two"], thread).err
    assert vendors.requests == []


def test_a_chat_keeps_to_your_own_relay_under_a_models_other_name(world, vendors):
    configure(servers(world, "openrouter"))
    thread = chat_id(chat(world, ["One"], "--model", "sonnet"))
    world.cli("provider", "remove", "openrouter")
    for name in ("claude", "anthropic/claude-sonnet-5.5"):
        assert "your own openrouter" in chat(world, [f"/model {name}", "Two"], thread).err
    assert vendors.requests == []


@pytest.mark.parametrize("ending", ["", "-20260101", "@20260101", "-latest", ":latest"])
def test_a_model_is_known_under_its_makers_other_spelling(world, vendors, monkeypatch, ending):
    own = f"claude-sonnet-5-5{ending}"
    monkeypatch.setattr(world.server, "models", [own])
    configure(servers(world, "anthropic"))
    thread = chat_id(chat(world, ["One"], "--model", f"anthropic/{own}"))
    world.cli("provider", "remove", "anthropic")
    assert "your own anthropic" in chat(world, ["/model anthropic/claude-sonnet-5.5"], thread).err


@pytest.mark.parametrize("later", ["gpt", f"openrouter/{GPT}"])
def test_a_chat_may_move_to_another_model_or_to_openrouter_by_name(world, vendors, later):
    configure(servers(world, "openai"))
    thread = chat_id(chat(world, ["One"], "--model", GPT))
    world.cli("provider", "remove", "openai")
    assert chat(world, [f"/model {later}", "Two"], thread).code == 0 and vendors.requests


@pytest.mark.parametrize(("provider", "code"), [("theirs", 1), ("openai", 0)])
def test_a_council_reaches_a_cloud_only_under_your_servers_own_name(world, provider, code):
    configure(servers(world, "openai") + f'[aliases]\nmine = "{GPT}"\n')
    thread = chat_id(chat(world, ["One"], "--model", "mine"))
    cloud = 'deployments = {"gpt-5.5" = "gpt-5"}\n'
    configure(servers(world, provider) + f'{cloud}[aliases]\nmine = "{provider}/gpt-5.5"\n')
    result = chat(world, ["/council mine,p/bob"], thread)
    assert (result.code, REFUSED in result.err) == (code, bool(code))
