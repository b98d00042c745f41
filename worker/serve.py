"""A Temporal worker that serves every protocol."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from council.activities.asking import MOST_CALLS, MOST_QUEUED, Asker
from council.activities.call_control import CallControl
from council.activities.providers.gateway import Gateway
from council.activities.service import Activities
from council.schemas.config import Config
from council.store.store import Store
from council.worker.config.provider_names import limits_of
from council.worker.temporal import identity, release
from council.worker.warming import warm_up
from council.workflows.activity_calls import OWN_QUEUE
from council.workflows.council import CouncilWorkflow
from council.workflows.preview import PreviewWorkflow

# So that asks never crowd out the activities that record them.
_SLOTS = MOST_QUEUED + 3 * MOST_CALLS
_WORKFLOW_TASKS = 8  # a task's timeout runs once it is taken, so a backlog is left in Temporal
# After this wait a busy worker's workflow is replayed, which only adds to its load.
_STICKY_SECONDS = 10
_GOODBYE_SECONDS = 3


@asynccontextmanager
async def serve(
    client: Client,
    store: Store,
    gateway: Gateway,
    queue: str,
    *,
    alone: bool = False,
    drain_seconds: float = 0,
    config: Config | None = None,
    control: CallControl | None = None,
) -> AsyncIterator["asyncio.Task[None]"]:
    """Yields the worker's task, which ends only if the worker fails.

    On leaving, calls in flight get `drain_seconds` to finish, and the rest are handed back.
    """
    config = config or Config()
    shared = None if queue.startswith(OWN_QUEUE) else queue
    control, limits = control or CallControl(), limits_of(config)
    asker = Asker(store, gateway, control, limits, config.searxng_url, alone=alone, queue=shared)
    worker = Worker(
        client,
        task_queue=queue,
        identity=identity(),
        build_id=release(),  # or the SDK makes one by reading every loaded module
        workflows=[CouncilWorkflow, PreviewWorkflow],
        activities=Activities(store, gateway, asker, config, shared).all(),
        # The sandbox would import our modules anew for each run. An import contract and the
        # replay tests keep workflows deterministic instead.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=_SLOTS,
        max_concurrent_workflow_tasks=_WORKFLOW_TASKS,
        max_eager_activity_reservations_per_workflow_task=32,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=_STICKY_SECONDS if shared else 1),
        max_heartbeat_throttle_interval=timedelta(seconds=1.5),
        graceful_shutdown_timeout=timedelta(seconds=drain_seconds),
    )
    async with asker.running():
        running = asyncio.create_task(worker.run())
        warming = asyncio.create_task(warm_up())
        await asyncio.sleep(0)  # a worker can be shut down only once it has started
        try:
            yield running
        finally:
            warming.cancel()
            # A dead server would keep a polite shutdown waiting; receipts do not depend on it.
            stopping = asyncio.create_task(worker.shutdown())
            deadline = time.monotonic() + drain_seconds + _GOODBYE_SECONDS
            await asker.drain(drain_seconds)
            await asyncio.wait([stopping, running], timeout=deadline - time.monotonic())
