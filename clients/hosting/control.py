"""The things done to a run that need Temporal. Reading a run never imports this."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import TimeoutError as WorkflowTimeout
from temporalio.service import RPCError, RPCStatusCode

from council.clients.hosting import history
from council.clients.session import Session
from council.projections.recording import append
from council.schemas.errors import ABORTED, CouncilError, Problem
from council.schemas.events import ABORT, AbortRequested, stamp
from council.schemas.requests import Request
from council.schemas.steps import Bench, Preflight
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.temporal import connect_to_engine
from council.workflows.activity_calls import problem_of
from council.workflows.preview import PreviewWorkflow

_DIAGNOSIS_SECONDS = 3
_PREVIEW_SECONDS = 60


async def request_abort(session: Session, request: Request) -> bool:
    """Returns whether a workflow is left to wind the run up."""
    run_id, client = request.run_id, await session.link(request).client()
    try:
        await client.get_workflow_handle(run_id).cancel()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise history.rpc_problem(error) from None
        await history.end_run(session.store, run_id, ABORTED)
        return False
    # Calls that were queued before the cancel see this in the store, and never go out.
    asked = AbortRequested(**stamp(run_id, datetime.now(UTC), *ABORT))
    await asyncio.to_thread(append, session.store, run_id, [asked])
    return True


async def force_abort(session: Session, request: Request) -> None:
    """For a workflow that cannot act on a cancel: it is stuck, or no worker serves it."""
    handle = (await session.link(request).client()).get_workflow_handle(request.run_id)
    with suppress(RPCError):
        await handle.terminate(reason=ABORTED.message)
        await history.restore(session.store, handle)
    await history.end_run(session.store, request.run_id, ABORTED)


async def diagnose(session: Session, request: Request) -> Problem | None:
    """Never starts the embedded engine just to ask."""
    try:
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            client = await _running_client(session, request)
            return await history.diagnose(session.store, client, request) if client else None
    except CouncilError as error:
        return error.problem
    except RPCError as error:
        return (
            None if error.status == RPCStatusCode.NOT_FOUND else history.rpc_problem(error).problem
        )
    except (TimeoutError, RuntimeError):
        return Problem(
            code="ENGINE_UNAVAILABLE",
            message="Temporal does not answer.",
            hint="The run goes on when it does.",
        )


async def _running_client(session: Session, request: Request) -> Client | None:
    if request.queue:
        return await session.link(request).client()
    status = await asyncio.to_thread(EmbeddedEngine(session.settings).status)
    return await connect_to_engine(status.address) if status.address else None


async def restore(session: Session, run_id: str, request: Request | None) -> int:
    handle = (await session.link(request).client()).get_workflow_handle(run_id)
    try:
        return await history.restore(session.store, handle)
    except RPCError as error:
        raise history.rpc_problem(error) from None


async def preview_on_service(session: Session, request: Request) -> Bench:
    """Only workers hold keys, so a worker finds the routes."""
    assert request.queue
    client = await session.link(request).client()
    try:
        return await client.execute_workflow(
            PreviewWorkflow.run,
            Preflight(run_id=request.run_id, store_id=request.store_id, request=request),
            id=f"preview-{request.run_id}",
            task_queue=request.queue,
            execution_timeout=timedelta(seconds=_PREVIEW_SECONDS),
        )
    except RPCError as error:
        raise history.rpc_problem(error) from None
    except WorkflowFailureError as error:
        if isinstance(error.cause, WorkflowTimeout):
            message = f"No worker on the task queue '{request.queue}' answered."
            raise CouncilError("ENGINE_UNAVAILABLE", message, "Start `council worker`.") from None
        raise CouncilError.of(problem_of(error)) from None
