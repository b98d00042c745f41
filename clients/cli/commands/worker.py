from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from council.clients.cli.output import Json, emit
from council.clients.hosting.process import Interrupted
from council.rules.text.printable import one_line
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
    import asyncio

    from council.activities.preflight import callable_providers
    from council.activities.providers.hosted import HOSTED
    from council.activities.waiting import first_of
    from council.worker.health import Health, log, probes
    from council.worker.logs import log_as_json
    from council.worker.serve import serve
    from council.worker.temporal import connect_to_service

    session = council.session
    config, queue = session.settings.config(), session.settings.task_queue
    client, store = await connect_to_service(session.settings), session.store
    health = Health(client, store, queue, callable_providers(session.gateway))
    await health.check_namespace()
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(probes(health, *listen)) if listen else None
        log_as_json(store)
        for name in sorted(config.limits.keys() - {*HOSTED, *config.providers}):
            log.warning("config.toml has limits for '%s', which is no provider.", one_line(name))
        stack.callback(log.info, "Stopped.")
        working = await stack.enter_async_context(
            serve(client, store, session.gateway, queue, drain_seconds=drain, config=config)
        )
        watching = asyncio.create_task(health.watch())
        stack.callback(watching.cancel)
        started = WorkerStarted(
            identity=client.identity,
            namespace=client.namespace,
            queue=queue,
            store_id=store.id,
            health_url=url,
        )
        fields = started.model_dump(by_alias=False, exclude={"schema_version", "type"})
        # The SDK waits out any outage but one during its first request, which this one follows.
        answered = asyncio.create_task(health.until_temporal_answers())
        stack.callback(answered.cancel)
        try:
            if await first_of(answered, working, watching) is answered:
                log.info("Serving the task queue '%s'.", queue, extra={"fields": fields})
                if json:
                    emit(started, compact=True)
            error = (await first_of(working, watching)).exception()
        finally:
            health.draining = True
            log.info("Draining: calls in flight have %g seconds to finish.", drain)
    cause = one_line(str(error and (error.__cause__ or error)), 300)
    raise CouncilError(
        "ENGINE_UNAVAILABLE",
        f"The worker failed: {cause.rstrip('.')}.",
        "Check that Temporal answers, TEMPORAL_NAMESPACE and the credentials, and start it again. "
        "No run is lost.",
    )
