"""What an old worker makes of a new client's runs, when no new worker is there to take them.

In a mixed fleet, chance decides who gets a task. Here the old worker gets them all.
"""

import asyncio
import random
import signal
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import replace

from benchmarks.chaos_people import answer_twice
from benchmarks.soak_mix import PieceProvider, case_of, make_repository, next_round
from benchmarks.upgrade_fleet import MixedFleet, all_are, within
from council.clients.api.council import Council

_PATIENCE_SECONDS = 60
_BEGUN = ("review", "review with tools", "split", "effort")
_RETRY = "review, and its retry on a new worker"
_PROMISED = ("review", "review, begun by a new worker", "chat, once it is replaced")


async def trials(path, old_source, postgres):
    """Returns what was seen, and what was broken: old workers owe nothing to new features."""
    provider, runs, numbers = PieceProvider(random.Random(0), [], 0, 0), {}, {}

    def order_of(title, kind, **options):
        numbers[title] = len(numbers)
        if kind == "effort":
            kind, options = "review", options | {"effort": "high"}
        order = case_of(kind, numbers[title], path / "repository").order
        return replace(order, options=order.options.model_copy(update=options))

    async def seen(title):
        run, state = runs[title], (await runs[title].view()).state
        calls = Counter(_sort(call, old) for call in provider.calls if call.case == numbers[title])
        row = {"status": state.status, "calls": calls}
        row["losses"] = [loss.what for loss in state.losses if loss.kind == "degrade"]
        if state.end and title != "chat":
            coverage = (await run.verdict()).run.coverage or ()
            row["parts that nobody reviewed"] = sum(part.lost for part in coverage)
        return {name: value for name, value in row.items() if value}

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
        for kind in _BEGUN:
            title = f"{kind}, begun by a new worker"
            runs[title] = await client.start(order_of(title, kind, require_approval=True))
        first_round = await client.start(earlier := order_of("round", "rounds"))
        chat = await client.chat(order_of("chat", "chat"))
        await first_round.result()
        await until(lambda state: state.gate)
        await fleet.retire(new)
        fleet.workers[old].process.send_signal(signal.SIGCONT)

        answering = [asyncio.create_task(answer_twice([client], run)) for run in runs.values()]
        for kind in _BEGUN:
            runs[kind] = await client.start(order_of(kind, kind))
        runs["round"] = await client.start(next_round(earlier, first_round.id))
        await chat.send("Why?")
        await until(lambda state: state.end)
        runs["chat"] = await client.attach(chat.id)  # only now, since it would be waited for
        report = {title: await seen(title) for title in runs}

        await fleet.add_workers(1)
        await fleet.retire(old)
        numbers[_RETRY], runs[_RETRY] = numbers["review"], await client.retry(runs["review"])
        await until(lambda state: state.end)
        report |= {_RETRY: await seen(_RETRY), "chat, once it is replaced": await seen("chat")}
        for title, run in runs.items():
            await run.rebuild(path / "runs" / title)
        for task in answering:
            task.cancel()
        await asyncio.gather(*answering, return_exceptions=True)
    unkept = [title for title in _PROMISED if report[title]["status"] != "complete"]
    return report, [f"This did not complete: {title}." for title in unkept] + fleet.failures


def _sort(call, old):
    marks = ["with tools"] * bool(call.request.tools)
    marks += ["with an effort"] * ("reasoning_effort" in call.request.body)
    return " ".join(["old" if call.worker == old else "new", *marks])
