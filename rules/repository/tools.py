"""The base of the tools that models call, and the bounds on their results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from council.rules.prompts import fence
from council.schemas.messages import Tool

RESULT_BYTES = 24_000
CALLS_A_TURN = 12
_LINE_CHARS = 400
_SYNONYMS = {
    **dict.fromkeys(("file", "file_path", "filepath", "glob", "folder", "directory"), "path"),
    **dict.fromkeys(("start", "line", "from_line"), "start_line"),
    **dict.fromkeys(("end", "to_line"), "end_line"),
    "regex": "pattern",
}


@dataclass(frozen=True)
class Result:
    lines: list[str]
    """Of the repository, and so not to be trusted."""
    remark: str = ""
    """Ours: what is left off, or what went wrong."""
    failed: bool = False

    @property
    def text(self) -> str:
        shown = fence("\n".join(self.lines), "result") if self.lines else ""
        return "\n".join(filter(None, [shown, self.remark]))


class Arguments(BaseModel, ABC):
    """A subclass is a tool. Its docstrings are what the model reads."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, coerce_numbers_to_str=True, extra="forbid", defer_build=True
    )
    NAME: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _forgive(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if given.get("path") and given.get("glob"):
            given = {**given, "path": None, "glob": f"{given['path']}/**/{given['glob']}"}
        return {_SYNONYMS.get(k, k): value for k, value in given.items() if value is not None}

    @classmethod
    def tool(cls) -> Tool:
        schema = cls.model_json_schema()
        kept = ("type", "enum", "description")
        fields = {
            name: {key: field[key] for key in kept if key in field}
            for name, field in schema["properties"].items()
        }
        shape = {"type": "object", "properties": fields, "required": schema.get("required", [])}
        description = " ".join(schema["description"].split())
        return Tool(name=cls.NAME, description=description, parameters=shape)

    @abstractmethod
    def describe(self) -> str:
        """Says what was asked for, to a person."""


def clipped(line: str, around: int = 0) -> str:
    """Shortens a very long line, keeping the character at `around`."""
    if len(line) <= _LINE_CHARS:
        return line
    start = max(0, min(around - _LINE_CHARS // 4, len(line) - _LINE_CHARS))
    shown = line[start : start + _LINE_CHARS]
    return f"{'…' * bool(start)}{shown}… [a line of {len(line):,} characters]"


def within(lines: Iterable[str], room: int) -> list[str]:
    """As many as fit in `room` bytes, and at least one."""
    kept: list[str] = []
    for line in lines:
        if (room := room - len(line.encode()) - 1) < 0 and kept:
            break
        kept.append(line)
    return kept
