"""A chat: what is sent in it, and its transcript."""

from typing import Literal

from council.schemas.base import Model, Omitted, Sparse
from council.schemas.errors import Problem
from council.schemas.events import TurnKind
from council.schemas.runs import Result


class Narrowing(Model):
    """How files are read for a chat, from its start to its end."""

    exclude: list[str] = []
    include: list[str] = []
    encoding: str | None = None


class ChatReply(Model):
    model: str
    text: str | None
    """Null while it is under way, and if it was lost or stopped."""
    cut: Sparse[bool] = False
    reads: Sparse[list[str]] = []
    problem: Omitted[str] = None


class ChatTurn(Model):
    number: int
    kind: TurnKind
    said: str
    replies: list[ChatReply]
    error: Omitted[Problem] = None
    is_over: bool


class ChatResult(Result):
    type: Literal["council-chat"] = "council-chat"
    about: str | None
    turns: list[ChatTurn]
    awaited: Sparse[list[str]] = []
    """The councils whose end the chat has not been told."""
