"""How long a precedent takes to look up, by how many are stored: python benchmarks/precedents.py"""

import random
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime

from council.projections.decide.precedents import look_up
from council.schemas.events import PrecedentRecorded, stamp
from council.schemas.precedents import Precedent
from council.store.store import Store

# Few words, so that a question shares some with most of the store: the costly case.
WORDS = [f"topic{number}" for number in range(60)]


def question(rng: random.Random) -> str:
    return f"Should we {' '.join(rng.sample(WORDS, 10))}?"


def fill(store: Store, count: int, rng: random.Random) -> None:
    now = datetime.now(UTC)
    for number in range(count):
        precedent = Precedent(
            run_id=f"run{number}",
            decided_at=now,
            key=f"key{number}",
            question=question(rng),
            recommendation="A recommendation of a usual length. " * 25,
            main_trade_off="One sentence. " * 8,
            open_risk="One sentence. " * 8,
            confidence="High",
        )
        when = stamp(precedent.run_id, now, "precedent")
        with store.write(precedent.run_id) as writer:
            writer.append([PrecedentRecorded(**when, precedent=precedent)])


def median_ms(count: int) -> float:
    rng, times = random.Random(1), []
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(f"sqlite:///{folder}/s.db")) as store,
    ):
        fill(store, count, rng)
        for _ in range(9):
            began = time.perf_counter()
            found, _ = look_up(store, question(rng), "another key", datetime.now(UTC), fresh=False)
            times.append(1000 * (time.perf_counter() - began))
            assert len(found) == 2
    return statistics.median(times)


if __name__ == "__main__":
    few, many = median_ms(1000), median_ms(10_000)
    print(f"1,000 stored: {few:.0f} ms\n10,000 stored: {many:.0f} ms ({many / few:.1f} times)")
