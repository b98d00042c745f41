"""The workflow of every run. Temporal knows it as `council.<protocol>`."""

from collections.abc import Sequence

from pydantic import ValidationError
from temporalio import workflow
from temporalio.common import RawValue

from council.rules.protocols import protocol_of
from council.schemas.errors import Problem
from council.schemas.events import RunTerminal
from council.schemas.requests import ChatSpec, Request
from council.workflows.activity_calls import problem_error, workflow_name
from council.workflows.sitting import Sitting
from council.workflows.turn import TurnSitting


@workflow.defn(dynamic=True)
class CouncilWorkflow:
    @workflow.run
    async def run(self, arguments: Sequence[RawValue]) -> RunTerminal:
        request = _request_in(arguments)
        # A worker that lacks the protocol fails only this task, which leaves the run to others.
        kind = TurnSitting if isinstance(request.spec, ChatSpec) else Sitting
        return await kind(request, protocol_of(request)).hold()


def _request_in(arguments: Sequence[RawValue]) -> Request:
    """Fails the workflow on any other input. The SDK would retry its task for ever."""
    try:
        request = Request.model_validate_json(arguments[0].payload.data if arguments else "")
    except ValidationError:
        request = None
    if not request or workflow.info().workflow_type != workflow_name(request):
        message = (
            "This is not how a council is started. Call council.temporal.prepare_council in an "
            "activity, and pass its result to council.temporal.execute_council."
        )
        raise problem_error(Problem(code="BAD_ARGS", message=message, hint="See docs/temporal.md."))
    return request
