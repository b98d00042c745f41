"""Stores a conversation as a chain of turns, and reads it back."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from council.activities.forgetting import keep_newest
from council.rules.chat import history
from council.rules.money.sizes import size_of
from council.rules.prompts import fence, render
from council.rules.text.hashing import text_hash
from council.schemas.base import TextHash
from council.schemas.messages import Message, Text, ToolCall, ToolResult, Turn
from council.schemas.repository import LastTurn
from council.store.store import Store

_REMEMBERED_CHARS = 30_000_000
_REMEMBERED_CHATS = 16


class _Thread(NamedTuple):
    """A chat as it is sent, up to a reply."""

    opening: str
    messages: list[Message]
    size: int


class _Remembered:
    """Turns that have been read. When it is full it starts again, which costs only a reading."""

    def __init__(self) -> None:
        self.turns: dict[TextHash, Turn] = {}
        self.threads: dict[TextHash, _Thread] = {}
        """By the hash of the reply that ends each."""
        self._chars = 0

    def add(self, name: TextHash, text: str) -> Turn:
        if self._chars > _REMEMBERED_CHARS:
            self.turns, self._chars = {}, 0
        self._chars += len(text)
        turn = self.turns[name] = Turn.model_validate_json(text)
        return turn


# By store, since on the embedded engine each turn of a chat has a new worker.
_remembered: WeakKeyDictionary[Store, _Remembered] = WeakKeyDictionary()


class Conversations:
    """The opening is not in the chain, since a request and a leg already name it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known = _remembered.setdefault(store, _Remembered())

    def up_to(self, name: TextHash | None) -> list[Message]:
        return [turn.message for _, turn in self._back_from(name)][::-1]

    def chat(self, opening: str, name: TextHash | None, said: str) -> tuple[list[Message], int]:
        """A chat's messages with the one just `said`, and the size of all before that one.
        Only what has been added since its last turn is worked out."""
        threads, known, added = self._known.threads, _Thread(opening, [], 0), []
        for at, turn in self._back_from(name):
            if (thread := threads.get(at)) and thread.opening == opening:
                known = thread
                threads.pop(at, None)
                break
            added.append((at, turn.message))
        said_since = [*(message for _, message in reversed(added)), history.spoken(said)]
        lead = "" if known.messages else opening
        *settled, newest = history.conversation(lead, said_since, self._store.text)
        thread = _Thread(opening, known.messages + settled, known.size + size_of(settled))
        if thread.messages:
            threads[next((at for at, m in added if m.role == "assistant"), at)] = thread
            keep_newest(threads, _REMEMBERED_CHATS)
        return [*thread.messages, newest], thread.size

    def _back_from(self, name: TextHash | None) -> Iterator[tuple[TextHash, Turn]]:
        while name:
            turn = self._known.turns.get(name) or self._known.add(name, self._store.text(name))
            yield name, turn
            name = turn.previous


def as_text(previous: TextHash | None, message: Message) -> tuple[TextHash, str]:
    text = Turn(previous=previous, message=message).model_dump_json()
    return text_hash(text), text


def with_last_word(messages: list[Message], why: LastTurn) -> list[Message]:
    """Tells the model to answer. After results it goes inside the last, since some servers take
    no user's text there."""
    *earlier, newest = messages
    *parts, end = newest.parts
    assert isinstance(end, Text | ToolResult)
    told = end.model_copy(update={"text": f"{end.text}\n\n{render('repository/last', why=why)}"})
    return [*earlier, newest.model_copy(update={"parts": [*parts, told]})]


def as_one_turn(messages: list[Message]) -> list[Message]:
    """The same, for a server that takes no tools or ignores a ban on them."""
    first, *later = messages
    calls = [call for message in later for call in message.of(ToolCall)]
    results = [result for message in later for result in message.of(ToolResult)]
    read = [
        Text(text=f"\n\n{fence(f'{call.name} {call.arguments}', 'call')}\n{result.text}")
        for call, result in zip(calls, results, strict=True)
    ]
    heading = [Text(text="\n# What you have looked up")] * bool(read)
    return [first.model_copy(update={"parts": [*first.parts, *heading, *read]})]
