"""The store, the engine or Temporal service, and its workers."""

import asyncio
import re
from datetime import timedelta
from importlib.metadata import version

from council.clients.doctor.findings import failed
from council.clients.session import Session
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError
from council.schemas.setup import Check
from council.store.presence import is_served
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.programs.download import TEMPORAL
from council.worker.programs.finding import installed, temporal_binary

_IDENTITY = re.compile(r"durable-council/(\S+) ")
_ANSWER_SECONDS = 15


async def check(session: Session, *, fix: bool) -> list[Check]:
    store = await asyncio.to_thread(_store, session)
    try:
        if session.settings.temporal_address:
            return [store, *await _service(session, has_store=store.status == "ok")]
        return [store, await _engine(session, fix)]
    except CouncilError as error:
        return [store, failed("engine", error)]


def _store(session: Session) -> Check:
    try:
        with session.store.transaction("doctor"):
            what = f"The store {session.store.id} is open, and up to date."
            return Check(area="store", status="ok", what=what)
    except CouncilError as error:
        return failed("store", error)


async def _engine(session: Session, fix: bool) -> Check:
    """It is started, since nothing less shows that it can be. It stops again when idle."""
    missing = not installed(TEMPORAL, session.settings)
    if missing and not fix:
        what = "The Temporal server is not installed yet."
        remedy = "The first run installs it, and so does `council doctor --fix`."
        return Check(area="engine", status="warn", what=what, remedy=remedy)
    binary = await temporal_binary(session.settings, session.notify)
    async with EmbeddedEngine(session.settings, session.notify).use() as address:
        what = f"The embedded engine ({binary}) answers at {address}."
    return Check(area="engine", status="fixed" if missing else "ok", what=what)


async def _service(session: Session, *, has_store: bool) -> list[Check]:
    from temporalio.api.enums.v1 import TaskQueueType
    from temporalio.api.taskqueue.v1 import TaskQueue
    from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
    from temporalio.service import RPCError

    from council.clients.hosting.history import rpc_problem

    client, queue = await session.link(None).client(), session.settings.task_queue
    ask = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        answer = await client.workflow_service.describe_task_queue(
            ask, timeout=timedelta(seconds=_ANSWER_SECONDS)
        )
    except RPCError as error:
        raise rpc_problem(error) from None
    what = f"Temporal answers at {session.settings.temporal_address}, in {client.namespace}."
    served = not has_store or await asyncio.to_thread(is_served, session.store, queue)
    identities = [poller.identity for poller in answer.pollers]
    return [Check(area="engine", status="ok", what=what), _workers(identities, queue, served)]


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
