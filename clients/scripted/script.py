"""The requests and answers of a scripted provider."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias


@dataclass(eq=False)
class Request:
    wire: str
    path: str
    """With its query."""
    headers: dict[str, str] = field(repr=False)
    at: float
    model: str = ""
    prompt: str = field(default="", repr=False)
    """All the text of the conversation, with the results of tools."""
    turn: int = 1
    tools: list[str] = field(default_factory=list)
    """Those that the reply may call."""
    results: list[str] = field(default_factory=list, repr=False)
    """Of the tools called so far, in order."""
    body: dict[str, Any] = field(default_factory=dict, repr=False)
    max_tokens: int | None = None
    schema: dict[str, Any] | None = field(default=None, repr=False)
    finished: bool = False
    """The whole response went to a client that was still connected."""
    disconnected: bool = False
    """The client left before that."""
    texts: list[str] = field(default_factory=list, repr=False)
    """The pieces of `prompt`."""


@dataclass(frozen=True)
class Answer:
    """A well-formed reply, streamed in the request's wire format."""

    text: str
    reasoning: str = ""
    cut: bool = False
    first_token_delay: float = 0.0
    duration: float = 0.0
    hold: threading.Event | None = None
    """After the first chunk, send only keep-alives until this is set."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """Includes the reasoning. Both counts default to a token for every four bytes."""
    cost: float | None = None
    usage: bool = True
    calls: Sequence[tuple[str, Mapping[str, Any] | str]] = ()
    """Tools to call: each a name, and its arguments as an object or as they are to be written."""


@dataclass(frozen=True)
class Raw:
    """A response sent as given."""

    status: int = 200
    body: bytes | Sequence[bytes] = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    hang: bool = False
    """After the body, send only keep-alives until the client leaves."""
    abort: bool = False
    """After the body, drop the connection without ending the response."""


Script: TypeAlias = Callable[[Request], Answer | Raw]
