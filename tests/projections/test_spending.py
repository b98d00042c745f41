"""`spend` reads events its own way, and must agree with each run's fold."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import text

from council.projections import daily_sums, pruning
from council.projections.recording import record
from council.projections.spending import spend_report
from council.projections.state import fold
from council.rules.calls.receipts import CANCELLED, Attempt
from council.schemas import events as e
from council.schemas.asks import LegOutcome
from council.schemas.usage import Cost, Usage
from council.store.store import Store
from tests.support.postgres import DATABASES, store_url
from tests.support.trails import Story


@pytest.fixture(params=DATABASES)
def store(request, tmp_path):
    with closing(Store(store_url(request.param, tmp_path))) as opened:
        yield opened


def spent(store, since=None, group_by="run"):
    report = spend_report(store, since, group_by, None, failed=False)
    return {group.key: (group.calls, group.unknown_calls, group.amount) for group in report.groups}


def answered(story):
    outcome = LegOutcome(leg="ada", seat="ada", model="p/ada", status="complete", text="hash")
    return [story.event(e.LegTerminal, stage="first", outcome=outcome), *story.closing()[1:]]


def keep(story, *events):
    with story.store.write(story.run_id) as writer:
        record(writer, events)


def test_each_attempt_counts_once_as_in_the_fold(store):
    story = Story(store)
    story.write(*story.opening())
    assert spent(store) == {"run": (1, 1, 0)}
    starts = [story.call(ask) for ask in (1, 2, 3)]
    late, early, unseen = (Attempt(start).written_off(start.ts, CANCELLED) for start in starts)
    story.write(story.receipt(), *starts, late, story.receipt(1), story.receipt(2), early, unseen)
    reused = {"usage": Usage(cost=Cost(amount=0, source="reused")), "reused_from": "earlier"}
    story.write(story.call(4), story.receipt(4, **reused), *answered(story))
    assert spent(store) == {"run": (4, 1, 1.5)}
    report = spend_report(store, None, "model", None, failed=False)
    assert report.total == fold(store.events("run")).spend
    assert spend_report(store, None, "model", None, failed=True).total.calls == 1


def test_a_leg_whose_receipts_are_gone_is_a_call_of_unknown_cost_even_once_pruned(store):
    whole, restored = Story(store, "whole"), Story(store, "restored")
    keep(whole, *whole.opening(), whole.receipt(), *answered(whole))
    keep(restored, *restored.opening()[:-1], *answered(restored))
    expected = {"whole": (1, 0, 0.5), "restored": (1, 1, 0)}
    assert spent(store) == spent(store, whole.request.created_at) == expected
    for run_id in expected:
        pruning.remove(store, run_id, "pruned")
    assert spent(store) == expected
    assert store.events("whole", e.LegTerminal) == []


def test_a_period_counts_a_call_by_its_start(store):
    story = Story(store)
    began = story.request.created_at

    def later(event):
        return event.model_copy(update={"ts": began + timedelta(days=9)})

    story.write(*story.opening(), later(story.receipt()), *map(later, answered(story)))
    assert spent(store, began + timedelta(days=5)) == {}
    story.write(later(story.call(1)), later(story.receipt(1)))
    assert spent(store, began + timedelta(days=5), "day") == {"2030-01-10": (1, 0, 0.5)}
    assert list(spent(store, began, "day")) == ["2030-01-01", "2030-01-10"]


def test_the_kept_sums_follow_late_receipts_and_deletions_across_strides(store, monkeypatch):
    monkeypatch.setattr(daily_sums, "_STRIDE", 3)
    one, two = Story(store, "one"), Story(store, "two")
    keep(one, *one.opening())
    keep(two, *two.opening(), two.receipt(), *answered(two))
    assert spent(store, group_by="day") == {"2030-01-01": (2, 1, 0.5)}
    keep(one, one.receipt())
    assert spent(store, group_by="day") == {"2030-01-01": (2, 0, 1.0)}
    pruning.remove(store, "two", "deleted")
    assert spent(store, group_by="day") == {"2030-01-01": (1, 0, 0.5)}
    assert spent(store) == {"one": (1, 0, 0.5)}


def test_damaged_sums_are_not_believed(store):
    story = Story(store)
    story.write(*story.opening(), story.receipt())
    before = spent(store, group_by="day")
    with store.transaction("test") as connection:
        assert connection.execute(text("UPDATE day_sums SET body = 'x'")).rowcount == 1
    assert spent(store, group_by="day") == before


def test_a_receipt_that_postgres_commits_out_of_order_is_not_passed_over(tmp_path):
    with closing(Store(store_url("postgres", tmp_path))) as store:
        slow, quick = Story(store, "slow"), Story(store, "quick")
        keep(slow, *slow.opening())
        with store.write("slow") as writer:
            record(writer, [slow.receipt()])
            keep(quick, *quick.opening(), quick.receipt())
            assert spent(store) == {"slow": (1, 1, 0), "quick": (1, 0, 0.5)}
        assert spent(store) == {"slow": (1, 0, 0.5), "quick": (1, 0, 0.5)}
