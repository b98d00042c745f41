"""The transactions around a call, on a real store."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from council.activities.receipts import Answered, Busy, Go, Queued, Receipts
from council.activities.retrying import Backoff
from council.rules.calls.receipts import collect_attempts
from council.rules.money.budget import cost_of
from council.rules.money.sizes import most_tokens
from council.schemas.asks import AskKey, Budget
from council.schemas.calls import Fault, Reply
from council.schemas.config import ProviderLimits
from council.schemas.events import LossRecorded, RunStarted, StageStarted, stamp
from council.schemas.losses import Loss
from council.schemas.repository import SessionReading, Toolset, ToolTurn
from council.schemas.usage import Cost, Price, Usage
from council.store.store import Store
from council.store.turns import Ticket
from tests.support.asks import ask_of
from tests.support.postgres import DATABASES, store_url
from tests.support.trails import Story


@pytest.fixture(scope="module", params=DATABASES)
def store(request, tmp_path_factory):
    with closing(Store(store_url(request.param, tmp_path_factory.mktemp("store")))) as opened:
        yield opened


def reply(cost=0.0, fault=None):
    usage = Usage() if cost is None else Usage(cost=Cost(amount=cost, source="reported"))
    return Reply(text="" if fault else "An answer.", fault=fault, usage=usage, duration_ms=1)


def fault(kind, **more):
    return Fault(kind=kind, message="m", remedy="r", retryable=True, **more)


def attempts_of(store, run_id):
    return collect_attempts(store.events(run_id))


def fresh(**more):
    return ask_of(run_id=uuid.uuid4().hex, **more)


def test_a_finished_receipt_is_returned_to_any_worker_and_a_repeated_write_is_harmless(store):
    ask, first = fresh(), Receipts(store, "one", alone=False)
    go = first.begin(ask, 100)
    first.settle(ask, go.attempt, reply())
    first.settle(ask, go.attempt, reply())
    assert isinstance(Receipts(store, "two", alone=False).begin(ask, 100), Answered)
    assert len(store.events(ask.run_id)) == 2


def test_of_workers_that_race_for_an_ask_one_calls(store):
    ask = fresh()
    with ThreadPoolExecutor(8) as pool:
        steps = pool.map(lambda n: Receipts(store, f"w{n}", alone=False).begin(ask, 100), range(8))
    assert sorted(type(step).__name__ for step in steps) == ["Busy"] * 7 + ["Go"]


def test_a_lease_is_taken_over_only_if_it_has_not_been_renewed_since_it_was_seen(store):
    ask, one, two = (
        fresh(),
        Receipts(store, "one", alone=False),
        Receipts(store, "two", alone=False),
    )
    go = one.begin(ask, 100)
    seen = two.begin(ask, 100).lease
    store.renew_leases(
        "one", [{"run": ask.run_id, "attempt": go.attempt.id, "ttft_ms": 1, "chars": 1}]
    )
    renewed = two.begin(ask, 100, stale=seen)
    assert isinstance(renewed, Busy)
    assert isinstance(two.begin(ask, 100, stale=renewed.lease), Go)
    one.settle(ask, go.attempt, reply(0.5))  # it was alive after all, so its cost is known
    assert collect_attempts(store.events(ask.run_id))[0].usage.cost.amount == 0.5


def test_crashes_never_count_against_a_seat_but_its_own_faults_do(store):
    ask = fresh()
    for crash in range(10):
        go = Receipts(store, f"w{crash}", alone=True).begin(ask, 100)
    last = Receipts(store, "w9", alone=True)
    last.settle(ask, go.attempt, reply(fault=fault("backstop")))
    again = last.begin(ask, 100)
    assert (go.backstop_seconds, again.backstop_seconds) == (300, 600)
    last.settle(ask, again.attempt, reply(fault=fault("backstop")))
    assert last.begin(ask, 100).kind == "backstop"


def test_a_providers_delay_holds_across_a_crash(store):
    ask, receipts = fresh(), Receipts(store, "one", alone=True)
    receipts.settle(
        ask, receipts.begin(ask, 100).attempt, reply(fault=fault("rate-limit", retry_after=600))
    )
    assert isinstance(Receipts(store, "two", alone=True).begin(ask, 100), Backoff)


class Limited:
    """A provider of a test's own, called by any number of workers, each ask in a new run."""

    def __init__(self, store, **limits):
        self.store, self.name, self.limits = store, uuid.uuid4().hex, ProviderLimits(**limits)

    def begin(self, worker, since=0.0):
        ask = fresh()
        ask = ask.model_copy(update={"route": ask.route.model_copy(update={"provider": self.name})})
        ticket = Ticket(self.name, self.limits, since)
        return ask, Receipts(self.store, worker, alone=False).begin(ask, 100, ticket=ticket)

    def age(self, table, column, seconds):
        change = f"UPDATE {table} SET {column} = {column} - {seconds} WHERE provider = :name"
        with self.store.transaction("test") as connection:
            connection.execute(text(change), {"name": self.name})


@pytest.mark.parametrize(
    ("limits", "calls"), [({"concurrency": 3}, 3), ({"requests_per_minute": 0.1}, 1)]
)
def test_workers_that_race_share_one_limit_and_queueing_leaves_no_trace(store, limits, calls):
    provider = Limited(store, **limits)
    with ThreadPoolExecutor(8) as pool:
        begun = list(pool.map(lambda n: provider.begin(f"w{n}"), range(16)))
    assert sum(isinstance(step, Go) for _, step in begun) == calls
    queued = [ask for ask, step in begun if isinstance(step, Queued)]
    assert [store.events(ask.run_id) for ask in queued] == [[]] * (16 - calls)


def test_a_dead_workers_calls_give_up_their_slots_and_a_living_ones_do_not(store):
    provider = Limited(store, concurrency=1)
    ask, go = provider.begin("one")
    provider.age("leases", "renewed_at", 11)
    store.renew_leases(
        "one", [{"run": ask.run_id, "attempt": go.attempt.id, "ttft_ms": 1, "chars": 1}]
    )
    assert isinstance(provider.begin("two")[1], Queued)
    provider.age("leases", "renewed_at", 11)
    assert isinstance(provider.begin("two")[1], Go)


def test_a_free_slot_is_kept_for_an_older_ask_unless_its_worker_has_gone(store):
    provider = Limited(store, concurrency=1)
    ask, go = provider.begin("one")
    assert isinstance(provider.begin("two", since=1)[1], Queued)
    Receipts(store, "one", alone=False).settle(ask, go.attempt, reply())
    provider.age("tickets", "renewed_at", -1)  # room for a slow machine
    assert isinstance(provider.begin("one", since=2)[1], Queued)
    provider.age("tickets", "renewed_at", 4)
    assert isinstance(provider.begin("one", since=2)[1], Go)


def test_calls_are_spaced_by_the_rate(store):
    provider = Limited(store, requests_per_minute=1)
    assert isinstance(provider.begin("one")[1], Go)
    provider.age("paces", "called_at", 45)
    assert isinstance(provider.begin("one")[1], Queued)
    provider.age("paces", "called_at", 15)
    assert [type(provider.begin("one")[1]) for _ in range(2)] == [Go, Queued]


prices = st.builds(Price, input=st.floats(0, 30), output=st.just(0) | st.floats(1e-6, 150))
moves = st.tuples(
    st.sampled_from(["begin", "begin", "answer", "answer", "break", "crash"]),
    st.integers(0, 4),
    st.sampled_from([1.0, 1.0, 0.5, 0.02]),
)


@given(
    ceiling=st.floats(0.05, 5),
    held=st.floats(0, 0.5),
    seats=st.lists(st.tuples(prices, st.integers(100, 60_000)), min_size=5, max_size=5),
    script=st.lists(moves, min_size=10, max_size=40),
)
def test_spend_never_passes_the_ceiling(store, ceiling, held, seats, script):
    """Legs interleave freely, and the provider bills in full for calls that nobody saw end."""
    budget = Budget(ceiling=ceiling, held_back=held * ceiling, wave_needs=0, legs=5)
    run_id, receipts = uuid.uuid4().hex, Receipts(store, "w", alone=True)
    flying, asked, bills, spared = {}, [0] * 5, {}, True
    for move, seat, share in script:
        price, size = seats[seat]
        ask = ask_of(f"s{seat}", asked[seat], price, run_id=run_id, budget=budget)
        if move == "crash":
            receipts, flying = Receipts(store, uuid.uuid4().hex, alone=True), {}
        elif move == "begin" and isinstance(go := receipts.begin(ask, size), Go):
            flying[seat] = go.attempt
            bills[go.attempt.id] = cost_of(
                price, most_tokens(size), go.attempt.start.max_output_tokens
            )
        elif move == "answer" and seat in flying:
            attempt = flying.pop(seat)
            bills[attempt.id] *= share
            receipts.settle(ask, attempt, reply(bills[attempt.id]))
            asked[seat] += 1
        elif move == "break" and seat in flying:
            receipts.settle(ask, flying.pop(seat), reply(None, fault("bad-stream", retry_after=0)))
        is_known = all(a.usage.cost.amount is not None for a in attempts_of(store, run_id) if a.end)
        spared = spared and is_known  # calls of unknown cost may use what was held back
        assert sum(bills.values()) <= ceiling - budget.held_back * spared


def test_a_refusal_is_learnt_though_an_earlier_write_was_taken_back(tmp_path):
    def called(leg, outcome):
        ask = ask_of(run_id="run").model_copy(update={"key": AskKey(stage="s", leg=leg, ask=0)})
        go = receipts.begin(ask, 100)
        receipts.settle(ask, go.attempt, outcome)
        return go.without

    with closing(Store(store_url("sqlite", tmp_path))) as store:
        receipts = Receipts(store, "one", alone=True)
        with suppress(ZeroDivisionError), store.one_commit():
            for leg in "abc":
                called(leg, reply())
            raise ZeroDivisionError
        called("d", reply(fault=fault("parameter", drop="stream_options")))
        assert called("d", reply()) == called("e", reply()) == {"stream_options"}


def retry_of(store, original):
    """The first turn with tools of a retry that begins now."""
    ask = fresh(ancestors=[original], turn=ToolTurn(tools=Toolset(research=True)))
    request = Story(store, ask.run_id).request.model_copy(
        update={"ancestors": [original], "material": original}
    )
    when = stamp(ask.run_id, datetime.now(UTC), "stage", ask.key.stage, "start")
    began = StageStarted(**when, stage=ask.key.stage, wave_id="w")
    with store.write(ask.run_id) as writer:
        writer.put_texts({original: "Material."})
        writer.append([RunStarted.of(request), began])
    return ask


def test_a_retry_waits_for_another_between_its_calls_and_blames_no_crash_if_that_is_long(store):
    original, receipts = uuid.uuid4().hex, Receipts(store, "one", alone=False)
    first, second = retry_of(store, original), retry_of(store, original)
    receipts.settle(first, receipts.begin(first, 100).attempt, reply(fault=fault("bad-stream")))
    seen = receipts.begin(second, 100).lease
    assert isinstance(receipts.begin(second, 100, seen), Go)
    assert not any(isinstance(event, LossRecorded) for event in store.events(second.run_id))


def test_a_retry_takes_over_a_failed_turn_only_if_it_began_before_the_failure(store):
    original, receipts = uuid.uuid4().hex, Receipts(store, "one", alone=False)
    first, second = retry_of(store, original), retry_of(store, original)
    broken = reply(fault=fault("bad-stream", retry_after=0))
    for _ in range(3):  # all its tries
        receipts.settle(first, receipts.begin(first, 100).attempt, broken)
    key, turn = (
        first.key.model_copy(update={"ask": 1}),
        first.turn.model_copy(update={"last": "fault"}),
    )
    receipts.begin(first.model_copy(update={"key": key, "turn": turn}), 100)
    assert isinstance(receipts.begin(retry_of(store, original), 100), Go)
    assert receipts.begin(second, 100).kind == "bad-stream"


def test_the_receipt_of_an_agents_failed_session_holds_each_earlier_loss_once(store):
    ask, receipts = fresh(patience_seconds=600), Receipts(store, "one", alone=False)
    route = ask.route.model_copy(update={"provider": "codex", "hosted": True})
    ask = ask.model_copy(update={"route": route})
    loss = Loss(kind="degrade", channel="search-failed", what="w", why="y", effect="e")
    for read in (SessionReading(uses=[], losses=[loss]), None, None):
        failed = reply(fault=fault("bad-stream", retry_after=0))
        receipts.settle(ask, receipts.begin(ask, 100).attempt, failed, read=read)
    assert [a.end.reading.losses for a in attempts_of(store, ask.run_id)] == [[loss]] * 3
