"""A real SIGSTOP that outlasts a call's limits, while the provider finishes its replies."""

import signal
import threading
import time

import pytest

from council.clients.scripted.server import Answer
from tests.support.panel import usual
from tests.support.world import BENCH, wait_for

SECONDS = 6


@pytest.mark.parametrize("limit", [("--backstop", SECONDS), ("--timeout", SECONDS / 60)])
def test_time_in_which_we_were_stopped_counts_against_nobody(world, limit):
    gate = threading.Event()
    world.panel.always("*", "review", lambda request: Answer(usual(request), hold=gate))
    process = world.spawn("run", "plan.md", *BENCH, "--json", *limit)
    wait_for(lambda: len(world.calls()) == 3)
    process.send_signal(signal.SIGSTOP)
    gate.set()
    wait_for(lambda: all(call.finished for call in world.calls()))
    time.sleep(SECONDS + 1)
    process.send_signal(signal.SIGCONT)

    result = world.finish(process)
    assert (result.code, result.json["degrades"]) == (0, [])
    assert (len(world.calls()), list(world.paid().values())) == (7, [1] * 7)
