"""Helpers that every wire uses to write a conversation."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVarTuple

from council.activities.forgetting import keep_newest
from council.activities.providers import loose
from council.schemas.calls import CallSettings, Route, Wire
from council.schemas.messages import Message, Part, Text, ToolCall

Item = dict[str, Any]
Facts = TypeVarTuple("Facts")
_LONG = 32
_REMEMBERED = 8
_written: dict[int, tuple[object, Sequence[Message], list[Item]]] = {}
"""By the identity of its first reply: how a long conversation was last written."""


def write_each(
    messages: Sequence[Message], write: Callable[[Message, *Facts], Iterable[Item]], *facts: *Facts
) -> list[Item]:
    """A long conversation is written only from where its last call left off. Later calls
    share the items, so none may be changed."""
    if len(messages) < _LONG:
        return [item for message in messages for item in write(message, *facts)]
    known, done, items = _written.pop(id(messages[1]), (None, [], []))
    if known != (write, facts) or messages[: len(done)] != done:
        done, items = [], []
    items = items + [item for each in messages[len(done) : -1] for item in write(each, *facts)]
    _written[id(messages[1])] = (write, facts), messages[:-1], items
    keep_newest(_written, _REMEMBERED)
    return [*items, *write(messages[-1], *facts)]


def author(wire: Wire, route: Route) -> str:
    return f"{wire} {route.full_name}"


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


def mark_ends(items: list[Item], mark: Item) -> None:
    """Of the newest message, and of the one that the last call cached."""
    ends = (
        at
        for at in reversed(range(len(items)))
        if items[at]["role"] != "assistant"
        and (at == len(items) - 1 or items[at + 1]["role"] == "assistant")
    )
    for at in islice(ends, 2):
        *parts, last = items[at]["content"]
        items[at] = items[at] | {"content": [*parts, last | mark]}


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Empty if they are no JSON object, which servers refuse in a history."""
    return loose.mapping(loose.encodable(loose.parse(call.arguments)))
