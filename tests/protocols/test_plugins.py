"""The example protocol, installed as its own package."""

import asyncio
import subprocess
import threading

import pytest

from council import Council, CouncilError, PluginOrder
from council.clients.scripted.server import Answer
from tests.clients.mcp.test_server import agent_of
from tests.clients.workspace.conftest import site  # noqa: F401
from tests.protocols.conftest import estimate, round_of
from tests.support.encrypted import bytes_of_history
from tests.support.panel import refusal
from tests.support.schemas import conforming
from tests.support.world import wait_for
from tests.workflows.test_money import PRICES, billed

MODELS = ["p/ada", "p/bob", "p/cyd"]
DELPHI = ["delphi", "How many caches?", "--context", "plan.md", "--models", ",".join(MODELS)]
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def calls(world):
    return sorted((call.model, round_of(call)) for call in world.calls() if call.finished)


def each(*rounds):
    return sorted((model, n) for model in ("ada", "bob", "cyd") for n in rounds)


def killed_in_round_two(world):
    world.panel.once(
        "cyd", "answer", estimate, lambda r: Answer(estimate(r), hold=threading.Event())
    )
    process = world.spawn(*DELPHI)
    wait_for(lambda: len(world.calls()) == 6 and world.receipts() == 5)
    process.kill()
    world.finish(process)


def test_it_is_killed_resumed_uninstalled_listed_and_deleted(world, packages):
    killed_in_round_two(world)
    resumed = world.cli("resume", "last", "--json")
    assert (resumed.code, resumed.json["verdict"], calls(world)) == (0, "20", each(1, 2))
    conforming(resumed.file("result.json"))
    assert resumed.file("result.json")["data"] == dict.fromkeys(MODELS, 20)
    assert "I counted." in resumed.file("reply-estimates-p-ada.2.md")
    report = resumed.file("report.html")
    assert "Rounds held: 2." in report

    packages.uninstall()
    (listed,) = world.cli("list", "--json").json["runs"]
    assert (listed["protocol"], listed["verdict"], listed["usage"]["calls"]) == ("delphi", "20", 7)
    assert world.cli("status", "--json").json["usage"] == listed["usage"]
    assert world.cli("spend").code == 0
    for command in (["read", "last"], ["retry", "last"], ["rebuild", "last"]):
        refused = world.cli(*command, "--json")
        assert (refused.code, refused.json["error"]["code"]) == (1, "NOT_FOUND")
    assert resumed.file("report.html") == report
    assert world.cli("delete", "last").code == 0
    assert world.cli("list", "--json").json["runs"] == []


def test_an_unfinished_run_whose_protocol_is_gone_waits_for_it_or_is_aborted(world, packages):
    killed_in_round_two(world)
    packages.uninstall()
    assert world.cli("resume", "last", "--json").json["error"]["code"] == "NOT_FOUND"
    assert world.cli("status", "--json").json["status"] == "paused"
    assert world.cli("abort", "last", "--json").json["status"] == "aborted"
    packages.install()
    assert (world.cli("retry", "last").code, calls(world)) == (0, each(1, 2))


def test_its_settings_are_flags_and_only_its_own_command_imports_it(world, packages):
    assert "until the estimates settle" in world.cli("--help").out
    assert "The most rounds to hold." in world.cli("delphi", "--help").out
    one = world.cli(*DELPHI, "--rounds", 1, "--json")
    assert (one.json["verdict"], calls(world)) == ("20, unsettled", each(1))
    for wrong in (["--rounds", 0], ["--spread", "nan"], ["--chair", "p/chief"], ["--round", 2]):
        assert world.cli(*DELPHI, *wrong, "--json").json["error"]["code"] == "BAD_ARGS"

    packages.install(("from statistics", "from no_such_module"))
    assert [world.cli(word).code for word in ("--help", "list")] == [0, 0]
    assert world.review().code == 0
    broken = world.cli(*DELPHI, "--json").json["error"]
    assert (broken["code"], "council_delphi.py, line 3" in broken["message"]) == (
        "BAD_CONFIG",
        True,
    )
    checks = world.cli("doctor", "--json").json["checks"]
    assert [c["status"] for c in checks if c["area"] == "protocols"] == ["fail"]


def test_an_unlisted_step_is_refused_before_any_call(world, packages):
    packages.install(("steps=[ask, measure]", "steps=[ask]"))
    assert "lacks measure" in world.cli(*DELPHI, "--json").json["error"]["message"]
    assert world.calls() == []


def test_a_reply_with_a_dict_is_refused_as_it_loads(world, packages):
    packages.install(("reason: str", "reason: dict[str, int] | None"))
    error = world.cli(*DELPHI, "--json").json["error"]
    assert (error["code"], world.calls()) == ("BAD_CONFIG", [])
    assert "Estimate.reason" in error["message"]


def test_a_bench_too_small_for_it_is_not_told_to_retry(world, packages):
    error = world.cli(*DELPHI[:-1], "p/ada", "--json").json["error"]
    assert (error["code"], error["hint"]) == ("COUNCIL_QUORUM", "Run it again with more models.")


def test_a_wave_of_too_few_survivors_is_told_to_retry(world, packages):
    packages.install(
        ("in context.request.seats:", "in context.request.seats[: len(given) or None]:"),
        ("sitting.wave(ROUND, ask, ", "sitting.essential_wave(ROUND, ask, 3, "),
    )
    world.panel.once("cyd", "answer", refusal(401, "No."))
    error = world.cli(*DELPHI, "--json").json["error"]
    assert error["message"].startswith("2 of 2") and "council retry" in error["hint"]
    assert "If nothing was lost, seat more" in error["hint"]


def test_a_contract_may_close_a_dict_with_a_schema_of_its_own(world, packages):
    fields = {"value": {"type": "number"}, "reason": {"type": "string"}}
    schema = {"type": "object", "properties": fields}
    own = f"class Own(p.Contract):\n    def schema(self, terms, **_):\n        return {schema}\n"
    packages.install(
        ("reason: str", "reason: str\n    counts: dict[str, int] = {}"),
        ("ESTIMATE = p.Contract(", f"{own}ESTIMATE = Own("),
    )
    assert world.cli(*DELPHI).code == 0


def test_its_own_check_refuses_a_bench_before_any_call(world, packages):
    check = "def few(request, routes):\n    raise CouncilError('BAD_ARGS', 'Too few.', 'Add.')\n"
    own = f"from council import CouncilError\n{check}DELPHI = p.Protocol(check_routes=few,"
    packages.install(("DELPHI = p.Protocol(", own))
    assert (world.cli(*DELPHI, "--json").json["error"]["message"], world.calls()) == (
        "Too few.",
        [],
    )


def test_it_takes_a_git_change_and_can_plan_a_leg_for_each_file(world, packages):
    packages.install(
        (
            "        context.ask_seat(seat, ",
            "        for part in range(1, context.request.file_count + 1):\n"
            "            ask_part = __import__('functools').partial(context.ask_seat, part=part)\n"
            "            ask_part(seat, ",
        ),
        ("{leg.seat: reply", "{f'{leg.seat} {leg.part}': reply"),
    )
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "plan.md"], check=True)
    result = world.cli(*DELPHI, "--rounds", 1, "--staged", "--context", "plan.md", "--json")
    assert "+Entries never expire." in world.calls()[0].prompt
    assert set(result.file("result.json")["data"]) == {f"{m} {n}" for m in MODELS for n in (1, 2)}


def test_a_lost_seat_degrades_it_and_two_retries_pay_for_that_once(world, packages):
    world.panel.once("cyd", "answer", estimate, refusal(401, "No."))
    first = world.cli(*DELPHI, "--rounds", 2, "--json")
    assert (first.code, first.lost) == (2, ["dead-leg"])
    assert [world.cli("retry", first.json["runId"]).code for _ in range(2)] == [0, 0]
    assert len(world.calls()) == 7


@pytest.mark.parametrize("first", [estimate, refusal(401, "No.")], ids=["heard", "never heard"])
def test_a_later_rounds_loss_says_that_an_answer_stands_only_if_one_does(world, packages, first):
    world.panel.once("cyd", "answer", first, refusal(401, "No."))
    last = world.cli(*DELPHI, "--rounds", 2, "--spread", 0, "--json").json["degrades"][-1]
    assert ("before stands" in last["effect"]) == (first is estimate)


def test_the_ceiling_holds_over_its_rounds(world, packages):
    def stubborn(request):
        said = (
            f'{{"value": {len(world.calls("ada")) * ord(request.model[0]) ** 9}, "reason": "So."}}'
        )
        size = len(request.prompt.encode())
        return Answer(said, input_tokens=size, output_tokens=request.max_tokens)

    world.provide(**PRICES)
    plan = world.cli(*DELPHI, "--rounds", 10, "--dry-run", "--json").json
    assert (plan["minCalls"], plan["maxCalls"]) == (3, 30)
    world.panel.usual = stubborn
    result = world.cli(*DELPHI, "--rounds", 10, "--spread", 0, "--max-cost", 0.4, "--json")
    assert (result.code, set(result.lost)) == (2, {"budget-refusal"})
    assert 0.2 < billed(world.calls()) <= 0.4


def test_it_waits_for_approval_and_changes_reach_its_seats(world, packages):
    assert world.cli(*DELPHI, "--require-approval").code == 4
    again = world.cli("approve", "last", "--as", "request-changes", "--note", "Count the spares.")
    assert again.code == 4
    assert ["Count the spares." in call.prompt for call in world.calls()] == [False] * 6 + [
        True
    ] * 3
    assert world.cli("approve", "last", "--as", "approve", "--json").json["verdict"] == "20"


async def test_secrets_are_kept_out_of_its_material_and_its_settings(world, packages):
    packages.install(("    rounds: int", '    unit: str = ""\n    rounds: int'))
    async with Council() as council:
        for given in ({"prompt": TOKEN}, {"prompt": "How many?", "settings": {"unit": TOKEN}}):
            with pytest.raises(CouncilError) as refused:
                await council.start(PluginOrder(protocol="delphi", models=MODELS, **given))
            assert refused.value.code == "SECRET_FOUND"
        assert await council.runs() == []


@pytest.mark.parametrize(
    "edit",
    [
        ("steps=[ask, measure]", "steps=[ask]"),
        ("contracts=[ESTIMATE]", "contracts=[]"),
        ("middle, allowed = median(values)", "middle, allowed = 1 / 0"),
        ("middle, allowed = median(values)", "middle, allowed = next(iter(()))"),
        ("middle, allowed = median(values)", "raise SystemExit(3)  # in a step"),
        ('sitting.figures["settled"] or', "__import__('sys').exit(3) or"),
        (
            "    for _ in range(",
            "    raise __import__('asyncio').CancelledError\n    for _ in range(",
        ),
        ("class Settings(", "raise SystemExit(3)  # on import\nclass Settings("),
        ('context.figures["median"] = middle', 'context.figures["median"] = float("nan")'),
        ('sitting.figures["settled"] or', 'sitting.figures["misspelt"] or'),
        (
            "    return f\"{sitting.figures['median']",
            "    return 20 or f\"{sitting.figures['median']",
        ),
        ("p.Forecast(ROUND.name, model)", 'p.Forecast(ROUND.name, "nobody")'),
        ("context.ask_seat(seat, ", "context.ask_chair("),
        ("reason: str", "reason: dict[str, int]"),
    ],
    ids=lambda edit: edit[1].strip()[:30],
)
def test_a_mistake_in_it_is_an_error_that_names_it_and_never_a_hang(world, packages, edit):
    packages.install(edit)
    result = world.cli(*DELPHI, "--json")
    assert (result.code, "delphi" in result.json["error"]["message"]) == (1, True)


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        ("next(iter(()))", "StopIteration"),
        ("raise SystemExit(3)", "SystemExit"),
        ("raise __import__('asyncio').CancelledError", "CancelledError"),
        ("raise __import__('temporalio').exceptions.ApplicationError('no')", "ApplicationError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("{}[reply.reason]", "KeyError"),
    ],
)
def test_a_bug_in_its_check_ends_each_leg_and_quotes_no_reply(world, packages, mistake, kind):
    checked = f"class Checked(p.Contract):\n    def check(self, reply, _):\n        {mistake}\n\n\n"
    packages.install(("ESTIMATE = p.Contract(", f"{checked}ESTIMATE = Checked("))
    result = world.cli(*DELPHI, "--json")
    assert (result.code, calls(world)) == (1, each(1))
    why = result.loss("dead-leg")["why"]
    assert "A bug in the protocol delphi" in why and f"{kind} (council_delphi.py, line" in why
    assert "I counted" not in result.out + result.err


@pytest.mark.parametrize("lookup", ["{}.__getitem__", "context.artifact_text"])
def test_a_bug_in_its_step_quotes_a_reply_only_to_whoever_debugs_it(world, packages, lookup):
    mistake = f"{lookup}([*latest(context).values()][0].reason)"
    packages.install(("middle, allowed = median(values)", f"middle, allowed = {mistake}"))
    result = world.cli(*DELPHI, "--json")
    assert "KeyError (council_delphi.py" in result.json["error"]["message"]
    assert b"I counted" not in asyncio.run(bytes_of_history(result.json["runId"]))
    world.set(COUNCIL_DEBUG=1)
    assert "KeyError: 'I counted.'" in world.cli("retry", "last").err


@pytest.mark.parametrize(
    "method", ["head", "data", "working_papers", "own_facts", "closing_events", "__init__"]
)
def test_a_bug_in_its_view_costs_documents_and_never_the_ending(world, packages, method):
    broken = f"    def {method}(self, *_):\n        raise KeyError('oops')\n\n\nDELPHI ="
    packages.install(("\nDELPHI =", broken))
    result = world.cli(*DELPHI, "--out-dir", "out")
    assert (result.code, "KeyError: 'oops'" in result.out + result.err) == (2, True)
    assert world.cli("status", "--json").json["verdict"] == "20"
    packages.install()
    assert world.cli("rebuild", "last").code == 0
    assert "Rounds held: 2." in (world.path / "out" / "report.md").read_text()


async def test_the_workspace_shows_it_blind_and_shows_what_is_left_without_it(packages, site):  # noqa: F811
    order = PluginOrder(protocol="delphi", prompt="How many?", models=MODELS)
    await (run := await site.council.start(order)).result()
    await (other := await site.council.start(order)).result()
    assert "p/ada" in await site.text(run)
    blind = await site.text(run, "?blind=on")
    assert ("I counted." in blind, "p/ada" in blind) == (True, False)
    packages.uninstall()
    for tab in ("", "/seats", "/material", "/timeline", "/files"):
        assert "is not installed here" in await site.text(other, tab)


async def test_an_agent_reads_its_result(world, packages):
    world.finish(world.spawn(*DELPHI))
    async with agent_of(world) as agent:
        assert "Estimate: 20" in (await agent("status", run="last"))["result"]


def test_a_fleet_leaves_it_to_the_workers_that_have_it(world, packages, hire):
    hire(PYTHONPATH="")
    process = world.spawn(*DELPHI, "--json")
    stuck = wait_for(lambda: world.cli("status", "--json").json.get("stuck"))
    assert (stuck["code"], world.calls()) == ("NOT_FOUND", [])
    hire()
    assert (world.finish(process).code, calls(world)) == (0, each(1, 2))
