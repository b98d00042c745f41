"""Helpers that every wire uses to write a conversation."""

from collections.abc import Sequence
from typing import Any

from council.activities.providers import loose
from council.schemas.calls import CallSettings, Route, Wire
from council.schemas.messages import Message, Part, Text, ToolCall


def author(wire: Wire, route: Route) -> str:
    return f"{wire} {route.provider}/{route.model_id}"


def as_given(message: Message, wire: Wire, route: Route) -> list[dict[str, Any]] | None:
    """The turn to send back unchanged, if this very model gave it."""
    original = message.original
    return original.items if original and original.author == author(wire, route) else None


def joined(message: Message, *, marking: bool = False) -> list[Part]:
    """Returns its parts, with adjacent texts as one.

    A shared text stays apart for a cache mark, unless the rest is blank, which providers refuse.
    """
    parts: list[Part] = []
    for part in message.parts:
        last = parts[-1] if parts else None
        if not (isinstance(part, Text) and isinstance(last, Text)) or (
            marking and last.shared and part.text.strip()
        ):
            parts.append(part)
        else:
            parts[-1] = Text(text=last.text + part.text, shared=last.shared)
    return parts


def shared_opening(messages: Sequence[Message]) -> str:
    texts = messages[0].of(Text)
    end = next((at + 1 for at, part in enumerate(texts) if part.shared), 0)
    return "".join(part.text for part in texts[:end])


def worth_caching(messages: Sequence[Message], settings: CallSettings) -> bool:
    return settings.goes_on or bool(shared_opening(messages))


def cache_points(messages: Sequence[Message], settings: CallSettings) -> list[int]:
    """The messages whose ends to mark: the newest, and the one that the last call cached."""
    users = [index for index, message in enumerate(messages) if message.role == "user"]
    return users[-2:] if settings.goes_on else []


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Empty if they are no JSON object, which servers refuse in a history."""
    return loose.mapping(loose.encodable(loose.parse(call.arguments)))
