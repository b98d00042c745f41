"""Serves a run's GGUF files. One is loaded at a time, and gets all the memory and every core."""

import asyncio
import re
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

import httpx

from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.listing import fetch
from council.activities.providers.own_models import required
from council.rules.text.printable import one_line
from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError

_LOAD_SECONDS = 600
_POLL_SECONDS = 0.1
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|_URL$", re.IGNORECASE)
# As variables, which a build that lacks one of them ignores. The user's own values win.
_SETTINGS = {"LLAMA_ARG_REASONING": "off", "LLAMA_ARG_CACHE_RAM": "0", "LLAMA_OFFLINE": "1"}


class Llamas:
    """`files` is by source. Set `binary` before the first model is served."""

    def __init__(self, files: Mapping[str, Path], context: int, env: Mapping[str, str]) -> None:
        self.files = files
        self.binary: Path | None = None
        self._contexts = dict.fromkeys(files, context)
        self._env = _SETTINGS | {k: v for k, v in env.items() if not _SECRET.search(k)}
        self._turn = asyncio.Lock()
        self._loaded: tuple[str, Endpoint] | None = None
        self._keeper: subprocess.Popen[bytes] | None = None

    def context(self, source: str) -> int:
        """A model that was trained on less than was asked for shows it once it has been loaded."""
        required(self if source in self.files else None)
        return self._contexts[source]

    @asynccontextmanager
    async def serving(self, source: str) -> AsyncIterator[Endpoint]:
        async with self._turn:
            alive = self._keeper and self._keeper.poll() is None
            if not (alive and self._loaded and self._loaded[0] == source):
                await self.aclose()
                self._loaded = source, await self._load(source)
            yield self._loaded[1]

    async def aclose(self) -> None:
        keeper, self._keeper, self._loaded = self._keeper, None, None
        if keeper and keeper.stdin:
            keeper.stdin.close()
            await asyncio.to_thread(keeper.wait)

    async def _load(self, source: str) -> Endpoint:
        context, file, port = self.context(source), self.files[source], _free_port()
        url, key = f"http://127.0.0.1:{port}/v1", secrets.token_hex(16)
        endpoint = Endpoint("llama.cpp", "openai", url, key, None, ProviderConfig(url=url))
        alias = file.stem.replace(",", " ")
        command: list[object] = [self.binary, "--model", file, "--alias", alias]
        command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", context, "--parallel", 1]
        with tempfile.TemporaryFile("a+b") as log:
            self._keeper = keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "council.worker.llama.keeper", *map(str, command)],
                env=self._env | {"LLAMA_API_KEY": key},  # or any web page could use it
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C must pause the run, not fail its call
            )
            try:
                async with asyncio.timeout(_LOAD_SECONDS):
                    served = await _served_context(endpoint, keeper)
                log.seek(0)
                cause = _cause(log.read().decode(errors="replace"))
            except TimeoutError:
                served, cause = None, f"it was not ready in {_LOAD_SECONDS} s"
        if served is None:
            await self.aclose()
            raise CouncilError(
                "BAD_MODEL",
                f"llama.cpp could not load {one_line(str(file))}: {cause.rstrip('.')}.",
                "Check that the file is whole and fits in memory; a lower gguf_context in "
                "config.toml takes less. COUNCIL_LLAMA_BIN chooses a newer llama-server.",
            )
        self._contexts[source] = min(context, served or context)
        return endpoint


async def _served_context(endpoint: Endpoint, keeper: "subprocess.Popen[bytes]") -> int | None:
    """Once the server is ready: 0 if it gives no context, and None if it ended instead."""
    health = endpoint.url("").copy_with(path="/health")
    async with aclosing(Connections({})) as connections:
        while keeper.poll() is None:
            with suppress(CouncilError, httpx.RequestError):
                async with connections.open(health, {}) as response:
                    await response.aread()
                if response.is_success:  # some builds list their model while it is still loading
                    listing = await fetch(endpoint, connections)
                    return max((model.context or 0 for model in listing.values()), default=0)
            await asyncio.sleep(_POLL_SECONDS)
    return None


def _cause(log: str) -> str:
    lines = [line for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()]
    return one_line((errors or lines[-1:] or ["it gave no reason"])[0], 300)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
