"""Follows runs. However many pages show one, it is folded and drawn once for each change."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar, cast

from council.activities.forgetting import keep_newest
from council.clients.api.council import Council
from council.clients.api.run import Run
from council.clients.workspace.blind import NameHider, Names
from council.projections.run_list import find_kept_run
from council.projections.view import RunView
from council.rules.calls.receipts import Attempt
from council.schemas.runs import RunDocument
from council.store.store import Lease

T = TypeVar("T")
_KEPT_RUNS = 8
_STATUS_SECONDS = 2


class FoldedRun:
    """A run as of one event, and whatever has been worked out from it."""

    def __init__(self, view: RunView) -> None:
        self.view = view
        self._kept: dict[Hashable, Any] = {}

    @cached_property
    def name_hider(self) -> NameHider:
        return NameHider(self.view.state)

    def names(self, blind: str | None) -> Names:
        """`on` and `off` are the reader's choice. Without one, a live run is blind."""
        hidden = blind == "on" or (blind != "off" and not self.view.state.end)
        return self.name_hider if hidden else Names()

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = work()
        return cast(T, self._kept[key])


@dataclass(frozen=True)
class Look:
    """A run at this moment."""

    run: Run
    folded: FoldedRun
    document: RunDocument
    leases: Mapping[str, Lease]
    silences: Mapping[str, float]
    now: datetime


class Silences:
    """How long each call in flight has sent nothing. A lease has no clock, so after the first
    token this counts only from when the workspace began to watch."""

    def __init__(self) -> None:
        self._heard: dict[str, tuple[int, datetime]] = {}

    def measure(
        self, attempts: Iterable[Attempt], leases: Mapping[str, Lease], now: datetime
    ) -> dict[str, float]:
        heard = {}
        for attempt in attempts:
            if not attempt.end and (lease := leases.get(attempt.id)):
                chars, since = self._heard.get(attempt.id, (0, attempt.start.ts))
                heard[attempt.id] = lease.chars, since if chars == lease.chars else now
        self._heard = heard
        return {name: (now - since).total_seconds() for name, (_, since) in heard.items()}


class Followed:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.acting = asyncio.Lock()
        self._looking = asyncio.Lock()
        self._silences = Silences()
        self._last: Look | None = None
        self._status_due = 0.0

    def forget_status(self) -> None:
        self._status_due = 0

    async def look(self) -> Look:
        async with self._looking:
            view, last = await self.run.view(), self._last
            folded = last.folded if last and last.folded.view.state is view.state else None
            if last and folded and time.monotonic() < self._status_due:
                document = last.document
            elif last and folded and view.state.end:  # all that can change is its family
                retries = await asyncio.to_thread(self.run.retries)
                document = last.document.model_copy(update={"retried_by": retries})
                self._status_due = time.monotonic() + _STATUS_SECONDS
            else:
                document = await self.run.status()
                self._status_due = time.monotonic() + _STATUS_SECONDS
                if (newer := await self.run.view()).state is not view.state:
                    folded, view = None, newer  # so that the two tell of the same moment
                    document = await asyncio.to_thread(view.manifest)
            folded = folded or FoldedRun(view)
            now, leases = datetime.now(UTC), self.run.progress
            silences = self._silences.measure(view.state.attempts, leases, now)
            self._last = Look(self.run, folded, document, leases, silences, now)
            return self._last


class Following:
    def __init__(self, council: Council) -> None:
        self._council = council
        self._runs: dict[str, Followed] = {}

    async def get(self, name: str) -> Followed:
        """Looks it up every time, so that a run that has been deleted is not shown from memory."""
        name = await asyncio.to_thread(self._council.session.store.look, find_kept_run, name)
        if name not in self._runs:
            run = await self._council.attach(name)
            self._runs.setdefault(name, Followed(run))
        self._runs[name] = followed = self._runs.pop(name)  # the newest comes last
        keep_newest(self._runs, _KEPT_RUNS)
        return followed
