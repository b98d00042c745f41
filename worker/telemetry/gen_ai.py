"""An attempt in the words of the GenAI semantic conventions.

The names are spelt here because the conventions have left the repository that the
`opentelemetry-semantic-conventions` package is generated from.
"""

import json
from collections.abc import Callable
from typing import Any

from council.schemas.base import TextHash
from council.schemas.events import AttemptStarted, AttemptTerminal
from council.schemas.repository import ToolUse
from council.worker.telemetry.run_trace import RunTrace

_PART_CHARS = 16_000


def describe(
    run_trace: RunTrace, start: AttemptStarted, end: AttemptTerminal
) -> tuple[str, dict[str, Any]]:
    """The span's name and attributes."""
    route = run_trace.routes[start.model]
    is_gemini = route.hosted and route.provider == "google"
    operation = "generate_content" if is_gemini else "chat"
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": "gcp.gemini" if is_gemini else route.provider,
        "gen_ai.request.model": route.model_id,
        "gen_ai.request.max_tokens": start.max_output_tokens,
        "gen_ai.request.stream": True,
        "gen_ai.response.model": end.resolved_model,
        "gen_ai.response.finish_reasons": [end.finish_reason] if end.finish_reason else None,
        "gen_ai.response.time_to_first_chunk": None if end.ttft_ms is None else end.ttft_ms / 1000,
    }
    if tokens := end.usage.tokens:
        attributes |= {
            "gen_ai.usage.input_tokens": tokens.input,
            "gen_ai.usage.output_tokens": tokens.output,
            "gen_ai.usage.reasoning.output_tokens": tokens.reasoning or None,
            "gen_ai.usage.cache_read.input_tokens": tokens.cache_read or None,
            "gen_ai.usage.cache_write.input_tokens": tokens.cache_write or None,
        }
    return f"{operation} {route.model_id}", attributes


def describe_tool(use: ToolUse) -> dict[str, Any]:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": use.tool,
        "gen_ai.tool.type": "function",
    }


def messages(
    run_trace: RunTrace,
    start: AttemptStarted,
    end: AttemptTerminal,
    text: Callable[[TextHash], str],
) -> dict[str, Any]:
    found = {}
    if not start.repair:  # a repair's prompt is composed for the call, and not stored
        leg = run_trace.legs[start.key.stage, start.key.leg]
        prompt = [leg.opening or run_trace.request.opening, leg.prompt]
        asked = {"role": "user", "parts": [_part(text(name)) for name in prompt]}
        found["gen_ai.input.messages"] = json.dumps([asked], ensure_ascii=False)
    if end.text:
        reason = "length" if end.cut else "stop"
        reply = {"role": "assistant", "parts": [_part(text(end.text))], "finish_reason": reason}
        found["gen_ai.output.messages"] = json.dumps([reply], ensure_ascii=False)
    return found


def _part(content: str) -> dict[str, str]:
    """Clipped, or one run's material could make a collector refuse a whole batch."""
    if (over := len(content) - _PART_CHARS) > 0:
        content = f"{content[:_PART_CHARS]}\n[{over:,} more characters]"
    return {"type": "text", "content": content}
