"""Where a worker's asks wait for a provider's limits.

The store decides who may call. While it says no, only the oldest ask in a queue puts the question,
so its load does not grow with the queue. What does not fit waits in Temporal, and holds no slot.
"""

import asyncio
import random
from bisect import insort
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from council.schemas.config import ProviderLimits
from council.store.turns import Ticket
from council.workflows.activity_calls import needs_other_worker, try_again

_SHORTEST_ABSENCE_SECONDS = 3
_LONGEST_ABSENCE_SECONDS = 30
_LONGEST_HAND_BACK_SECONDS = 2
WIDEST_FRONT = 6


def come_back_later(why: str) -> ApplicationError:
    """Frees an activity's slot: for about as long as it has waited, and out of step with others."""
    info = activity.info()
    waited = (info.started_time - info.scheduled_time).total_seconds()
    seconds = min(max(waited, _SHORTEST_ABSENCE_SECONDS), _LONGEST_ABSENCE_SECONDS)
    return try_again(why, seconds * random.uniform(0.5, 1))


def hand_back(why: str) -> ApplicationError:
    """For another worker: at once, and more slowly when none seems able to take it either."""
    return needs_other_worker(why, min(0.05 * activity.info().attempt, _LONGEST_HAND_BACK_SECONDS))


@dataclass
class _Queue:
    places: "list[QueuePlace]" = field(default_factory=list)
    front: int = 1
    """How many may ask the store at once. It grows while they get through, or else the time that
    one transaction takes would be a limit of its own."""


class QueuePlace:
    def __init__(self, queue: _Queue, ticket: Ticket | None, since: float) -> None:
        self.ticket = ticket
        self.since = since
        self.crowded_out = False
        self.refused = False
        self._queue = queue
        self._nudged: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def nudge(self) -> None:
        if not self._nudged.done():
            self._nudged.set_result(None)

    async def wait(self, seconds: float, *stops: "asyncio.Future[Any]") -> None:
        """Until it is worth asking the store: at the front, after `seconds` or a call's end."""
        if seconds:
            self._queue.front, self.refused = 1, True
        while not self.crowded_out and not any(stop.done() for stop in stops):
            first = self in self._queue.places[: self._queue.front]
            if first and not seconds:
                return
            await asyncio.wait(
                [self._nudged, *stops],
                timeout=seconds if first else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
            self._nudged, seconds = asyncio.get_running_loop().create_future(), 0


class Queues:
    def __init__(self, limits: Mapping[str, ProviderLimits], room: int) -> None:
        """`room` is shared out, so that one provider's backlog never holds up another's calls."""
        self._limits = {n: x for n, x in limits.items() if x.concurrency or x.requests_per_minute}
        self._queues = {name: _Queue() for name in self._limits}
        self._room = max(1, room // max(1, len(self._limits)))

    def __len__(self) -> int:
        return sum(len(queue.places) for queue in self._queues.values())

    @contextmanager
    def join(self, provider: str, since: float) -> Iterator[QueuePlace]:
        """An ask that was sent away keeps its `since`, and so its rank."""
        limits, queue = self._limits.get(provider), self._queues.get(provider, _Queue())
        place = QueuePlace(queue, Ticket(provider, limits, since) if limits else None, since)
        insort(queue.places, place, key=lambda each: each.since)
        if len(queue.places) > self._room:
            youngest = queue.places.pop()
            youngest.crowded_out = True
            youngest.nudge()
        try:
            yield place
        finally:
            if not place.crowded_out:
                queue.places.remove(place)
                # After a wait there is most likely just one free slot, and it is the oldest's.
                queue.front = 1 if place.refused else min(queue.front + 1, WIDEST_FRONT)
                for each in queue.places[: queue.front]:
                    each.nudge()

    def call_ended(self, provider: str) -> None:
        if (queue := self._queues.get(provider)) and queue.places:
            queue.places[0].nudge()
