"""A chat's /council: its cost, and what becomes of it when it fails or its process is killed."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from council import Council, CouncilError, NewChat, Options, Run
from council.clients.api import chat_log
from council.clients.api.chat_councils import _review_of_last_answer, convene
from council.clients.scripted.server import Answer
from tests.support.chatting import chat, chat_id, echo
from tests.support.holding import held, read_until
from tests.support.material import noise
from tests.support.panel import fenced, refusal
from tests.support.world import wait_for

ADA = ["--model", "p/ada"]
KEY = "ghp" + "_" + noise(36)
COUNCIL = "/council p/ada,p/bob"
VERDICT = "Add an expiry"
UNHEARD = "No verdict of council"


@pytest.fixture(autouse=True)
def _priced(world):
    world.provide(input_price=0, output_price=10)
    world.panel.usual = lambda call: Answer(echo(call, or_usual=True), output_tokens=2000)


def killed(world, ceiling=("--max-cost", "0.25"), council=COUNCIL):
    """A chat whose council had one review's receipt."""
    thread, gate = chat_id(chat(world, ["One?"], *ADA)), held(world, "bob", "review")
    process = world.spawn("chat", thread, *ceiling, stdin=subprocess.PIPE)
    print(council, file=process.stdin, flush=True)
    wait_for(lambda: world.calls("bob") and world.receipts() == 2)
    process.kill()
    process.wait()
    gate.set()
    return thread


def status_of(world, thread):
    return world.cli("status", thread, "--json").json["status"]


def last_sent(world):
    return json.dumps(world.calls()[-1].body)


def test_its_councils_count_against_its_ceiling_and_a_new_one_is_kept(world):
    result = chat(world, ["One?", *[COUNCIL] * 3], *ADA, "--max-cost", "0.25")
    assert (result.code, len(world.calls())) == (1, 11) and "$0.2200" in result.err
    chat(world, [], chat_id(result), "--max-cost", "1")
    assert "ceiling $1.00" in chat(world, ["Two?"], chat_id(result)).err


@pytest.mark.parametrize(("failing", "cost"), [([], "$0.1400"), (["ada", "bob"], "$0.0400")])
def test_a_deleted_council_still_counts(world, failing, cost):
    for model in failing:
        world.panel.once(model, "review", refusal(403, "No."))
    result = chat(world, ["One?", COUNCIL], *ADA, "--max-cost", "0.25")
    assert world.cli("delete", "last").code == 0
    assert f"Cost so far: {cost} " in chat(world, ["Two?"], chat_id(result)).err


def test_one_that_is_deleted_after_a_kill_holds_all_that_it_was_given(world):
    thread = killed(world)
    assert world.cli("abort", "last").code == 0 == world.cli("delete", "last").code
    status = chat(world, ["Two?"], thread, "--max-cost", "1").err
    assert "at least $0.0400 · ceiling $1.0000 · $0.2300 of it held" in status
    assert status_of(world, thread) == "degraded"


@pytest.mark.parametrize("is_resumed_by_hand", [False, True])
def test_a_killed_council_is_finished_once_and_its_verdict_reaches_the_chat(
    world, is_resumed_by_hand
):
    thread = killed(world)
    assert UNHEARD in world.cli("read", thread, "report.md").out
    assert UNHEARD in world.cli("resume", thread).out
    assert UNHEARD in world.cli("status", thread).out
    assert "complete (awaits a verdict)" in world.cli("list").out
    if is_resumed_by_hand:
        assert world.cli("resume", "last").code == 0
    assert VERDICT in chat(world, [], thread).out
    assert VERDICT not in chat(world, ["Two?"], thread).out
    assert world.paid()["ada", "review"] == 1 and VERDICT in last_sent(world)
    assert "awaits" not in world.cli("list").out
    assert UNHEARD not in world.cli("read", thread, "report.md").out


def ask(thread, words):
    async def asking():
        async with Council() as council:
            await (await council.chat(thread)).ask(words)

    asyncio.run(asking())


def test_a_paused_council_and_its_chat_cannot_spend_the_same_money(world):
    thread = killed(world)
    with pytest.raises(CouncilError, match="has the rest of the chat's ceiling"):
        ask(thread, "Two?")
    assert world.cli("abort", "last").code == 0
    ask(thread, "Two?")
    assert chat(world, [], thread).code == 0 and status_of(world, thread) == "complete"


@pytest.mark.parametrize(("stage", "code"), [("review", 1), ("judge", 2)])
def test_a_chat_whose_council_lost_something_does_not_look_whole(world, stage, code):
    world.panel.once("bob", stage, refusal(403, "No."))
    result = chat(world, ["One?", COUNCIL], *ADA)
    assert result.code == code and status_of(world, chat_id(result)) == "degraded"


@pytest.mark.parametrize("bench", ["p/ada,p/nobody", "p/ada"])
def test_a_refused_council_costs_the_chat_nothing(world, bench):
    result = chat(world, ["One?", f"/council {bench}"], *ADA, "--max-cost", "0.25")
    assert result.code == 1 and status_of(world, thread := chat_id(result)) == "complete"
    assert UNHEARD not in world.cli("read", thread, "report.md").out
    assert chat(world, ["Two?"], thread).code == 0


@pytest.mark.parametrize(("words", "code"), [("word " * 30_000, 2), (KEY, 0)], ids=["long", "key"])
def test_no_verdict_keeps_the_chat_from_going_on(world, words, code):
    world.provide(context=30_000)
    ruling = fenced({"synthesis": words, "questions": [], "verdict": "Fix these first"})
    world.panel.once("chief", "chair", ruling)
    world.cli("setup", "--chair", "p/chief")
    result = chat(world, ["One?", COUNCIL, "Two?"], *ADA)
    assert result.code == code and "Re: Two?" in result.out and words not in last_sent(world)
    assert ("has no room" in result.err) == bool(code)


def test_a_late_verdict_names_the_question_that_it_is_about(world):
    ask(thread := killed(world, ()), "Two?")
    assert json.loads(world.cli("read", thread, "chat.json").out)["awaited"]
    assert chat(world, ["Three?"], thread).code == 0
    assert "review of the answer to: One?" in last_sent(world)


def test_a_council_that_cannot_be_resumed_does_not_lock_the_chat(world):
    world.set(Q_KEY="q-key-0123456789")
    world.cli("provider", "add", "q", "--url", f"{world.server.url}/v1", "--key-env", "Q_KEY")
    thread = killed(world, (), "/council p/ada,q/bob")
    world.unset("Q_KEY")
    result = chat(world, ["Two?", "Three?"], thread)
    assert "Re: Three?" in result.out and result.err.count("Finishing council") == 1
    world.set(Q_KEY="q-key-0123456789")
    assert VERDICT in chat(world, [], thread).out


async def test_two_windows_that_hear_of_a_council_at_once_tell_it_once(world):
    async with Council() as council:
        first = await council.chat(NewChat(models=["p/ada"]))
        await first.note("Convening.", council="c")
        second = await council.chat(first.id)
        await asyncio.gather(first.hear("c", "Heard."), second.hear("c", "Heard."))
        assert (first.log.count, first.log.last.awaited) == (2, [])


def test_a_verdict_waits_for_a_reply_that_another_window_has_asked_for(world):
    thread, reviewing = chat_id(chat(world, ["One?"], *ADA)), held(world, "bob", "review")
    first = world.spawn("chat", thread, stdin=subprocess.PIPE)
    print(COUNCIL, file=first.stdin, flush=True)
    wait_for(lambda: world.calls("bob"))
    replying = held(world, "ada", "answer", lambda _: "Yes. " * 30)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(ask, thread, "Two?")
        wait_for(lambda: len(world.calls("ada", "answer")) == 2)
        reviewing.set()
        read_until(first, "Finishing the reply")
        replying.set()
        asked.result()
    assert world.finish(first).code == 0 and UNHEARD not in world.cli("resume", thread).out


def test_a_lowered_ceiling_leaves_a_killed_council_waiting(world):
    thread = killed(world, ())
    made = len(world.calls())
    for flags in (["--max-cost", "0.05"], []):
        result = chat(world, ["Two?"], thread, *flags)
        assert (result.code, len(world.calls())) == (1, made) and "new ceiling" in result.err
    assert world.cli("resume", "last").code == 0
    assert VERDICT in chat(world, [], thread).out


def test_an_open_window_hears_of_a_council_that_was_stuck(world):
    thread = killed(world, ())
    window = world.spawn("chat", thread, "--max-cost", "0.5", stdin=subprocess.PIPE)
    read_until(window, "The limits are changed")
    assert world.cli("resume", "last").code == 0
    print("Two?", file=window.stdin, flush=True)
    assert world.finish(window).code == 0 and VERDICT in last_sent(world)


def test_a_council_that_was_announced_and_never_stored_is_given_up(world, monkeypatch):
    async def announce():
        async with Council() as council:
            await (await council.chat(thread)).note("Convening.", council="never")

    thread = chat_id(chat(world, ["One?"], *ADA, "--max-cost", "0.25"))
    asyncio.run(announce())
    assert "Try again in half a minute" in chat(world, [COUNCIL], thread).err
    monkeypatch.setattr(chat_log, "_TIME_TO_BEGIN", timedelta())
    assert "Re: Two?" in chat(world, ["Two?"], thread).out
    assert UNHEARD not in world.cli("read", thread, "report.md").out
    assert status_of(world, thread) == "degraded"


async def test_two_windows_cannot_each_give_a_council_the_rest_of_the_ceiling(world):
    async with Council() as council:
        first = await council.chat(NewChat(models=["p/ada"], options=Options(max_cost=0.2)))
        await first.ask("One?")
        windows = first, await council.chat(first.id)
        tries = (convene(council, window, ["p/ada", "p/bob"]) for window in windows)
        started = await asyncio.gather(*tries, return_exceptions=True)
        assert sorted(type(each).__name__ for each in started) == ["CouncilError", "Run"]
        await next(each for each in started if isinstance(each, Run)).result()
    assert world.sql("select count(*) from runs")[0][0] == 2


async def test_two_verdicts_that_come_at_once_are_both_told(world):
    async with Council() as council:
        first = await council.chat(NewChat(models=["p/ada"]))
        for name in "cd":
            await first.note("Convening.", council=name)
        second = await council.chat(first.id)
        await asyncio.gather(first.hear("c", "Heard."), second.hear("d", "Heard."))
        await first.log.refresh()
        assert (first.log.count, first.log.awaited_councils) == (4, [])


def test_a_council_is_not_given_money_that_an_earlier_one_spends_meanwhile(world):
    async def convening():
        async with Council() as council:
            stale = await council.chat(thread)
            earlier = await council.attach(stale.log.awaited_councils[0])
            await earlier.resume()
            await earlier.result()
            await convene(council, stale, ["p/ada", "p/bob"])

    thread = killed(world, ("--max-cost", "0.5"))
    with pytest.raises(CouncilError, match="spent more of the chat's ceiling"):
        asyncio.run(convening())


async def test_a_council_that_another_window_gave_up_is_not_run(world, monkeypatch):
    async with Council() as council:
        first = await council.chat(NewChat(models=["p/ada"]))
        await first.ask("One?")
        gate, note = held(world, "bob", "review"), first.note

        async def overtaken(said, **named):
            await note(said, **named)
            await (await council.chat(first.id)).hear(named["council"], "It gave no verdict.")

        monkeypatch.setattr(first, "note", overtaken)
        run = await convene(council, first, ["p/ada", "p/bob"])
        gate.set()
        assert (await run.result()).status == "aborted"


def test_its_council_has_the_chats_limits(world):
    chat(world, ["One?", COUNCIL], *ADA, "--max-output-tokens", "3000", "--timeout", "77")
    assert [call.max_tokens for call in world.calls()] == [3000] * 6
    assert world.cli("status", "last", "--json").json["options"]["timeoutSeconds"] == 77 * 60


def test_its_council_leaves_unset_what_the_chat_did_and_reads_the_list(world):
    async def options():
        async with Council() as council:
            order = NewChat(models=["p/ada"], options=Options(validate_models=False, max_turns=3))
            thread = await council.chat(order)
            await thread.ask("One?")
            return _review_of_last_answer(thread, ["p/ada", "p/bob"]).options

    assert asyncio.run(options()).model_fields_set == {"max_cost", "aliases", "max_turns"}
