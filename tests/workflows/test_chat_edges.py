"""A chat where it meets ids, backups, cut replies and raised ceilings."""

import subprocess
import threading

import pytest

from council.clients.scripted.server import Answer
from tests.support.chatting import chat, echo
from tests.support.panel import refusal
from tests.support.repository import read_row, shop, write
from tests.support.world import wait_for

ADA = ("--model", "p/ada")


@pytest.fixture(autouse=True)
def echoing(world):
    world.panel.usual = lambda call: echo(call, or_usual=True)


def test_an_id_joins_only_the_same_chat(world):
    review, own = world.review().json["runId"], world.name()
    assert [chat(world, [], *ADA, "--run-id", name).code for name in (own, own, review)] == [
        0,
        0,
        1,
    ]
    assert chat(world, [], "--model", "p/bob", "--run-id", own).code == 1


def test_one_about_a_degraded_run_is_listed_as_degraded(world):
    world.panel.always("cyd", "*", refusal(401, "No."))
    chat(world, [], world.review().json["runId"])
    assert world.cli("list", "--json").json["runs"][0]["status"] == "degraded"


def test_a_ceiling_that_was_raised_holds_until_it_is_lowered(world):
    world.provide(input_price=0, output_price=100)
    world.panel.usual = lambda call: Answer(echo(call), output_tokens=2000)
    world.panel.once("ada", "answer", Answer("No.", hold=(gate := threading.Event())))
    process = world.spawn("chat", *ADA, "--max-cost", "0.3", stdin=subprocess.PIPE)
    print("One?", file=process.stdin, flush=True)
    wait_for(world.calls)
    process.kill()
    process.wait()
    gate.set()
    assert world.cli("resume", "last", "--max-cost", "50").code == 0
    assert chat(world, ["Two?"], "last").code == 0
    assert (chat(world, ["Three?"], "last", "--max-cost", "0.3").code, len(world.calls())) == (2, 3)


def test_after_an_older_backup_it_goes_on_and_does_not_look_whole(world):
    name = chat(world, ["One?", "Two?"], *ADA, "--json").json["runId"]
    world.sql("DELETE FROM events WHERE seq >= (SELECT seq FROM events WHERE id = 'chat:2')")
    world.cli("rebuild", name, "--from-history")
    result = chat(world, ["Three?"], name, "--json").json
    assert [turn["replies"][0]["text"] for turn in result["turns"]] == ["Re: One?", "Re: Three?"]
    assert result["status"] == "degraded"


def test_a_fold_that_was_cut_is_marked_and_replaces_nothing(world):
    world.panel.once("ada", "answer", echo, Answer("You must not", cut=True))
    assert "no whole fold" in chat(world, ["One?", "/fresh"], *ADA).err
    assert world.cli("read", "last", "fold.md").out.endswith("[Cut off here.]\n")


def test_it_keeps_the_reading_that_an_answer_rests_on_after_a_step_back(world):
    shop(world.path)
    reads = [Answer("", calls=[read_row(n)]) for n in (3, 4)]
    world.panel.once("ada", "answer", *reads, refusal(400, "prompt is too long"))
    assert chat(world, ["One?", "Two?"], *ADA, "--repo").code == 0
    assert world.calls()[-1].results == world.calls()[1].results


@pytest.mark.parametrize("when", [0, 1])
def test_what_is_excluded_stays_out_of_all_that_is_added_or_read(world, when):
    shop(world.path, **{"private.txt": "old\n"})
    write(world.path, {"private.txt": "MARKER\n", "open.txt": "new\n"})
    flags = [["--exclude", "private.txt"] * (when == at) for at in (0, 1)]
    chat(world, [], *ADA, "--repo", *flags[0])
    chat(world, [], "last", *flags[1])
    world.panel.once("ada", "answer", Answer("", calls=[("read_file", {"path": "private.txt"})]))
    assert chat(world, ["/add --diff", "So?"], "last").code == 0
    assert "open.txt" in (sent := str(world.calls()[-1].body)) and "MARKER" not in sent
