"""Sends a person's answer to a run that waits for one."""

import asyncio

from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import RawValue
from temporalio.service import RPCError

from council.clients.api.people import person
from council.clients.hosting.deployments import deployment_of
from council.clients.hosting.history import has_no_workflow, reconcile, rpc_problem
from council.clients.orders.base import words_without_secrets
from council.clients.session import Session
from council.rules.text.hashing import text_hash
from council.schemas.approval import APPROVE, Approval, ApprovalWord
from council.schemas.errors import CouncilError
from council.schemas.events import ApprovalAnswered
from council.schemas.requests import Request
from council.worker.payloads import LacksCodec
from council.workflows.activity_calls import problem_of

_PATIENCE_SECONDS = 60


def prepare(
    session: Session,
    run_id: str,
    round_: int,
    answer: ApprovalWord,
    note: str | None,
    by: str | None,
) -> Approval:
    if answer == "request-changes" and not (note and note.strip()):
        raise CouncilError("BAD_ARGS", "Changes need a note.", "Say what to change with --note.")
    note = words_without_secrets(note, "the note") if note and note.strip() else ""
    name = text_hash(note) if note else None
    by = words_without_secrets(by, "the name") if by else None
    session.store.put_texts(run_id, {name: note} if name else {})
    return Approval(round=round_, answer=answer, by=person(by), note=name)


async def send(session: Session, request: Request, approval: Approval) -> None:
    handle = (await deployment_of(session, request).client()).get_workflow_handle(request.run_id)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                try:
                    await handle.execute_update(APPROVE, approval, result_type=RawValue)
                    return
                except LacksCodec:  # which hides the words of a refusal
                    given = await asyncio.to_thread(
                        session.store.events, request.run_id, ApprovalAnswered
                    )
                    if len(given) >= approval.round:
                        raise _too_late(request) from None
                except WorkflowUpdateFailedError as refusal:
                    if (problem := problem_of(refusal)).code != "NOT_FOUND":
                        raise CouncilError.of(problem) from None
                except RPCError as error:
                    if not has_no_workflow(error):
                        raise rpc_problem(error) from None
                    if "completed" in error.message:
                        await reconcile(session.store, handle)  # it may have been terminated
                        raise _too_late(request) from None
                await asyncio.sleep(0.2)  # a workflow whose history was lost is catching up
    except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from None  # the SDK wraps a cancel in its own error
        raise CouncilError(
            "ENGINE_UNAVAILABLE",
            "No worker took the answer.",
            "Start one, see with `council status` whether it arrived, and if not answer again.",
        ) from None


def _too_late(request: Request) -> CouncilError:
    message = f"Run {request.run_id} has already been answered, or has ended."
    return CouncilError("BAD_ARGS", message, "See `council status`.")
