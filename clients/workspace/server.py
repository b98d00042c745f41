"""Serves the workspace until it is cancelled."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from council.clients.api.council import Council
from council.clients.api.workspace_address import claim, record_of
from council.clients.workspace.app import Workspace
from council.schemas.workspace import WorkspaceAddress

_GOODBYE_SECONDS = 3


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the caller's, who cancels us


async def serve(
    council: Council,
    ready: Callable[[WorkspaceAddress], None],
    *,
    port: int | None = None,
    run_id: str | None = None,
) -> None:
    """`ready` gets the launch link. If this store has a workspace already, it then returns."""
    with claim(record_of(council.session), port) as (address, listener):
        url = address.launch_url(f"/runs/{run_id}" if run_id else "/")
        ready(WorkspaceAddress(url=url, port=address.port, already_running=not listener))
        if not listener:
            return
        workspace = Workspace(council, address)
        config = uvicorn.Config(
            workspace.application(),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # the launch link holds the token
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GOODBYE_SECONDS,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            await asyncio.shield(serving)
        finally:
            workspace.feed.close()
            server.should_exit = True
            await serving
