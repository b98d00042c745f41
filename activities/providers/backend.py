"""The interface of a backend: one way of calling a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from council.rules.calls.agents import takes_cap
from council.rules.losses.leg_losses import NO_CAP, OTHER_ROOM
from council.rules.text.printable import printable
from council.schemas.calls import CallSettings, Fault, Reply, Route
from council.schemas.messages import Message, Tool

_MOST_SHOWN_CHARS = 200_000
_WORD_CHARS = "".join(map(chr, range(ord("!"), ord("~") + 1)))


@dataclass
class Progress:
    """How far a call has come. Text and reasoning count; keep-alives and empty deltas do not."""

    ttft_ms: int | None = None
    chars: int = 0
    reply: Callable[[], str] = str
    """Gives the text so far, free of reasoning and of whole keys."""

    def shown(self) -> str:
        """Less its last word, which may be half of a key or of a model's name."""
        return printable(self.reply()[-_MOST_SHOWN_CHARS:].rstrip(_WORD_CHARS))


class Toolbox(Protocol):
    """Runs tools within a call, for a backend that holds the whole conversation itself."""

    reading_turns: int
    is_overrun: bool
    """The model goes on calling them, though it was told to answer."""

    async def answer(self, name: str, arguments: str, turn: int | None) -> str:
        """`turn` counts the model's turns from 1. Without it, each call is a turn."""


class Backend(Protocol):
    async def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        settings: CallSettings,
        progress: Progress,
    ) -> Reply:
        """Asks once for the next turn. A failure comes back as the reply's `fault`."""


def counts_as_cut(was_cut: bool, fault: Fault | None) -> bool:
    """Also when the cut came before any answer, since more room mends that too."""
    return was_cut and (not fault or fault.kind == "no-answer")


def cut_remedy(route: Route) -> str:
    return f"Raise --max-output-tokens. {OTHER_ROOM}" if takes_cap(route) else NO_CAP
