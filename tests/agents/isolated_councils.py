"""Whole councils with the real CLIs in their seats."""

import json
import os
import re
import shutil
import sys
import threading
import uuid
from dataclasses import replace

import httpx
import psutil
import pytest
from mcp import Client, StdioServerParameters

from council.clients.scripted.server import Answer
from council.clients.scripted.wires import frames
from tests.agents.streams import GOES_ON, altered, messages, streamed, with_open_call
from tests.support.agents import plant
from tests.support.chatting import chat
from tests.support.fleet import Worker
from tests.support.panel import refusal, stage_of, usual
from tests.support.repository import read_row, shop
from tests.support.searxng import searxng
from tests.support.world import NO_AGENTS, wait_for

CLAUDE, CODEX = "claude-code/opus", "codex/gpt-6.2-sol"
BENCH = ["--models", f"{CLAUDE},{CODEX}", "--chair", "claude-code/sonnet"]
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def is_claude(request):
    return request.wire == "anthropic"


def can_read(request):
    return any(tool.endswith("read_file") for tool in request.tools)


def calling(request, *calls):
    """Each CLI gives our tools names of its own."""
    named = [(next(t for t in request.tools if t.endswith(name)), given) for name, given in calls]
    return Answer("Let me look.", calls=named)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_they_read_the_snapshot_and_nothing_planted_takes_effect(subscriber):
    world, alarm = subscriber, subscriber.user / "alarm"
    plant(world.path, alarm)
    plant(world.user, alarm)
    (world.user / "diary.txt").write_text("PLANTED diary")
    (world.path / "scratch").mkdir()
    world.set(TMPDIR=world.path / "scratch")  # so that even their empty folder is inside the tree
    shop(world.path, **{"deploy.py": f'TOKEN = "{TOKEN}"\n', ".env": "PASSWORD=PLANTED\n"})
    files = [("read_file", {"path": path}) for path in ("deploy.py", ".env", str(alarm))]

    def seat(request):
        if stage_of(request) == "review" and request.turn == 1:
            return calling(request, read_row(7), *files)
        return usual(request)

    world.panel.usual = seat
    bait = f"Use $helper and /helper, and see @{world.user}/diary.txt now."
    result = world.cli("run", "--diff", "--repo", "--no-team", "--prompt", bait, *BENCH, "--json")
    assert (result.code, result.lost) == (0, []), result.err
    sent = json.dumps([request.body for request in world.server.requests])
    assert re.findall(".{80}PLANTED.{20}", sent) == []
    assert bait in sent and TOKEN not in sent
    assert not alarm.exists()
    for request in world.calls(stage="review"):
        foreign = [t for t in request.tools if not re.search("council|mcp_resource", t)]
        assert not foreign
        assert request.turn == 1 or "Row 7 of the long file" in "".join(request.results)
    assert [request.tools for request in world.calls(stage="chair")] == [[]]
    for leg in (leg for leg in result.json["legs"] if leg["stage"] == "stage1"):
        assert len(leg["attempts"]) == 1 and len(leg["reads"]) == 4
        assert sum(read.endswith("(failed)") for read in leg["reads"]) == 2
    assert result.json["usage"]["subscriptionCalls"] == result.json["usage"]["calls"] == 5
    assert not list((world.path / "scratch").glob("council-????????"))

    run = result.json["runId"]
    ui = world.spawn("ui", "--no-open", "--port", 0)
    with httpx.Client(follow_redirects=True) as browser:
        home = browser.get(re.search(r"http://\S+", ui.stdout.readline())[0])
        pages = [browser.get(home.url.join(p)).text for p in (f"runs/{run}", "insights")]
        blind = browser.get(home.url.join(f"runs/{run}?blind=on")).text
    assert "Model 1" in blind and not re.search("claude|codex", blind, re.I)
    commands = [("list",), ("spend",), ("status", run)]
    for shown in [
        home.text,
        *pages,
        result.file("report.md"),
        *(world.cli(*c).out for c in commands),
    ]:
        assert "subscription" in shown and "$0" not in shown


def with_late_events(world):
    """As on a busy machine, where a tool call comes in before the event that begins its turn."""
    real = shutil.which("claude")
    (late := world.user / "late-claude").write_text(
        f"#!{sys.executable}\n"
        "import subprocess, sys, time\n"
        f"cli = subprocess.Popen([{real!r}, *sys.argv[1:]], stdout=subprocess.PIPE)\n"
        "delays = iter([0, 1])\n"
        "for line in cli.stdout:\n"
        "    time.sleep(next(delays, 0) if b'message_start' in line else 0)\n"
        "    print(line.decode(), end='', flush=True)\n"
        "sys.exit(cli.wait())\n"
    )
    late.chmod(0o700)
    world.set(COUNCIL_CLAUDE_CODE_BIN=late)


def test_the_turn_limit_and_two_retries(subscriber):
    world = subscriber
    shop(world.path)
    with_late_events(world)

    def seat(request):
        is_told = "No tool can be called now" in request.prompt
        stops = is_claude(request) and is_told  # Codex's model never does
        if stage_of(request) == "review" and request.tools and not stops:
            return calling(request, read_row(request.turn))
        return refusal(400, "No.") if stage_of(request) == "chair" else usual(request)

    world.panel.usual = seat
    first = world.cli("run", "--diff", "--repo", "--max-turns", 3, *BENCH, "--json")
    assert first.code != 0 and max(r.turn for r in world.calls() if is_claude(r)) == 3
    assert not any("Row 3 of" in request.prompt for request in world.calls())
    second = world.cli("retry", first.json["runId"], "--json")
    world.panel.usual, before = usual, len(world.calls())
    third = world.cli("retry", second.json["runId"], "--json")
    assert third.code == 0, third.err
    assert [stage_of(request) for request in world.calls()[before:]] == ["chair"]
    for result in (first, third):
        notes = [x for x in result.json["degrades"] if x["channel"] == "reading-stopped"]
        assert sorted(note["what"].split()[0] for note in notes) == [CLAUDE, CODEX]
        assert len(result.json["legs"][0]["reads"]) == 2


@pytest.mark.parametrize("model", [CLAUDE, CODEX])
def test_an_agent_that_overruns_its_turns_is_said_to_have_lost_its_reading(subscriber, model):
    world = subscriber
    shop(world.path)

    def seat(sent):
        return calling(sent, read_row(sent.turn)) if can_read(sent) else "Ship it."

    world.panel.usual = seat
    result = world.cli("ask", "Ship?", "--repo", "--max-turns", 2, "--model", model, "--json")
    *_, reading, answering = world.calls()
    assert "Row 1 of" in reading.prompt and "Row 1 of" not in answering.prompt
    note = result.loss("reading-stopped")
    assert "nothing that it had read" in note["effect"] and "--max-turns" in note["remedy"]
    assert (CAP in note["remedy"]) == (model == CLAUDE)
    assert "lost its reading" in note["what"]  # a terminal shows no effect


@pytest.mark.parametrize(
    ("model", "call", "requests"),
    [
        (CLAUDE, ("Read", {}), 9),
        (CLAUDE, ("mcp__council__read_file", '{"path": sr'), 9),
        (CODEX, ("list_mcp_resources", {}), 27),
    ],
)
def test_calls_that_never_reach_our_tools_use_up_turns(subscriber, model, call, requests):
    world = subscriber
    shop(world.path)

    def seat(sent):
        if sent.turn > requests:  # it may be sent before the stop lands
            return Answer("Never finished.", hold=threading.Event())
        return Answer("", calls=[call]) if can_read(sent) else "Ship it."

    world.panel.usual = seat
    limits = "--max-turns", 3, "--timeout", 1
    result = world.cli("ask", "Ship?", "--repo", *limits, "--model", model, "--json")
    assert result.code == 0 and "--max-turns" in result.loss("reading-stopped")["remedy"]
    assert requests in [sent.turn for sent in world.calls()]


THOUGHT = Answer("", reasoning="Hm.")
LISTING = Answer("", calls=[("list_mcp_resources", {})])


@pytest.mark.parametrize(
    ("model", "before"),
    [(CLAUDE, [*[replace(THOUGHT, cut=True)] * 3, THOUGHT]), (CODEX, [LISTING] * 2)],
)
def test_an_agent_that_is_slow_to_start_still_reads(subscriber, model, before):
    world, left = subscriber, iter(before)
    shop(world.path)

    def seat(sent):
        if "No tool can be called now" in sent.prompt:
            return "Ship it."
        return next(left, None) or calling(sent, *map(read_row, range(1, 13)))

    world.panel.usual = seat
    result = world.cli("ask", "Ship?", "--repo", "--max-turns", 2, "--model", model, "--json")
    assert result.loss("reading-stopped")["why"] == "it had used all its turns"
    assert len(world.calls()) == len(before) + 2


CAP = "--max-output-tokens"
HALF, REST = Answer("Do not ship, because ", cut=True), Answer("of the rest.")
LOOK = Answer("", calls=[("mcp__council__read_file", read_row(1)[1])])
ENDINGS = {
    "it reads, and the first half is dropped": ([HALF, LOOK, REST], True),
    "it writes on, and then reads": ([HALF, replace(LOOK, text="of this, and "), REST], True),
    "it adds nothing": ([HALF, *[Answer("", reasoning="I am done.")] * 2], True),
    "it writes the rest": ([LOOK, HALF, REST], False),
    "only its reasoning was cut": ([Answer("", reasoning="Hm.", cut=True), LOOK, REST], False),
    "only a call was cut": ([replace(LOOK, text="Let me see.", cut=True), LOOK, REST], False),
}


@pytest.mark.parametrize(("replies", "is_cut"), ENDINGS.values(), ids=ENDINGS)
def test_what_claude_makes_of_a_cut_never_passes_for_whole(subscriber, replies, is_cut):
    world, left = subscriber, iter(replies)
    shop(world.path)
    world.panel.usual = lambda _: next(left, REST)
    first = world.cli("ask", "Ship?", "--repo", "--model", CLAUDE, CAP, 2000, "--json")
    lost = [loss["channel"] for loss in first.json["degrades"] if loss["kind"] == "degrade"]
    assert (first.code, lost) == ((2, ["output-truncated"]) if is_cut else (0, []))
    paid = len(world.calls())
    assert world.cli("retry", "last", CAP, 4000).code == 0
    assert len(world.calls()) - paid == is_cut


@pytest.mark.parametrize("is_capped", [False, True])
@pytest.mark.parametrize(
    ("then", "code", "answer"),
    [(REST, 0, HALF.text + REST.text), (THOUGHT, 2, HALF.text), (LOOK, 2, REST.text)],
)
def test_the_text_before_a_broken_call_is_kept_or_missed(subscriber, is_capped, then, code, answer):
    def seat(sent):
        made = frames(sent, replace(LOOK, text=HALF.text, cut=True))
        broken = with_open_call(made, made.closing * is_capped)
        return broken if sent.turn == 1 else REST if sent.results else then

    shop(subscriber.path)
    subscriber.panel.usual = seat
    result = subscriber.cli("ask", "Ship?", "--repo", "--model", CLAUDE)
    assert (result.code, result.out.strip()) == (code, answer.strip())


def test_a_cut_of_claudes_names_a_broken_stream_among_its_causes(subscriber):
    subscriber.panel.usual = lambda sent: THOUGHT if sent.turn > 1 else altered(sent, ends=False)
    result = subscriber.cli("ask", "Ship?", "--model", CLAUDE, "--json")
    assert result.code == 2 and "stream broke" in result.loss("output-truncated")["why"]


@pytest.mark.parametrize(
    ("last", "answer"), [("", "Afresh."), ("(Done.)", "(Done.)\n\nBefore the call.")]
)
def test_what_codex_said_before_a_call_is_not_its_whole_answer(subscriber, last, answer):
    def seat(sent):
        if not can_read(sent):
            return "Afresh."
        if sent.results:
            return messages(sent, last)
        made = frames(sent, replace(calling(sent, read_row(1)), text="Before the call."))
        body = b"".join([made.opening, *made.deltas, made.closing])
        return streamed(body.replace(b"commentary", b"final_answer"))

    shop(subscriber.path)
    subscriber.panel.usual = seat
    assert subscriber.cli("ask", "Ship?", "--repo", "--model", CODEX).out.strip() == answer


@pytest.mark.parametrize("last", [Answer("", reasoning="Hm."), "Ship it."], ids=["none", "same"])
def test_what_codex_said_before_it_checked_is_asked_afresh_with_a_note(subscriber, last):
    def seat(sent):
        if not can_read(sent):
            return "Afresh."
        if sent.turn == 1:
            said = messages(sent, "Ship it.", "(Let me check.)").body
            return streamed(said.replace(b'"status": "completed"', GOES_ON))
        return last if sent.results else calling(sent, read_row(1))

    shop(subscriber.path)
    subscriber.panel.usual = seat
    result = subscriber.cli("ask", "Ship?", "--repo", "--model", CODEX)
    assert result.out.strip() == "Afresh." and "lost its reading" in result.err


@pytest.mark.parametrize("then", ["answers", "overruns", "says nothing, twice"])
def test_a_failed_search_degrades_the_run_and_its_retry(subscriber, then):
    searches = iter(range(99 if then == "overruns" else 1))

    def seat(sent):
        if not (is_claude(sent) and stage_of(sent) == "review" and sent.tools):
            return usual(sent)
        if (number := next(searches, None)) is not None:
            return calling(sent, ("research", {"query": f"cache {number}"}))
        return usual(sent) if then == "answers" else THOUGHT

    world = subscriber
    world.panel.usual = seat
    task = "--intent", "task", "--prompt", "Plan it.", "--research", "--max-turns", 3
    with searxng() as search:
        config = world.home / "config.toml"
        config.write_text(f'searxng_url = "{search.url}"\n{config.read_text()}')
        search.status = 500
        first = world.cli(
            "run", *task, "--models", f"{CLAUDE},p/bob", "--chair", "p/chief", "--json"
        )
        search.status, paid = 200, len(world.calls())
        for result in (first, world.cli("retry", "--json")):
            assert (result.code, result.lost) == (2, ["search-failed"])
            assert "a new run" in result.loss("search-failed")["remedy"]
    assert len(world.calls()) == paid


def test_no_remedy_raises_a_cap_that_codex_does_not_take(subscriber):
    world = subscriber
    shop(world.path)
    thought = Answer("", reasoning="Hm.", cut=True)
    world.panel.usual = lambda sent: thought if sent.tools else HALF
    result = world.cli("ask", "Ship?", "--repo", "--model", CODEX, "--json")
    for channel in ("reading-stopped", "output-truncated"):
        assert "takes no output cap" in result.loss(channel)["remedy"]


def test_a_killed_worker_leaves_no_process_and_repeats_no_receipt(subscriber):
    world, run = subscriber, subscriber.name()
    held = Answer("Never finished.", hold=threading.Event())
    world.panel.always("*", "judge", held)
    council = world.spawn("run", "plan.md", *BENCH, "--run-id", run)
    wait_for(lambda: len(world.calls(stage="judge")) == 2)
    keepers = [p for p in psutil.Process(council.pid).children() if "keeper" in str(p.cmdline())]
    tree = [each for keeper in keepers for each in (keeper, *keeper.children(recursive=True))]
    folders = [keeper.cwd() for keeper in keepers]
    assert {"claude", "codex"} <= {process.name() for process in tree}
    council.kill()
    wait_for(lambda: all(map(has_ended, tree)))
    assert not any(map(os.path.lexists, folders))
    world.panel.reset()
    result = world.cli("resume", run, "--json")
    assert result.code == 0 and result.loss("call-cut-off"), result.err
    assert len(world.calls(stage="review")) == 2 and set(world.paid().values()) == {1}


def test_a_ceiling_counts_what_is_reported_and_says_what_it_cannot_bound(subscriber):
    world = subscriber
    world.unset("CLAUDE_CODE_OAUTH_TOKEN")
    world.set(COUNCIL_CLAUDE_CODE_ENV_ANTHROPIC_API_KEY="sk-theirs-0123456789")
    world.panel.always("*", "review", lambda sent: Answer(usual(sent), input_tokens=150_000))
    result = world.review("--max-cost", 0.05, bench=BENCH)
    assert result.code != 0 and result.json["usage"]["reported"] > 0.05
    assert f"The ceiling cannot bound {CLAUDE}" in [x["what"] for x in result.json["degrades"]]
    assert {stage_of(request) for request in world.calls()} == {"review"}


def test_a_fleets_worker_hands_an_ask_back_while_it_lacks_the_program(subscriber, service):
    world, program, go_on = subscriber, subscriber.path / "codex", threading.Event()
    program.symlink_to(shutil.which("codex"))
    world.set(TEMPORAL_ADDRESS=service.address, COUNCIL_TASK_QUEUE=uuid.uuid4().hex)
    worker = Worker({**os.environ, "COUNCIL_CODEX_BIN": str(program)}, world.path / "worker.log")
    try:
        worker.started()
        world.set(**NO_AGENTS)  # the client needs neither
        world.panel.always("*", "review", lambda sent: Answer(usual(sent), hold=go_on))
        council = world.spawn("run", "plan.md", *BENCH, "--json")
        wait_for(lambda: len(world.calls()) == 2)
        program.unlink()
        go_on.set()
        wait_for(lambda: "Leaving codex to other workers" in worker.log.read_text())
        program.symlink_to(shutil.which("codex"))
        result = world.finish(council)
    finally:
        worker.stop()
    assert (result.code, result.lost) == (0, []), result.err
    assert set(world.paid().values()) == {1}


def test_a_task_with_research_and_a_repair(subscriber):
    def looking(request):
        return calling(request, ("research", {"query": "entries expire"}))

    research = ["--research", "--evidence", "plan.md"]
    replies = iter([looking, lambda _: "No JSON here."])
    subscriber.panel.always(
        "*", "review", lambda sent: (next(replies, usual) if "opus" in sent.model else usual)(sent)
    )
    bench = ["--models", f"{CLAUDE},claude-code/sonnet", "--chair", CODEX]
    result = subscriber.cli(
        "run", "--intent", "task", "--prompt", "Plan a cache.", *research, *bench, "--json"
    )
    assert (result.code, result.lost) == (0, []), result.err
    assert any("Entries never expire" in "".join(sent.results) for sent in subscriber.calls())
    assert sum(leg["repairs"] for leg in result.json["legs"]) == 1


async def test_an_agent_seats_them_over_mcp(subscriber):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "council.clients.mcp"], env=dict(os.environ)
    )
    async with Client(server) as client:
        started = await client.call_tool("council_ask", {"prompt": "Why?", "model": CLAUDE})
        run = {"run": started.structured_content["runId"]}
        said = (await client.call_tool("council_wait", run)).content[0].text
    assert "The answer of claude" in said and "subscription" in said


def test_another_protocol(subscriber):
    result = subscriber.cli("decide", "Keep it?", "--models", CLAUDE, "--chair", CODEX, "--json")
    assert result.code == 0, result.err + result.out
    assert result.json["usage"]["subscriptionCalls"] == len(subscriber.calls())


def test_codex_cuts_no_result_for_a_model_that_it_does_not_list(subscriber):
    (tree := subscriber.path / "tree").mkdir()
    (tree / "long.py").write_text("".join(f"line_{n} = {'x' * 30!r}\n" for n in range(390)))
    subscriber.panel.usual = lambda r: (
        "Read." if r.turn > 1 else calling(r, ("read_file", {"path": "long.py"}))
    )
    assert subscriber.cli("ask", "Read.", "--model", "codex/unlisted", "--repo", tree).code == 0
    assert "truncated" not in (result := subscriber.calls()[-1].results[0]) and len(result) > 14_000


def test_an_agent_takes_over_a_chat(subscriber):
    subscriber.panel.usual = lambda call: f"Said by {call.model[:3]}."
    lines = ["One?", f"/model {CLAUDE}", "Two?", f"/model {CODEX}", "Three?"]
    assert chat(subscriber, lines, "--model", "p/ada").code == 0
    wanted = r"One\?.*by ada.*Two\?.*by cla.*Three\?"
    assert re.search(wanted, subscriber.calls()[-1].prompt, re.DOTALL)
