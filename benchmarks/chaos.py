"""Councils on two workers and PostgreSQL, while all of it is being broken.

    python -m benchmarks.chaos --seed 1

The seed fixes the councils, the faults and the call at which each strikes, but not how the
processes interleave. It prints its figures as JSON, and exits 1 if a promise was broken.
"""

import argparse
import asyncio
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from benchmarks.chaos_audit import audit
from benchmarks.chaos_fleet import CRASHES, OUTAGE, SUSPENSIONS, Fleet
from benchmarks.chaos_people import answer_twice, retry_twice, submit
from benchmarks.chaos_provider import Provider, cases
from council.clients.api.council import Council
from council.projections.folder import Folder
from council.store.database import StoreUnavailable
from tests.support.postgres import Postgres

_SILENCE_SECONDS = 180


class Follower:
    """Keeps the run folders as the runs go."""

    def __init__(self, path):
        self.unfinished = []
        self._path, self._folders = path, {}

    def add(self, run):
        self.unfinished.append(run)
        self._folders[run] = Folder(self._path / run.id)

    async def follow(self, provider, people):
        """It gives up only if nothing moves for minutes."""
        progress, moved = None, time.monotonic()
        while self.unfinished or not all(person.done() for person in people):
            for run in list(self.unfinished):
                with suppress(StoreUnavailable):
                    view = await run.view()
                    if view.state.routes:
                        await asyncio.to_thread(self._folders[run].write, view)
                    if view.state.end:
                        self.unfinished.remove(run)
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.1)
            if progress != (progress := (len(self.unfinished), len(provider.calls))):
                moved = time.monotonic()
            if time.monotonic() - moved > _SILENCE_SECONDS:
                return

    async def write_last(self):
        for run, folder in self._folders.items():
            folder.write(await run.view())


async def strike(fleet, provider, plan, rng, struck, longest):
    for after_calls, kind in plan:
        while len(provider.calls) < after_calls:
            await asyncio.sleep(0.02)
        print(f"call {len(provider.calls)}: {kind}", file=sys.stderr)
        struck[kind] += 1
        if kind == OUTAGE:
            await fleet.take_provider_away(longest)
        elif kind in SUSPENSIONS:
            await fleet.suspend(kind.split()[0], rng.uniform(0.1, 0.75) * longest, rng)
        else:
            await fleet.crash(kind, rng)


async def chaos(
    path, seed, councils, crashes, provider_faults, concurrency, backstop=20, outage=60
):
    """`crashes` and `provider_faults` are how many there are of each kind. The provider is away
    once, for `outage` seconds, and a suspension lasts up to three quarters of that."""
    rng = random.Random(seed)
    planned = cases(rng, councils, backstop, provider_faults)
    provider = Provider(rng, planned, provider_faults)
    kinds = [*(CRASHES + SUSPENSIONS) * crashes, *[OUTAGE] * bool(crashes)]
    rng.shuffle(kinds)
    moments = sorted(rng.sample(range(2, sum(case.fewest_calls for case in planned)), len(kinds)))
    struck, follower = Counter(), Follower(path / "live")

    async def retry(family):
        for run in await retry_twice(people, family[0]):
            family.append(run)
            follower.add(run)

    async with AsyncExitStack() as stack:
        fleet = Fleet(path, provider, stack.enter_context(Postgres()), concurrency)
        stack.callback(fleet.close)
        await fleet.service.start()
        client, auditor, *people = [
            await stack.enter_async_context(Council(fleet.env(name)))
            for name in ("client", "auditor", "one", "another")
        ]
        # All are waiting before the first worker starts, which is the worst stampede.
        families = [[await submit(client, case.order)] for case in planned]
        began = time.monotonic()
        await fleet.add_workers(2)
        plan = zip(moments, kinds, strict=True)
        async with asyncio.TaskGroup() as group:
            striking = group.create_task(strike(fleet, provider, plan, rng, struck, outage))
            acting = []
            for case, family in zip(planned, families, strict=True):
                follower.add(family[0])
                if case.is_gated:
                    acting.append(group.create_task(answer_twice(people, family[0])))
                if case.is_retried:
                    acting.append(group.create_task(retry(family)))
            await follower.follow(provider, acting)
            seconds = round(time.monotonic() - began)
            await asyncio.wait([striking], timeout=30 + outage * 4)
            for task in (striking, *acting):
                task.cancel()
        failed = [w.last_words() for w in fleet.workers.values() if w.stop(signal.SIGTERM)]
        await follower.write_last()
        figures, broken = await audit(auditor, planned, families, provider, fleet, path)
    faults = struck + provider.injected
    if faults.total() < len(kinds) + len(provider.planned):
        broken.append(f"Only {faults.total()} of the planned faults struck.")
    broken += [f"A worker that was not killed failed: {words}" for words in failed]
    about = {"seed": seed, "seconds": seconds, "faults": dict(sorted(faults.items()))}
    return about | figures | {"broken": broken}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--councils", type=int, default=200)
    parser.add_argument("--crashes", type=int, default=5, help="and suspensions, of each victim")
    parser.add_argument("--provider-faults", type=int, default=15, help="of each of four kinds")
    parser.add_argument("--concurrency", type=int, default=48, help="the provider's limit")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and run folders")
    given = parser.parse_args()
    needed = 4 * given.provider_faults, 2 * len(CRASHES) * given.crashes
    if min(needed) < 0 or given.councils < max(1, *needed):
        parser.error("there are too few councils for these faults")
    if given.concurrency < 1:
        parser.error("--concurrency must be at least 1")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists")
    with tempfile.TemporaryDirectory(prefix="council-chaos-") as scratch:
        path = (given.keep or Path(scratch)).resolve()
        path.mkdir(parents=True, exist_ok=True)
        sizes = given.councils, given.crashes, given.provider_faults, given.concurrency
        report = asyncio.run(chaos(path, given.seed, *sizes))
    print(json.dumps(report, indent=2))
    return 1 if report["broken"] else 0


if __name__ == "__main__":
    sys.exit(main())
