"""The workflow of every run. Temporal knows it as `council.<protocol>`."""

from collections.abc import Sequence

from pydantic import ValidationError
from temporalio import workflow
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from council.rules.protocols import protocol_of
from council.schemas.events import RunTerminal
from council.schemas.requests import ChatSpec, Request
from council.workflows.activity_calls import problem_of, workflow_name
from council.workflows.approval import put_off_answers
from council.workflows.inputs import is_wrapped, unwrapped
from council.workflows.sealed import (
    BAD_INPUT,
    LACKS_CODEC,
    NOT_ENCRYPTED,
    for_parent,
    is_encrypted,
    is_under_users_codec,
)
from council.workflows.sitting import Sitting
from council.workflows.turn import TurnSitting


@workflow.defn(dynamic=True)
class CouncilWorkflow:
    def __init__(self) -> None:
        put_off_answers()

    @workflow.run
    async def run(self, arguments: Sequence[RawValue]) -> RunTerminal | RawValue:
        request = _request_in(arguments)
        # A worker that lacks the protocol fails only this task, which leaves the run to others.
        protocol = protocol_of(request)
        if isinstance(request.spec, ChatSpec):
            sitting: Sitting = TurnSitting(request, protocol)
        else:  # a first release's worker may yet replay its own run, and knows no `ahead`
            sitting = Sitting(
                request, protocol, may_run_ahead=is_wrapped(arguments[0].payload.data)
            )
        if not workflow.info().parent:
            return await sitting.hold()
        try:
            return for_parent(request.run_id, await sitting.hold())
        except ApplicationError as error:
            return for_parent(request.run_id, problem_of(error))


def _request_in(arguments: Sequence[RawValue]) -> Request:
    """Fails the workflow on any other input. The SDK would retry its task for ever."""
    if arguments and is_encrypted(arguments[0].payload):  # fails only this task
        raise RuntimeError(NOT_ENCRYPTED)
    if arguments and is_under_users_codec(arguments[0].payload):
        raise RuntimeError(LACKS_CODEC)
    try:
        request = Request.model_validate_json(
            unwrapped(arguments[0].payload.data) if arguments else ""
        )
    except ValidationError:
        request = None
    if not request or workflow.info().workflow_type != workflow_name(request):
        message = (
            "This is not how a council is started. Call council.temporal.prepare_council in an "
            "activity, and pass its result to council.temporal.execute_council. "
            "See docs/temporal.md."
        )
        raise ApplicationError(message, type=BAD_INPUT, non_retryable=True)
    return request
