import signal
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from council.clients.cli.output import Json, emit
from council.clients.hosting.process import Interrupted
from council.schemas.errors import CouncilError, ErrorDocument, Exit
from council.schemas.fleet import WorkerStarted

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.worker.pool.parent_link import ParentLink

Address = tuple[str, int]
Announce = Callable[[WorkerStarted], None]
_LONGEST_DRAIN_SECONDS = 86_400
_MOST_PROCESSES = 64
_COUNCIL = ["-P", "-c", "from council.clients.cli.main import main; main()"]


def command(
    *,
    health_port: Annotated[
        int | None, Parameter(metavar="N", validator=validators.Number(gte=0, lte=65535))
    ] = None,
    health_host: Annotated[str | None, Parameter(metavar="HOST")] = None,
    drain: Annotated[float, Parameter(metavar="SECONDS")] = 25,
    processes: Annotated[int, Parameter(metavar="N")] = 1,
    supervised: Annotated[bool, Parameter(show=False)] = False,
    json: Json = False,
) -> int:
    """Serve runs from the Temporal service at TEMPORAL_ADDRESS, with this process's keys.

    Example: TEMPORAL_ADDRESS=temporal:7233 council worker --health-port 8080

    Parameters
    ----------
    health_port
        Serve /livez and /readyz on this port; 0 picks a free one.
    health_host
        The address to serve them on (127.0.0.1). In a container, give 0.0.0.0.
    drain
        How long calls in flight get to finish after SIGTERM (25).
    processes
        How many worker processes to keep running, under one set of probes (1). Each uses one core.
    """
    if not 0 <= drain <= _LONGEST_DRAIN_SECONDS:
        message = f"--drain must be from 0 to {_LONGEST_DRAIN_SECONDS:,} seconds."
        raise CouncilError("BAD_ARGS", message, "See `council worker --help`.")
    if health_host is not None and health_port is None:
        raise CouncilError("BAD_ARGS", "--health-host needs a port.", "Add --health-port N.")
    if not 1 <= processes <= _MOST_PROCESSES:
        message = f"--processes must be from 1 to {_MOST_PROCESSES}."
        raise CouncilError("BAD_ARGS", message, "Give one for each core that it may use.")
    listen = None if health_port is None else (health_host or "127.0.0.1", health_port)

    def announce(started: WorkerStarted) -> None:
        if json:
            emit(started, compact=True)

    from council.worker.log_stream import STREAM

    try:
        if supervised:
            return _work_for_a_parent(drain, announce)
        if processes > 1:
            _supervise(processes, listen, drain, announce)
        else:
            _work_until_signal(listen, drain, announce)
    finally:
        STREAM.finish()
    return Exit.COMPLETE


def _supervise(count: int, listen: Address | None, drain: float, announce: Announce) -> None:
    if sys.platform == "win32":
        message = "--processes needs Linux or macOS."
        raise CouncilError("BAD_ARGS", message, "Start `council worker` once for each core.")
    from council.worker.pool.supervisor import Supervisor

    child = [sys.executable, *_COUNCIL, "worker", "--supervised", "--json", "--drain", str(drain)]
    if Supervisor(child, count, drain).run(listen, announce) == "killed":
        raise Interrupted(signal.SIGINT, "Interrupted again, so calls in flight were cut off.")


def _work_for_a_parent(drain: float, announce: Announce) -> int:
    from council.clients.cli.errors import explain
    from council.worker.pool.parent_link import ParentLink

    try:
        _work_until_signal(None, drain, announce, ParentLink(drain))
    except Exception as error:
        problem = explain(error, [], usage=False).problem
        emit(ErrorDocument(error=problem), compact=True)  # the parent reads line by line
        return Exit.FAILED
    return Exit.COMPLETE


def _work_until_signal(
    listen: Address | None, drain: float, announce: Announce, parent: "ParentLink | None" = None
) -> None:
    from council.clients.cli.council import with_council

    with suppress(Interrupted):
        with_council(lambda council: _work(council, listen, drain, announce, parent))


async def _work(
    council: "Council",
    listen: Address | None,
    drain: float,
    announce: Announce,
    parent: "ParentLink | None",
) -> None:
    from council.clients.hosting.fleet_worker import FleetWorker
    from council.worker.health import log
    from council.worker.logs import log_as_json
    from council.worker.probes import probes
    from council.worker.temporal import connect_to_service

    if parent:
        parent.attach()
    session = council.session
    session.settings.config()  # a bad one is told before any wait for Temporal
    client = await connect_to_service(session.settings, session.store.cipher)
    worker = FleetWorker(session, client)
    await worker.health.check_namespace()
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(probes(worker.health, *listen)) if listen else None
        log_as_json(session.store)
        stack.callback(log.info, "Stopped.")
        until_failure = await stack.enter_async_context(worker.running(drain))
        started = WorkerStarted(
            identity=client.identity,
            namespace=client.namespace,
            queue=worker.queue,
            store_id=session.store.id,
            health_url=url,
        )
        fields = started.model_dump(by_alias=False, exclude={"schema_version", "type"})
        log.info("Serving the task queue '%s'.", worker.queue, extra={"fields": fields})
        if parent:
            parent.report_on(worker.health)
        announce(started)
        await until_failure()
