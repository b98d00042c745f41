"""The interface of a backend: one way of calling a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from council.schemas.calls import CallSettings, Reply
from council.schemas.messages import Message, Tool


@dataclass
class Progress:
    """How far a call has come. Text and reasoning count; keep-alives and empty deltas do not."""

    ttft_ms: int | None = None
    chars: int = 0


class Backend(Protocol):
    async def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        settings: CallSettings,
        progress: Progress,
    ) -> Reply:
        """Asks once for the next turn. A failure comes back as the reply's `fault`."""
