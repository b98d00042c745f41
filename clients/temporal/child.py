"""Starts a council as a child workflow. The SDK's sandbox imports this, so it imports little."""

import asyncio
import json
from base64 import b64decode
from dataclasses import dataclass
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import (
    ApplicationError,
    CancelledError,
    ChildWorkflowError,
    TerminatedError,
)

from council.workflows.inputs import wrapped


@dataclass(frozen=True)
class PreparedCouncil:
    """A stored run that waits to be started. It holds hashes and names, and no material."""

    run_id: str
    workflow_type: str
    task_queue: str
    store_id: str
    request: str
    """JSON, or with an encrypted store an encrypted payload in base64."""


@dataclass(frozen=True)
class CouncilResult:
    run_id: str
    status: str
    """complete, degraded, discarded, aborted or failed."""
    verdict: str | None = None
    exit_code: int = 1
    """As the command's. It is 0 only for a complete run that passed any `fail_on` gate."""
    error: str | None = None
    error_code: str | None = None
    """Such as COST_EXCEEDED. None if there is no error, or only Temporal's."""


class CouncilHandle:
    """A council that is under way, as a child of this workflow."""

    def __init__(self, run_id: str, child: "workflow.ChildWorkflowHandle[Any, RawValue]") -> None:
        self.run_id = run_id
        self._child = child

    def abort(self) -> None:
        """Ends the council for good. What was paid for is kept."""
        self._child.cancel()

    async def result(self) -> CouncilResult:
        """Waits for the council's end, whatever it is. Cancelling this aborts the council."""
        try:
            end = json.loads((await asyncio.shield(self._child)).payload.data)
        except asyncio.CancelledError:
            self.abort()
            await asyncio.gather(self._child, return_exceptions=True)  # until its end is on record
            raise
        except ChildWorkflowError as error:
            if isinstance(error.cause, CancelledError | TerminatedError):
                return CouncilResult(
                    self.run_id, "aborted", error="The run was aborted.", error_code="ABORTED"
                )
            said = error.cause.message if isinstance(error.cause, ApplicationError) else str(error)
            return CouncilResult(self.run_id, "failed", error=said)
        problem = end.get("error") or {}
        return CouncilResult(
            self.run_id,
            end["status"],
            end.get("verdict"),
            end["exitCode"],
            error=problem.get("message"),
            error_code=problem.get("code"),
        )


def as_payload(request: str) -> Payload:
    """Raw, so that it does not matter which payload converter the parent has."""
    if not request.startswith("{"):
        return Payload.FromString(b64decode(request))
    return Payload(metadata={"encoding": b"json/plain"}, data=wrapped(request.encode()))


async def start_council(prepared: PreparedCouncil) -> CouncilHandle:
    """Call it in a workflow. The council is aborted if that workflow ends first."""
    if not isinstance(prepared, PreparedCouncil):
        message = (
            f"A council starts from a PreparedCouncil, not a {type(prepared).__name__}. Return one "
            "from prepare_council in an activity, and annotate that activity's return type."
        )
        raise ApplicationError(message, type="BAD_ARGS", non_retryable=True)
    child = await workflow.start_child_workflow(
        prepared.workflow_type,
        RawValue(as_payload(prepared.request)),
        id=prepared.run_id,
        task_queue=prepared.task_queue,
        result_type=RawValue,
        id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        cancellation_type=workflow.ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        memo={"store": prepared.store_id},
    )
    return CouncilHandle(prepared.run_id, child)


async def execute_council(prepared: PreparedCouncil) -> CouncilResult:
    """Call it in a workflow. Starts the council, and waits for its end."""
    return await (await start_council(prepared)).result()
