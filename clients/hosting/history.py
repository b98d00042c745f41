"""What Temporal knows about a run: its events, how it closed, and why it may be stuck."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.failure.v1 import Failure
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
)
from temporalio.exceptions import CancelledError, FailureError, TerminatedError
from temporalio.service import RPCError, RPCStatusCode

from council.clients.hosting.deployment import Deployment
from council.projections.chat.turns import open_turn
from council.projections.family import request_of
from council.projections.recording import append
from council.projections.state import fold
from council.rules.chat.turns import turn_of
from council.rules.protocols import ProtocolUnavailable
from council.rules.text.printable import one_line
from council.schemas.errors import ABORTED, CouncilError, Exit, Problem
from council.schemas.events import (
    RUN_END,
    BenchSeated,
    Event,
    Record,
    RunTerminal,
    TurnEnded,
    stamp,
)
from council.schemas.fleet import HistoryFate
from council.schemas.requests import ChatSpec, Request
from council.store.cipher import KeyRefused
from council.store.store import Store
from council.worker.codec import OtherStore, converter_for
from council.worker.payloads import LacksCodec
from council.workflows.activity_calls import ASK, HANDED_BACK, RECORD, STUCK, problem_of
from council.workflows.sealed import LACKS_CODEC, NOT_ENCRYPTED, is_encrypted

_OTHER_STORE = Problem(
    code="STORE_MISMATCH",
    message="The worker that took the run uses another store, and cannot read it.",
    hint="Give it the same COUNCIL_STORE_URL and key as here, and the run goes on.",
)
_NO_CODEC = Problem(
    code="BAD_CONFIG",
    message=LACKS_CODEC,
    hint="Let CouncilPlugin() serve it from your own Worker, and the run goes on.",
)
_NO_NAMESPACE = re.compile(r"(?i)(?!workflow).*namespace")  # a run's id may hold that word
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
_DELETE_TIMEOUT = timedelta(seconds=10)


def has_no_workflow(error: RPCError) -> bool:
    """A namespace that does not exist has the same status."""
    return error.status == RPCStatusCode.NOT_FOUND and not _NO_NAMESPACE.match(error.message)


def rpc_problem(error: RPCError) -> CouncilError:
    if has_no_workflow(error):
        return CouncilError(
            "NOT_FOUND",
            "Temporal has no history of that run.",
            "Give the whole run id, and check TEMPORAL_ADDRESS; old histories expire.",
        )
    return CouncilError(
        "ENGINE_UNAVAILABLE",
        f"Temporal answered: {one_line(error.message, 300).rstrip('.')}.",
        "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the credentials.",
    )


@contextmanager
def rpc_errors() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise rpc_problem(error) from None


async def restore(store: Store, handle: WorkflowHandle[Any, Any]) -> int:
    """Appends the workflow's own events from its history, and says how many the store lacked."""
    events: dict[str, Event] = {}
    converter = converter_for(store.cipher)
    async for entry in handle.fetch_history_events():
        scheduled = entry.activity_task_scheduled_event_attributes
        if scheduled.activity_type.name in (RECORD, ASK):
            if not store.cipher.generation and is_encrypted(scheduled.input.payloads[0]):
                raise OtherStore
            (job,) = await converter.decode(scheduled.input.payloads, [Record])
            events |= {event.id: event for event in job.events}
    return await asyncio.to_thread(append, store, handle.id, list(events.values()))


async def delete_workflow(client: Client, run_id: str) -> HistoryFate:
    order = DeleteWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=run_id),
    )
    try:
        await client.workflow_service.delete_workflow_execution(
            order, retry=True, timeout=_DELETE_TIMEOUT
        )
    except RPCError as error:
        if not has_no_workflow(error):
            raise rpc_problem(error) from None
        return "absent"
    return "deleted"


async def reconcile(store: Store, handle: WorkflowHandle[Any, Any]) -> None:
    """Gives the store an ending for a closed workflow that could not record its own."""
    if await asyncio.to_thread(store.event, handle.id, *RUN_END):
        return
    if await asyncio.to_thread(_is_chat, store, handle.id):
        turn = await asyncio.to_thread(open_turn, store, handle.id)
        if not turn:
            return
        closed = await handle.describe()
        is_its = await closed.memo_value("turn", None) == turn_of(turn)
        if not is_its or closed.status == WorkflowExecutionStatus.RUNNING:
            return
    problem = CouncilError.internal("the workflow closed without recording its end").problem
    with suppress(LacksCodec):  # it ends all the same, without what only its history holds
        try:
            end = await handle.result()
            if isinstance(end, dict) and end.get("error"):  # a child's, which has no hint
                problem = Problem.model_validate({"hint": "See docs/temporal.md."} | end["error"])
        except WorkflowFailureError as error:
            stopped = isinstance(error.cause, CancelledError | TerminatedError)
            problem = ABORTED if stopped else problem_of(error)
        await restore(store, handle)
    await end_run(store, handle.id, problem)


def _is_chat(store: Store, run_id: str) -> bool:
    return bool((request := store.look(request_of, run_id)) and isinstance(request.spec, ChatSpec))


async def end_run(store: Store, run_id: str, problem: Problem) -> None:
    """Of a chat, only its turn."""
    if await asyncio.to_thread(_is_chat, store, run_id):
        if turn := await asyncio.to_thread(open_turn, store, run_id):
            when = stamp(run_id, datetime.now(UTC), "chat", number := turn_of(turn), "end")
            ended = TurnEnded(**when, number=number, error=problem)
            await asyncio.to_thread(append, store, run_id, [ended])
        return
    seated = await asyncio.to_thread(store.events, run_id, BenchSeated)
    end = RunTerminal(
        **stamp(run_id, datetime.now(UTC), *RUN_END),
        status="aborted" if problem is ABORTED else "failed" if seated else "refused",
        exit_code=Exit.FAILED,
        error=problem,
    )
    await asyncio.to_thread(append, store, run_id, [end])


async def diagnose(deployment: Deployment, client: Client, request: Request) -> Problem | None:
    """Why an unfinished run is making no progress, if Temporal can tell."""
    handle = client.get_workflow_handle(request.run_id)
    described = await handle.describe()
    if described.status != WorkflowExecutionStatus.RUNNING:
        await reconcile(deployment.session.store, handle)
        return None
    raw = described.raw_description
    if raw.pending_workflow_task.attempt > 1 and (cause := await _task_failure(handle)):
        if cause.application_failure_info.type == ProtocolUnavailable.__name__:
            message = f"No worker has been able to load the protocol {request.spec.protocol}."
            hint = "Install its package on the workers, and the run goes on."
            return Problem(code="NOT_FOUND", message=message, hint=hint)
        try:
            said = await _said(client, cause, 300)
        except (OtherStore, KeyRefused):  # the worker sealed its complaint with its own store's key
            return _OTHER_STORE
        if NOT_ENCRYPTED in said or OtherStore().message in said:
            return _OTHER_STORE
        if LACKS_CODEC in said:
            return _NO_CODEC
        return Problem(
            code="INTERNAL",
            message=f"The run's workflow cannot go on: {said}",
            hint="Serve it with the release that started it, or abort it and retry; paid replies "
            "are kept. Please report this.",
        )
    for pending in raw.pending_activities:
        is_unread = pending.last_failure.cause.application_failure_info.type == LacksCodec.__name__
        if is_unread and pending.state != _STARTED:
            return _NO_CODEC
        kind = pending.last_failure.application_failure_info.type if pending.attempt > 2 else ""
        message = await _said(client, pending.last_failure, 500) if kind else ""
        if kind == STUCK:
            return Problem(code="STORE_UNAVAILABLE", message=message, hint="The run is waiting.")
        if kind == HANDED_BACK and pending.state != _STARTED:
            hint = "The run is waiting for a worker that can."
            return Problem(code="MISSING_KEY", message=message, hint=hint)
    is_idle = not (raw.pending_activities or raw.HasField("pending_workflow_task"))
    store = deployment.session.store
    if is_idle and await asyncio.to_thread(_may_have_lost_gate, store, request):
        with suppress(LacksCodec):
            await restore(store, handle)
    return await deployment.why_unserved(request)


def _may_have_lost_gate(store: Store, request: Request) -> bool:
    """A workflow that waits there writes nothing more, so nothing else would show it."""
    return request.options.require_approval and not fold(store.events(request.run_id)).gate


async def _said(client: Client, failure: Failure, limit: int) -> str:
    error = await client.data_converter.decode_failure(failure)
    return one_line(error.message if isinstance(error, FailureError) else str(error), limit)


async def _task_failure(handle: WorkflowHandle[Any, Any]) -> Failure | None:
    cause = None
    async for entry in handle.fetch_history_events():
        if entry.HasField("workflow_task_completed_event_attributes"):
            cause = None
        if (failure := entry.workflow_task_failed_event_attributes.failure).message:
            cause = failure
    return cause
