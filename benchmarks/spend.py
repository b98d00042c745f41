"""What `spend` and `stats` cost in a large store: python benchmarks/spend.py [RUNS]

One recorded review of 13 calls is copied under many ids, and a fifth of the copies are degraded.
"""

import gzip
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from council.clients.api.offline import stats
from council.projections.spending import spend_report
from council.store.store import Store

RECORDING = Path(__file__).parents[1] / "tests/recordings/format-1/store.db.gz"
DAYS = 100


def fill(path: Path, count: int) -> None:
    path.write_bytes(gzip.decompress(RECORDING.read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        query = "SELECT id, kind, body FROM events WHERE run_id = 'review' ORDER BY seq"
        events = database.execute(query).fetchall()
        (recorded,) = database.execute("SELECT created_at FROM runs WHERE run_id = 'review'")
        database.executescript("DELETE FROM events; DELETE FROM runs")
        for number in range(count):
            run = f"run{number}"
            day = f"{datetime.now(UTC) - timedelta(days=DAYS * (1 - number / count)):%Y-%m-%d}"
            rows = []
            for name, kind, body in events:
                for key in ("runId", "lineage"):
                    body = body.replace(f'"{key}":"review"', f'"{key}":"{run}"')
                rows.append((run, name, kind, body.replace(recorded[0][:10], day)))
            database.executemany(
                "INSERT INTO events (run_id, id, kind, body) VALUES (?, ?, ?, ?)", rows
            )
            database.execute(
                "INSERT INTO runs (run_id, created_at, status, title) VALUES (?, ?, ?, '')",
                [run, day, "complete" if number % 5 else "degraded"],
            )


def measure(store: Store) -> None:
    month = datetime.now(UTC) - timedelta(days=30)
    works: dict[str, Callable[[], object]] = {
        "spend": lambda: spend_report(store, None, "model", None, failed=False),
        f"spend, 30 of {DAYS} days": lambda: spend_report(store, month, "day", None, failed=False),
        "stats": lambda: stats(store),
    }
    for name, work in works.items():
        began = time.process_time()
        work()
        print(f"{name}: {time.process_time() - began:.1f} CPU-seconds")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder) / "store.db", int(sys.argv[1]) if sys.argv[1:] else 10_000)
        with closing(Store(f"sqlite:///{folder}/store.db")) as opened:
            measure(opened)
