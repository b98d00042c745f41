"""A large store: one recorded review of 13 calls, copied under many ids over 100 days.

A fifth of the copies are degraded, and a tenth have a person's decisions.
"""

import gzip
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from benchmarks.compare.rig import ROOT, Broken
from council import Council
from council.clients.workspace.insights import insights
from council.store.reader import read_event

_RECORDING = ROOT / "tests/recordings/format-1/store.db.gz"
_DAYS = 100
_CALLS = 13
_NEW_RUNS = 10


class Grown:
    def __init__(self, rig, runs):
        self._path, self._runs = rig.path / f"grown-{runs}.db", 0
        self._env = rig.env | {"COUNCIL_STORE_URL": f"sqlite:///{self._path}"}
        self._path.write_bytes(gzip.decompress(_RECORDING.read_bytes()))
        with closing(sqlite3.connect(self._path)) as database, database:
            query = "SELECT id, kind, body FROM events WHERE run_id = 'review' ORDER BY seq"
            self._events = database.execute(query).fetchall()
            query = "SELECT created_at FROM runs WHERE run_id = 'review'"
            self._recorded_on = database.execute(query).fetchone()[0][:10]
            database.executescript("DELETE FROM events; DELETE FROM runs")
        self._add([_DAYS * (1 - number / runs) for number in range(runs)])

    async def seconds(self, look):
        """As for a new process, with nothing in memory."""
        self._add([0] * _NEW_RUNS)
        read_event.cache_clear()
        began = time.monotonic()
        async with Council(self._env) as council:
            await look(council)
        return time.monotonic() - began

    async def spend(self, council):
        if (calls := (await council.spend()).total.calls) != _CALLS * self._runs:
            raise Broken(f"spend found {calls} calls in {self._runs} runs.")

    async def insights(self, council):
        await insights(council, {})

    def close(self):
        self._path.unlink()

    def _add(self, ages):
        with closing(sqlite3.connect(self._path)) as database, database:
            for age in ages:
                run, day = f"run{self._runs}", f"{datetime.now(UTC) - timedelta(days=age):%Y-%m-%d}"
                rows = [
                    (run, name, kind, self._copy(body, run, day))
                    for name, kind, body in self._events
                    if kind != "finding-decided" or self._runs % 10 == 0
                ]
                database.executemany(
                    "INSERT INTO events (run_id, id, kind, body) VALUES (?, ?, ?, ?)", rows
                )
                database.execute(
                    "INSERT INTO runs (run_id, created_at, status, title) VALUES (?, ?, ?, '')",
                    [run, day, "complete" if self._runs % 5 else "degraded"],
                )
                self._runs += 1

    def _copy(self, body, run, day):
        for key in ("runId", "lineage"):
            body = body.replace(f'"{key}":"review"', f'"{key}":"{run}"')
        return body.replace('"subject":"', f'"subject":"{run}').replace(self._recorded_on, day)
