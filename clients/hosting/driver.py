"""Seeing a run through: starting its workflow, and hosting its worker where that is ours to do."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from filelock import BaseFileLock
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from council.activities.providers.gateway import Gateway
from council.activities.waiting import first_of
from council.clients.hosting.history import end_run, reconcile, rpc_problem
from council.clients.models.bench import models_of
from council.clients.session import Session
from council.rules.models.aliases import sources_of
from council.schemas.errors import CouncilError
from council.schemas.events import ApprovalAnswered, RunTerminal
from council.schemas.requests import Request
from council.worker.serve import serve
from council.workflows.activity_calls import OWN_QUEUE

_POLL_SECONDS = 0.3
_PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.INTERNAL,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)


def queue_of(request: Request) -> str:
    """On the embedded engine each run has its own, so it is served with its own command's keys."""
    return request.queue or OWN_QUEUE + request.run_id


async def drive(session: Session, request: Request, lock: BaseFileLock | None = None) -> None:
    """Returns when the run's end is in the store. Cancelling it pauses a run that it hosts."""
    async with AsyncExitStack() as stack:
        while request.queue is None and not (lock := lock or session.try_host(request.run_id)):
            if await asyncio.to_thread(session.store.events, request.run_id, RunTerminal):
                return
            await asyncio.sleep(_POLL_SECONDS)  # another process hosts it; take over if that dies
        if lock:
            stack.callback(lock.release)
        link = session.link(request)
        client, vital = await link.client(), [link.task]
        if request.queue is None:
            gateway = await stack.enter_async_context(_gateway(session, request))
            store, queue = session.store, queue_of(request)
            config = None if request.scripted else session.settings.config()
            control = session.calls[request.run_id]
            worker = serve(
                client, store, gateway, queue, alone=store.is_local, config=config, control=control
            )
            vital.append(await stack.enter_async_context(worker))
        ending = asyncio.create_task(_run_workflow(session, client, request))
        stack.callback(ending.cancel)
        try:
            (await first_of(ending, *vital)).result()
        except RuntimeError as error:  # how the SDK reports a worker's failure
            raise CouncilError(
                "ENGINE_UNAVAILABLE",
                f"The run's worker failed: {error.__cause__ or error}.",
                f"Nothing finished is lost: council resume {request.run_id}",
            ) from None
    with suppress(OSError):
        session.host_file(request.run_id, ".lock").unlink()


async def start_workflow(client: Client, request: Request) -> WorkflowHandle[Any, Any]:
    """Safe to repeat. One that Temporal has lost starts anew, and receipts spare its calls."""
    handle = client.get_workflow_handle(request.run_id)
    try:
        await client.start_workflow(
            f"council.{request.spec.protocol}",
            request,
            id=request.run_id,
            task_queue=queue_of(request),
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            # How soon a dead worker's task moves on. A loaded service needs more patience.
            task_timeout=timedelta(seconds=10 if request.queue else 3),
            request_eager_start=True,
            memo={"store": request.store_id},
        )
    except WorkflowAlreadyStartedError:
        if await (await handle.describe()).memo_value("store", None) != request.store_id:
            message = f"Temporal already has a run {request.run_id}, of another store."
            raise CouncilError("STORE_MISMATCH", message, "Choose another --run-id.") from None
    return handle


async def _with_answers(session: Session, request: Request) -> Request:
    """A workflow that starts anew must not wait for what a person has already said."""
    if not request.options.require_approval:
        return request
    events = await asyncio.to_thread(session.store.events, request.run_id, ApprovalAnswered)
    answers = [event.approval for event in events if isinstance(event, ApprovalAnswered)]
    return request.model_copy(update={"answers": answers})


async def _run_workflow(session: Session, client: Client, request: Request) -> None:
    request = await _with_answers(session, request)
    while True:
        try:
            handle = await start_workflow(client, request)
            with suppress(WorkflowFailureError):
                await handle.result()
            return await reconcile(session.store, handle)
        except CouncilError as error:
            if error.code != "STORE_MISMATCH":
                raise
            return await end_run(session.store, request.run_id, error.problem)
        except RPCError as error:
            if error.status not in _PASSING:
                raise rpc_problem(error) from None
            await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def _gateway(session: Session, request: Request) -> AsyncIterator[Gateway]:
    names, aliases = models_of(request), request.options.aliases
    if sources_of(names, aliases):
        from council.clients.models import gguf

        async with gguf.own_gateway(session, names, aliases) as (gateway, llamas):
            await gguf.provide(session, llamas)
            yield gateway
        return
    if not request.scripted:
        yield session.gateway
        return
    from council.clients.scripted.demo import demo_providers

    with demo_providers() as providers:
        gateway = Gateway(providers, {"COUNCIL_DISCOVER": "0"})
        try:
            yield gateway
        finally:
            await gateway.aclose()
