"""A request as built, and the optional parameters that a server may refuse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from council.schemas.calls import TOOLS, CallSettings
from council.schemas.messages import Message, Tool, ToolResult

STRUCTURED = "structured output"
CACHE_MARKS = "cache marks"
ENCRYPTED_REASONING = "encrypted reasoning"
PLUGINS = "plugins"
STREAM_OPTIONS = "stream_options"
SUMMARIES = "reasoning summaries"
NO_STORING = "store"
STREAMING = "streaming"
MAX_TOKENS = "max_tokens"
MAX_COMPLETION_TOKENS = "max_completion_tokens"
MAX_OUTPUT_TOKENS = "maxOutputTokens"
RESPONSES_CAP = "max_output_tokens"

EFFORT = "effort"
TEMPERATURE = "temperature"
BODY = "extra body fields"

CAP_NAMES = (MAX_COMPLETION_TOKENS, MAX_TOKENS, MAX_OUTPUT_TOKENS, RESPONSES_CAP)

# How a refusal names each, in lower case, in the order that we would rather lose them.
MENTIONS = {
    STRUCTURED: r"response_?(format|mime)|json_object|schema|output_(config|format)|structured"
    r"|grammar|guided|json mode|require_parameters|requested parameters|text\.format",
    CACHE_MARKS: r"cache_control|prompt_cache|caching",
    PLUGINS: r"plugin|context-compression",
    SUMMARIES: r"thinking|include_?thoughts|reasoning.summar|['\"`]reasoning['\"`]",
    ENCRYPTED_REASONING: r"encrypted.content|['\"`]include\b|\binclude$",
    STREAM_OPTIONS: r"stream_options|include_usage",
    NO_STORING: r"\bstore\b",
    STREAMING: r"\bstream(ing)?\b",
    MAX_COMPLETION_TOKENS: r"max_completion_tokens",
    MAX_TOKENS: r"max_tokens",
    MAX_OUTPUT_TOKENS: r"max_?output_?tokens",
    RESPONSES_CAP: r"max_output_tokens",
}


@dataclass
class WireRequest:
    path: str
    """Below the provider's versioned root."""
    body: dict[str, Any]
    query: dict[str, str] = field(default_factory=dict)
    cap: int | None = None
    optional: set[str] = field(default_factory=set)
    """What it carries, and could be sent without."""
    dear: set[str] = field(default_factory=set)
    """Of those, what is given up only when a refusal names it."""
    shows_thinking: bool = True
    """False where a model at work may send nothing until it answers."""
    has_tools: bool = False
    measure: Callable[[], int] = lambda: 0
    """Gives the conversation's size in bytes, which only a refusal needs."""
    chosen: dict[str, str] = field(default_factory=dict)
    """The user's own settings that it carries, and how a refusal names each."""

    def offer(self, name: str, settings: CallSettings) -> bool:
        """Whether to send the optional parameter `name`; if so, it is noted as carried."""
        if name not in settings.without:
            self.optional.add(name)
        return name in self.optional

    def offer_tools(
        self, messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
    ) -> bool:
        """Whether to list the tools. While their results are sent, they are not optional."""
        used = bool(messages[-1].of(ToolResult))
        self.has_tools = bool(tools) and (used or self.offer(TOOLS, settings))
        return self.has_tools

    def set_cap(self, settings: CallSettings, names: tuple[str, ...], into: dict[str, Any]) -> None:
        """Sends the output cap under the first of `names` that has not been refused."""
        left = [name for name in names if name not in settings.without]
        if left or settings.cap_required:
            self.cap = into[(left or names)[0]] = output_cap(settings)
        if len(left) > (1 if settings.cap_required else 0):
            self.optional.add(left[0])


def output_cap(settings: CallSettings) -> int:
    return min(settings.max_output_tokens, settings.route.max_output or settings.max_output_tokens)
