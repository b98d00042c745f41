"""Starts a run's workflow, hosts its worker if need be, and waits for its end."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from filelock import BaseFileLock
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from council.activities.waiting import first_of
from council.clients.hosting.deployment import Deployment
from council.clients.hosting.deployments import deployment_of
from council.clients.hosting.history import end_run, has_no_workflow, reconcile, rpc_problem
from council.clients.session import Session
from council.projections.chat.turns import open_turn
from council.rules.chat.turns import turn_of
from council.schemas.errors import CouncilError
from council.schemas.events import RUN_END, ApprovalAnswered
from council.schemas.requests import ChatSpec, Request
from council.worker.payloads import LacksCodec
from council.workflows.activity_calls import queue_of, workflow_name

_POLL_SECONDS = 0.3
_PASSING = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.INTERNAL,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)


async def drive(session: Session, request: Request, lock: BaseFileLock | None = None) -> None:
    """Returns when the run's end is in the store. Cancelling it pauses a run that it hosts."""
    deployment = deployment_of(session, request)
    if isinstance(request.spec, ChatSpec):  # it is driven one turn at a time
        if not (turn := await asyncio.to_thread(open_turn, session.store, request.run_id)):
            return
        request = turn
    async with deployment.hosting(request, lock) as vital:
        if vital is None:
            return
        connection = deployment.connection()
        await connection.client()
        ending = asyncio.create_task(_run_workflow(deployment, request))
        try:
            (await first_of(ending, connection.task, *vital)).result()
        except RuntimeError as error:  # how the SDK reports a worker's failure
            raise CouncilError(
                "ENGINE_UNAVAILABLE",
                f"The run's worker failed: {error.__cause__ or error}.",
                f"Nothing finished is lost: council resume {request.run_id}",
            ) from None
        finally:
            ending.cancel()


async def start_workflow(deployment: Deployment, request: Request) -> WorkflowHandle[Any, Any]:
    """Safe to repeat. One that Temporal has lost starts anew, and receipts spare its calls."""
    client = await deployment.client()
    handle, turn = client.get_workflow_handle(request.run_id), turn_of(request)
    reuse = (
        WorkflowIDReusePolicy.ALLOW_DUPLICATE if turn else WorkflowIDReusePolicy.REJECT_DUPLICATE
    )
    try:
        await client.start_workflow(
            workflow_name(request),
            request,
            id=request.run_id,
            task_queue=queue_of(request),
            id_reuse_policy=reuse,
            task_timeout=timedelta(seconds=deployment.TASK_TIMEOUT_SECONDS),
            request_eager_start=True,
            memo={"store": request.store_id} | ({"turn": turn} if turn else {}),
        )
    except WorkflowAlreadyStartedError:
        if await _is_of_another_store(handle, request):
            message = f"Temporal already has a run {request.run_id}, of another store."
            raise CouncilError("STORE_MISMATCH", message, "Choose another --run-id.") from None
    return handle


async def _is_of_another_store(handle: WorkflowHandle[Any, Any], request: Request) -> bool:
    described = await handle.describe()
    try:
        return bool(await described.memo_value("store", None) != request.store_id)
    except LacksCodec:  # a parent started it, and a doubt must not end it
        return False
    except (CouncilError, KeyError):  # it is under a key that this store lacks
        return True


async def _with_answers(session: Session, request: Request) -> Request:
    """A workflow that starts anew must not wait for what a person has already said."""
    if not request.options.require_approval:
        return request
    events = await asyncio.to_thread(session.store.events, request.run_id, ApprovalAnswered)
    answers = [event.approval for event in events if isinstance(event, ApprovalAnswered)]
    return request.model_copy(update={"answers": answers})


async def _is_open(session: Session, turn: Request) -> bool:
    now = await asyncio.to_thread(open_turn, session.store, turn.run_id)
    return bool(now and turn_of(now) == turn_of(turn))


async def _run_workflow(deployment: Deployment, request: Request) -> None:
    session = deployment.session
    request = await _with_answers(session, request)
    while True:
        try:
            if turn_of(request) and not await _is_open(session, request):
                return None
            handle = await start_workflow(deployment, request)
            with suppress(WorkflowFailureError, LacksCodec):
                await handle.result()
            await reconcile(session.store, handle)
            if not turn_of(request):  # a chat may have met the end of its turn before
                return None
        except CouncilError as error:
            if error.code != "STORE_MISMATCH":
                raise
            return await end_run(session.store, request.run_id, error.problem)
        except RPCError as error:
            if has_no_workflow(error):  # it was lost while we waited, so it starts anew
                if await asyncio.to_thread(session.store.event, request.run_id, *RUN_END):
                    return None
                request = await _with_answers(session, request)
            elif error.status not in _PASSING:
                raise rpc_problem(error) from None
            await asyncio.sleep(_POLL_SECONDS)
