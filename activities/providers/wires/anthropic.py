"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from typing import Any

from council.activities.providers.loose import count, mapping, mappings, string
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires import turns
from council.activities.providers.wires.decoder import Decoder, tool_call
from council.activities.providers.wires.request import (
    CACHE_MARKS,
    STRUCTURED,
    SUMMARIES,
    WireRequest,
    output_cap,
)
from council.activities.providers.wires.tuning import tune
from council.schemas.calls import CallSettings, Route
from council.schemas.messages import Image, Message, Part, Text, Tool, ToolCall, ToolResult
from council.schemas.usage import Tokens

_MARK = {"cache_control": {"type": "ephemeral"}}
_GROWING = ("text", "thinking", "signature", "partial_json")
_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems"),
}


def build(
    messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
) -> WireRequest:
    cap, model_id = output_cap(settings), settings.route.model_id
    body: dict[str, Any] = {"model": model_id, "max_tokens": cap, "stream": True}
    request = WireRequest("/messages", body, cap=cap)
    marking = turns.worth_caching(messages, settings) and request.offer(CACHE_MARKS, settings)
    body["messages"] = turns.write_each(messages, _message, settings.route, marking)
    if marking and settings.goes_on:
        turns.mark_ends(body["messages"], _MARK)
    if request.offer_tools(messages, tools, settings):
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ]
        if settings.forbids_tools:
            body["tool_choice"] = {"type": "none"}
    if settings.reply_schema is not None and request.offer(STRUCTURED, settings):
        schema = _accepted(settings.reply_schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    # For any other model this would turn thinking on, and cost more.
    if keeps_thoughts_back(model_id):
        request.shows_thinking = "claude" in model_id and request.offer(SUMMARIES, settings)
        if request.shows_thinking:
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
    return tune(request, "anthropic", settings)


def _message(message: Message, route: Route, marking: bool) -> list[dict[str, Any]]:
    if given := turns.as_given(message, "anthropic", route):
        return [{"role": message.role, "content": given}]
    parts = turns.joined(message, marking=marking)
    if len(parts) == 1 and isinstance(parts[0], Text) and not marking:
        return [{"role": message.role, "content": parts[0].text}]
    blocks = (_block(part, marking) for part in parts)
    return [{"role": message.role, "content": list(filter(None, blocks))}]


def _block(part: Part, marking: bool) -> dict[str, Any] | None:
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text} | (_MARK if marking and part.shared else {})
        case Image():
            source = {"type": "base64", "media_type": part.media_type, "data": part.data}
            return {"type": "image", "source": source}
        case ToolCall():
            use = {"type": "tool_use", "id": _id(part.id), "name": part.name}
            return use | {"input": turns.arguments_of(part)}
        case ToolResult():
            return {"type": "tool_result", "tool_use_id": _id(part.call_id), "content": part.text}
    return None


def _id(call_id: str) -> str:
    """Other providers' ids may hold characters that are refused here."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _accepted(schema: Any) -> Any:
    """The schema with closed objects and no bounds, as Anthropic demands."""
    if isinstance(schema, list):
        return [_accepted(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    result: dict[str, Any] = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            result[key] = {name: _accepted(inner) for name, inner in value.items()}
        elif key in ("items", "prefixItems", "anyOf", "allOf", "oneOf"):
            result[key] = _accepted(value)
        elif key == "minItems":
            result[key] = min(value, 1)
        elif key not in _BOUNDS:
            result[key] = value
    if "properties" in schema or schema.get("type") == "object":
        result["additionalProperties"] = False
    return result


class AnthropicDecoder(Decoder):
    ENDINGS = {
        "end_turn": "normal",
        "stop_sequence": "normal",
        "max_tokens": "cut",
        "model_context_window_exceeded": "cut",
        "refusal": "blocked",
        "schema_enforcement_failed": "off-schema",
        "tool_use": "tools",
    }

    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[str, Any] = {}
        self._blocks: list[dict[str, Any]] = []
        self._by_index: dict[int, dict[str, Any]] = {}

    def original(self) -> list[dict[str, Any]]:
        blocks = []
        for block in map(_finished, self._blocks):
            if block.get("type") == "tool_use":
                call = _call(block)
                block.pop("partial_json", None)
                block |= {"id": _id(call.id), "input": turns.arguments_of(call)}
            if block.get("type") != "text" or block.get("text", "").strip():
                blocks.append(block)
        return blocks

    def tool_calls(self) -> list[ToolCall]:
        return [_call(_finished(each)) for each in self._blocks if each.get("type") == "tool_use"]

    def _read(self, frame: dict[str, Any]) -> None:
        match frame.get("type"):
            case "message_start":
                message = mapping(frame.get("message"))
                self._model(message.get("model"))
                self._usage(mapping(message.get("usage")))
            case "content_block_start":
                self._open(count(frame.get("index")), mapping(frame.get("content_block")))
            case "content_block_delta":
                self._grow(count(frame.get("index")), mapping(frame.get("delta")))
            case "message_delta":
                self._stop(mapping(frame.get("delta")), mapping(frame.get("usage")))
            case "message_stop":
                self.stream.over = True
            case "message":  # from a server that ignores `stream`
                self._model(frame.get("model"))
                for index, block in enumerate(mappings(frame.get("content"))):
                    self._open(index, block)
                self._stop(frame, mapping(frame.get("usage")))

    def _open(self, index: int, block: dict[str, Any]) -> None:
        self._by_index[index] = {k: v for k, v in block.items() if k not in _GROWING}
        self._blocks.append(self._by_index[index])
        self._grow(index, block)

    def _grow(self, index: int, block: dict[str, Any]) -> None:
        if index not in self._by_index:  # an imitation that announces no block
            self._open(index, {"type": string(block.get("type")).removesuffix("_delta")})
        for key in _GROWING:
            if key in block:
                self._by_index[index].setdefault(key, []).append(string(block[key]))
        self._count(block.get("partial_json"))
        if block.get("type") in ("thinking", "redacted_thinking"):
            self.stream.thinking_unseen = True  # until some of it comes
        self._reasoning(block.get("thinking"))
        if block.get("type") in ("text", "text_delta"):
            self._text(block.get("text"))

    def _stop(self, delta: dict[str, Any], usage: dict[str, Any]) -> None:
        explanation = mapping(delta.get("stop_details")).get("explanation")
        self._finish(delta.get("stop_reason"), explanation)
        self._usage(usage)

    def _usage(self, usage: dict[str, Any]) -> None:
        """Counts are cumulative, and a later frame may leave out what has not changed."""
        self._counts.update({key: value for key, value in usage.items() if value})
        is_final = self.stream.finish is not None and "output_tokens" in usage
        self._tokens(tokens_in(self._counts), final=is_final)


def tokens_in(usage: dict[str, Any]) -> Tokens:
    read = count(usage.get("cache_read_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens"))
    return Tokens(
        input=count(usage.get("input_tokens")) + read + written,
        output=count(usage.get("output_tokens")),
        reasoning=count(mapping(usage.get("output_tokens_details")).get("thinking_tokens")),
        cache_read=read,
        cache_write=written,
    )


def _finished(block: dict[str, Any]) -> dict[str, Any]:
    return {key: "".join(value) if key in _GROWING else value for key, value in block.items()}


def _call(block: dict[str, Any]) -> ToolCall:
    arguments = block.get("partial_json") or block.get("input")
    return tool_call(block.get("id"), block.get("name"), arguments)
