"""The plugin that serves councils beside a user's own Worker."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from temporalio.client import Client
from temporalio.plugin import SimplePlugin
from temporalio.worker import Worker, WorkerConfig, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

if TYPE_CHECKING:
    from council.store.cipher import Cipher


class CouncilPlugin(SimplePlugin):
    """Lets sandboxed workflows import `council`, and serves councils while the Worker runs.

    With `serve=False`, they are left to `council worker`. `env` replaces the process's environment.
    """

    def __init__(self, *, serve: bool = True, env: Mapping[str, str] | None = None) -> None:
        super().__init__(f"{__name__}.CouncilPlugin", workflow_runner=_passing_council_through)
        self._serve = serve
        self._env = env

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        from council.schemas.errors import CouncilError
        from council.worker.config.settings import Settings

        if (queue := Settings.load(self._env).task_queue) == config.get("task_queue"):
            message = f"The task queue '{queue}' is the councils' own."
            hint = "Give your Worker another, or set COUNCIL_TASK_QUEUE."
            raise CouncilError("BAD_CONFIG", message, hint)
        return super().configure_worker(config)

    async def run_worker(self, worker: Worker, next: Callable[[Worker], Awaitable[None]]) -> None:
        """Councils get a worker of their own, since they need their own converter and limits."""
        if not self._serve:
            return await next(worker)
        from council.activities.waiting import first_of
        from council.clients.api.council import Council
        from council.clients.hosting.fleet_worker import FleetWorker

        drain = worker.config().get("graceful_shutdown_timeout")
        async with Council(self._env) as council:
            session = council.session
            ours = FleetWorker(session, _our_client(worker.client, session.store.cipher))
            async with ours.running(drain.total_seconds() if drain else 0) as until_failure:
                theirs = asyncio.ensure_future(next(worker))
                failure = asyncio.ensure_future(until_failure())
                try:
                    (await first_of(theirs, failure)).result()
                finally:
                    failure.cancel()
                    theirs.cancel()
                    await asyncio.wait([theirs, failure])


def _passing_council_through(runner: WorkflowRunner | None) -> WorkflowRunner:
    assert runner, "a Worker and a Replayer both have one by default"
    if isinstance(runner, SandboxedWorkflowRunner):
        return replace(runner, restrictions=runner.restrictions.with_passthrough_modules("council"))
    return runner


def _our_client(theirs: Client, cipher: "Cipher") -> Client:
    """Shares their connection, and any codec that encrypts their payloads."""
    from council.worker.codec import converter_for

    converter = converter_for(cipher, theirs.data_converter.payload_codec)
    return Client(theirs.service_client, namespace=theirs.namespace, data_converter=converter)
