"""Runs on a Temporal service. A fleet of workers serves them, and only the workers have keys."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta
from importlib.metadata import version
from typing import TYPE_CHECKING

from council.clients.hosting.deployment import Deployment, Hosting
from council.clients.session import Session
from council.projections.state import RunState
from council.rules.losses.outages import no_worker
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError, Problem
from council.schemas.requests import Request
from council.schemas.setup import Check
from council.schemas.steps import Bench, Preflight
from council.store.presence import has_workers

if TYPE_CHECKING:
    from filelock import BaseFileLock
    from temporalio.client import Client

_IDENTITY = re.compile(r"durable-council/(\S+) ")
_ANSWER_SECONDS = 15
_PREVIEW_SECONDS = 60
_HANDOVER_SECONDS = 3


class Service(Deployment):
    HAS_KEYS = False
    WHEN_LEFT = "goes on on its workers"
    TASK_TIMEOUT_SECONDS = 10  # a loaded service needs more patience

    def __init__(self, session: Session, runs_namespace: str | None = None) -> None:
        super().__init__(session)
        self._runs_namespace = runs_namespace

    async def client(self) -> "Client":
        """In another namespace the run would seem to have no workflow, and be ended or repeated."""
        client, wanted = await super().client(), self._runs_namespace
        if wanted and wanted != client.namespace and await _may_exist(client, wanted):
            message = f"The run is in the namespace '{wanted}', and not in '{client.namespace}'."
            raise CouncilError("BAD_CONFIG", message, "Set TEMPORAL_NAMESPACE to the run's.")
        return client

    @property
    def namespace(self) -> str:
        from council.worker.temporal import service_config

        return service_config(self.session.settings).get("namespace", "default")

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator["Client"]:
        from council.worker.temporal import connect_to_service

        yield await connect_to_service(self.session.settings, self.session.store.cipher)

    @property
    def shared_queue(self) -> str:
        return self.session.settings.task_queue

    async def preview(self, request: Request) -> Bench:
        from temporalio.client import WorkflowFailureError
        from temporalio.exceptions import TimeoutError as WorkflowTimeout

        from council.clients.hosting.history import rpc_errors
        from council.workflows.activity_calls import problem_of, queue_of
        from council.workflows.preview import PreviewWorkflow

        try:
            with rpc_errors():
                if problem := await self.why_unserved(request):
                    self.session.notify(problem.message)
                return await (await self.client()).execute_workflow(
                    PreviewWorkflow.run,
                    Preflight(run_id=request.run_id, store_id=request.store_id, request=request),
                    id=f"preview-{request.run_id}",
                    task_queue=queue_of(request),
                    execution_timeout=timedelta(seconds=_PREVIEW_SECONDS),
                )
        except WorkflowFailureError as error:
            if isinstance(error.cause, WorkflowTimeout):
                message = f"No worker on the task queue '{request.queue}' answered."
                hint = "Start `council worker`."
                raise CouncilError("ENGINE_UNAVAILABLE", message, hint) from None
            raise CouncilError.of(problem_of(error)) from None

    async def admit(self, request: Request, *, detach: bool) -> None:
        await self.client()

    def check_can_serve(self, state: RunState, *, calling: bool = True) -> None:
        """A worker that lacks a key or the protocol leaves the run to the others."""

    def hosting(self, request: Request, lock: "BaseFileLock | None") -> Hosting:
        return nullcontext([])

    def is_paused(self, request: Request) -> bool:
        return False

    def is_handed_over(self, state: RunState, waited_seconds: float) -> bool:
        """That no worker has taken it yet is no reason to hold the caller."""
        return bool(state.routes) or waited_seconds > _HANDOVER_SECONDS

    async def why_unserved(self, request: Request) -> Problem | None:
        """Asks the store too, since Temporal remembers a dead poller for minutes."""
        queue = request.queue or self.shared_queue
        served = await asyncio.to_thread(self.session.store.look, has_workers, queue)
        return None if served and await self._pollers(queue) else no_worker(queue)

    async def checks(self, *, fix: bool, has_store: bool) -> list[Check]:
        from council.clients.hosting.history import rpc_errors

        client, queue, session = await self.client(), self.shared_queue, self.session
        with rpc_errors():
            pollers = await self._pollers(queue)
        what = f"Temporal answers at {session.settings.temporal_address}, in {client.namespace}."
        served = not has_store or await asyncio.to_thread(session.store.look, has_workers, queue)
        return [Check(area="engine", status="ok", what=what), _workers(pollers, queue, served)]

    async def _pollers(self, queue: str) -> list[str]:
        from temporalio.api.enums.v1 import TaskQueueType
        from temporalio.api.taskqueue.v1 import TaskQueue
        from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

        client = await self.client()
        ask = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        answer = await client.workflow_service.describe_task_queue(
            ask, timeout=timedelta(seconds=_ANSWER_SECONDS)
        )
        return [poller.identity for poller in answer.pollers]


async def _may_exist(client: "Client", namespace: str) -> bool:
    """A run whose namespace was misspelt, or is gone, may go on in any."""
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
    from temporalio.service import RPCError, RPCStatusCode

    try:
        await client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=namespace),
            timeout=timedelta(seconds=_ANSWER_SECONDS),
        )
    except RPCError as error:
        return error.status != RPCStatusCode.NOT_FOUND
    return True


def _workers(identities: list[str], queue: str, served: bool) -> Check:
    if not identities:
        what = f"No worker is serving the task queue '{queue}'."
        return Check(area="workers", status="fail", what=what, remedy="Start `council worker`.")
    ours = version("durable-council")
    if others := [i for i in identities if not (found := _IDENTITY.match(i)) or found[1] != ours]:
        return Check(
            area="workers",
            status="warn" if served else "fail",
            what=f"Not of this release, {ours}: {one_line(', '.join(others), 300)}.",
            remedy="Install one release everywhere. A stopped worker stays listed for minutes.",
        )
    if not served:
        return Check(
            area="workers",
            status="fail",
            what=f"The workers that polled '{queue}' have stopped, or use another store.",
            remedy="Start `council worker`, with the same COUNCIL_STORE_URL as here.",
        )
    what = f"{plural(len(identities), 'worker')} lately polled '{queue}', all of release {ours}."
    return Check(area="workers", status="ok", what=what)
