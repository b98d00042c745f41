"""Reads a model's tool calls. A bad one gets an answer, and never costs the seat."""

import re
from collections.abc import Sequence
from functools import cache

from pydantic import Field, ValidationError

from council.rules.prompts import neutralise
from council.rules.repository.reading import READINGS
from council.rules.repository.tools import Arguments, Result
from council.rules.text.printable import one_line
from council.schemas.messages import Tool, ToolCall
from council.schemas.repository import Toolset

_WRITTEN_CALL = re.compile(
    r"</(?:tool_call|function)>\s*\Z|\A\s*(?:\[TOOL_CALLS\]|<tool_call>"
    r'|(?:```\w*\s*)?\{\s*"name":\s*"\w+",\s*"(?:arguments|parameters)")'
)


class Research(Arguments):
    """Search the web and the user's documents, and get a few passages with their sources."""

    NAME = "research"

    query: str = Field(min_length=1, max_length=300)
    """A few keywords."""

    def describe(self) -> str:
        return f"research {self.query}"


@cache
def tools_of(toolset: Toolset) -> list[Tool]:
    """The same for every call of a run, since some wires cache the list with the prompt."""
    return [kind.tool() for kind in _kinds(toolset)]


def read_call(call: ToolCall, toolset: Toolset) -> Arguments | Result:
    kinds = {kind.NAME: kind for kind in _kinds(toolset)}
    if not (kind := kinds.get(call.name.rpartition(".")[2])):
        return refusal(f"There is no such tool. There are: {', '.join(kinds)}.")
    try:
        return kind.model_validate_json(call.arguments)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        what = ": ".join([*map(str, error["loc"]), error["msg"]])
        fields = ", ".join(kind.model_fields)
        return refusal(f"{one_line(what, 200)}. Give a JSON object with: {fields}.")


def is_call_as_text(reply: str) -> bool:
    """As a server leaves one that it could not parse."""
    return bool(_WRITTEN_CALL.search(reply))


def refusal(why: str) -> Result:
    return Result([], f"Error: {neutralise(why)}", failed=True)


def _kinds(toolset: Toolset) -> Sequence[type[Arguments]]:
    return [*(READINGS if toolset.snapshot else []), *([Research] if toolset.research else [])]
