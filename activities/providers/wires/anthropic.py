"""Anthropic's Messages API."""

from typing import Any

from council.activities.providers.loose import count, mapping, mappings
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires.decoder import Decoder
from council.activities.providers.wires.request import (
    CACHE_MARKS,
    STRUCTURED,
    SUMMARIES,
    WireRequest,
    marked,
    output_cap,
)
from council.schemas.calls import Call
from council.schemas.usage import Tokens

_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems"),
}


def build(call: Call) -> WireRequest:
    message: dict[str, Any] = {"role": "user", "content": call.prefix + call.tail}
    cap = output_cap(call)
    body = {"model": call.route.model_id, "messages": [message], "max_tokens": cap, "stream": True}
    request = WireRequest("/messages", body, cap=cap)
    if call.prefix.strip() and request.offer(CACHE_MARKS, call):
        message["content"] = marked(call, {"cache_control": {"type": "ephemeral"}})
    if call.reply_schema is not None and request.offer(STRUCTURED, call):
        schema = _accepted(call.reply_schema)
        body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    # For any other model this would turn thinking on, and cost more.
    if keeps_thoughts_back(call.route.model_id):
        request.shows_thinking = "claude" in call.route.model_id and request.offer(SUMMARIES, call)
        if request.shows_thinking:
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
    return request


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
    }

    def __init__(self) -> None:
        super().__init__()
        self._counts: dict[str, Any] = {}

    def _read(self, frame: dict[str, Any]) -> None:
        match frame.get("type"):
            case "message_start":
                message = mapping(frame.get("message"))
                self._model(message.get("model"))
                self._usage(mapping(message.get("usage")))
            case "content_block_start":
                self._block(mapping(frame.get("content_block")))
            case "content_block_delta":
                self._block(mapping(frame.get("delta")))
            case "message_delta":
                self._stop(mapping(frame.get("delta")), mapping(frame.get("usage")))
            case "message_stop":
                self.stream.over = True
            case "message":  # from a server that ignores `stream`
                self._model(frame.get("model"))
                for block in mappings(frame.get("content")):
                    self._block(block)
                self._stop(frame, mapping(frame.get("usage")))

    def _block(self, block: dict[str, Any]) -> None:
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
        counts = self._counts
        counts.update({key: value for key, value in usage.items() if value})
        read = count(counts.get("cache_read_input_tokens"))
        written = count(counts.get("cache_creation_input_tokens"))
        tokens = Tokens(
            input=count(counts.get("input_tokens")) + read + written,
            output=count(counts.get("output_tokens")),
            reasoning=count(mapping(counts.get("output_tokens_details")).get("thinking_tokens")),
            cache_read=read,
            cache_write=written,
        )
        self._tokens(tokens, final=self.stream.finish is not None and "output_tokens" in usage)
