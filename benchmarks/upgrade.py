"""A fleet of the first release, replaced worker by worker while it has runs under way.

    python -m benchmarks.upgrade

It prints its figures as JSON, and exits 1 if a promise of the chaos benchmark was broken, or a
run made more calls than it does undisturbed. It then offers new runs to an old worker alone.
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
import threading
from collections import Counter
from contextlib import AsyncExitStack
from itertools import groupby
from pathlib import Path

from benchmarks.chaos_audit import audit
from benchmarks.chaos_people import NOTE, answer_twice
from benchmarks.chaos_provider import COUNCILS, Provider, council_case, reply_to
from benchmarks.upgrade_fleet import (
    MixedFleet,
    all_are,
    export_first_release,
    has_first_release,
    within,
)
from benchmarks.upgrade_trials import trials
from council.clients.api.council import Council
from council.clients.scripted.server import Answer
from council.projections.folder import Folder
from tests.support.panel import stage_of
from tests.support.postgres import Postgres

_PATIENCE_SECONDS = 90


class HoldingProvider(Provider):
    """Keeps calls in flight until it is told, so that no step of the upgrade finds none."""

    def __init__(self):
        super().__init__(random.Random(0), [], 0)
        self.hold = None

    def answer(self, call, seconds):
        reply = reply_to(call.request)
        if NOTE in call.request.prompt:  # or the audit of a second draft would look like a repeat
            reply = reply.replace("Do it,", "Do it briefly,")
        return Answer(reply, hold=self.hold)

    def release(self, *, hold_the_next=False):
        held, self.hold = self.hold, threading.Event() if hold_the_next else None
        if held:
            held.set()


class Runs:
    """In the order of their cases' numbers."""

    def __init__(self, provider):
        self.councils, self.cases, self.ids = [], [], []
        self._provider = provider

    async def begin(self, start, councils):
        """Returns their numbers, once each has a call in flight or behind it."""
        numbers = range(len(self.ids), len(self.ids) + len(councils))
        for number, (name, is_gated) in zip(numbers, councils, strict=True):
            self.councils.append((name, is_gated))
            self.cases.append(council_case(name, number, require_approval=is_gated))
            self.ids.append(await start(name, number, is_gated))

        async def have_called():
            return {*numbers} <= {call.case for call in self._provider.calls}

        await within(_PATIENCE_SECONDS, have_called)
        return numbers

    def calls(self, number):
        return [call for call in self._provider.calls if call.case == number]


async def upgrade(path, old_source, postgres, names=tuple(COUNCILS)):
    provider, broken = HoldingProvider(), []
    runs, plain = Runs(provider), [(name, False) for name in names]
    gated = [(name, True) for name in names if name != "fanout"]

    async def start_new(name, number, is_gated):
        order = council_case(name, number, require_approval=is_gated).order
        return (await client.start(order)).id

    async def have_ruled():
        """Read from the logs, since a client of this release would migrate the store."""
        logs = "".join(worker.log.read_text() for worker in fleet.workers.values())
        return logs.count('"approval-requested"') >= len(gated)

    async with AsyncExitStack() as stack:
        fleet = MixedFleet(path, provider, postgres, old_source)
        stack.callback(fleet.close)
        await fleet.service.start()
        first, second = await fleet.add_old_workers(2)
        async with fleet.old_client() as start_old:
            at_gates = await runs.begin(start_old, gated)
            if not await within(_PATIENCE_SECONDS, have_ruled):
                broken.append("Some runs had not reached their gates before the upgrade.")
            provider.release(hold_the_next=True)
            in_flight = await runs.begin(start_old, plain + gated[:1])

            await fleet.add_workers(1)  # which migrates the store
            restart = await fleet.try_old("worker")
            await fleet.retire(first, lambda: provider.release(hold_the_next=True))
            client, auditor, *people = [
                await stack.enter_async_context(Council(fleet.env(name)))
                for name in ("client", "auditor", "one", "another")
            ]
            by_old = await runs.begin(start_old, plain)
            by_new = await runs.begin(start_new, plain)

            await fleet.add_workers(1)
            await fleet.retire(second, provider.release)
        undisturbed = await runs.begin(start_new, plain + gated)
        handles = [await client.attach(run_id) for run_id in runs.ids]
        waiting = [run for run, case in zip(handles, runs.cases, strict=True) if case.is_gated]
        answering = [asyncio.create_task(answer_twice(people, run)) for run in waiting]
        await within(_PATIENCE_SECONDS, lambda: all_are(handles, lambda state: state.end))
        await asyncio.wait(answering, timeout=5)
        for task in answering:
            if not task.cancel() and task.exception():
                broken.append(f"A gate was not answered: {task.exception()!r}")
        await asyncio.gather(*map(fleet.retire, list(fleet.workers)))
        for run in handles:
            Folder(path / "live" / run.id).write(await run.view())
        families = [[run] for run in handles]
        figures, faults = await audit(auditor, runs.cases, families, provider, fleet, path)
    batches = {
        "at a gate": at_gates,
        "in flight": in_flight,
        "begun by an old client in between": by_old,
        "begun by a new client in between": by_new,
        "undisturbed": undisturbed,
    }
    served = {
        batch: Counter(_releases(runs.calls(number), fleet.old) for number in numbers)
        for batch, numbers in batches.items()
    }
    broken += [
        f"No run that was {batch} went from an old worker to a new one."
        for batch in ("at a gate", "in flight")
        if not any(order.startswith("old, new") for order in served[batch])
    ]
    if set(served["begun by a new client in between"]) != {"new"}:
        broken.append("An old worker made calls for a new client's runs.")
    broken += [*faults, *fleet.failures, *_check_counts(runs, undisturbed)]
    about = {"runs, by the workers that called": served, "an old worker's restart": restart}
    return about | figures | {"broken": broken}


def _releases(calls, old):
    releases = ("old" if call.worker in old else "new" for call in calls)
    return ", ".join(release for release, _ in groupby(releases))


def _check_counts(runs, undisturbed):
    """A prompt that the releases word differently would hide a repeat from the audit."""

    def counted(number):
        return Counter(stage_of(call.request) for call in runs.calls(number))

    usual = {runs.councils[number]: counted(number) for number in undisturbed}
    for number, council in enumerate(runs.councils):
        if extra := counted(number) - usual[council]:
            yield f"Run {runs.ids[number]} made calls that an undisturbed one does not: {extra}."


async def _both(path):
    old_source = export_first_release(path / "first-release")
    with Postgres() as postgres:
        report = await upgrade(path / "upgrade", old_source, postgres)
        seen, faults = await trials(path / "trials", old_source, postgres)
    broken = report.pop("broken") + faults
    return report | {"offered to an old worker first": seen, "broken": broken}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and run folders")
    given = parser.parse_args()
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists")
    if not has_first_release():
        parser.error("this clone's history lacks the first release: git fetch --unshallow")
    with tempfile.TemporaryDirectory(prefix="council-upgrade-") as scratch:
        path = (given.keep or Path(scratch)).resolve()
        path.mkdir(parents=True, exist_ok=True)
        report = asyncio.run(_both(path))
    print(json.dumps(report, indent=2))
    return 1 if report["broken"] else 0


if __name__ == "__main__":
    sys.exit(main())
