"""A chat, through the command line and the API."""

import asyncio
import json
import subprocess
import threading

import pytest

from council import Council, CouncilError, NewChat
from council.clients.scripted.server import Answer
from tests.support.chatting import chat, chat_id, echo, said
from tests.support.material import noise
from tests.support.panel import refusal
from tests.support.pictures import colours, picture
from tests.support.repository import read_row, shop, write
from tests.support.vendors import configure
from tests.support.world import BENCH, wait_for

ADA = ("--model", "p/ada")
KEY = "ghp" + "_" + noise(36)


@pytest.fixture(autouse=True)
def echoing(world):
    world.panel.usual = echo


def test_each_line_is_a_turn_of_real_messages_in_one_run(world):
    world.provide(input_price=1, output_price=1)
    first = chat(world, ["One?", "", "Two?"], *ADA, "--context", "plan.md")
    assert (first.code, first.out.split()) == (0, ["Re:", "One?", "Re:", "Two?"])
    again = chat(world, ["Three?"], "last", "--json")
    assert [turn["said"] for turn in again.json["turns"]] == ["One?", "Two?", "Three?"]
    one, _, three = (call.body["messages"] for call in world.calls())
    assert three[0] == one[0] and "Entries never expire" in one[0]["content"]
    assert [m["content"] for m in three[1:]] == ["Re: One?", "Two?", "Re: Two?", "Three?"]
    (row,) = world.cli("list", "--json").json["runs"]
    assert (row["status"], row["usage"]["calls"], world.receipts()) == ("complete", 3, 3)
    assert world.cli("list", "--status", "complete", "--json").json["runs"] == [row]
    assert "Re: Two?" in world.cli("read", "last").out
    assert "council chat" in world.cli("retry", "last").err
    assert world.cli("delete", row["runId"]).code == 0 and not world.sql("SELECT * FROM texts")


def test_another_wire_takes_over_with_what_was_read_and_a_cached_prefix(world):
    shop(world.path)
    world.set(ANTHROPIC_API_KEY="a-test-key", GOOGLE_API_KEY="a-test-key")
    world.panel.once("ada", "answer", Answer("Let me look.", calls=[read_row(3)]))
    world.panel.once("bob", "answer", Answer("", calls=[read_row(4)]))
    lines = ["One?", "/model anthropic/bob", "Two?", "/model google/cyd", "Three?", "/fold"]
    result = chat(world, lines, *ADA, "--repo")
    assert result.code == 0 and result.err.count("read long.txt") == 2, result.err
    claude, gemini = world.calls("bob")[-1], world.calls("cyd")[0]
    assert len(claude.results) == len(gemini.results) == 2 and "Re: One?" in str(gemini.body)
    assert "cache_control" in claude.body["messages"][-1]["content"][-1]
    spent = world.cli("spend", "--json").out
    assert all(name in spent for name in ("p/ada", "anthropic/bob", "google/cyd"))


def test_a_model_that_takes_no_tools_gets_the_reading_as_text(world):
    shop(world.path)
    world.panel.once("ada", "answer", Answer("", calls=[read_row(3)]))
    refused = refusal(400, "This model does not support tools")
    world.panel.always("bob", "answer", lambda call: refused if call.tools else echo(call))
    assert chat(world, ["One?", "/model p/bob", "Two?"], *ADA, "--repo").code == 0
    sent = world.calls("bob")[-1].body["messages"]
    assert world.calls("ada")[-1].results[0] in sent[2]["content"] and "tool_calls" not in str(sent)


def test_all_add_and_fold(world):
    (world.path / "my shot.png").write_bytes(picture())
    lines = ["/add plan.md 'my shot.png'", "/all p/bob, p/cyd One?", "/fold", "Two?"]
    result = chat(world, lines, *ADA)
    assert "## p/bob\n\nRe: One?" in result.out and "not scanned" in result.err
    assert [colours(call) for call in world.calls()] == [["red"]] * 4
    last = world.calls()[-1]
    assert last.model == "ada" and "Write a summary" not in str(last.body)
    assert last.body["messages"][1]["content"] == "## p/bob\n\nRe: One?\n\n## p/cyd\n\nRe: One?"
    assert world.cli("read", "last", "fold.md").out.startswith("Re: Write a summary")


def test_it_warns_when_the_tree_has_moved_and_refresh_reads_it_anew(world):
    shop(world.path, **{"a.txt": "old\n"})
    read = Answer("", calls=[("read_file", {"path": "a.txt"})])
    assert "/refresh" not in chat(world, ["One?"], *ADA, "--repo").err
    write(world.path, {"a.txt": "newer\n"})
    for lines, text in (["Two?"], "old"), (["/refresh", "Three?"], "newer"):
        world.panel.once("ada", "answer", read)
        result = chat(world, lines, "last")
        assert text in world.calls()[-1].results[-1]
        assert ("/refresh takes" in result.err) == (text == "old")


def test_a_kill_in_mid_reply_repeats_no_receipt(world):
    shop(world.path)
    gate = threading.Event()
    world.panel.once(
        "ada", "answer", echo, Answer("", calls=[read_row(3)]), Answer("No.", hold=gate)
    )
    process = world.spawn("chat", *ADA, "--repo", stdin=subprocess.PIPE)
    process.stdin.write("One?\nTwo?\n")
    process.stdin.flush()
    wait_for(lambda: len(world.calls()) == 3)
    process.kill()
    process.wait()
    gate.set()
    assert world.cli("list", "--json").json["runs"][0]["status"] == "paused"
    result = chat(world, ["Three?"], "last", "--json")
    assert len(world.calls()) == 5 and result.json["usage"]["unknownCalls"] == 1
    assert [turn["replies"][0]["text"] for turn in result.json["turns"][-2:]] == [
        "Re: Two?",
        "Re: Three?",
    ]


def test_a_turn_that_is_refused_before_it_begins_is_a_loss_with_its_reason(world):
    prices = '[prices]\n"p/bob" = { input = 0, output = 1000 }'
    configure(f'[providers.p]\nurl = "{world.server.url}/v1"\n{prices}')
    result = chat(world, ["One?", "/model p/bob", "Two?"], *ADA, "--max-cost", "0.5")
    status = world.cli("status", "last", "--json")
    assert (status.json["status"], status.lost) == ("degraded", ["turn-failed"])
    assert result.err.count("needs a ceiling") == 1 and "--dry-run" not in result.err
    assert "needs a ceiling" in world.cli("read", "last", "report.md").out


def test_one_ceiling_holds_over_all_turns_until_it_is_raised(world):
    world.provide(input_price=0, output_price=100)
    world.panel.usual = lambda call: Answer(echo(call), output_tokens=2000)
    result = chat(world, ["One?", "Two?", "Three?"], *ADA, "--max-cost", "0.5", "--json")
    assert (result.code, len(world.calls()), result.json["usage"]["amount"]) == (2, 2, 0.4)
    assert "--max-cost" in result.json["turns"][2]["replies"][0]["problem"]
    assert chat(world, ["Four?"], "last", "--max-cost", "1").out.strip() == "Re: Four?"
    assert world.cli("status", "last", "--json").json["status"] == "degraded"


def test_near_the_end_of_the_context_it_drops_no_turn_and_offers_a_fold(world):
    world.provide(context=8000)
    world.panel.usual = lambda call: "Summed up." if "Write a summary" in said(call) else "Yes."
    result = chat(world, [f"{n} " + "word " * 2500 for n in range(3)], *ADA)
    assert (result.code, len(world.calls())) == (1, 2)
    assert "nearly full" in result.err and "no turn is dropped" in result.err
    assert chat(world, ["/fresh", "Next?"], "last").code == 0
    (only,) = world.calls()[-1].body["messages"]
    assert "Summed up." in only["content"] and "word word" not in only["content"]


@pytest.mark.parametrize(
    "line", [f"Is {KEY} valid?", "/add key.txt", "/model p/nobody", "/nonsense"]
)
def test_what_is_refused_is_neither_sent_nor_stored(world, line):
    (world.path / "key.txt").write_text(KEY)
    assert (chat(world, [line, "Later."], *ADA).code, world.calls()) == (1, [])
    assert chat(world, [], "last", "--json").json["turns"] == []


def test_a_councils_chair_is_questioned_with_its_triage_and_snapshot(world):
    shop(world.path)
    world.panel.usual = lambda call: echo(call, or_usual=True)
    run = world.review("--repo").json["runId"]
    world.triage(run, A1="denied")
    result = chat(world, ["Why?"], run, "--finding", "B2")
    call = world.calls()[-1]
    brief, ruling, asked = (message["content"] for message in call.body["messages"])
    assert (result.code, call.model, "read_file" in call.tools) == (0, "chief", True)
    assert world.calls("chief")[0].prompt.startswith(brief) and "expiry" in ruling
    assert "A1: denied" in asked and "B2 [major]" in asked
    assert world.cli("delete", run).code == 0 == chat(world, ["And?"], chat_id(result)).code


def test_council_reviews_the_last_answer_and_the_chat_hears_of_it(world):
    world.panel.usual = lambda call: echo(call, or_usual=True)
    result = chat(world, ["One?", f"/council {BENCH[1]}", "So?"], *ADA)
    assert "Fix these first" in result.out and "Re: One?" in world.calls(stage="review")[0].prompt
    assert "Add an expiry." in world.calls()[-1].body["messages"][-1]["content"]


def test_from_claude_takes_the_end_of_this_projects_latest_session(world):
    world.set(CLAUDE_CONFIG_DIR=world.path / "claude")
    folder = "".join(c if c.isalnum() else "-" for c in str(world.path))
    for name, words in ("old", ["Stale."]), ("new", ["First.", f"Use {KEY}.", "Third."]):
        records = [
            {"type": role, "sessionId": name, "message": {"content": f"{role}: {text}"}}
            for text in words
            for role in ("user", "assistant")
        ]
        write(
            world.path,
            {f"claude/projects/{folder}/{name}.jsonl": "\n".join(map(json.dumps, records))},
        )
    assert "secret" in chat(world, ["So?"], *ADA, "--from-claude").err and not world.calls()
    result = chat(world, ["So?"], "--from-claude", "--turns", "2", *ADA, "--redact-secrets")
    assert "the last 2 of 3 turns" in result.err
    sent = world.calls()[0].prompt
    assert "Third." in sent and not any(gone in sent for gone in ("First.", "Stale.", KEY))
    chat(world, ["So?"], "--from-claude", "ol", *ADA)
    assert "Stale." in world.calls()[-1].prompt


async def streams_and_stops(world):
    gate = threading.Event()
    world.panel.once("ada", "answer", Answer("So far so good. " * 40, hold=gate))
    async with Council() as council, asyncio.timeout(60):
        talk = await council.chat(NewChat(models=["p/ada"]))
        async for turn in talk.follow(await talk.send("One?")):
            if turn.replies[0].text:
                break
        assert turn.replies[0].text.startswith("So ") and not turn.is_over
        with pytest.raises(CouncilError, match="under way"):
            await (await council.chat(talk.id)).send("Too soon.")
        await talk.stop()
        assert (await talk.reply(1)).error.code == "ABORTED"
        assert (await talk.ask("Two?")).replies[0].text == "Re: Two?"
        assert (await council.runs())[0].status == "complete"
    gate.set()


async def test_a_reply_streams_and_can_be_stopped(world):
    await streams_and_stops(world)


async def test_so_does_one_from_a_fleets_worker(world, hire):
    hire()
    await streams_and_stops(world)


async def test_a_reply_that_is_stopped_before_it_begins_is_no_loss(world):
    async with Council() as council:
        talk = await council.chat(NewChat(models=["p/ada"]))
        await talk.send("One?")
        council.session.drives[talk.id].cancel()
        await asyncio.sleep(0)
        await talk.stop()
        assert ((await talk.reply(1)).error.code, world.calls()) == ("ABORTED", [])
        assert (await council.runs())[0].status == "complete"
