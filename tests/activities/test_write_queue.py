"""Writes that share a commit stand or fall as they would alone."""

import asyncio
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest

from council.activities import write_queue
from council.activities.write_queue import WriteQueue
from council.schemas.events import AbortRequested, stamp
from council.store.database import StoreUnavailable
from council.store.store import Store


class Rig:
    def __init__(self, path):
        self.path, self.store = path, Store(f"sqlite:///{path}")
        self.queue, self.told, self.seen = WriteQueue(self.store), [], {}
        self.store.listeners.append(lambda events: self.told.extend(e.run_id for e in events))

    def stored(self):
        with closing(sqlite3.connect(self.path)) as other:
            return [run for (run,) in other.execute("SELECT run_id FROM events ORDER BY seq")]

    def write(self, run, then=None):
        with self.store.write(run) as writer:
            writer.append([AbortRequested(**stamp(run, datetime.now(UTC), "abort"))])
            self.seen[run] = self.stored()
            if then:
                raise then
        return run

    async def together(self, *works):
        """All are waiting before any begins."""
        begun, go = threading.Event(), threading.Event()
        holding = asyncio.create_task(self.queue.run(lambda: (begun.set(), go.wait())))
        await asyncio.to_thread(begun.wait)
        results = asyncio.gather(*works, return_exceptions=True)
        await asyncio.sleep(0)
        go.set()
        await asyncio.wait([holding])
        holding.exception()
        return await results


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(write_queue, "_BATCH_SECONDS", 60)
    yield (rig := Rig(tmp_path / "store.db"))
    rig.queue.close()
    rig.store.close()


async def test_they_share_a_commit_and_a_receipt_has_its_own_before_them(rig):
    works = [rig.queue.run(rig.write, run) for run in "ab"]
    assert await rig.together(*works, rig.queue.run_first(rig.write, "r")) == ["a", "b", "r"]
    assert rig.seen == {"r": [], "a": ["r"], "b": ["r"]}
    assert rig.stored() == rig.told == ["r", "a", "b"]


async def test_one_that_fails_takes_no_other_with_it(rig):
    bug = ValueError()
    works = (rig.queue.run(rig.write, run, bug if run == "b" else None) for run in "abc")
    assert await rig.together(*works) == ["a", bug, "c"]
    assert rig.stored() == rig.told == ["a", "c"]


async def test_when_the_store_fails_none_is_told_that_it_was_stored(rig):
    full = sqlite3.OperationalError("database or disk is full")
    results = await rig.together(rig.queue.run(rig.write, "a"), rig.queue.run(rig.write, "b", full))
    assert [type(result) for result in results] == [StoreUnavailable] * 2
    assert rig.stored() == rig.told == []
    rig.queue.close()
    assert await rig.queue.run(rig.write, "late") == "late"
