"""What needs no real CLI: finding one, who may seat it, what it is given, and what it costs."""

import asyncio
import os
import sys
from contextlib import aclosing, suppress

import httpx
import psutil
import pytest

from council.activities.preflight import callable_providers, preflight
from council.activities.providers.agents.installed import Installed
from council.activities.providers.agents.process import Runner
from council.activities.providers.agents.tool_server import serving
from council.activities.providers.backend import Progress
from council.activities.providers.gateway import Gateway
from council.rules.money.spend import format_spend, total
from council.schemas.calls import CallSettings, ModelSettings
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.events import RunStarted
from council.schemas.messages import Message
from council.schemas.usage import Cost, Usage
from council.worker.config.settings import Settings
from tests.support.repository import shop
from tests.support.world import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def program(tmp_path_factory):
    """Stands where a CLI would, and leaves a mark if it is run."""
    path = tmp_path_factory.mktemp("bin") / "codex"
    path.write_text('#!/bin/sh\n: > "$0.ran"\necho Broken. >&2\nexit 3\n')
    path.chmod(0o755)
    return path


def test_setup_and_doctor_tell_of_it_but_nothing_runs_or_picks_it(world, program):
    world.set(COUNCIL_CODEX_BIN=program, COUNCIL_CLAUDE_CODE_BIN="claude")
    assert world.cli("setup", "--json").json["agents"] == {"codex": str(program)}
    assert "codex/MODEL" in world.cli("setup").out
    checks = [c for c in world.cli("doctor", "--json").json["checks"] if c["area"] == "agents"]
    assert [check["status"] for check in checks] == ["warn", "ok"]
    assert "full path" in checks[0]["remedy"] and str(program) in checks[1]["what"]
    routes = world.review("--dry-run", bench=[]).json["routes"]
    assert {route["provider"] for route in routes} == {"p"}
    plan = world.cli("ask", "Why?", "--model", "codex/any", "--dry-run")
    assert "Cost: unknown" in plan.out and "$0" not in plan.out + plan.err
    assert not program.with_suffix(".ran").exists()


def test_the_teams_file_cannot_seat_one(world, program):
    world.set(COUNCIL_CODEX_BIN=program)
    shop(world.path, **{".council.toml": 'models = ["codex/a", "p/bob"]\nchair = "p/chief"\n'})
    result = world.cli("run", "--diff", "--dry-run", "--json")
    assert {route["provider"] for route in result.json["routes"]} == {"p"}
    assert "only you can seat an agent CLI" in result.loss("team-settings")["effect"]


async def test_the_ledger_never_offers_one_as_a_spare_chair(world, program):
    world.set(COUNCIL_CODEX_BIN=program)
    await asyncio.to_thread(world.finish, world.spawn("ask", "Why?", "--model", "p/ada"))
    ((body,),) = world.sql("SELECT body FROM events WHERE kind = 'run-started'")
    request, settings = RunStarted.model_validate_json(body).request, Settings.load()
    async with aclosing(Gateway(settings.config().providers, settings.env)) as gateway:
        for spare, sits in (("p/spare", True), ("codex/a", False)):
            bench = await preflight(gateway, request.model_copy(update={"ledger_chair": spare}))
            assert (spare in bench.routes) == sits
        assert "codex" in callable_providers(gateway)


async def test_names_and_places(program, monkeypatch):
    env = {"PATH": str(program.parent), "COUNCIL_DISCOVER": "0"}
    async with aclosing(Gateway({}, env)) as gateway:
        route = await gateway.route("mine", aliases={"mine": "codex/gpt-6"})
        assert (route.provider, route.model_id, route.sees_pictures) == ("codex", "gpt-6", True)
        for name in ("codex/", "codex/--yolo", "codex/gpt-*"):
            with pytest.raises(CouncilError, match="names no model"):
                await gateway.route(name)
        with pytest.raises(CouncilError, match="npm install -g @anthropic-ai/claude-code"):
            await gateway.route("claude-code/opus")
    async with aclosing(Gateway({"codex": ProviderConfig(url="http://x.invalid")}, env)) as added:
        assert not (await added.route("codex/gpt-6", validate=False)).hosted
        assert added.agents.found() == {}
    monkeypatch.chdir(program.parent)
    assert Installed({}, {"PATH": ".:"}).found() == {}


def test_it_gets_its_own_variables_and_none_of_our_keys():
    ours = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    env = dict.fromkeys([*ours, "CODEX_API_KEY", "GITHUB_TOKEN", "NODE_OPTIONS"], "secret")
    env |= {"HOME": "/h", "HTTPS_PROXY": "proxy", "NO_PROXY": "a", "COUNCIL_CODEX_ENV_MORE": "1"}
    added = {"mine": ProviderConfig(url="http://x.invalid", key_env="CODEX_API_KEY")}
    assert Installed(added, env | {"PATH": "/bin:."}).environment("codex") == {
        "HOME": "/h",
        "PATH": "/bin",
        "HTTPS_PROXY": "proxy",
        "MORE": "1",
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "a,127.0.0.1"),
    }


async def test_each_setting_that_it_cannot_take_is_refused_before_it_starts(program, tmp_path):
    wanted = ModelSettings(temperature=0, body={"seed": 1}, max_output_tokens=99)
    env = {"COUNCIL_CODEX_BIN": str(program), "HOME": str(tmp_path)}
    async with aclosing(Gateway({}, env)) as gateway:
        route = (await gateway.route("codex/a")).model_copy(update={"settings": wanted})
        limits, dropped = (
            {"max_output_tokens": 99, "backstop_seconds": 9, "timeout_seconds": 60},
            [],
        )
        while not program.with_suffix(".ran").exists():
            settings = CallSettings(route=route, without=frozenset(dropped), **limits)
            reply = await gateway.call([Message.prompt("a", "b")], [], settings, Progress())
            assert reply.fault.drop not in dropped
            dropped.append(reply.fault.drop)
    assert dropped == ["temperature", "extra body fields", "the output cap", None]
    assert reply.fault.message == "codex ended with code 3 and no answer. Broken."


async def test_only_the_holder_of_the_token_reaches_the_tools():
    async def answer(name, arguments, _about):
        return f"{name} {arguments}"

    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read_file"}}
    client = httpx.AsyncClient(trust_env=False, headers={"accept": "application/json"})
    async with client, serving([], answer) as (url, token), serving([], answer) as (_, other):
        signed = [{}, *({"authorization": f"Bearer {each}"} for each in (other, token))]
        replies = [await client.post(url, json=call, headers=each) for each in signed]
    assert [reply.status_code for reply in replies] == [403, 403, 200]
    assert replies[2].json()["result"]["content"][0]["text"] == "read_file {}"


@pytest.mark.parametrize("leaves", [False, True])
async def test_what_a_program_starts_ends_with_it(tmp_path, leaves):
    """Whether it leaves an orphan, or is cancelled with a child in another session."""
    code = (
        "import subprocess, sys\n"
        f"child = subprocess.Popen(['sleep', '600'], start_new_session={not leaves})\n"
        f"print(child.pid, flush=True)\n{'' if leaves else 'child.wait()'}"
    )
    told = asyncio.get_running_loop().create_future()
    runner = Runner(sys.executable, {"PATH": os.defpath}, tmp_path)
    running = asyncio.create_task(runner.run(["-c", code], b"", told.set_result))
    pid = int(await told)
    if not leaves:
        running.cancel()
    await asyncio.wait([running], timeout=40)
    with suppress(psutil.NoSuchProcess):
        wait_for(lambda: psutil.Process(pid).status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize(
    ("others", "shown"),
    [
        ([], "subscription"),
        ([Cost(amount=0, source="unbilled")], "subscription"),
        ([Cost(amount=0.5, source="reported")], "$0.5000 + subscription"),
        ([Cost(amount=0.5, source="reported"), Cost()], "at least $0.5000 + subscription"),
    ],
)
def test_a_subscription_never_reads_as_free(others, shown):
    costs = [Cost(source="subscription"), *others]
    assert format_spend(total(Usage(cost=cost) for cost in costs)) == shown
