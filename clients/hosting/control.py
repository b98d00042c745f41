"""Aborts and restores runs, which needs Temporal. Reading a run never imports this."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from temporalio.service import RPCError

from council.clients.hosting import history
from council.clients.hosting.deployments import deployment_of
from council.clients.session import Session
from council.projections.chat.turns import open_turn
from council.projections.recording import append
from council.rules.chat.turns import stage_of, turn_of
from council.schemas.errors import ABORTED, CouncilError, Problem
from council.schemas.events import ABORT, AbortRequested, BenchSeated, stamp
from council.schemas.requests import ChatSpec, Request
from council.store.cipher import KeyRefused
from council.worker.codec import OtherStore
from council.worker.payloads import LacksCodec

_DIAGNOSIS_SECONDS = 3
_TIME_TO_START = timedelta(seconds=30)


async def request_abort(session: Session, request: Request) -> bool:
    """Returns whether a workflow is left to wind the run up."""
    run_id, client = request.run_id, await deployment_of(session, request).client()
    if turn := await asyncio.to_thread(open_turn, session.store, run_id):
        # First, since the turn's workflow may not have started yet.
        when = stamp(run_id, datetime.now(UTC), *ABORT, stage_of(turn_of(turn)))
        await asyncio.to_thread(append, session.store, run_id, [AbortRequested(**when)])
        with suppress(RPCError):
            await client.get_workflow_handle(run_id).cancel()
        return True
    if isinstance(request.spec, ChatSpec):
        return False
    try:
        await client.get_workflow_handle(run_id).cancel()
    except RPCError as error:
        if not history.has_no_workflow(error):
            raise history.rpc_problem(error) from None
        await history.end_run(session.store, run_id, ABORTED)
        return False
    # Calls that were queued before the cancel see this in the store, and never go out.
    asked = AbortRequested(**stamp(run_id, datetime.now(UTC), *ABORT))
    await asyncio.to_thread(append, session.store, run_id, [asked])
    return True


async def force_abort(session: Session, request: Request) -> None:
    """For a workflow that cannot act on a cancel: it is stuck, or no worker serves it."""
    handle = (await deployment_of(session, request).client()).get_workflow_handle(request.run_id)
    with suppress(RPCError, OtherStore, KeyRefused, LacksCodec):  # its history may be unreadable
        await handle.terminate(reason=ABORTED.message)
        await history.restore(session.store, handle)
    await history.end_run(session.store, request.run_id, ABORTED)


async def diagnose(session: Session, request: Request) -> Problem | None:
    """Never starts the embedded engine just to ask."""
    try:
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            deployment = deployment_of(session, request)
            client = await deployment.client_if_running()
            return await history.diagnose(deployment, client, request) if client else None
    except CouncilError as error:
        return error.problem
    except RPCError as error:
        if history.has_no_workflow(error):
            return await asyncio.to_thread(_no_workflow, session, request)
        return history.rpc_problem(error).problem
    except (TimeoutError, RuntimeError):
        return Problem(
            code="ENGINE_UNAVAILABLE",
            message="Temporal does not answer.",
            hint="The run goes on when it does.",
        )


def _no_workflow(session: Session, request: Request) -> Problem | None:
    """On the embedded engine such a run shows as paused, and a new one is about to get its own."""
    is_new = datetime.now(UTC) - request.created_at < _TIME_TO_START
    if not request.queue or (is_new and not session.store.events(request.run_id, BenchSeated)):
        return None
    return Problem(
        code="NOT_FOUND",
        message="Temporal has no workflow for this run.",
        hint=f"Unless a parent workflow is to start it: council resume {request.run_id}",
    )


async def running_turn(session: Session, chat: Request) -> int:
    """The number of the turn that a workflow is holding, or 0 if none is known to be."""
    with suppress(CouncilError, RPCError, TimeoutError):
        async with asyncio.timeout(_DIAGNOSIS_SECONDS):
            client = await deployment_of(session, chat).client()
            found = await client.get_workflow_handle(chat.run_id).describe()
            return 0 if found.close_time else int(await found.memo_value("turn", 0))
    return 0


async def restore(session: Session, run_id: str, request: Request | None) -> int:
    handle = (await deployment_of(session, request).client()).get_workflow_handle(run_id)
    with history.rpc_errors():
        return await history.restore(session.store, handle)
