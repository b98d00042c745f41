"""The contract between workflows and activities: names, timeouts and failures."""

from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import (
    ApplicationError,
    ApplicationErrorCategory,
    FailureError,
    is_cancelled_exception,
)

from council.rules.protocols import blame_plugin
from council.schemas.asks import Job
from council.schemas.calls import Fault
from council.schemas.errors import CouncilError, Problem, describe_bug
from council.schemas.requests import Request

T = TypeVar("T")

# Histories hold these names, so they never change.
_PREFIX = "council."
PREFLIGHT = "council.preflight"
PREVIEW = "council.preview"
"""The workflow that calls preflight alone."""
RECORD = "council.record"
ASK = "council.ask"
GRACE = "council.grace"
SEARCH = "council.search"
OWN_QUEUE = "council-run-"
"""With a run's id, its task queue on the embedded engine."""
_PROBLEM = "Problem"
_FAULT = "Fault"
STUCK = "Stuck"
HANDED_BACK = "HandedBack"
_REPORTED = ApplicationErrorCategory.BENIGN  # we report these ourselves, so the SDK need not log

# Attempts are unbounded here, because a crash or a pause uses one up. An ask bounds its paid
# attempts by counting receipts, and any other failure that waiting cannot mend is non-retryable.
_RETRY = RetryPolicy(
    initial_interval=timedelta(milliseconds=100), maximum_interval=timedelta(seconds=1)
)


def workflow_name(request: Request) -> str:
    return f"{_PREFIX}{request.spec.protocol}"


def queue_of(request: Request) -> str:
    """On the embedded engine each run has its own, so it is served with its own command's keys."""
    return request.queue or OWN_QUEUE + request.run_id


def protocol_name(workflow_type: str) -> str:
    return workflow_type.removeprefix(_PREFIX)


def start(
    request: Request, name: str, job: Job, result: type | None, summary: str
) -> workflow.ActivityHandle[Any]:
    # One run's worker can afford to be missed quickly. On a loaded service that short a timeout
    # retries everything at once, which only adds to the load.
    usual = 4 if workflow.info().task_queue.startswith(OWN_QUEUE) else 15
    return workflow.start_activity(
        name,
        job,
        result_type=result,
        start_to_close_timeout=timedelta(days=365),  # calls time themselves; heartbeats do the rest
        heartbeat_timeout=timedelta(seconds=request.takeover_seconds or usual),
        retry_policy=_RETRY,
        summary=summary,
    )


async def run_briefly(request: Request, name: str, job: Job, result: type[T], summary: str) -> T:
    """For work that is quick, free and safe to repeat: tried once on this worker, which spares a
    round trip. If it has to wait for anything, it waits as a full activity, which adds no history.
    """
    try:
        done: T = await workflow.execute_local_activity(
            name,
            job,
            result_type=result,
            start_to_close_timeout=timedelta(minutes=2),
            retry_policy=RetryPolicy(maximum_attempts=1),
            summary=summary,
        )
    except FailureError as error:
        cause = _root(error)
        if is_cancelled_exception(error) or (
            isinstance(cause, ApplicationError) and cause.non_retryable
        ):
            raise
        done = await start(request, name, job, result, summary)
    return done


def problem_error(problem: Problem) -> ApplicationError:
    return _final(_PROBLEM, problem)


def fault_error(fault: Fault) -> ApplicationError:
    return _final(_FAULT, fault)


def try_again(why: str, seconds: float, *, stuck: bool = False) -> ApplicationError:
    """With `stuck`, the run cannot go on until somebody mends this, so `status` shows it."""
    return _waiting(STUCK if stuck else "Waiting", why, seconds)


def needs_other_worker(why: str, seconds: float) -> ApplicationError:
    return _waiting(HANDED_BACK, why, seconds)


def _waiting(kind: str, why: str, seconds: float) -> ApplicationError:
    delay = timedelta(seconds=seconds)
    return ApplicationError(why, type=kind, next_retry_delay=delay, category=_REPORTED)


def _final(kind: str, cause: Problem | Fault) -> ApplicationError:
    details = cause.model_dump()
    return ApplicationError(
        cause.message, details, type=kind, non_retryable=True, category=_REPORTED
    )


def problem_of(error: BaseException) -> Problem:
    """What to tell the user about any failure of a workflow or activity."""
    if isinstance(error, CouncilError):
        return error.problem
    cause = _root(error)
    if isinstance(cause, ApplicationError) and cause.type == _PROBLEM:
        return Problem.model_validate(cause.details[0])
    return CouncilError.internal(describe_bug(cause)).problem


def fault_of(error: BaseException, request: Request) -> Fault:
    cause = _root(error)
    if isinstance(cause, ApplicationError) and cause.type == _FAULT:
        return Fault.model_validate(cause.details[0])
    problem = blame_plugin(problem_of(error), request)
    return Fault(kind="internal", message=problem.message, remedy=problem.hint)


def _root(error: BaseException) -> BaseException:
    while isinstance(error.__cause__, FailureError):
        error = error.__cause__
    return error
