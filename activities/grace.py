"""Times a straggler's grace. A workflow timer would not do: it also runs while a run is paused."""

import asyncio
import time
from dataclasses import dataclass
from math import inf

from temporalio import activity

from council.activities.leases import RENEW_SECONDS
from council.activities.queues import come_back_later
from council.rules.calls.receipts import collect_attempts
from council.rules.calls.retries import retry_delay
from council.schemas.asks import Grace
from council.store.store import Store
from council.workflows.activity_calls import try_again

_QUEUED_SECONDS = 2
_LONGEST_POLL_SECONDS = 1
_LONGEST_GAP_SECONDS = 1.5  # between two looks; for any more of it, this process was not running


@dataclass(frozen=True)
class _Sight:
    crashes: int = 0
    attempt: str | None = None
    """The leg's latest."""
    beat: int | None = None
    """Of its lease, while it is in flight."""
    delay: float = 0
    """The wait that its own fault has earned it."""


async def wait_out(store: Store, grace: Grace) -> None:
    """Returns once the leg has had that long on a living worker, in calls or in waiting out their
    faults. A crash, or a stay in a queue, starts the time anew."""
    used, last, then = 0.0, _Sight(), time.monotonic()
    unproven = 0.0  # time since the call in flight last showed life
    rested = 0.0  # time since the leg was first seen between calls
    while not activity.is_worker_shutdown():
        seen = await asyncio.to_thread(_look, store, grace)
        now = time.monotonic()
        passed, then = min(now - then, _LONGEST_GAP_SECONDS), now
        if seen.crashes != last.crashes:
            used = 0.0
        if seen.attempt != last.attempt or (seen.beat is None) != (last.beat is None):
            unproven = rested = 0.0
        elif seen.beat is None:
            used += max(0, min(passed, seen.delay - rested))
            rested += passed
            if rested > seen.delay + _QUEUED_SECONDS:  # its call may need this very slot
                raise come_back_later("the leg is queued")
        elif seen.beat == last.beat:
            unproven += passed
        else:
            used, unproven = used + unproven + passed, 0.0
        if used and used >= grace.seconds:
            return
        last = seen
        pause = max((grace.seconds - used) / 4, RENEW_SECONDS / 4)
        await asyncio.sleep(min(pause, _LONGEST_POLL_SECONDS))
    raise try_again("its worker is stopping", 0.01)


def _look(store: Store, grace: Grace) -> _Sight:
    with store.read() as reader:
        events = reader.events_under(grace.run_id, "attempt", grace.stage, grace.leg)
        leases = reader.leases(grace.run_id)
    own = [a for a in collect_attempts(events) if a.start.key.leg == grace.leg]
    if not own:
        return _Sight()
    latest = own[-1]
    asked = [a for a in own if a.start.key == latest.start.key]
    return _Sight(
        crashes=sum(a.fault.kind == "interrupted" for a in own if a.fault),
        attempt=latest.id,
        beat=leases[latest.id].beat if latest.id in leases else None,
        delay=(retry_delay(asked, inf, inf) or 0) if latest.fault else 0,
    )
