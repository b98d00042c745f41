"""A wave: legs in parallel, with a grace period for stragglers if the run has a quorum."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence

from temporalio import workflow

from council.rules.losses.leg_losses import RUN_ENDED, straggled
from council.schemas.asks import Grace, LegOutcome, LegPlan
from council.schemas.errors import BUGS
from council.schemas.requests import Request
from council.workflows import activity_calls
from council.workflows.leg import Leg, WaveSettings, abandon
from council.workflows.waiting import until

ENDINGS = (*BUGS, asyncio.CancelledError)
"""What ends a run. A `finally` would also run when a paused worker drops its coroutines."""
# Histories depend on these, so they never change.
_MOST_AT_ONCE = 64
_MOST_CARRIERS = 8
_MOST_NOTES = 20


async def run_wave(setting: WaveSettings, plans: Sequence[LegPlan]) -> list[LegOutcome]:
    legs = [Leg(setting, plan) for plan in plans]
    for leg in legs:
        leg.announce()
    ready = asyncio.create_task(_store_starts(setting))
    runner = _Runner(setting, legs)
    if len(legs) > _MOST_AT_ONCE and workflow.patched("wide-waves-take-turns"):
        queue = iter(legs)  # Temporal allows a workflow only so many activities at once
        tasks = [asyncio.create_task(runner.take_turns(queue, ready)) for _ in legs[:_MOST_AT_ONCE]]
    else:
        tasks = [asyncio.create_task(runner.run(leg, ready)) for leg in legs]
        if setting.request.options.quorum:
            tasks += [asyncio.create_task(runner.time(leg)) for leg in legs]
    reporting = asyncio.create_task(_report(setting, legs))
    try:
        await until(
            lambda: all(t.done() for t in tasks) or any(t.done() and t.exception() for t in tasks)
        )
        for task in tasks:
            if task.done():
                task.result()
    except ENDINGS:  # on an abort or a bug too, every leg gets its end on record
        reporting.cancel()
        for leg in legs:
            leg.cut_off(RUN_ENDED)
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    return [leg.outcome for leg in legs if leg.outcome]


def can_carry_events(request: Request, plans: Sequence[LegPlan]) -> bool:
    """Each ask carries them all, so in a wide wave history would grow with the square."""
    return len(plans) <= _MOST_CARRIERS and len(request.notes) <= _MOST_NOTES


async def _store_starts(setting: WaveSettings) -> None:
    if not setting.asks_carry_events:
        await setting.journal.flush()


async def _report(setting: WaveSettings, legs: Sequence[Leg]) -> None:
    """Stores the ends of the legs that finish early. The last one's goes with what follows."""

    def ended() -> int:
        return sum(leg.outcome is not None for leg in legs)

    def has_news() -> bool:
        return ended() > reported

    reported = 0
    while reported < len(legs):
        await until(has_news)
        await setting.journal.write_unless(lambda: ended() == len(legs))
        reported = ended()


class _Runner:
    """Runs a wave's legs, and times the stragglers once a quorum of its seats is in."""

    def __init__(self, setting: WaveSettings, legs: Sequence[Leg]) -> None:
        self._setting = setting
        self._legs_due = Counter(leg.plan.seat for leg in legs)
        self._seats_in = 0

    async def run(self, leg: Leg, ready: "asyncio.Task[None]") -> None:
        await ready
        await leg.run()
        if leg.outcome and self._setting.stage.loss_policy.is_met_by(leg.outcome):
            self._legs_due[leg.plan.seat] -= 1
            self._seats_in += not self._legs_due[leg.plan.seat]

    async def take_turns(self, queue: Iterator[Leg], ready: "asyncio.Task[None]") -> None:
        """A leg's grace starts no sooner than its turn."""
        for leg in queue:
            timer = [self.time(leg)] if self._setting.request.options.quorum else []
            await asyncio.gather(self.run(leg, ready), *timer)

    async def time(self, leg: Leg) -> None:
        request, quorum = self._setting.request, self._setting.request.options.quorum or 0
        await until(lambda: leg.is_over or self._seats_in >= quorum)
        if leg.is_over:
            return
        seconds, stage, name = request.options.grace_seconds, self._setting.stage.name, leg.plan.leg
        job = Grace(
            run_id=request.run_id, store_id=request.store_id, stage=stage, leg=name, seconds=seconds
        )
        grace = activity_calls.start(
            request, activity_calls.GRACE, job, None, f"{stage}: grace for {name}"
        )
        await until(lambda: leg.is_over or grace.done())
        if grace.done():
            grace.result()
            leg.cut_off(straggled(quorum, seconds))
        else:
            await abandon(grace)
