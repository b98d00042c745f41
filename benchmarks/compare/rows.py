"""The measures. Each yields its lines of the table."""

import asyncio
import sqlite3
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from functools import partial
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from benchmarks.compare import bare as bare_workflows
from benchmarks.compare import floor
from benchmarks.compare.grown import Grown
from benchmarks.compare.rig import MODELS, Broken, all_of, peak_memory
from benchmarks.compare.workload import BRIEF_BYTES, SEATS, TURNS
from council import Ask, Council, Options
from tests.support.repository import FILES, write

_FLAT = 1.2  # what noise is allowed, where the target is no growth
_QUICK = 4  # samples for each repeat, of what takes under a second
_PEER_HANG_SECONDS = 10


class Line(NamedTuple):
    measure: str
    figures: str
    result: str = ""
    target: str = ""
    met: bool | None = None


def at_most(measure, figures, value, limit, unit="×", digits=2):
    shown = f"{value:.{digits}f} {unit}".strip()
    return Line(measure, figures, shown, f"≤ {limit:g} {unit}".strip(), value <= limit)


async def interleaved(repeat, **contenders):
    """Their medians. They take turns to go first, so that drift strikes all alike."""
    names, samples = list(contenders), defaultdict(list)
    for turn in range(repeat):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            samples[name].append(await contenders[name]())
    return {name: median(samples[name]) for name in names}


def listed(times):
    return ", ".join(f"{name} {seconds:.3f} s" for name, seconds in times.items())


async def timed(rig, work):
    rig.begin()
    began = time.monotonic()
    await work()
    took = time.monotonic() - began
    rig.expect_calls()
    return took


async def floor_alone(rig):
    async with floor.connect(rig.url) as client:
        bare = partial(timed, rig, lambda: floor.council(client, rig.brief()))
        await bare()
        times = await interleaved(rig.repeat * _QUICK, floor=bare)
    yield Line("The floor, instant replies", listed(times))


async def overhead(rig):
    async with (
        rig.fleet() as (council, _),
        rig.bare_fleet() as (bare, _),
        floor.connect(rig.url) as client,
    ):

        async def review():
            if (status := (await (await council.start(rig.order())).result()).status) != "complete":
                raise Broken(f"A run was {status}.")

        contenders = {
            "ours": partial(timed, rig, review),
            "bare workflow": partial(timed, rig, bare),
            "floor": partial(timed, rig, lambda: floor.council(client, rig.brief())),
        }
        await interleaved(2, **contenders)
        times = await interleaved(rig.repeat * _QUICK, **contenders)
    added, least = (1000 * (times[name] - times["floor"]) for name in ("ours", "bare workflow"))
    figures = f"{listed(times)}: {added:.0f} ms over {least:.0f} ms"
    yield at_most(
        "Time added through a worker, over a bare workflow's", figures, added / least, 2.5
    )


async def tool_turn(rig):
    """A turn's time is from the end of one reply to the next request, as the provider sees it."""
    write(tree := rig.path / "tree", FILES)
    gaps = defaultdict(list)

    async def turns(name, work):
        rig.begin()
        await work()
        if len(calls := rig.calls()) != TURNS + 1:
            raise Broken(f"{name} made {len(calls)} calls, and not {TURNS + 1}.")
        gaps[name].append([b["at"] - a["ended"] for a, b in pairwise(calls)])
        return 0

    async with (
        rig.fleet() as (council, _),
        rig.bare_fleet(bare_workflows.loop) as (bare, _),
        floor.connect(rig.url) as client,
    ):

        async def ours():
            options = Options(max_turns=TURNS + 1)
            order = Ask(prompt=rig.brief(), models=MODELS[:1], repo=tree, options=options)
            await (await council.start(order)).result()

        async def alone():
            for _ in range(TURNS + 1):
                await floor.ask(client, SEATS[0], rig.brief())

        works = {"ours": ours, "bare activity": bare, "floor": alone}
        await interleaved(1 + rig.repeat * 2, **{n: partial(turns, n, w) for n, w in works.items()})

    def typical(name, part=slice(None)):
        return median(gap for run in gaps[name][1:] for gap in run[part])

    times = {name: typical(name) for name in gaps}
    added, least = (times[name] - times["floor"] for name in ("ours", "bare activity"))
    figures = ", ".join(f"{name} {1000 * seconds:.1f} ms" for name, seconds in times.items())
    yield at_most("A tool turn's added time, over a bare activity's", figures, added / least, 2.5)
    early, late = typical("ours", slice(5)), typical("ours", slice(-5, None))
    figures = f"{1000 * early:.1f} to {1000 * late:.1f} ms"
    yield at_most(f"The same, from turns 1–5 to {TURNS - 4}–{TURNS}", figures, late / early, _FLAT)


async def whole(rig):
    unwarmed = partial(rig.ours, env=rig.without_warm)
    contenders = {"ours": rig.ours, "not warm": unwarmed, "peer": rig.peer, "floor": rig.floor}
    await rig.warm()
    await rig.council(rig.peer)
    slow = {name: partial(rig.council, each, 2) for name, each in contenders.items()}
    times = await interleaved(rig.repeat, **slow)
    yield at_most("Whole process, 2 s a call", listed(times), times["ours"] / times["peer"], 0.95)
    yield Line("The same, with no warm process", "", f"{times['not warm'] / times['peer']:.2f} ×")


async def cold(rig):
    async def from_stopped():
        await asyncio.to_thread(rig.engine.stop, force=True)
        return await review()

    review = partial(rig.council, partial(rig.ours, env=rig.without_warm))
    await rig.warm()
    times = await interleaved(rig.repeat, running=review, stopped=from_stopped)
    longer = times["stopped"] - times["running"]
    yield at_most("Starting the engine, with no warm process", listed(times), longer, 2, "s")


async def startup(rig):
    await rig.warm()
    names = ("--help", "list", "status")
    times = await interleaved(
        rig.repeat * 2,
        imports=lambda: rig.spawn([sys.executable, "-c", "import pydantic, httpx"]).seconds(),
        **{name: lambda name=name: rig.cli(name).seconds() for name in names},
        **{f"cold {n}": lambda n=n: rig.cli(n, env=rig.without_warm).seconds() for n in names},
    )
    for name in names:
        figures = listed({"ours": times[name], "imports": times["imports"]})
        yield at_most(f"council {name}", figures, times[name] / times["imports"], 1)
        cold = times[f"cold {name}"]
        yield Line(
            "The same, with no warm process", f"{cold:.3f} s", f"{cold / times['imports']:.2f} ×"
        )


async def prompt_bytes(rig):
    sent = {}
    for name, contender in {"ours": rig.ours, "peer": rig.peer, "floor": rig.floor}.items():
        await rig.council(contender)
        sent[name] = rig.fresh_bytes()
    figures = ", ".join(f"{name} {size / 1000:.0f} KB" for name, size in sent.items())
    yield at_most("Prompt bytes outside a sent prefix", figures, sent["ours"] / sent["peer"], 0.7)


async def kill(rig):
    async def crash(first, again):
        """How many calls had finished, how many were repeated, and the wait for the next."""
        rig.begin(seconds=1)
        process = first()
        while sum(call["stage"] == "judge" for call in rig.calls()) < len(SEATS):
            if process.popen.poll() is not None:
                raise Broken("A council ended before its cross-review.")
            await asyncio.sleep(0.05)
        process.kill()
        paid = {(call["model"], call["stage"]) for call in rig.calls() if call["finished"]}
        rig.begin()
        await (process := again()).seconds()
        calls = rig.calls()
        repeated = sum((call["model"], call["stage"]) in paid for call in calls)
        return len(paid), repeated, calls[0]["at"] - process.began

    await rig.warm()
    ours = [await crash(rig.ours, lambda: rig.cli("resume", "last")) for _ in range(rig.repeat)]
    paid, repeated, waits = zip(*ours, strict=True)
    same = partial(rig.peer, rig.brief_file())
    peer_paid, peer_repeated, _ = await crash(same, same)
    figures = f"ours {sum(repeated)} of {sum(paid)}, peer {peer_repeated} of {peer_paid}"
    yield at_most("Finished calls repeated after SIGKILL", figures, sum(repeated), 0, "", 0)
    yield at_most(
        "From resume to the next call", f"longest {max(waits):.2f} s", median(waits), 6, "s"
    )


async def hang(rig):
    ballots = []

    async def ours(*stages):
        rig.begin(seconds=1, hangs_in=stages)
        took = await rig.ours("--quorum", "4", "--grace", "1").seconds(2 if stages else 0)
        if stages:
            async with Council(rig.env) as council:
                verdict = await (await council.attach("last")).verdict()
            ballots.append(len({vote.judge for f in verdict.findings for vote in f.adjudications}))
        return took

    await rig.warm()
    hangs = {"throughout": partial(ours, "review", "judge"), "as judge": partial(ours, "judge")}
    times = await interleaved(rig.repeat, healthy=ours, **hangs)
    for name in hangs:
        figures = listed({"ours": times[name], "healthy": times["healthy"]})
        ratio = times[name] / times["healthy"]
        yield at_most(f"A seat hangs {name}, 1 s a call", figures, ratio, 1.5)
    others = len(SEATS) - 1
    figures = f"fewest kept {min(ballots)} of {others}"
    yield at_most("Other ballots lost", figures, others - min(ballots), 0, "", 0)
    rig.begin(seconds=1, hangs_in=["review", "judge"])
    process = rig.peer()
    try:
        took = f"{await asyncio.wait_for(process.seconds(), _PEER_HANG_SECONDS):.3f} s"
    except TimeoutError:
        took = f"still waiting after {_PEER_HANG_SECONDS} s"
    process.kill()
    yield Line("A seat hangs throughout, for the peer", took)


async def crowd(rig):
    """A rush takes up to a minute, in which a machine's speed drifts, so these take turns too."""
    councils, cpu, memory, duplicates = 5 if rig.small else 200, defaultdict(list), [], []

    async def rush(name, one, pids):
        rig.begin(seconds=2)
        began, before = time.monotonic(), pids.cpu_seconds()
        await all_of(councils, one)
        took, after = time.monotonic() - began, pids.cpu_seconds()
        cpu[name].append({part: (after[part] - before[part]) / councils for part in after})
        return took

    async def bare():
        async with rig.bare_fleet() as (one, pids):
            took = await rush("bare", one, pids)
        rig.expect_calls(councils)
        return took

    async def ours(name, *flags):
        async with rig.fleet(*flags) as (council, pids):
            rig.begin()
            await all_of(4, one := partial(rig.unfollowed, council))
            with peak_memory(pids.worker) as samples:
                took = await rush(name, one, pids)
            if (statuses := {run.status for run in await council.runs(councils)}) != {"complete"}:
                raise Broken(f"Runs were {statuses}.")
        calls = Counter((call["case"], call["model"], call["stage"]) for call in rig.calls())
        duplicates.append(calls.total() - len(calls))
        memory.extend(samples)
        return took

    def figures(name):
        each = (f"{p} {1000 * median(run[p] for run in cpu[name]):.0f} ms" for p in cpu[name][0])
        return f"{councils / times[name]:.1f} runs/s; CPU a run: {', '.join(each)}"

    one, two = partial(ours, "one"), partial(ours, "two", "--processes", 2)
    times = await interleaved(rig.repeat, bare=bare, one=one, two=two)
    share = times["bare"] / times["one"]
    yield Line(f"{councils} at once, 2 s a call: a bare workflow", figures("bare"))
    yield Line(
        "Runs a second, over that", figures("one"), f"{share:.2f} ×", "≥ 0.5 ×", share >= 0.5
    )
    yield Line("With --processes 2", figures("two"), f"{times['bare'] / times['two']:.2f} ×")
    yield at_most("Duplicate calls", f"in {len(duplicates)} rushes", sum(duplicates), 0, "", 0)
    yield at_most("The worker's peak memory", "", max(memory), 500, "MB", 0)


async def material(rig):
    peaks, histories = defaultdict(list), {}

    async def review(size):
        rig.begin()
        process = rig.ours(size=size, env=rig.without_warm)  # so that its memory is its own
        with peak_memory(process.popen.pid) as memory:
            took = await process.seconds()
        rig.expect_calls()
        peaks[size].append(max(memory))
        async with Council(rig.env) as council:
            run = await council.attach("last")
            temporal = await run.deployment.client()
            about = await temporal.get_workflow_handle(run.id).describe()
        histories[size] = about.raw_description.workflow_execution_info.history_size_bytes / 1000
        return took

    await rig.warm()
    less = BRIEF_BYTES if rig.small else 5 * BRIEF_BYTES  # so that start-up does not hide growth
    more = 10 * less
    times = await interleaved(rig.repeat, less=partial(review, less), more=partial(review, more))
    for what, unit, before, after, limit in [
        ("time", "s", times["less"], times["more"], 10),
        ("memory", "MB", median(peaks[less]), median(peaks[more]), 10),
        ("history", "KB", histories[less], histories[more], _FLAT),
    ]:
        measure = f"Material from {less // 1000} to {more // 1000} KB: {what}"
        yield at_most(measure, f"{before:.2f} to {after:.2f} {unit}", after / before, limit)


async def stored(rig):
    few = 1 if rig.small else 20
    listing = {}
    async with rig.fleet() as (council, _):
        for name, councils in {"few": few, "many": 9 * few}.items():
            rig.begin()
            await all_of(councils, partial(rig.unfollowed, council))
            copy = rig.path / f"{name}.db"
            live = council.session.settings.data_dir / "store.db"
            with closing(sqlite3.connect(live)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            env = rig.without_warm | {"COUNCIL_STORE_URL": f"sqlite:///{copy}"}
            listing[name] = lambda env=env: rig.cli("list", env=env).seconds()
    times = await interleaved(rig.repeat * 2, **listing)
    figures, ratio = f"{times['few']:.3f} to {times['many']:.3f} s", times["many"] / times["few"]
    yield at_most(f"council list, from {few} to {10 * few} runs", figures, ratio, _FLAT)


async def spend(rig):
    """Each sample follows ten new runs, as a look at a store in use would."""
    few = 20 if rig.small else 1000
    with closing(Grown(rig, few)) as small, closing(Grown(rig, 10 * few)) as large:
        first = [await each.seconds(each.spend) for each in (small, large)]
        for name in ("spend", "insights"):
            looks = {
                n: partial(each.seconds, getattr(each, name))
                for n, each in (("few", small), ("many", large))
            }
            times = await interleaved(rig.repeat * 2, **looks)
            figures = f"{times['few']:.3f} to {times['many']:.3f} s"
            measure = f"{name}, from {few:,} to {10 * few:,} runs"
            yield at_most(measure, figures, times["many"] / times["few"], 2)
    figures = f"{first[0]:.2f} to {first[1]:.2f} s"
    yield Line(
        "The very first spend, which sums every run", figures, f"{first[1] / first[0]:.1f} ×"
    )


ROWS = {
    "floor": floor_alone,
    "overhead": overhead,
    "turn": tool_turn,
    "whole": whole,
    "cold": cold,
    "startup": startup,
    "bytes": prompt_bytes,
    "kill": kill,
    "hang": hang,
    "crowd": crowd,
    "material": material,
    "stored": stored,
    "spend": spend,
}
