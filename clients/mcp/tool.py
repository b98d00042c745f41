"""The base of an MCP tool: its checked arguments and its handler."""

import json
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from council.clients.api.council import Council
from council.clients.mcp.shaping import Remarks
from council.schemas.mcp import ToolResult


def _as_list(value: Any) -> Any:
    """Some clients send a list as the text of its JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else value
    return value


Texts = Annotated[list[str], BeforeValidator(_as_list)]
RunName = Annotated[
    str, Field(min_length=1, max_length=80, description="A run's id, a unique prefix, or `last`.")
]
Offset = Annotated[int, Field(ge=0, description="The `nextOffset` of the page before.")]


@dataclass(frozen=True)
class ToolCall:
    council: Council
    remarks: Remarks
    progress: Callable[[float, float | None, str | None], Awaitable[None]]


class Tool(BaseModel):
    """Its fields are its arguments, and its docstring is what an agent reads."""

    # An argument that does not exist, such as allow_secrets, must not seem to have worked.
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    NAME: ClassVar[str]
    EFFECT: ClassVar[Literal["reads", "writes", "spends", "ends"]] = "reads"

    @abstractmethod
    async def work(self, call: ToolCall) -> ToolResult:
        """An override's return type is the tool's output schema."""
