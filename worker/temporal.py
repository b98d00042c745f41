"""Connects to Temporal: the embedded engine, or a service."""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import GrpcCompression

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.cipher import PLAIN, Cipher
from council.worker.codec import converter_for
from council.worker.config.settings import Settings

_CONNECT_SECONDS = 15


@cache
def _runtime() -> Runtime:
    """The core would print a warning for each poll that an engine's restart cuts short."""
    quiet = TelemetryConfig(logging=LoggingConfig(filter="off"))
    return Runtime(telemetry=quiet, worker_heartbeat_interval=None)


@cache
def release() -> str:
    return f"durable-council/{version('durable-council')}"


def identity() -> str:
    """Temporal lists it for each poller, which is how `doctor` sees the releases in a fleet."""
    return f"{release()} {os.getpid()}@{socket.gethostname()}"


async def connect_to_engine(address: str, cipher: Cipher = PLAIN) -> Client:
    try:
        return await _connect({"target_host": address}, cipher)
    except RuntimeError:
        message = f"The embedded engine does not answer at {address}."
        hint = "End it with `council engine stop --force`, and try again. No run is lost."
        raise CouncilError("ENGINE_UNAVAILABLE", message, hint) from None


async def _connect(config: ClientConnectConfig, cipher: Cipher) -> Client:
    return await Client.connect(
        **config,
        data_converter=converter_for(cipher),
        identity=identity(),
        runtime=_runtime(),
        grpc_compression=GrpcCompression.NONE,  # texts travel by hash, so messages are small
    )


def service_config(settings: Settings) -> ClientConnectConfig:
    """By the SDK's own variables and profile file: address, namespace, TLS and API key."""
    if not settings.temporal_address:
        message = "This needs a Temporal service, and TEMPORAL_ADDRESS is not set."
        raise CouncilError("BAD_CONFIG", message, "Set it to the service's host:port.")
    if "@" in settings.temporal_address:  # which is not quoted, since it may hold a password
        hint = "Give only host:port, and a key in TEMPORAL_API_KEY."
        raise CouncilError("BAD_CONFIG", "TEMPORAL_ADDRESS takes no login.", hint)
    given = {name: value for name, value in settings.env.items() if value.strip()}
    with _explaining(settings):
        return ClientConfig.load_client_connect_config(override_env_vars=given)


async def connect_to_service(settings: Settings, cipher: Cipher) -> Client:
    config = service_config(settings)
    with _explaining(settings):
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await _connect(config, cipher)


@contextmanager
def _explaining(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError) as error:
        raise CouncilError(
            "ENGINE_UNAVAILABLE",
            f"Cannot connect to Temporal at {one_line(str(settings.temporal_address), 100)}: "
            f"{one_line(str(error), 240) or 'no answer'}.",
            "Check TEMPORAL_ADDRESS and the TLS settings, or unset it to use the embedded engine.",
        ) from None
