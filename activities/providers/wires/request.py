"""A request as built, and the optional parameters that a server may refuse."""

from dataclasses import dataclass, field
from typing import Any

from council.schemas.calls import Call

STRUCTURED = "structured output"
CACHE_MARKS = "cache marks"
PLUGINS = "plugins"
STREAM_OPTIONS = "stream_options"
SUMMARIES = "reasoning summaries"
NO_STORING = "store"
STREAMING = "streaming"
MAX_TOKENS = "max_tokens"
MAX_COMPLETION_TOKENS = "max_completion_tokens"
MAX_OUTPUT_TOKENS = "maxOutputTokens"

CAP_NAMES = (MAX_COMPLETION_TOKENS, MAX_TOKENS, MAX_OUTPUT_TOKENS)

# How a refusal names each, in lower case, in the order that we would rather lose them.
MENTIONS = {
    STRUCTURED: r"response_?(format|mime)|json_object|schema|output_(config|format)|structured"
    r"|grammar|guided|json mode|require_parameters|requested parameters",
    CACHE_MARKS: r"cache_control|prompt_cache|caching",
    PLUGINS: r"plugin|context-compression",
    SUMMARIES: r"thinking|include_?thoughts",
    STREAM_OPTIONS: r"stream_options|include_usage",
    NO_STORING: r"\bstore\b",
    STREAMING: r"\bstream(ing)?\b",
    MAX_COMPLETION_TOKENS: r"max_completion_tokens",
    MAX_TOKENS: r"max_tokens",
    MAX_OUTPUT_TOKENS: r"max_?output_?tokens",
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

    def offer(self, name: str, call: Call) -> bool:
        """Whether to send the optional parameter `name`; if so, it is noted as carried."""
        if name not in call.without:
            self.optional.add(name)
        return name in self.optional

    def set_cap(self, call: Call, names: tuple[str, ...], into: dict[str, Any]) -> None:
        """Send the output cap under the first of `names` that has not been refused."""
        left = [name for name in names if name not in call.without]
        if left or call.cap_required:
            self.cap = into[(left or names)[0]] = output_cap(call)
        if len(left) > (1 if call.cap_required else 0):
            self.optional.add(left[0])


def output_cap(call: Call) -> int:
    return min(call.max_output_tokens, call.route.max_output or call.max_output_tokens)


def marked(call: Call, mark: dict[str, Any]) -> list[dict[str, Any]]:
    """The prompt as content parts, with `mark` on the shared one. A blank part is refused."""
    if not call.tail.strip():
        return [{"type": "text", "text": call.prefix + call.tail, **mark}]
    return [{"type": "text", "text": call.prefix, **mark}, {"type": "text", "text": call.tail}]
