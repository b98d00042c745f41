"""Whole runs on a company's cloud."""

import json
import os

import pytest
from temporalio.client import Client

from council.clients.api.council import Council
from council.rules.models.seats import seat_models
from council.rules.review.bench import check_chairs
from council.schemas.requests import Options, Request
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.clients.mcp.test_server import agent_of
from tests.clients.workspace.conftest import Site
from tests.support.clouds import KEY, page
from tests.support.holding import start_until_held
from tests.support.otlp import otlp_fixture  # noqa: F401
from tests.support.panel import refusal, usual
from tests.support.world import MODELS, wait_for

SERVED = [word for name in MODELS for word in ("--deployment", f"{name}=gpt-4o")]


def on_azure(firm):
    firm.add("--preset", "azure", "--key-command", firm.command, *SERVED, name="p")


def test_one_council_sits_on_three_clouds_under_a_ceiling(firm, world):
    world.set(AZURE_OPENAI_API_KEY=KEY)
    firm.aws_login()
    firm.google_login()
    world.server.models = [claude := "anthropic.claude-haiku-4-5"]
    firm.add("--preset", "azure", "--deployment", "chief=gpt-4o", name="az")
    firm.add("--preset", "bedrock", "--region", "us-east-1", name="aws")
    firm.add("--preset", "vertex", "--project", "acme", name="gcp")
    seats = f"aws/{claude},gcp/gemini-2.5-pro,gcp/claude-sonnet-4-5@20250929"
    bench = ["--models", seats, "--chair", "az/chief"]
    refused = world.review("--max-cost", 0.001, bench=bench)
    assert (refused.json["error"]["code"], world.calls()) == ("COST_EXCEEDED", []), refused.out
    result = world.review("--max-cost", 20, bench=bench)
    assert (result.code, result.lost) == (0, []), result.err
    assert {call.wire for call in world.calls()} == {"openai", "anthropic", "gemini"}
    assert {(call.max_tokens, call.schema) for call in world.calls()} == {(32_000, None)}
    assert all(leg["usage"]["amount"] > 0 for leg in result.json["legs"])


def test_a_killed_run_goes_on_with_a_new_token_and_pays_nothing_twice(firm, world):
    on_azure(firm)
    process, _ = start_until_held(world, "cyd", "judge", 5)
    process.kill()
    world.finish(process)
    firm.rotate("the-next-day-0123456789")
    assert (world.cli("resume", "last").code, list(world.paid().values())) == (0, [1] * 7)
    assert firm.command_runs == 2


def test_a_login_that_lapses_in_mid_run_is_waited_for(firm, world):
    on_azure(firm)
    process, gate = start_until_held(world, "cyd", "judge", 5, "--json")
    firm.server.good = set()
    firm.key_file.unlink()
    gate.set()
    wait_for(lambda: world.receipts() >= 7)
    firm.rotate("signed-in-again-0123456789")
    result = world.finish(process)
    assert (result.code, result.lost, list(world.paid().values())) == (0, [], [1] * 7)
    assert result.json["usage"]["unknownCalls"] == 0


def test_a_command_that_fails_stops_the_run_before_any_call(firm, world):
    on_azure(firm)
    firm.key_file.unlink()
    assert (world.review().json["error"]["code"], world.server.seen) == ("MISSING_KEY", [])


def test_each_retry_has_another_token_and_pays_only_for_what_was_lost(firm, world):
    on_azure(firm)
    world.panel.once("chief", "chair", *[refusal(403, "Not for you.")] * 2)
    codes = [world.review().code]
    for token in ("second-0123456789", "third-0123456789"):
        firm.rotate(token)
        codes.append(world.cli("retry", "last").code)
    assert (all(codes[:2]), codes[2]) == (True, 0)
    assert (len(world.calls()), len(world.calls("chief"))) == (9, 3)


async def test_no_secret_reaches_the_store_history_traces_mcp_or_the_workspace(firm, world, otlp):
    firm.rotate("hush-token-0123456789")
    world.set(CO_PASS="hush-header-0123456789", CO_CODE="hush-query-0123456789")
    flags = ["--header-env", "X-Pass=CO_PASS", "--query-env", "code=CO_CODE"]
    firm.add("--key-command", firm.command, *flags, *SERVED, name="p")

    def echo(_):
        seen = world.server.seen[-1]
        return page(
            {"error": {"message": f"{seen.key} {seen.headers['x-pass']} {seen.query}"}}, 403
        )

    world.panel.always("cyd", "judge", echo)
    world.panel.always("ada", "review", lambda r: f"{r.headers['x-pass']}\n{usual(r)}")
    bench = {"models": ["p/ada", "p/bob", "p/cyd"], "chair": "p/chief"}
    async with agent_of(world) as agent:
        run = (await agent("run", files=["plan.md"], out_dir="out", **bench))["runId"]
        shown = {"mcp": json.dumps(await agent("wait", run=run, seconds=90))}
    shown["store"] = str(world.sql("SELECT * FROM events"))
    shown["folder"] = "".join(file.read_text() for file in (world.path / "out").glob("*.*"))
    shown["history"] = await history_of(run)
    async with Council() as council:
        await (site := Site(world, council)).start()
        pages = [await site.http.get(f"{site.root}runs/{run}?blind={on}") for on in ("off", "on")]
        assert ["cyd" in each.text for each in pages] == [True, False]
        shown["workspace"] = "".join(each.text for each in pages)
        await site.http.aclose()
        await site.stop()
    wait_for(lambda: otlp.named("run"))
    shown["traces"] = str([vars(span) for span in otlp.spans])
    assert [place for place, text in shown.items() if "hush-" in text] == []
    assert {place for place, text in shown.items() if "[masked]" in text} >= shown.keys() - {
        "traces"
    }


async def history_of(run):
    async with EmbeddedEngine(Settings.load()).use() as address:
        history = await (await Client.connect(address)).get_workflow_handle(run).fetch_history()
    return str([event.SerializeToString() for event in history.events])


def test_in_a_fleet_only_the_worker_runs_the_command(firm, world, hire):
    client = os.environ["COUNCIL_HOME"]
    world.set(COUNCIL_HOME=world.path / "worker")
    on_azure(firm)
    world.set(COUNCIL_HOME=client)
    hire()
    result = world.review()
    assert (result.code, firm.command_runs, len(world.calls())) == (0, 1, 7)
    assert result.json["usage"]["amount"] > 0


def test_a_gateway_on_this_machine_is_no_local_bench(firm, world):
    on_azure(firm)
    assert world.review("--dry-run", bench=["--council", "local"]).code == 1
    assert world.review("--dry-run", bench=["--council", "auto"]).code == 0


@pytest.mark.parametrize(("seated", "kept"), [("own", False), ("p", True)])
async def test_a_stand_in_that_nobody_asked_for_takes_no_material_to_a_cloud(company, seated, kept):
    company.add(name="own")
    on_azure(company)
    names = [f"{seated}/ada", f"{seated}/bob", "own/chief", "p/spare"]
    routes = {name: await company.gateway.route(name, validate=False) for name in names}
    request = Request.model_construct(
        seats=seat_models(names[:2]), chair=names[2], ledger_chair=names[3], options=Options()
    )
    check_chairs(request, routes)
    assert ("p/spare" in routes) == kept


def test_material_with_a_secret_is_refused_before_anything_is_sent(firm, world):
    on_azure(firm)
    (world.path / "plan.md").write_text("Use ghp_" + "aB3dE6gH9" * 4 + " for now.\n")
    assert (world.review().json["error"]["code"], world.calls()) == ("SECRET_FOUND", [])
