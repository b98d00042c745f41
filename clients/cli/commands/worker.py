from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from council.clients.cli.output import Json, emit
from council.clients.hosting.process import Interrupted
from council.schemas.errors import CouncilError
from council.schemas.fleet import WorkerStarted

if TYPE_CHECKING:
    from council.clients.api.council import Council

_LONGEST_DRAIN_SECONDS = 86_400


def command(
    *,
    health_port: Annotated[
        int | None, Parameter(metavar="N", validator=validators.Number(gte=0, lte=65535))
    ] = None,
    health_host: Annotated[str | None, Parameter(metavar="HOST")] = None,
    drain: Annotated[float, Parameter(metavar="SECONDS")] = 25,
    json: Json = False,
) -> None:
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
    """
    if not 0 <= drain <= _LONGEST_DRAIN_SECONDS:
        message = f"--drain must be from 0 to {_LONGEST_DRAIN_SECONDS:,} seconds."
        raise CouncilError("BAD_ARGS", message, "See `council worker --help`.")
    if health_host is not None and health_port is None:
        raise CouncilError("BAD_ARGS", "--health-host needs a port.", "Add --health-port N.")
    from council.clients.cli.council import with_council

    listen = None if health_port is None else (health_host or "127.0.0.1", health_port)
    with suppress(Interrupted):
        with_council(lambda council: _work(council, listen, drain, json))


async def _work(
    council: "Council", listen: tuple[str, int] | None, drain: float, json: bool
) -> None:
    from council.clients.hosting.fleet_worker import FleetWorker
    from council.worker.health import log, probes
    from council.worker.logs import log_as_json
    from council.worker.temporal import connect_to_service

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
        if json:
            emit(started, compact=True)
        await until_failure()
