"""Stopping a run at a chosen call."""

import threading

from council.clients.scripted.server import Answer
from tests.support.panel import usual
from tests.support.world import BENCH, wait_for


def held(world, model, stage, reply=usual):
    """Holds a model's next reply in mid-stream, until the event that this returns is set."""
    gate = threading.Event()
    world.panel.once(model, stage, lambda request: Answer(reply(request), hold=gate))
    return gate


def start_until_held(world, model, stage, receipts, *flags, **options):
    gate = held(world, model, stage)
    process = world.spawn("run", "plan.md", *BENCH, *flags, **options)
    wait_for(lambda: world.calls(model, stage) and world.receipts() >= receipts)
    return process, gate


def read_until(process, words):
    """Of its stderr."""
    seen = ""
    while words not in seen:
        line = process.stderr.readline()
        assert line, seen
        seen += line
    return seen
