"""A conversation with a model, in the one form that every backend reads and writes."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from council.schemas.base import Model, Omitted, TextHash

P = TypeVar("P")


class Text(Model):
    type: Literal["text"] = "text"
    text: str
    shared: bool = False
    """Other conversations open with the same bytes up to here, so they are worth caching."""


class Reasoning(Model):
    type: Literal["reasoning"] = "reasoning"
    text: str


class Image(Model):
    type: Literal["image"] = "image"
    media_type: str
    data: str
    """In base64."""
    weight: Omitted[int] = None
    """The bytes of text that would cost as much."""

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class ToolCall(Model):
    type: Literal["tool-call"] = "tool-call"
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


class ToolResult(Model):
    type: Literal["tool-result"] = "tool-result"
    call_id: str
    name: str
    text: str


Part = Annotated[Text | Reasoning | Image | ToolCall | ToolResult, Field(discriminator="type")]


class Original(Model):
    """A model's turn as its provider gave it, with signatures that no other model accepts."""

    author: str
    items: list[dict[str, Any]]


class Message(Model):
    role: Literal["user", "assistant"]
    parts: list[Part]
    original: Omitted[Original] = None

    @classmethod
    def prompt(cls, opening: str, rest: str) -> "Message":
        shared = Text(text=opening, shared=bool(opening.strip()))
        return cls(role="user", parts=[shared, Text(text=rest)])

    def of(self, kind: type[P]) -> list[P]:
        return [part for part in self.parts if type(part) is kind]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.of(Text))


class Tool(Model):
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class Turn(Model):
    """A stored message. It names the one before it, so its hash stands for all of them."""

    previous: TextHash | None
    message: Message
