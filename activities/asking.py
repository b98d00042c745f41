"""The paid call.

It runs in a task of its own, which outlives the activity that began it: when Temporal gives an
activity up over a missed heartbeat, the call goes on, and the retried activity joins it.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from temporalio import activity

from council.activities.answers import (
    Prompt,
    answer_of,
    compose,
    is_quick_to_read,
    read_answer,
    read_reply,
    tool_turn,
)
from council.activities.call_control import CallControl
from council.activities.guard import as_bug
from council.activities.leases import Leases
from council.activities.providers.backend import Progress
from council.activities.providers.gateway import Gateway
from council.activities.queues import WIDEST_FRONT, Queues, come_back_later, hand_back
from council.activities.receipts import Answered, Busy, Go, Next, Queued, Receipts
from council.activities.retrying import Backoff, HandBack
from council.activities.session_tools import SessionTools
from council.activities.thread_pool import ThreadPool
from council.activities.tool_calls import ToolRunner
from council.activities.waiting import first_of
from council.activities.write_queue import writes_to
from council.rules.calls.agents import is_agent
from council.rules.calls.receipts import CANCELLED, INTERRUPTED
from council.rules.replies.contract import Contract
from council.schemas.asks import Answer, AskJob, AskKey
from council.schemas.calls import TOOLS, CallSettings, Fault, Reply, Route
from council.schemas.config import ProviderLimits
from council.schemas.errors import CouncilError
from council.schemas.repository import SessionReading
from council.schemas.usage import Usage
from council.store.database import StoreUnavailable
from council.store.store import Store
from council.store.turns import LEASE_SECONDS, Ticket
from council.workflows.activity_calls import fault_error, try_again

log = logging.getLogger("council.activities")
_POLL_SECONDS = 0.2
_LONGEST_POLL_SECONDS = 2
MOST_CALLS = 256
"""A worker with this many takes no more asks, or it would miss its heartbeats."""
MOST_QUEUED = 1024
"""Keeping an ask costs worker and Temporal far less than sending it away, so there is much room."""

_Outcome = Answer | Backoff | HandBack | Fault | None
"""None: this worker has no room to keep the ask waiting."""


@dataclass(frozen=True)
class _Flight:
    task: "asyncio.Task[_Outcome]"
    stop: "asyncio.Future[Fault]"


def _halt(stop: "asyncio.Future[Fault]", why: Fault) -> None:
    if not stop.done():
        stop.set_result(why)


class Asker:
    def __init__(
        self,
        store: Store,
        gateway: Gateway,
        control: CallControl,
        limits: Mapping[str, ProviderLimits],
        searxng_url: str | None,
        *,
        alone: bool,
        queue: str | None,
    ) -> None:
        owner = uuid.uuid4().hex
        self._control = control
        self._store = store
        self._gateway = gateway
        self._receipts = Receipts(store, owner, alone=alone, queue=queue, obstacle=self._obstacle)
        self._tools = ToolRunner(store, searxng_url)
        self._leases = Leases(store, owner)
        self._flights: dict[tuple[str, AskKey], _Flight] = {}
        self._queues = Queues(limits, room=MOST_QUEUED)
        self.writes = writes_to(store)
        self._turns = ThreadPool("turns", threads=WIDEST_FRONT)
        self._draining: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def drain(self, seconds: float) -> None:
        """Hands back the asks that are waiting, and gives the calls in flight time to finish."""
        self._draining.set_result(None)
        if tasks := [flight.task for flight in self._flights.values()]:
            await asyncio.wait(tasks, timeout=seconds)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, every call in flight gets its receipt, if only as interrupted."""
        renewing = asyncio.create_task(self._leases.keep_renewing())
        try:
            yield
        finally:
            for flight in self._flights.values():
                _halt(flight.stop, INTERRUPTED)
            if tasks := [flight.task for flight in self._flights.values()]:
                _, late = await asyncio.wait(tasks, timeout=self._control.last_writes_seconds)
                for task in late:
                    log.error("A receipt could not be stored, so its call will be made again.")
                    task.cancel()
            renewing.cancel()
            self.writes.close()
            self._turns.close()

    async def ask(self, ask: AskJob, contract: Contract[Any]) -> Answer:
        if not (flight := self._flights.get((ask.run_id, ask.key))):
            if len(self._flights) - len(self._queues) >= MOST_CALLS:
                raise come_back_later("the worker is full")
            flight = self._launch(ask, contract)
        try:
            result = await asyncio.shield(flight.task)
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if why and why.cancel_requested:
                _halt(flight.stop, CANCELLED)
            elif why and why.worker_shutdown:
                _halt(flight.stop, INTERRUPTED)
            raise
        if result is None:
            raise come_back_later(f"queued for {ask.route.provider}'s limits")
        if isinstance(result, Backoff):
            raise try_again(result.fault.message, result.seconds)
        if isinstance(result, HandBack):
            log.warning("Leaving %s to other workers. %s", ask.route.provider, result.why)
            raise hand_back(f"No worker has yet been able to call {ask.route.model}. {result.why}")
        if isinstance(result, Fault):
            raise (
                try_again(result.message, 0.01) if result is INTERRUPTED else fault_error(result)
            )
        return result

    def _launch(self, ask: AskJob, contract: Contract[Any]) -> _Flight:
        stop: asyncio.Future[Fault] = asyncio.get_running_loop().create_future()
        since = activity.info().scheduled_time.timestamp()
        flight = _Flight(asyncio.create_task(self._pursue(ask, contract, since, stop)), stop)
        self._flights[ask.run_id, ask.key] = flight

        def landed(task: "asyncio.Task[object]") -> None:
            del self._flights[ask.run_id, ask.key]
            if not task.cancelled():
                task.exception()  # an activity that was waiting has it; otherwise its retry will

        flight.task.add_done_callback(landed)
        return flight

    async def _pursue(
        self, ask: AskJob, contract: Contract[Any], since: float, stop: "asyncio.Future[Fault]"
    ) -> _Outcome:
        if ask.budget:
            ask = ask.model_copy(update={"route": await self._gateway.repriced(ask.route)})
        prompt = cache(partial(compose, self._store, ask, contract))  # composed by the first look

        def look(stale: tuple[str, int] | None, ticket: Ticket | None, may_call: bool) -> Next:
            return self._receipts.begin(ask, prompt().size, stale, ticket, may_call=may_call)

        watched, unrenewed, waited = None, 0.0, 0.0
        while True:
            with self._queues.join(ask.route.provider, since) as place:
                step: Next = Queued(0)
                has_looked = False
                # A whole queue waits for its front, so the front waits for nothing else.
                in_thread = self._turns.run if place.ticket else self.writes.run
                while isinstance(step, Queued):
                    await place.wait(step.seconds, stop, self._draining)
                    if has_looked:  # the first look may find a receipt, which needs no call
                        await self._control.permission(stop, self._draining)
                    if stop.done() or self._draining.done():
                        return stop.result() if stop.done() else INTERRUPTED
                    if place.crowded_out:
                        return None
                    has_looked = True
                    is_stale = unrenewed >= (ask.takeover_seconds or LEASE_SECONDS)
                    stale = watched if is_stale else None
                    try:
                        with self._control.working():
                            step = await in_thread(look, stale, place.ticket, self._control.allowed)
                    except StoreUnavailable:
                        if place.ticket:  # or the whole queue would fail, and return, each second
                            await asyncio.wait([stop], timeout=1)
                        raise
            if isinstance(step, Go):
                try:
                    with self._control.working():
                        answered = await self._attempt(ask, prompt(), step, stop)
                finally:
                    self._queues.call_ended(ask.route.provider)
                if answered is None:
                    continue  # the receipts say what comes next
                if isinstance(answered, Answer):
                    return answered
                step = answered
            if isinstance(step, Answered) and step.receipt.turn:
                ran = await self._tools.run(ask, step.receipt, prompt().lead)
                return tool_turn(ask, prompt(), step, ran)
            if isinstance(step, Answered):
                return await asyncio.to_thread(read_answer, self._store, ask, prompt(), step)
            if not isinstance(step, Busy):
                return step
            # Only time between two looks counts: while the store is stalled, nobody can renew.
            pause = min(max(waited / 3, _POLL_SECONDS), _LONGEST_POLL_SECONDS)
            unrenewed = pause + (unrenewed if step.lease == watched else 0)
            watched, waited = step.lease, waited + pause
            with suppress(TimeoutError):
                await asyncio.wait_for(first_of(stop, self._draining), pause)

    async def _attempt(
        self, ask: AskJob, prompt: Prompt, go: Go, stop: "asyncio.Future[Fault]"
    ) -> Answer | Answered | None:
        whole, prompt = prompt, prompt.without_tools(ask) if TOOLS in go.without else prompt
        settings = CallSettings(
            route=ask.route,
            max_output_tokens=go.attempt.start.max_output_tokens,
            cap_required=ask.budget is not None,
            reply_schema=None if prompt.tools else prompt.schema,
            without=go.without,
            backstop_seconds=go.backstop_seconds,
            timeout_seconds=ask.timeout_seconds,
            goes_on=bool(ask.thread)
            or bool(prompt.tools and ask.turn and (ask.turn.after or not ask.turn.last)),
            forbids_tools=bool(ask.turn and ask.turn.last),
        )
        toolbox = None
        if prompt.tools and is_agent(ask.route):
            toolbox = SessionTools(self._store, self._tools, ask, go.attempt)
        progress, began = Progress(), time.monotonic()
        self._control.progress[go.attempt.id] = progress
        calling = asyncio.create_task(
            self._gateway.call(prompt.messages, prompt.tools, settings, progress, toolbox)
        )
        with self._leases.hold(ask.run_id, go.attempt.id, progress, lost=calling.cancel):
            await first_of(calling, stop)
            calling.cancel()
            await asyncio.wait([calling])
            if calling.cancelled() and not stop.done():
                return None  # whoever wrote the attempt off has recorded why
            if calling.cancelled() or (bug := calling.exception()):
                fault = stop.result() if calling.cancelled() else self._internal(bug)
                self._control.cut_off += fault is INTERRUPTED
                took = round((time.monotonic() - began) * 1000)
                reply = Reply(
                    fault=fault, usage=Usage(), ttft_ms=progress.ttft_ms, duration_ms=took
                )
            else:
                reply = calling.result()
            return await self._settle(ask, whole, go, reply, toolbox.reading if toolbox else None)

    async def _settle(
        self, ask: AskJob, prompt: Prompt, go: Go, reply: Reply, reading: SessionReading | None
    ) -> Answer | Answered | None:
        """The reply is paid for, so it is held for as long as the write takes to succeed."""
        self._control.unstored += not reply.fault  # and stays so, if this is cancelled
        while True:
            with suppress(StoreUnavailable):
                answered = await self.writes.run_first(self._keep, ask, prompt, go, reply, reading)
                self._control.unstored -= not reply.fault
                return answered
            log.warning("The store cannot be written. Holding finished replies until it can.")
            await asyncio.sleep(1)

    def _keep(
        self, ask: AskJob, prompt: Prompt, go: Go, reply: Reply, reading: SessionReading | None
    ) -> Answer | Answered | None:
        """A short answer is read first, so that one transaction stores its value too."""
        read = None
        if is_quick_to_read(prompt, reply):
            with suppress(Exception):  # nothing may cost the receipt; a second reading will tell
                read = read_reply(self._store, ask, prompt, reply.text, cut=reply.cut)
        answered = self._receipts.settle(
            ask, go.attempt, reply, TOOLS in go.without, reading, read.texts if read else {}
        )
        if not (read and answered and answered.receipt.text):
            return answered
        return answer_of(self._store, ask, prompt, answered, read)

    def _obstacle(self, route: Route) -> str | None:
        try:
            self._gateway.check(route)
        except CouncilError as error:
            return self._gateway.mask(str(error))
        return None

    def _internal(self, error: BaseException | None) -> Fault:
        assert isinstance(error, Exception)
        bug = as_bug(error, self._gateway.mask)
        return Fault(kind="internal", message=bug.message, remedy=bug.hint)
