"""Every activity, bound to one store and one set of providers."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from temporalio import activity

from council.activities.asking import Asker
from council.activities.grace import wait_out
from council.activities.guard import Guard
from council.activities.preflight import preflight
from council.activities.providers.gateway import Gateway
from council.activities.recorder import Recorder
from council.activities.search import search
from council.projections.store.store import Store
from council.rules.desk import Desk, Step
from council.rules.protocols import STEPS
from council.schemas.asks import Answer, Grace
from council.schemas.config import Config
from council.schemas.decide import Search
from council.schemas.dockets import Bench, Derive, Derived, Preflight
from council.schemas.events import Errand, Record
from council.workflows.activity_calls import ASK, GRACE, PREFLIGHT, RECORD, SEARCH


class Activities:
    def __init__(
        self, store: Store, gateway: Gateway, *, alone: bool, config: Config | None = None
    ) -> None:
        self._config = config or Config()
        self._store = store
        self._gateway = gateway
        self._guard = Guard(store, gateway.mask)
        self._record = Recorder(store)
        self.asker = Asker(store, gateway, self._guard, alone=alone)

    def all(self) -> list[Callable[..., Any]]:
        steps = map(self._step_activity, STEPS.values())
        return [self.preflight, self.record, self.grace, self.search, self.ask, *steps]

    @activity.defn(name=PREFLIGHT)
    async def preflight(self, job: Preflight) -> Bench:
        async with self._guard(job, first=True):
            return await preflight(self._gateway, job.request)

    @activity.defn(name=RECORD)
    async def record(self, job: Record) -> None:
        async with self._guard(job):
            await self._record(job)

    @activity.defn(name=ASK)
    async def ask(self, job: Errand) -> Answer:
        async with self._guard(job):
            await self._record(job)
            return await self.asker.ask(job.ask)

    @activity.defn(name=GRACE)
    async def grace(self, job: Grace) -> None:
        async with self._guard(job):
            await wait_out(self._store, job)

    @activity.defn(name=SEARCH)
    async def search(self, job: Search) -> Derived:
        async with self._guard(job):
            return await search(self._store, self._config.searxng_url, job)

    def _step_activity(self, step: Step) -> Callable[[Derive], Awaitable[Derived]]:
        def work(job: Derive) -> Derived:
            desk = Desk(job.docket, cache(self._store.text), job.stage)
            step.work(desk)
            if desk.written:
                with self._store.write(job.run_id) as writer:
                    writer.put_texts(desk.written)
            return desk.derived()

        @activity.defn(name=step.name)
        async def run_step(job: Derive) -> Derived:
            async with self._guard(job):
                return await asyncio.to_thread(work, job)

        return run_step
