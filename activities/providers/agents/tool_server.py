"""Serves one session's tools over MCP, on the loopback, to the holder of one token."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager

import orjson
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from council.activities.providers.agents.agent import SERVER
from council.schemas.messages import Tool


class _Listener(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the worker's


@asynccontextmanager
async def serving(
    tools: Sequence[Tool], answer: Callable[[str, str, Mapping[str, object]], Awaitable[str]]
) -> AsyncIterator[tuple[str, str]]:
    """Yields the address and the token. `answer` takes a tool's name, its arguments as JSON, and
    the call's metadata."""
    token = secrets.token_urlsafe(32)

    async def list_tools(_context: object, _page: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        text = await answer(call.name, orjson.dumps(call.arguments or {}).decode(), call.meta or {})
        return types.CallToolResult(content=[types.TextContent(text=text)])

    server = Server(SERVER, on_list_tools=list_tools, on_call_tool=call_tool)
    sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "")
        if not secrets.compare_digest(given.encode(), f"Bearer {token}".encode()):
            await Response(status_code=403)(scope, receive, send)
        elif scope["method"] != "POST":  # we have nothing to push
            await Response(status_code=405)(scope, receive, send)
        else:
            await sessions.handle_request(scope, receive, send)

    listener = _Listener(
        uvicorn.Config(guarded, ws="none", lifespan="off", log_config=None, access_log=False)
    )

    async def serve(port: socket.socket) -> None:
        with port:
            async with sessions.run():
                await listener.serve([port])

    port = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{port.getsockname()[1]}/mcp"
    task = asyncio.create_task(serve(port))
    try:
        yield url, token
    finally:
        listener.should_exit = True
        await asyncio.shield(task)


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(read_only_hint=True),
    )
