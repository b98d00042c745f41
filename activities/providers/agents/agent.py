"""What each agent CLI must provide: how it is started, and how its events are read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from council.activities.providers.agents.process import Runner
from council.schemas.calls import CallSettings, Effort, Fault
from council.schemas.messages import Message
from council.schemas.usage import Cost, Tokens

SERVER = "council"
"""The name of our MCP server."""
TOKEN_VARIABLE = "COUNCIL_TOOLS_TOKEN"
INSTRUCTIONS = "Do what the message asks. Your last message is your whole answer."
"""In place of the CLI's own, which are for editing code."""


class Stop(Exception):
    """Ends a session at once."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


@dataclass
class Transcript:
    """What a session has told so far."""

    answer: list[str] = field(default_factory=list)
    """What the model has written since it last called a tool."""
    chars: int = 0
    turn: int | None = None
    """None if the CLI does not say where a model's turn begins."""
    calls: set[str] = field(default_factory=set)
    """The ids of the tool calls that it has begun."""
    calling_turns: int = 0
    """Those with a call, even one that never reaches our tools."""
    may_be_silent: bool = False
    """Silence is then no sign of a hang."""
    finished: bool = False
    cut: bool = False
    broke_off: bool = False
    """Its model's stream had begun, though none of it was told, so it may have been billed."""
    error: str | None = None
    status: int | None = None
    resets_at: float | None = None
    model: str | None = None
    finish_reason: str | None = None
    tokens: Tokens | None = None
    cost: Cost = field(default_factory=Cost)
    writing: str = ""
    """What has been streamed of the next piece of `answer`."""

    @property
    def so_far(self) -> str:
        return "".join(self.answer) + self.writing


class Agent(ABC):
    """An instance is one session."""

    NAME: ClassVar[str]
    PROGRAM: ClassVar[str]
    PACKAGE: ClassVar[str]
    EXAMPLE: ClassVar[str]
    SIGN_IN: ClassVar[str]
    TESTED_VERSION: ClassVar[str]
    OWN_VARIABLES: ClassVar[tuple[str, ...]]
    """For its login. No provider of ours reads them."""
    STRAY_TURNS: ClassVar[int]
    """How far it may pass its limit by calls that never reach our tools, which cannot warn it."""
    CALL_ID: ClassVar[str | None] = None
    """Where an MCP call's metadata has its id, if the CLI's events tell that too."""

    def __init__(self, settings: CallSettings) -> None:
        self.settings = settings
        self.told = Transcript()

    @classmethod
    def variable(cls, suffix: str) -> str:
        return f"COUNCIL_{cls.NAME.upper().replace('-', '_')}_{suffix}"

    @property
    def effort(self) -> Effort | None:
        return None if "effort" in self.settings.without else self.settings.wanted.effort

    @abstractmethod
    async def prepare(
        self, runner: Runner, prompt: Message, tools_url: str | None
    ) -> tuple[list[str], bytes]:
        """Returns the arguments and the standard input. It may add to the runner's environment."""

    @abstractmethod
    def read(self, event: Mapping[str, Any]) -> None:
        """Takes one line of output into `told`."""
