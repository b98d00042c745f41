"""Seats that read a snapshot turn by turn, crossed with crashes, retries and the ceiling."""

import json
import threading
from itertools import pairwise

import pytest

from council.clients.scripted.server import Answer
from tests.support.branch import Branch, module
from tests.support.panel import refusal, stage_of, usual
from tests.support.repository import read_row, reading, shop, turns_paid
from tests.support.schemas import conforming
from tests.support.vendors import KEY
from tests.support.world import BENCH, wait_for

RUN = ["run", "--diff", "--repo", *BENCH]
ASK = ["ask", "--repo", "Who calls `price_of`?", "--model", "p/ada"]


@pytest.fixture(autouse=True)
def repository(world):
    shop(world.path)
    world.panel.usual = reading()


def notes(result, channel):
    return [loss for loss in result.json["degrades"] if loss["channel"] == channel]


@pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini"])
def test_seats_and_judges_read_and_the_chair_does_not(world, wire):
    world.provide(wire=wire)
    if wire == "gemini":
        config = world.home / "config.toml"
        config.write_text(config.read_text().replace("/v1", "/v1beta"))
    world.panel.usual = reading(3, reasoning="Hm.")
    result = world.cli(*RUN, "--json")
    assert (result.code, result.lost) == (0, [])
    assert [turns_paid(world, "ada", stage) for stage in ("review", "judge")] == [[1, 2, 3]] * 2
    assert "2: Row 2 of" in world.calls("ada", "review")[-1].results[-1]
    assert [call.tools for call in world.calls("chief")] == [[]]
    assert result.json["legs"][0]["reads"] == ["read long.txt:1-1", "read long.txt:2-2"]
    assert "Let me look" not in result.file("review-p-ada.md")
    assert "read long.txt:2-2" in result.file("report.html")
    for name in ("run.json", "verdict.json", "snapshot.json"):
        conforming(result.file(name))


def test_the_turns_are_bounded_and_a_judge_gets_half(world):
    world.panel.usual = reading(99)
    result = world.cli(*RUN, "--max-turns", 6, "--json")
    assert (result.code, len(turns_paid(world, "ada")), len(turns_paid(world, "ada", "judge"))) == (
        0,
        6,
        3,
    )
    *_, before, last = world.calls("ada", "review")
    assert (last.body["tools"], last.body["tool_choice"]) == (before.body["tools"], "none")
    assert "No tool can be called now" in last.results[-1]
    assert len(notes(result, "reading-stopped")) == 6
    plan = world.cli(*RUN, "--max-turns", 6, "--dry-run", "--json").json
    assert (plan["minCalls"], plan["maxCalls"]) == (7, len(world.calls()))


def test_every_turn_extends_the_one_before(world):
    world.panel.usual = reading(12, rows=40)
    assert world.cli(*RUN).code == 0
    bodies = [call.body for call in world.calls("ada", "review")]
    sent = [json.dumps([body["tools"], body["messages"]]) for body in bodies]
    assert len(sent) == 12
    assert all(later.startswith(earlier.removesuffix("]]")) for earlier, later in pairwise(sent))
    assert sum(map(len, sent[:-1])) / sum(map(len, sent)) >= 0.85


@pytest.mark.parametrize(
    "call",
    [
        ("shell", {"command": "ls"}),
        ("read_file", '{"path": '),
        ("read_file", {"path": "../../etc/passwd"}),
        ("read_file", {"path": "long.txt", "start_line": "x"}),
        ("read_file", '{"path": "\\ud800"}'),
        ("research", {"query": "x"}),
    ],
)
def test_a_bad_call_is_answered(world, call):
    world.panel.once("ada", "answer", Answer("", calls=[call]))
    result = world.cli(*ASK, "--json")
    assert (result.code, world.calls()[-1].results[0][:6]) == (0, "Error:")


def test_repeating_a_call_ends_the_reading(world):
    world.panel.usual = lambda r: Answer("", calls=[read_row(1)]) if r.tools else usual(r)
    result = world.cli(*ASK, "--json")
    assert (result.code, len(world.calls())) == (0, 3)
    assert "repeating" in result.loss("reading-stopped")["why"]


@pytest.mark.parametrize("calls", [[], [("read_file", {})]], ids=["in thought", "in a call"])
def test_a_retry_asks_again_for_a_cut_turn_only_with_a_higher_cap(world, calls):
    def reply(request):
        if request.tools and request.max_tokens < 4000:
            tokens = request.max_tokens
            return Answer("", calls=calls, reasoning="Hm.", cut=True, output_tokens=tokens)
        return reading()(request)

    world.panel.usual = reply
    first = world.cli(*ASK, "--max-output-tokens", 2000, "--json")
    assert "cut off" in first.loss("reading-stopped")["why"]

    def paid_by_retry(cap):
        before = len(world.calls())
        result = world.cli("retry", first.json["runId"], "--max-output-tokens", cap, "--json")
        return len(world.calls()) - before, bool(notes(result, "reading-stopped"))

    assert [paid_by_retry(cap) for cap in (2000, 3000, 3000)] == [(0, True), (1, True), (0, True)]
    assert [paid_by_retry(4000) for _ in range(2)] == [(1 if calls else 2, False), (0, False)]


@pytest.mark.parametrize("calls", [[], [("read_file", {})]], ids=["in thought", "in a call"])
def test_a_retry_that_read_on_and_then_failed_leaves_the_whole_answer_to_reuse(world, calls):
    def reply(request):
        if request.max_tokens > 2000:
            return reading(4, then=lambda _: refusal(402, "Out of credit"))(request)
        cut = Answer("", calls=calls, reasoning="Hm.", cut=True, output_tokens=2000)
        return cut if request.tools else usual(request)

    world.panel.usual = reply
    run = world.cli(*ASK, "--max-output-tokens", 2000, "--json").json["runId"]
    assert world.cli("retry", run, "--max-output-tokens", 4000).code == 1
    paid = len(world.calls())
    assert (world.cli("retry", run).code, len(world.calls())) == (0, paid)


def test_a_retry_that_read_on_and_then_failed_leaves_a_cut_answer_to_reuse(world):
    def reply(request):
        if request.max_tokens > 2000:
            return reading(2, then=lambda _: refusal(402, "Out of credit"))(request)
        calls = [("read_file", '{"path": "lo')] * (request.turn == 1)
        return Answer("" if calls else "Half", calls=calls, cut=True, output_tokens=2000)

    world.panel.usual = reply
    run = world.cli(*ASK, "--max-output-tokens", 2000, "--json").json["runId"]
    assert world.cli("retry", run, "--max-output-tokens", 4000).code == 1
    paid, again = len(world.calls()), world.cli("retry", run)
    assert (again.code, again.out.strip(), len(world.calls())) == (2, "Half", paid)


@pytest.mark.parametrize("then", [refusal(402, "Out of credit"), "Prose."], ids=["fault", "prose"])
def test_a_retry_keeps_its_own_findings_whatever_a_sibling_made_of_more_room(world, then):
    def reply(request):
        if request.model != "ada" or not stage_of(request).startswith("review"):
            return usual(request)
        if request.max_tokens > 2000:
            return reading(2, then=lambda _: then)(request)
        if stage_of(request) == "review-repair":
            return usual(request)
        calls = [("read_file", '{"path": "lo')] * (request.turn == 1)
        text = "" if calls else usual(request)[:-40]
        return Answer(text, calls=calls, cut=True, output_tokens=2000)

    world.panel.usual = reply
    first = world.cli("run", "--diff", "--repo", *BENCH, "--max-output-tokens", 2000, "--json")
    run = first.json["runId"]
    world.cli("retry", run, "--max-output-tokens", 4000, "--fallback", "p/ada=p/spare")
    paid, again = len(world.calls()), world.cli("retry", run, "--json")
    claims = [[f["claim"] for f in r.file("verdict.json")["findings"]] for r in (first, again)]
    assert (again.code, claims[1], len(world.calls())) == (2, claims[0], paid)


def test_a_turn_that_came_after_an_outage_is_reused_though_the_answer_was_cut(world):
    world.panel.once("ada", "answer", refusal(429, "Slow down.", {"retry-after": "0"}))
    world.panel.usual = reading(then=lambda _: Answer("Half", cut=True))
    world.cli(*ASK)
    assert (world.cli("retry").code, len(world.calls())) == (2, 3)


def test_a_cut_turn_that_the_model_got_past_is_not_paid_for_again(world):
    world.panel.once("ada", "answer", Answer("", calls=[("read_file", {})], cut=True))
    world.panel.usual = reading(3)
    world.cli(*ASK)
    assert (world.cli("retry", "--max-output-tokens", 30_000).code, len(world.calls())) == (0, 3)


def test_a_server_that_ignores_the_ban_on_tools_is_asked_without_them(world):
    def stubborn(request):
        is_offered = "tools" in request.body
        return Answer("More.", calls=[read_row(request.turn)]) if is_offered else usual(request)

    world.panel.usual = stubborn
    assert world.cli(*ASK, "--max-turns", 3).out == "The answer of ada.\n"
    assert "2: Row 2 of" in world.calls()[-1].prompt


@pytest.mark.parametrize(
    "fault",
    [Answer("", reasoning="Hm."), refusal(400, "The maximum context length is 8192 tokens.")],
    ids=["no answer", "overflow"],
)
def test_a_failed_turn_that_another_retry_got_past_is_not_paid_for_again(world, fault):
    def reply(request):
        if request.body.get("tool_choice") == "none":
            return "Ship it."
        return fault if request.turn > 1 else reading(99)(request)

    world.panel.once("ada", "answer", refusal(401, "No."))
    first = world.cli(*ASK, "--json").json["runId"]
    world.panel.usual = reply
    assert world.cli("retry", first).out == "Ship it.\n"
    paid = len(world.calls())
    assert (world.cli("retry", first).out, len(world.calls())) == ("Ship it.\n", paid)


def test_two_retries_at_once_pay_once_for_a_turn_that_fails(world):
    world.panel.once("ada", "answer", refusal(401, "No."))
    first = world.cli(*ASK, "--json").json["runId"]
    fail, answer = threading.Event(), threading.Event()
    thought = Answer("", reasoning="Hm.", cut=True, hold=fail)
    world.panel.usual = lambda sent: thought if sent.tools else Answer("Ship it.", hold=answer)
    retries = [world.spawn("retry", first) for _ in range(2)]
    started = "SELECT 1 FROM events WHERE id = 'leg:answers:p/ada:start'"
    wait_for(lambda: len(world.sql(started)) == 3 and len(world.calls()) > 1, 90)
    fail.set()
    # The one that waited moves on while the other's leg is still under way.
    tried = "SELECT DISTINCT run_id FROM events WHERE id LIKE 'attempt:answers:%:end'"
    wait_for(lambda: len(world.sql(tried)) == 3, 90)
    answer.set()
    assert [world.finish(retry).out for retry in retries] == ["Ship it.\n"] * 2
    assert len(world.calls()) == 3


def test_a_server_with_no_tools_takes_part_with_the_leads(world):
    def toolless(request):
        return (
            refusal(400, "ada does not support tools")
            if "tools" in request.body
            else usual(request)
        )

    world.panel.always("ada", "*", toolless)
    result = world.cli(*RUN, "--json")
    assert (result.code, result.loss("no-tools")["what"]) == (0, "p/ada took part without tools")
    assert "shop/basket.py:5:" in world.calls("ada", "review")[-1].prompt
    assert len(world.calls("ada")) == 3
    assert notes(world.cli("retry", "--chair", "p/spare", "--json"), "no-tools")


def test_a_small_context_is_never_overflowed(world):
    world.provide(context=12_000)
    world.panel.usual = reading(99, rows=300)
    result = world.cli(*ASK, "--json")
    assert (result.code, result.loss("reading-stopped")["why"]) == (0, "its context was full")
    assert max(len(call.prompt) for call in world.calls()) < 4 * 10_000


def test_after_an_overflow_it_answers_without_its_latest_results(world):
    too_long = refusal(400, "This model's maximum context length is 8192 tokens.")
    world.panel.usual = lambda r: too_long if r.turn > 2 else reading(99)(r)
    result = world.cli(*ASK, "--json")
    assert (result.code, [call.turn for call in world.calls()]) == (0, [1, 2, 3, 2])
    assert "without the results" in result.loss("reading-stopped")["effect"]


def test_different_bad_calls_are_no_repeats_and_a_call_written_as_text_is_no_answer(world):
    bad = [Answer("", calls=[("read_file", {"path": path, "offset": 1})]) for path in "abc"]
    world.panel.once("ada", "answer", *bad, '<tool_call>{"name": "search"}</tool_call>')
    assert world.cli(*ASK).out == "The answer of ada.\n"
    assert [(call.turn, bool(call.tools)) for call in world.calls()[3:]] == [(4, True), (4, False)]


def test_a_dear_seats_results_shrink_to_what_its_answer_can_carry(world):
    config = world.home / "config.toml"
    rates = {"ada": (15, 75), "bob": (0.1, 0.4), "cyd": (3, 15), "chief": (3, 15)}
    prices = (f'\n[prices."p/{m}"]\ninput = {i}\noutput = {o}' for m, (i, o) in rates.items())
    config.write_text(config.read_text() + "".join(prices))

    def greedy(request):
        calls = [read_row(400 * n + request.turn, 400) for n in range(4)]
        return Answer("", calls=calls, output_tokens=1500) if request.tools else usual(request)

    world.panel.usual = greedy
    refused = world.cli(*RUN, "--max-cost", 0.01, "--json").json["error"]["message"]
    result = world.cli(*RUN, "--max-cost", refused.split("$")[1].split()[0], "--json")
    assert (result.code, len(world.calls("ada", "review")[-1].results)) == (0, 4)
    paid = len(world.calls())
    assert (world.cli("retry").code, len(world.calls())) == (0, paid)


def test_a_retry_does_not_buy_a_turn_that_the_ceiling_refused(world):
    world.provide(input_price=10, output_price=10)
    dear = Answer("", calls=[read_row(1, 400)], input_tokens=1, cost=0.885)
    world.panel.once("ada", "answer", dear)
    first = world.cli(*ASK, "--max-cost", 1, "--json")
    assert [call.turn for call in world.calls()] == [1, 1], first.json["degrades"]
    assert (world.cli("retry").code, len(world.calls())) == (0, 2)


def test_a_run_id_does_not_join_a_run_of_another_folder(world):
    ask = ["ask", "Why?", "--model", "p/ada", "--run-id", world.name(), "--repo"]
    assert [world.cli(*ask, *folder).code for folder in ([], [], ["shop"])] == [0, 0, 1]


def held_at(turn):
    def reply(request):
        hold = threading.Event() if request.turn == turn else None
        return reading(12, hold=hold)(request)

    return reply


def test_sigkill_at_turn_nine_repeats_none_of_the_first_eight(world):
    world.panel.usual = held_at(9)
    process = world.spawn(*ASK)
    wait_for(lambda: len(world.calls()) == 9)
    process.kill()
    world.finish(process)
    (world.path / "long.txt").write_text("Changed since.\n")
    world.panel.usual = reading(12)
    assert world.cli("resume", "last").code == 0
    assert turns_paid(world, "ada", "answer") == list(range(1, 13))
    assert "11: Row 11 of" in world.calls()[-1].results[-1]


@pytest.mark.long
def test_another_worker_with_no_checkout_goes_on_from_turn_nine(world, hire):
    world.panel.usual = held_at(9)
    first = hire()
    client = world.spawn(*ASK)
    wait_for(lambda: len(world.calls()) == 9, 90)
    first.process.kill()
    (world.path / "long.txt").unlink()
    world.panel.usual = reading(12)
    hire()
    assert world.finish(client).code == 0
    assert turns_paid(world, "ada", "answer") == list(range(1, 13))
    assert "11: Row 11 of" in world.calls()[-1].results[-1]


def test_two_retries_pay_once_for_the_turns_that_were_lost(world):
    world.panel.usual = reading(5)
    world.panel.once("ada", "judge", *[reading(5)] * 3, refusal(401, "No."))
    first = world.cli(*RUN, "--json")
    assert first.lost == ["stage2-judge"]
    before = len(world.calls())
    retries = [world.cli("retry", first.json["runId"], "--json") for _ in range(2)]
    assert [retry.code for retry in retries] == [0, 0]
    assert [(c.model, c.turn) for c in world.calls()[before:]] == [
        ("ada", 4),
        ("ada", 5),
        ("chief", 1),
    ]
    assert retries[1].json["legs"][0]["reads"] == first.json["legs"][0]["reads"]


@pytest.mark.parametrize("factor", [1.02, 3])
def test_the_ceiling_holds_and_still_leaves_a_verdict(world, factor):
    world.provide(input_price=3, output_price=15)
    world.panel.usual = reading(99, rows=390)
    refused = world.cli(*RUN, "--max-cost", 0.01, "--json").json["error"]["message"]
    ceiling = factor * float(refused.split("$")[1].split()[0])
    result = world.cli(*RUN, "--max-cost", ceiling, "--json")
    assert (result.code, result.json["verdict"]) == (0, "Fix these first")
    assert result.json["usage"]["amount"] <= ceiling
    assert any("ceiling" in note["why"] for note in notes(result, "reading-stopped"))
    assert (len(turns_paid(world, "ada")) > 2) is (factor > 2)

    paid, run = len(world.calls()), result.json["runId"]
    assert (world.cli("retry", run).code, len(world.calls())) == (0, paid)
    read = len(turns_paid(world, "ada"))
    assert world.cli("retry", run, "--max-cost", 100).code == 0
    assert turns_paid(world, "ada")[read:] == list(range(read, 13))


@pytest.mark.parametrize(
    ("command", "stages"),
    [
        (["decide", "Drop it?", "--models", "p/ada,p/bob"], {"specialist"}),
        (
            ["stress-test", "plan.md", "--advice", "plan.md", "--force", "--models", "p/ada"],
            {"advisor", "peer"},
        ),
        (["fanout", "--prompt", "Why?", "--models", "p/ada,p/bob"], {"answer"}),
    ],
)
def test_every_protocol_can_read(world, command, stages):
    assert world.cli(*command, "--repo").code == 0
    assert {stage_of(call) for call in world.calls() if call.results} == stages


def test_a_follow_up_reads_the_same_snapshot_after_the_first_run_is_deleted(world):
    first = world.cli(*ASK, "--json").json["runId"]
    (world.path / "long.txt").write_text("Changed since.\n")
    assert world.cli("continue", "last", "And then?").code == 0
    assert world.cli("delete", first).code == 0
    assert world.cli("continue", "last", "And last?").code == 0
    assert "1: Row 1 of" in world.calls()[-1].results[0]


def test_a_damaged_file_degrades_the_run_and_the_next_snapshot_mends_it(world):
    assert world.cli(*ASK).code == 0
    damage(world)
    assert world.cli(*ASK, "--json").lost == []
    world.panel.once("ada", "answer", lambda _: damage(world) or reading()(_))
    assert world.cli(*ASK, "--json").lost == ["snapshot-damaged"]
    assert world.cli(*ASK, "--json").lost == []


def damage(world):
    world.sql("UPDATE texts SET body = x'00' WHERE CAST(body AS TEXT) LIKE 'Row 1 of%'")


def test_a_key_that_a_model_writes_into_a_call_is_not_stored(world):
    world.provide(key_env="P_KEY")
    world.set(P_KEY=KEY)
    world.panel.once("ada", "answer", Answer("", calls=[("search", {"pattern": KEY})]))
    assert world.cli(*ASK).code == 0
    assert world.sql("SELECT 1 FROM events WHERE body LIKE ?", f"%{KEY}%") == []


def test_the_tools_show_what_a_change_adds_removes_and_renames(world):
    branch = Branch(world, {"old.py": module("old"), "gone.py": "gone = 1", "kept.py": "k = 1\n"})
    branch.git("mv", "old.py", "new.py")
    branch.git("rm", "gone.py")
    branch.commit({"added.py": "added = 1\n"})
    asked = {
        "added.py (added)\ngone.py (removed)\nnew.py (renamed from old.py)": ("read_diff", {}),
        "1: -gone = 1\n\\ No newline": ("read_diff", {"path": "./gone.py"}),
        "touches no text": ("read_diff", {"path": "kept.py"}),
        "old.py (old)\n1: old_1": ("read_file", {"path": "new.py", "side": "old"}),
        "no old side": ("read_file", {"path": "added.py", "side": "old"}),
        "\nkept.py\n": ("list_files", {}),
    }
    world.panel.once("ada", "answer", Answer("", calls=[*asked.values()]))
    assert world.cli("ask", "What?", "--diff", "main", "--repo", "--model", "p/ada").code == 0
    told = [m["content"] for m in world.calls()[-1].body["messages"] if m["role"] == "tool"]
    for words, result in zip(asked, told, strict=True):
        assert words in result
