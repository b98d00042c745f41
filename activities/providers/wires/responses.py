"""OpenAI's Responses API, used without storage: every request carries the whole conversation."""

from collections.abc import Iterator, Sequence
from typing import Any

from council.activities.providers.loose import count, dumps, mapping, mappings, number, string
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires import openai, turns
from council.activities.providers.wires.decoder import Decoder, sendable, tool_call
from council.activities.providers.wires.request import (
    ENCRYPTED_REASONING,
    NO_STORING,
    RESPONSES_CAP,
    STREAMING,
    STRUCTURED,
    SUMMARIES,
    WireRequest,
)
from council.activities.providers.wires.tuning import tune
from council.rules.text.hashing import text_hash
from council.schemas.calls import CallSettings, Route
from council.schemas.messages import Image, Message, Text, Tool, ToolCall, ToolResult
from council.schemas.usage import Tokens

_LONGEST_ID = 64
_BREAK = "\n\n"


def build(
    messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
) -> WireRequest:
    route = settings.route
    body: dict[str, Any] = {"model": route.model_id}
    request = WireRequest("/responses", body, dear={STREAMING, NO_STORING})
    body["stream"] = streams = request.offer(STREAMING, settings)
    request.shows_thinking = streams and not openai.hides_thinking(route)
    request.set_cap(settings, (RESPONSES_CAP,), body)

    # Left out, OpenAI keeps the material for 30 days, so no complaint of its own drops this.
    if route.hosted or request.offer(NO_STORING, settings):
        body["store"] = False
    if request.offer(ENCRYPTED_REASONING, settings):
        body["include"] = ["reasoning.encrypted_content"]
    if keeps_thoughts_back(route.model_id) and request.offer(SUMMARIES, settings):
        body["reasoning"] = {"summary": "auto"}

    mark = openai.offer_caching(request, messages, settings)
    body["input"] = turns.write_each(messages, _items, settings.route, settings.without, mark)

    if request.offer_tools(messages, tools, settings):
        # Strict is the default here, and it makes every optional parameter required.
        body["tools"] = [{"type": "function", **t.model_dump(), "strict": False} for t in tools]
        if settings.forbids_tools:
            body["tool_choice"] = "none"
    if settings.reply_schema is not None and request.offer(STRUCTURED, settings):
        schema = {"name": "reply", "strict": True, "schema": settings.reply_schema}
        body["text"] = {"format": {"type": "json_schema", **schema}}
    return tune(request, "responses", settings)


def _items(
    message: Message, route: Route, without: frozenset[str], mark: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    if message.role == "assistant":
        yield from _assistant(message, route, without)
        return
    for result in message.of(ToolResult):
        call_id = _id(result.call_id)
        yield {"type": "function_call_output", "call_id": call_id, "output": result.text}
    parts: list[dict[str, Any]] = []
    for part in turns.joined(message, marking=bool(mark)):
        if isinstance(part, Text):
            parts.append({"type": "input_text", "text": part.text} | (mark if part.shared else {}))
        elif isinstance(part, Image):
            parts.append({"type": "input_image", "image_url": part.url, "detail": "auto"})
    if parts:
        yield {"role": "user", "content": parts if mark or message.of(Image) else message.text}


def _assistant(message: Message, route: Route, without: frozenset[str]) -> list[dict[str, Any]]:
    if given := turns.as_given(message, "responses", route):
        kept = [item for item in given if not _is_unreadable(item, without)]
        if len(kept) == len(given):
            return given
        # An item's id ties it to the reasoning before it, which the server would then miss.
        return [{key: item[key] for key in item if key != "id"} for item in kept]
    said = {"type": "message", "role": "assistant", "content": message.text}
    calls = [_call_item(call) for call in message.of(ToolCall)]
    return [said, *calls] if message.text.strip() else calls


def _is_unreadable(item: dict[str, Any], without: frozenset[str]) -> bool:
    """Tells whether it is reasoning that the server could only look up, or has refused."""
    if item.get("type") != "reasoning" or item.get("content"):
        return False
    return not item.get("encrypted_content") or ENCRYPTED_REASONING in without


def _call_item(call: ToolCall) -> dict[str, Any]:
    named = {"type": "function_call", "call_id": _id(call.id), "name": call.name}
    return named | {"arguments": sendable(call)}


def _id(call_id: str) -> str:
    """Shortens another provider's id, if it is longer than is allowed here."""
    return call_id if len(call_id) <= _LONGEST_ID else text_hash(call_id)[:_LONGEST_ID]


class ResponsesDecoder(Decoder):
    """Takes text from the deltas, and the items to send back from their finished forms."""

    ENDINGS = {
        "completed": "normal",
        **dict.fromkeys(("incomplete", "max_output_tokens", "max_messages"), "cut"),
        "reasoning_deadline_exceeded": "cut",
        "content_filter": "blocked",
        **dict.fromkeys(("failed", "cancelled"), "failed"),
    }

    def __init__(self) -> None:
        super().__init__()
        self._items: list[dict[str, Any]] = []
        self._streamed: set[str] = set()
        self._commentary_at: int | None = None
        """Where in the stream's parts the remarks begin that it is making on its way."""

    def original(self) -> list[dict[str, Any]]:
        calls = iter(self.tool_calls())
        items = []
        for given in self._items:
            item = {key: value for key, value in given.items() if value is not None}
            if item.get("type") in ("reasoning", "function_call"):
                item.pop("status", None)  # refused as input
            if item.get("type") == "function_call":
                item |= _call_item(next(calls))
            items.append(item)
        while items and items[-1].get("type") == "reasoning":
            items.pop()  # refused without the item that it led to
        return items

    def tool_calls(self) -> list[ToolCall]:
        calls = (item for item in self._items if item.get("type") == "function_call")
        return [
            tool_call(string(c.get("call_id")) or f"call{n:05}", c.get("name"), c.get("arguments"))
            for n, c in enumerate(calls)
        ]

    def _read(self, frame: dict[str, Any]) -> None:
        response, item = mapping(frame.get("response")), mapping(frame.get("item"))
        self._model(response.get("model"))
        match string(frame.get("type")).split("."):
            case ["response", "output_item", "added"]:
                self._open(item)
            case ["response", "output_item", "done"]:
                self._keep(item)
            case ["response", "reasoning_summary_part", "added"] if self.stream.reasoning:
                self.stream.reasoning.append(_BREAK)
            case ["response", kind, "delta"]:
                self._streamed.add(kind)
                self._grow(kind, frame.get("delta"))
            case ["response", "completed" | "incomplete" | "failed" as status]:
                self._end(response, status)
            case _ if frame.get("object") == "response":  # unstreamed
                self._model(frame.get("model"))
                self._end(frame, "")

    def _open(self, item: dict[str, Any]) -> None:
        stream = self.stream
        if item.get("type") == "reasoning":
            stream.thinking_unseen = True  # until some of it comes
        if item.get("type") != "message":
            return
        if item.get("phase") != "commentary":
            self._end_commentary()
        elif self._commentary_at is None:
            self._commentary_at = len(stream.parts)
        if stream.parts and stream.parts[-1] != _BREAK:
            stream.parts.append(_BREAK)

    def _end_commentary(self) -> None:
        """Such remarks are not the answer."""
        stream, at, self._commentary_at = self.stream, self._commentary_at, None
        if at is not None:
            stream.reasoning += [_BREAK] * bool(stream.reasoning and not at) + stream.parts[at:]
            del stream.parts[at:]

    def _grow(self, kind: str, text: Any) -> None:
        match kind:
            case "output_text":
                self._text(text)
            case "reasoning_text":
                self._reasoning(text)
            case "reasoning_summary_text":
                self._reasoning(text)
                self.stream.thinking_unseen = True  # minutes may pass between two summaries
            case "refusal" if refusal := self._count(text):
                self.stream.refusal.append(refusal)
            case "function_call_arguments":
                self._count(text)

    def _keep(self, item: dict[str, Any]) -> None:
        """Keeps a finished item, and reads whatever of it came in no delta."""
        self._items.append(item)
        pieces = [("reasoning_summary_text", p.get("text")) for p in mappings(item.get("summary"))]
        pieces += [
            (string(part.get("type")), part.get("text") or part.get("refusal"))
            for part in mappings(item.get("content"))
        ]
        pieces.append(("function_call_arguments", item.get("arguments")))
        for kind, text in pieces:
            if kind not in self._streamed:
                self._grow(kind, text)

    def _end(self, response: dict[str, Any], status: str) -> None:
        stream = self.stream
        for item in mappings(response.get("output"))[len(self._items) :]:
            if "output_text" not in self._streamed:
                self._open(item)
            self._keep(item)
        if not self.tool_calls():
            self._end_commentary()
        reason = mapping(response.get("incomplete_details")).get("reason")
        self._finish(reason or response.get("status") or status)
        if error := response.get("error"):
            stream.error = dumps({"error": error})
        self._usage(mapping(response.get("usage")))
        stream.over = True

    def _usage(self, usage: dict[str, Any]) -> None:
        prompt = mapping(usage.get("input_tokens_details"))
        read = count(usage.get("input_tokens"))
        tokens = Tokens(
            input=read,
            output=max(count(usage.get("output_tokens")), count(usage.get("total_tokens")) - read),
            reasoning=count(mapping(usage.get("output_tokens_details")).get("reasoning_tokens")),
            cache_read=count(prompt.get("cached_tokens")),
            cache_write=count(prompt.get("cache_write_tokens")),
        )
        self._tokens(tokens, final=number(usage.get("output_tokens")) is not None)
        self.stream.cost = openai.stated_cost(usage)
        if tokens.output and not self.stream.chars:  # so a failure after it is still billed
            self.stream.thinking_unseen = True
