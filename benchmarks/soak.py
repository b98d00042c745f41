"""Thousands of mixed runs on two workers and one growing store, while all of it is being broken.

    python -m benchmarks.soak --seed 1 --runs 10000 --keep FOLDER

It goes in pieces, and audits each as the chaos benchmark does. However it is stopped, the same
command goes on from the first unfinished piece, whose earlier runs stay in the store uncounted.
Each start has new workers, and memory is judged only on one that lives through 5,000 runs.
It prints its figures so far as JSON, and exits 1 if a promise was broken.
"""

import argparse
import asyncio
import json
import random
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

from filelock import FileLock, Timeout

from benchmarks.chaos_audit import audit
from benchmarks.chaos_fleet import CRASHES, OUTAGE, SUSPENSIONS
from benchmarks.soak_figures import Progress
from benchmarks.soak_fleet import KeptPostgres, SoakFleet, end_leftovers
from benchmarks.soak_mix import (
    KINDS,
    PieceProvider,
    Sitter,
    Switchboard,
    case_of,
    deal,
    impatient,
    make_repository,
)
from council.clients.api.council import Council

_AT_ONCE = 32
_RUNS_A_FAULT = 83  # one to a process and one of each of the provider's four: 600 in 10,000 runs
_RUNS_A_TEMPORAL = 2500  # after which its database is emptied, as a service's retention would
_PATIENCE_SECONDS = 180
_SETTLING_SECONDS = 2  # for a worker that has woken to store what it holds
_BLOWS = (*CRASHES, *SUSPENSIONS, OUTAGE)


class Piece:
    """The seed and its number fix its runs and its faults."""

    def __init__(self, plan, number, path):
        self.number, self.path = number, path / f"piece-{number:03}"
        self.rng = random.Random(f"{plan['seed']} {number}")
        first = number * plan["piece"]
        self.runs = min(plan["piece"], plan["runs"] - first)
        self.names = deal(self.rng, self.runs)
        numbered = enumerate(self.names, first)
        self.cases = [case_of(name, at, path / "repository") for at, name in numbered]
        due = range(-(-first // _RUNS_A_FAULT), -(-(first + self.runs) // _RUNS_A_FAULT))
        each = min(len(due), len(self.cases) // 4)
        self.provider = PieceProvider(self.rng, self.cases, each, first)
        for (case, _), fault in self.provider.planned.items():
            if fault == "hang":
                self.cases[case] = impatient(self.cases[case])
        moments = self.rng.sample(range(len(self.cases)), len(due))
        self.blows = {at: _blow(plan["seed"], n) for at, n in zip(moments, due, strict=True)}
        """By the case at whose start it is due."""
        self.struck, self.broken, self.sitters, self.tasks = Counter(), [], [], []
        self.began = time.time()


def _blow(seed, number):
    """Every kind comes once before any comes again."""
    deck, card = divmod(number, len(_BLOWS))
    return random.Random(f"{seed} deck {deck}").sample(_BLOWS, len(_BLOWS))[card]


class Soak:
    def __init__(self, progress, fleet, switchboard, councils):
        self._progress, self._fleet, self._switchboard = progress, fleet, switchboard
        self._client, self._auditor, *self._people = councils
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._calm = asyncio.Lock()
        """Held by a fault and by an audit, neither of which may meet another."""
        self._since, self._cpu = time.monotonic(), fleet.cpu_seconds()

    async def go(self, numbers):
        """A piece starts while the one before it drains and is audited."""
        closing, held = None, 0
        async with asyncio.TaskGroup() as group:
            for number in numbers:
                if held >= _RUNS_A_TEMPORAL:
                    await closing
                    await self._fleet.empty_temporal()
                    held = 0
                piece = Piece(self._progress.kept["plan"], number, self._fleet.path)
                self._switchboard.providers.append(piece.provider)
                for at in range(len(piece.cases)):
                    await self._room.acquire()
                    piece.tasks.append(group.create_task(self._sit(piece, at)))
                    if kind := piece.blows.get(at):
                        piece.tasks.append(group.create_task(self._strike(piece, kind)))
                if closing:
                    await closing
                closing, held = group.create_task(self._close(piece)), held + piece.runs

    async def _sit(self, piece, at):
        piece.sitters.append(sitter := Sitter(self._client, self._people, piece.path / "live"))
        run_id = f"soak-{self._progress.kept['starts']}-{piece.provider.numbers[at]:06}"
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await sitter.sit(piece.names[at], piece.cases[at], run_id)
        except Exception as error:  # one run's trouble must not hide the others'
            piece.broken.append(f"Case {run_id} ({piece.names[at]}) stopped at {error!r}.")
        finally:
            self._room.release()

    async def _strike(self, piece, kind):
        fleet, rng = self._fleet, piece.rng
        async with self._calm:
            self._check_workers()
            print(f"piece {piece.number}: {kind}", file=sys.stderr)
            if kind == OUTAGE:
                await fleet.take_provider_away(rng.uniform(0.5, 2))
            elif kind in SUSPENSIONS:
                # Only a worker's leaves the rest at work, and it may outlast the takeover.
                victim = kind.split()[0]
                await fleet.suspend(
                    victim, rng.uniform(0.1, 1) * (14 if victim == "worker" else 2), rng
                )
            else:
                await fleet.crash(kind, rng)
            piece.struck[kind] += 1

    async def _close(self, piece):
        await asyncio.wait(piece.tasks)
        async with self._calm:
            await asyncio.sleep(_SETTLING_SECONDS)
            self._check_workers()
            figures = await self._audit(piece)
            cpu, now = self._fleet.cpu_seconds(), time.monotonic()
            megabytes = self._fleet.elder_megabytes()
        spent = {name: round(cpu[name] - self._cpu[name], 1) for name in cpu}
        figures |= {"seconds": round(now - self._since, 1), "CPU seconds": spent}
        self._since, self._cpu = now, cpu
        row = {"start": self._progress.kept["starts"], "megabytes": megabytes}
        self._progress.pieces.append(row | {"figures": figures, "broken": piece.broken})
        self._progress.save()
        said = f"{figures['seconds']} s, {megabytes} MB, {len(piece.broken)} broken"
        print(f"piece {piece.number} is done: {said}", file=sys.stderr)
        self._forget(piece)

    async def _audit(self, piece):
        fleet, provider = self._fleet, piece.provider
        for name, sitter in zip(piece.names, piece.sitters, strict=True):
            await sitter.write_folders()
            shows, last = KINDS[name].shows, sitter.family[-1:]
            if shows and last and not shows((await last[0].view()).state):
                piece.broken.append(f"Run {last[0].id} shows no sign of its kind, {name}.")
        # A suspension in an earlier piece excuses nothing in this one.
        frozen = {key: times for key, times in fleet.frozen.items() if times[-1][1] > piece.began}
        harmed = SimpleNamespace(killed=fleet.killed, frozen=frozen)
        families = [sitter.family for sitter in piece.sitters]
        figures, broken = await audit(
            self._auditor, piece.cases, families, provider, harmed, piece.path
        )
        piece.broken += broken
        if provider.injected.total() < len(provider.planned):
            piece.broken.append(f"Piece {piece.number} missed some of the provider's faults.")
        faults = dict(piece.struck + provider.injected)
        return {"runs": piece.runs, "kinds": Counter(piece.names), "faults": faults} | figures

    def _check_workers(self):
        """It is noted first, so that going on from here cannot hide it."""
        for worker in self._fleet.workers.values():
            if worker.process.poll() is not None:
                self._progress.fail(failure := f"A worker exited by itself: see {worker.log}")
                raise RuntimeError(failure)

    def _forget(self, piece):
        self._switchboard.providers.remove(piece.provider)
        self._fleet.server.requests.clear()
        del self._switchboard.calls[:-1000]  # those that may still be open stay
        if not piece.broken:
            shutil.rmtree(piece.path)


async def soak(progress, numbers):
    folder, kept, switchboard = progress.folder, progress.kept, Switchboard()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    progress.save(starts=kept["starts"] + 1)
    (path := folder / f"start-{kept['starts']:03}").mkdir()
    make_repository(path / "repository")
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(KeptPostgres(folder / "postgres", is_new=not kept["store"]))
        fleet = SoakFleet(path, switchboard, postgres, kept["key"])
        stack.callback(fleet.close)
        await fleet.service.start()
        councils = [
            await stack.enter_async_context(Council(fleet.env(name)))
            for name in ("client", "auditor", "one", "another")
        ]
        progress.save(store=councils[0].session.store.id)
        await fleet.add_workers(2)
        await Soak(progress, fleet, switchboard, councils).go(numbers)
        failed = [w.last_words() for w in fleet.workers.values() if w.stop(signal.SIGTERM)]
        failures = [f"A worker that was not killed failed: {words}" for words in failed]
        if switchboard.strays:
            failures.append(f"{switchboard.strays} calls came after their piece had ended.")
        stored = len(await councils[1].runs(limit=None))
        if stored < (counted := progress.figures()["runs"]):
            failures.append(f"The store lists only {stored} of {counted} runs.")
        progress.save(stored=stored)
        progress.fail(*failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, required=True, help="for the store, logs and figures")
    parser.add_argument("--piece-size", type=int, default=250, help="in runs")
    parser.add_argument("--pieces", type=int, help="stop after so many more; 0 only tidies up")
    given = parser.parse_args()
    if min(given.runs, given.piece_size) < 1 or (given.pieces or 0) < 0:
        parser.error("--runs and --piece-size must be at least 1, and --pieces at least 0")
    folder = given.keep.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "lock").exists() and any(folder.iterdir()):
        parser.error(f"{folder} holds something other than a soak")
    plan = {"seed": given.seed, "runs": given.runs, "piece": given.piece_size}
    try:
        lock = FileLock(folder / "lock", blocking=False).acquire()
    except Timeout:
        parser.error(f"a soak is under way in {folder}")
    with lock:
        progress = Progress(folder, plan)
        if progress.kept["plan"] != plan:
            parser.error(f"{folder} holds another soak: {progress.kept['plan']}")
        end_leftovers(folder)
        left = range(len(progress.pieces), -(-given.runs // given.piece_size))
        if numbers := left[: given.pieces]:
            try:
                asyncio.run(soak(progress, numbers))
            except (KeyboardInterrupt, asyncio.CancelledError):
                print("Stopped. The same command goes on.", file=sys.stderr)
                return 130
    print(json.dumps(figures := progress.figures(), indent=2))
    return 1 if figures["broken"] else 0


if __name__ == "__main__":
    sys.exit(main())
