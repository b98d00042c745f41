"""That an old worker leaves a new client's runs alone, even when no new worker is there.

In a mixed fleet, chance decides who gets a task. Here the old worker gets them all.
"""

import asyncio
import random
import signal
from contextlib import AsyncExitStack
from dataclasses import replace

from benchmarks.chaos_people import answer_twice
from benchmarks.soak_mix import PieceProvider, case_of, make_repository
from benchmarks.upgrade_fleet import MixedFleet, all_are, within
from council.clients.api.council import Council

_PATIENCE_SECONDS = 90
_OLD_ALONE_SECONDS = 8
_KINDS = ("review", "review with tools", "split")


async def trials(path, old_source, postgres):
    """Returns how each run ended, and what was broken."""
    provider, runs = PieceProvider(random.Random(0), [], 0, 0), {}

    async def start(title, kind, **options):
        order = case_of(kind, len(runs), path / "repository").order
        order = replace(order, options=order.options.model_copy(update=options))
        runs[title] = await client.start(order)

    async def until(condition):
        await within(_PATIENCE_SECONDS, lambda: all_are(runs.values(), condition))

    async with AsyncExitStack() as stack:
        fleet = MixedFleet(path, provider, postgres, old_source)
        stack.callback(fleet.close)
        make_repository(path / "repository")
        await fleet.service.start()
        # It must open the store before the migration. Temporal's restart drops its polls.
        (old,) = await fleet.add_old_workers(1)
        fleet.workers[old].process.send_signal(signal.SIGSTOP)
        fleet.service.stop()
        await fleet.service.start()
        (new,) = await fleet.add_workers(1)
        client = await stack.enter_async_context(Council(fleet.env("client")))

        for kind in _KINDS:
            await start(f"{kind}, begun by a new worker", kind, require_approval=True)
        await until(lambda state: state.gate)
        await fleet.retire(new)
        fleet.workers[old].process.send_signal(signal.SIGCONT)

        answering = [asyncio.create_task(answer_twice([client], run)) for run in runs.values()]
        for kind in _KINDS:
            await start(kind, kind)
        await asyncio.sleep(_OLD_ALONE_SECONDS)
        was_offered = "Failed decoding arguments" in fleet.workers[old].log.read_text()
        await fleet.add_workers(1)
        await until(lambda state: state.end)
        endings = {title: (await run.view()).state.status for title, run in runs.items()}
        for task in answering:
            task.cancel()
        await asyncio.gather(*answering, return_exceptions=True)

    broken = [
        f"This is {status}: {title}." for title, status in endings.items() if status != "complete"
    ]
    if calls := sum(call.worker == old for call in provider.calls):
        broken.append(f"An old worker made {calls} calls for a new client's runs.")
    if not was_offered:
        broken.append("The old worker was offered none of the new client's runs.")
    return endings, broken + fleet.failures
