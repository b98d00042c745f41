"""The protocol's side: listing the tools, and turning each call into a result or a tool error."""

import asyncio
import logging
from contextvars import ContextVar
from importlib.metadata import version
from inspect import getdoc
from typing import Any, get_type_hints

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from council.clients.api.council import Council
from council.clients.mcp import applying, chatting, findings, following, records, starting
from council.clients.mcp.shaping import Remarks, shown_problem
from council.clients.mcp.tool import Tool, ToolCall
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.mcp import ToolFailure, ToolResult

log = logging.getLogger(__name__)

_OFFERED: list[type[Tool]] = [
    starting.ReviewTool,
    starting.StressTestTool,
    starting.DecideTool,
    starting.FanoutTool,
    starting.AskTool,
    starting.ContinueTool,
    chatting.ChatTool,
    chatting.FoldTool,
    starting.Retry,
    following.StatusTool,
    following.WaitTool,
    following.ReadTool,
    following.List,
    following.ResumeTool,
    following.AbortTool,
    findings.TallyTool,
    findings.VerdictTool,
    applying.ApplyTool,
    records.StatsTool,
    records.SpendTool,
    records.GuideTool,
]
TOOLS = {tool.NAME: tool for tool in _OFFERED}
_remarks: ContextVar[Remarks | None] = ContextVar("remarks", default=None)
_calls: set[asyncio.Task[ToolResult]] = set()


class _Warnings(logging.Handler):
    """A terminal shows our warnings, so the call that caused one carries it."""

    def emit(self, record: logging.LogRecord) -> None:
        if remarks := _remarks.get():
            remarks.notify(record.getMessage())


async def serve() -> None:
    """Until stdin closes. Meanwhile the SDK keeps stray reads and prints away from the wire."""
    logging.basicConfig(level=logging.WARNING)
    logging.getLogger("council").addHandler(_Warnings(logging.WARNING))
    server = Server(
        "durable-council",
        version=version("durable-council"),
        instructions=records.guide(),
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
        await asyncio.gather(*_calls, return_exceptions=True)


async def _list_tools(_context: object, _page: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_described(tool) for tool in _OFFERED])


def _described(tool: type[Tool]) -> types.Tool:
    arguments = tool.model_json_schema()
    del arguments["description"]
    return types.Tool(
        name=tool.NAME,
        description=one_line(getdoc(tool) or ""),
        input_schema=arguments,
        output_schema=get_type_hints(tool.work)["return"].model_json_schema(mode="serialization"),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.EFFECT == "reads",
            destructive_hint=tool.EFFECT == "ends",
            open_world_hint=tool.EFFECT == "spends",
        ),
    )


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    remarks = Remarks()
    try:
        result = await _attend(_checked(params.name, params.arguments or {}), remarks, context)
    except CouncilError as error:
        result = ToolFailure(error=shown_problem(error.problem))
    except Exception as error:
        log.exception("%s failed.", params.name)
        bug = CouncilError.internal(f"{type(error).__name__}: {one_line(str(error), 300)}")
        result = ToolFailure(error=shown_problem(bug.problem))
    result, failed = result.model_copy(update=remarks.fields()), isinstance(result, ToolFailure)
    content: list[types.ContentBlock] = [types.TextContent(text=result.model_dump_json())]
    if failed:  # with no structured content, which clients would hold to the output schema
        return types.CallToolResult(content=content, is_error=True)
    return types.CallToolResult(content=content, structured_content=result.model_dump(mode="json"))


def _checked(name: str, arguments: dict[str, Any]) -> Tool:
    if name not in TOOLS:
        message = f"There is no tool {one_line(name, 60)}."
        raise CouncilError("NOT_FOUND", message, f"The tools are {', '.join(TOOLS)}.")
    try:
        return TOOLS[name].model_validate(arguments)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()]
        hint = f"{name} takes: {', '.join(TOOLS[name].model_fields) or 'nothing'}."
        raise CouncilError("BAD_ARGS", "; ".join(faults) + ".", hint) from None


async def _attend(tool: Tool, remarks: Remarks, context: ServerRequestContext[Any]) -> ToolResult:
    async def work() -> ToolResult:
        _remarks.set(remarks)
        async with Council(notify=remarks.notify) as council:  # anew, so it sees today's config
            return await tool.work(ToolCall(council, remarks, context.session.report_progress))

    # In a task of its own, since the SDK's way of cancelling would also cut the clean-up short.
    task = asyncio.create_task(work())
    _calls.add(task)
    task.add_done_callback(_calls.discard)
    try:
        return await asyncio.shield(task)
    finally:
        if tool.EFFECT == "reads":  # a start or an abort is never left half done
            task.cancel()
