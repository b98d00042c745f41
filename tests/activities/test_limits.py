"""Queueing for a provider's limits, through whole runs."""

import asyncio
import os
import threading

import pytest

from council import Council, File, Options, Review
from council.activities import asking, queues
from council.activities.queues import Queues
from council.activities.receipts import Receipts
from council.clients.scripted.server import Answer
from council.schemas.config import Config, ProviderLimits
from council.worker.config.provider_names import limits_of
from tests.support.panel import PLAN, refusal, usual
from tests.support.world import wait_for


@pytest.fixture
def limit(world):
    def limit(concurrency, provider="p"):
        world.set(COUNCIL_HOME=world.home)
        world.add_config(f"[limits.{provider}]", f"concurrency = {concurrency}")

    return limit


def test_queueing_trips_no_backstop_timeout_or_grace_even_after_a_fault(world, limit):
    """Two councils share one slot, and the first keeps it for longer than the second would wait."""
    limit(1)
    gate, overlaps = threading.Event(), []

    def alone(request):
        overlaps.extend(r for r in world.calls() if r is not request and not r.finished)
        return Answer(usual(request), hold=gate if request.model == "dee" else None)

    world.panel.usual = alone
    world.panel.once("cyd", "review", refusal(429, "Slow down.", {"retry-after": "2"}))
    impatient = Options(backstop_seconds=3, timeout_seconds=4, quorum=2, grace_seconds=3)

    def order(models, options):
        files = [File(name="plan.md", text=PLAN)]
        return Review(files=files, models=models, chair="p/chief", options=options)

    async def both():
        async with Council(os.environ) as council:
            hurried = await council.start(order(["p/ada", "p/bob", "p/cyd"], impatient))
            await asyncio.to_thread(wait_for, lambda: len(world.calls()) >= 3)
            slow = await council.start(order(["p/dee", "p/eve"], Options()))
            await asyncio.to_thread(wait_for, lambda: world.calls("dee"))
            await asyncio.sleep(4.5)
            gate.set()
            return [(await run.result()).status for run in (hurried, slow)]

    assert (asyncio.run(both()), overlaps) == (["complete", "complete"], [])


@pytest.mark.parametrize(("room", "size"), [("MOST_CALLS", 2), ("MOST_QUEUED", 1)])
def test_asks_that_a_worker_has_no_room_for_come_back(world, limit, monkeypatch, room, size):
    limit(1)
    monkeypatch.setattr(asking, room, size)
    monkeypatch.setattr(queues, "_SHORTEST_ABSENCE_SECONDS", 0.1)
    assert (world.review().code, list(world.paid().values())) == (0, [1] * 7)


def test_a_limit_holds_under_any_spelling_of_its_provider(world, limit):
    limit(1, "P")
    overlaps = []

    def alone(request):
        overlaps.extend(r for r in world.calls() if r is not request and not r.finished)
        return Answer(usual(request), first_token_delay=0.1)

    world.panel.usual = alone
    assert (world.review().code, overlaps) == (0, [])


@pytest.mark.parametrize(
    ("written", "own", "holding"),
    [
        ("gemini", "", {"google": 1}),
        ("google gemini OpenAI", "", {"google": 1, "openai": 3}),
        ("gemini google", "gemini", {"gemini": 1, "google": 2}),
    ],
)
def test_which_provider_a_limit_is_for(written, own, holding):
    limits = {name: {"concurrency": at} for at, name in enumerate(written.split(), 1)}
    providers = {name: {"url": "http://own.test"} for name in own.split()}
    found = limits_of(Config.model_validate({"limits": limits, "providers": providers}))
    assert {name: each.concurrency for name, each in found.items()} == holding


def test_two_spellings_of_a_provider_keep_both_limits():
    limits = {"google": {"concurrency": 2}, "gemini": {"requests_per_minute": 5}}
    both = ProviderLimits(concurrency=2, requests_per_minute=5)
    assert limits_of(Config.model_validate({"limits": limits})) == {"google": both}


def test_only_the_oldest_waiting_ask_goes_to_the_store(world, limit, monkeypatch):
    limit(1)
    gate, askers, begin = threading.Event(), [], Receipts.begin
    world.panel.usual = lambda request: Answer(usual(request), hold=gate)

    def watched(receipts, ask, *rest, **named):
        askers.extend([ask.key.leg] * (len(joined) >= 4))  # an older ask may reach the worker late
        if len(askers) == 12:
            gate.set()
        return begin(receipts, ask, *rest, **named)

    joined, join = [], Queues.join
    monkeypatch.setattr(Queues, "join", lambda *given: joined.append(given) or join(*given))
    monkeypatch.setattr(Receipts, "begin", watched)
    assert (
        world.review(bench=["--models", "p/ada,p/bob,p/cyd,p/dee", "--chair", "p/chief"]).code == 0
    )
    assert len(set(askers[7:12])) == 1


async def test_a_full_queue_sends_its_youngest_away_and_leaves_other_providers_alone():
    lines = Queues({name: ProviderLimits(concurrency=1) for name in "pq"}, room=4)
    with (
        lines.join("p", 2) as second,
        lines.join("p", 3) as third,
        lines.join("q", 4) as other,
        lines.join("free", 5) as free,
    ):
        with lines.join("p", 1) as returned:
            places = [returned, second, third, other, free]
            assert [place.crowded_out for place in places] == [False, False, True, False, False]
            waiting = asyncio.create_task(second.wait(0))
            await asyncio.gather(*(place.wait(0) for place in (returned, third, other, free)))
            assert not waiting.done()
        await waiting
