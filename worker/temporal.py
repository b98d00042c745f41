"""Connects to Temporal: the embedded engine, or a service."""

import asyncio
import os
import socket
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
    return await _connect({"target_host": address}, cipher)


async def _connect(config: ClientConnectConfig, cipher: Cipher) -> Client:
    return await Client.connect(
        **config,
        data_converter=converter_for(cipher),
        identity=identity(),
        runtime=_runtime(),
        grpc_compression=GrpcCompression.NONE,  # texts travel by hash, so messages are small
    )


async def connect_to_service(settings: Settings, cipher: Cipher) -> Client:
    """By the SDK's own variables and profile file: address, namespace, TLS and API key."""
    if not settings.temporal_address:
        raise CouncilError(
            "BAD_CONFIG",
            "This needs a Temporal service, and TEMPORAL_ADDRESS is not set.",
            "Set it to the service's host:port.",
        )
    try:
        config = ClientConfig.load_client_connect_config(override_env_vars=settings.env)
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await _connect(config, cipher)
    except (RuntimeError, ValueError, OSError) as error:
        raise CouncilError(
            "ENGINE_UNAVAILABLE",
            f"Cannot connect to Temporal at {one_line(settings.temporal_address, 100)}: "
            f"{one_line(str(error), 240) or 'no answer'}.",
            "Check TEMPORAL_ADDRESS and the TLS settings, or unset it to use the embedded engine.",
        ) from None
