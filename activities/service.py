"""Every activity, bound to one store and one set of providers."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from temporalio import activity
from temporalio.common import RawValue

from council.activities.asking import Asker
from council.activities.grace import wait_out
from council.activities.guard import Guard
from council.activities.preflight import LeavesOwnServer, callable_providers, preflight
from council.activities.providers.gateway import Gateway
from council.activities.queues import hand_back
from council.activities.recorder import Recorder
from council.activities.search import search
from council.activities.stepping import Stepper
from council.projections.recording import stored_end
from council.rules.chat.turns import turn_of
from council.rules.protocols import Protocol, ProtocolUnavailable, load, protocol_of
from council.schemas.asks import Answer, Grace
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.config import Config
from council.schemas.decide import Search
from council.schemas.errors import CouncilError
from council.schemas.events import AskWithEvents, BenchSeated, Record, RunTerminal
from council.schemas.requests import Request
from council.schemas.steps import Bench, Preflight, RunSnapshot, StepInput, StepResult
from council.store.presence import workers_by_provider
from council.store.store import Store
from council.workflows.activity_calls import (
    ASK,
    GRACE,
    PREFLIGHT,
    PREVIEW,
    RECORD,
    SEARCH,
    protocol_name,
)
from council.workflows.inputs import unwrapped

_HANDING_ROUND_SECONDS = 20


class Activities:
    def __init__(
        self, store: Store, gateway: Gateway, asker: Asker, config: Config, queue: str | None
    ) -> None:
        """`queue` is the task queue of a fleet, whose other workers may have other keys."""
        self._queue = queue
        self._config = config
        self._store = store
        self._gateway = gateway
        self._asker = asker
        self._guard = Guard(store, gateway.mask)
        self._record = Recorder(store, asker.writes)

    def all(self) -> list[Callable[..., Any]]:
        return [self.preflight, self.record, self.grace, self.search, self.ask, self.step]

    @activity.defn(name=PREFLIGHT)
    async def preflight(self, job: Preflight) -> Bench:
        async with self._guard(job, first=True):
            try:
                bench = await preflight(self._gateway, job.request, await self._seated(job.request))
            except CouncilError as error:
                if await self._others_may_know_better(error):
                    raise hand_back(str(error)) from None
                raise
            if not job.may_run_ahead:
                return bench
            stepper = Stepper(protocol_of(job.request), self._store.text)
            start = RunSnapshot(request=job.request, routes=bench.routes, outcomes={}, artifacts={})
            ahead = await asyncio.to_thread(stepper.after, None, start)
            await self._keep(job.run_id, stepper.texts)
            return bench.model_copy(update={"ahead": ahead})

    @activity.defn(name=RECORD)
    async def record(self, job: Record) -> RunTerminal | None:
        async with self._guard(job):
            await self._record(job)
            for event in job.events if job.tells_end else ():
                if isinstance(event, RunTerminal):
                    return await asyncio.to_thread(stored_end, self._store, event)
            return None

    @activity.defn(name=ASK)
    async def ask(self, job: AskWithEvents) -> Answer:
        async with self._guard(job):
            await self._record(job)
            protocol = _installed(protocol_name(activity.info().workflow_type or ""))
            return await self._asker.ask(job.ask, protocol.contract(job.ask.contract))

    @activity.defn(dynamic=True)
    async def step(self, arguments: Sequence[RawValue]) -> StepResult:
        """Runs any protocol's step. The activity has the step's name."""
        job = StepInput.model_validate_json(unwrapped(arguments[0].payload.data))
        async with self._guard(job):
            protocol = _installed(job.docket.request.spec.protocol)
            step = protocol.step(activity.info().activity_type)
            stepper = Stepper(protocol, self._store.text)
            result = await asyncio.to_thread(
                stepper.run, step, job.docket, job.stage, ahead=job.may_run_ahead
            )
            await self._keep(job.run_id, stepper.texts)
            return result

    @activity.defn(name=GRACE)
    async def grace(self, job: Grace) -> None:
        async with self._guard(job):
            await wait_out(self._store, job)

    @activity.defn(name=SEARCH)
    async def search(self, job: Search) -> StepResult:
        async with self._guard(job):
            return await search(self._store, self._config.searxng_url, job)

    async def _seated(self, request: Request) -> dict[str, Route] | None:
        # A chat seats each turn anew, and a preview may bear the id of another run.
        if turn_of(request) or activity.info().workflow_type == PREVIEW:
            return None
        seated = await asyncio.to_thread(self._store.event, request.run_id, "bench")
        return seated.routes if isinstance(seated, BenchSeated) else None

    async def _others_may_know_better(self, refusal: CouncilError) -> bool:
        """Only for a while: it may be a misspelt name, which no worker can reach."""
        info = activity.info()
        tried = (info.started_time - info.scheduled_time).total_seconds()
        own = refusal.provider if isinstance(refusal, LeavesOwnServer) else None
        is_about_this_worker = own or refusal.code == "MISSING_KEY"
        if not self._queue or not is_about_this_worker or tried > _HANDING_ROUND_SECONDS:
            return False
        theirs = set(await asyncio.to_thread(self._store.look, workers_by_provider, self._queue))
        return own in theirs if own else not theirs.issubset(callable_providers(self._gateway))

    async def _keep(self, run_id: str, texts: dict[TextHash, str]) -> None:
        if texts:
            await self._asker.writes.run(self._store.put_texts, run_id, texts)


def _installed(name: str) -> Protocol:
    """Leaves the activity to other workers if this one lacks the protocol."""
    try:
        return load(name)
    except ProtocolUnavailable as error:
        raise hand_back(str(error)) from None
