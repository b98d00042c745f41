"""Ctrl-C, a suspended process, and going on afterwards."""

import os
import pty
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.holding import held, read_until, start_until_held
from tests.support.world import BENCH, wait_for

PRICES = {"input_price": 3, "output_price": 15}
SEATS = ("ada", "bob", "cyd")


@pytest.fixture
def terminal():
    master, slave = pty.openpty()
    yield slave
    os.close(slave)
    os.close(master)


def test_at_a_terminal_the_first_ctrl_c_lets_calls_end_and_starts_no_more(world, terminal):
    process, gate = start_until_held(world, "cyd", "review", 2, stdin=terminal)
    process.send_signal(signal.SIGINT)
    read_until(process, "Ctrl-C again")
    gate.set()
    assert (world.finish(process).code, len(world.calls()), world.receipts()) == (130, 3, 3)
    resumed = world.cli("resume", "--json")
    assert (resumed.code, resumed.json["degrades"], len(world.calls())) == (0, [], 7)


def test_the_second_ctrl_c_cuts_them_and_says_so(world, terminal):
    process, _ = start_until_held(world, "cyd", "review", 2, stdin=terminal)
    process.send_signal(signal.SIGINT)
    read_until(process, "Ctrl-C again")
    process.send_signal(signal.SIGINT)
    read_until(process, "1 call in flight had to be cut off")
    assert world.finish(process).code == 130
    assert (world.cli("resume").code, len(world.calls())) == (0, 8)


def interrupt_the_reviews(world, *args):
    before = len(world.calls())
    for model in SEATS:
        held(world, model, "review")
    process = world.spawn(*args)
    wait_for(lambda: len(world.calls()) == before + 3 or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    return world.finish(process)


def test_a_cheap_run_finishes_under_its_ceiling_after_its_reviews_were_cut_off(world):
    world.provide(**PRICES)
    assert interrupt_the_reviews(world, "run", "plan.md", *BENCH, "--max-cost", 0.5).code == 130
    resumed = world.cli("resume", "--json")
    assert (resumed.code, resumed.lost, resumed.json["usage"]["unknownCalls"]) == (0, [], 3)


def test_resume_raises_the_ceiling_and_never_lowers_it(world):
    world.provide(**PRICES)
    interrupt_the_reviews(world, "run", "plan.md", *BENCH, "--max-cost", 0.5)
    for wrong in (0.1, "nan", -1):
        assert world.cli("resume", f"--max-cost={wrong}", "--json").json["error"]["code"] == (
            "BAD_ARGS"
        )
    resumed = world.cli("resume", "--max-cost", 20, "--json")
    assert (resumed.code, resumed.json["options"]["maxCost"]) == (0, 20)
    caps = [request.max_tokens for request in world.calls(stage="review")]
    assert max(caps[:3]) < min(caps[3:])
    assert "council retry" in world.cli("resume", "--max-cost", 30).err


def test_ctrl_c_while_the_store_takes_nothing_tells_what_is_lost(world, terminal):
    process, gate = start_until_held(world, "cyd", "review", 2, stdin=terminal)
    with closing(sqlite3.connect(world.store, timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        gate.set()
        said = read_until(process, "Holding finished replies")
        process.send_signal(signal.SIGINT)
        said += read_until(process, "Ctrl-C again")
        assert "they are paid for again" in said
        process.send_signal(signal.SIGINT)
        said += read_until(process, "could not be stored")
    assert "Nothing that finished is lost" not in said


def test_a_suspension_uses_none_of_a_stragglers_grace(world):
    process, gate = start_until_held(world, "cyd", "review", 2, "--quorum", 2, "--grace", 8)
    process.send_signal(signal.SIGSTOP)
    time.sleep(9)
    process.send_signal(signal.SIGCONT)
    time.sleep(1.5)  # long enough for the grace to be looked at again
    gate.set()
    assert (world.finish(process).code, len(world.calls())) == (0, 7)
