"""The base class of the stream decoders."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from council.activities.providers import loose
from council.activities.providers.wires.sse import Event, Splitter
from council.schemas.limits import MAX_REPLY_BYTES
from council.schemas.messages import Image, ToolCall
from council.schemas.usage import Tokens

Ending = Literal["normal", "cut", "blocked", "failed", "off-schema", "tools"]

_MAX_EVENT_BYTES = 7 * MAX_REPLY_BYTES  # JSON may spend six bytes on one


@dataclass
class Stream:
    """All that has been read so far."""

    parts: list[str] = field(default_factory=list)
    chars: int = 0
    size: int = 0
    """`chars` and `size` (in bytes) count reasoning and tool calls too."""
    reasoning: list[str] = field(default_factory=list)
    thinking_unseen: bool = False
    """The server's last word was that the model is thinking, and it showed none of that."""
    refusal: list[str] = field(default_factory=list)
    finish: str | None = None
    finish_detail: str = ""
    ending: Ending | None = None
    """None for a finish reason that is missing or not to be trusted."""
    ended_in_order: bool = False
    """The wire's own end mark came, or the reply was one whole document."""
    model: str | None = None
    tokens: Tokens | None = None
    tokens_final: bool = False
    cost: float | None = None
    error: str | None = None
    """An error that came under status 200, as sent."""
    broken: bool = False
    """An event could not be read, so text may be missing."""
    too_large: bool = False
    stray: str = ""
    """The first thing that was no event of this wire."""
    over: bool = False
    """Nothing after this point counts."""

    @property
    def text(self) -> str:
        return loose.whole("".join(self.parts))


class Decoder(ABC):
    """Feed it bytes, in any chunking, and then close it."""

    ENDINGS: ClassVar[Mapping[str, Ending]]

    def __init__(self) -> None:
        self.stream = Stream()
        self._splitter = Splitter()
        self._early_finish: str | None = None

    def feed(self, chunk: bytes) -> None:
        self._take(self._splitter.feed(chunk))
        if self._splitter.held > _MAX_EVENT_BYTES and not self.stream.over:
            self.stream.too_large = self.stream.over = True

    def close(self) -> Stream:
        self._take(self._splitter.close())
        if self.stream.ended_in_order and not self.stream.finish:
            self._finish(self._early_finish)
        return self.stream

    @abstractmethod
    def original(self) -> list[dict[str, Any]]:
        """The turn so far, in the form in which its provider wants it back."""

    @abstractmethod
    def tool_calls(self) -> list[ToolCall]: ...

    def images(self) -> list[Image]:
        return []

    @abstractmethod
    def _read(self, frame: dict[str, Any]) -> None: ...

    def _take(self, events: Iterable[Event]) -> None:
        if self.stream.over:
            return
        for event in events:
            self._event(event)
            if self.stream.over:
                return

    def _event(self, event: Event) -> None:
        stream, data = self.stream, event.data.strip()
        if data == "[DONE]":
            stream.over = stream.ended_in_order = True
            return
        value = loose.parse(data)
        frames = [value] if isinstance(value, dict) else loose.mappings(value)
        if event.name == "error" or any(map(_is_error, frames)):
            stream.error, stream.over = data, True
        elif value is None and event.name != "bare" and data.startswith("{"):
            stream.broken = stream.over = True
        if not frames or event.name == "bare":
            stream.stray = stream.stray or data
        for frame in frames:
            self._read(frame)

    def _text(self, value: Any) -> None:
        stream = self.stream
        if text := self._count(value):
            stream.parts.append(text)
            if stream.ending == "normal" and text.strip():  # some gateways say so too soon
                self._early_finish, stream.finish, stream.ending = stream.finish, None, None

    def _reasoning(self, value: Any) -> None:
        if text := self._count(value):
            self.stream.reasoning.append(text)

    def _finish(self, reason: Any, detail: Any = None) -> None:
        is_lacking = self.stream.ending in ("cut", "blocked", "failed")  # which no later word mends
        if (reason := loose.string(reason)) and not is_lacking:
            self.stream.finish = reason
            self.stream.finish_detail = loose.string(detail)
            self.stream.ending = self.ENDINGS.get(reason.lower())

    def _model(self, value: Any) -> None:
        self.stream.model = loose.string(value) or self.stream.model

    def _tokens(self, tokens: Tokens, *, final: bool) -> None:
        # No prompt is empty: a server that does not count sends zeros.
        if tokens.input:
            self.stream.tokens, self.stream.tokens_final = tokens, final

    def _count(self, value: Any) -> str:
        stream, text = self.stream, loose.string(value)
        stream.chars += len(text)
        if text:
            stream.thinking_unseen = False
        stream.size += len(text.encode(errors="replace"))
        if stream.size > MAX_REPLY_BYTES:
            stream.too_large = stream.over = True
        return text


def _is_error(frame: dict[str, Any]) -> bool:
    return (
        bool(frame.get("error"))
        or "error" in (frame.get("object"), frame.get("type"))
        or any(choice.get("error") for choice in loose.mappings(frame.get("choices")))
    )


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    written = arguments if isinstance(arguments, str) else loose.dumps(arguments or {})
    return ToolCall(
        id=loose.whole(loose.string(call_id)),
        name=loose.whole(loose.string(name)),
        arguments=loose.whole(written).strip() or "{}",
    )


def sendable(call: ToolCall) -> str:
    """Its arguments, for a history. Servers refuse any that are no JSON object."""
    return call.arguments if isinstance(loose.parse(call.arguments), dict) else "{}"
