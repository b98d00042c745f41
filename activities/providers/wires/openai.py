"""OpenAI's chat completions, also spoken by OpenRouter, DeepSeek and local servers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from council.activities.providers.loose import count, dumps, mapping, mappings, number, string
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires import turns
from council.activities.providers.wires.decoder import Decoder, sendable, tool_call
from council.activities.providers.wires.request import (
    CACHE_MARKS,
    MAX_COMPLETION_TOKENS,
    MAX_TOKENS,
    PLUGINS,
    STREAM_OPTIONS,
    STREAMING,
    STRUCTURED,
    WireRequest,
)
from council.activities.providers.wires.tuning import tune
from council.rules.text.hashing import text_hash
from council.schemas.calls import CallSettings, Route
from council.schemas.messages import Image, Message, Text, Tool, ToolCall, ToolResult
from council.schemas.usage import Tokens

BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_FIRST_WITH_BREAKPOINTS = (5, 6)
_OLD_GPT = re.compile(r"gpt-[34]")
_CACHED = ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens")
_TICKS_IN_A_DOLLAR = 10**10


def build(
    messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
) -> WireRequest:
    vendor, model_id = vendor_of(settings.route), settings.route.model_id
    body: dict[str, Any] = {"model": model_id}
    request = WireRequest("/chat/completions", body, dear={STREAMING})
    body["stream"] = streams = request.offer(STREAMING, settings)
    request.shows_thinking = streams and not hides_thinking(settings.route)

    names = (MAX_TOKENS, MAX_COMPLETION_TOKENS)
    request.set_cap(settings, names[::-1] if vendor == "openai" else names, body)
    if streams and request.offer(STREAM_OPTIONS, settings):
        body["stream_options"] = {"include_usage": True}

    mark = offer_caching(request, messages, settings)
    body["messages"] = turns.write_each(messages, _messages, settings.route, mark)
    # A model that takes breakpoints sets one by itself at the end of a conversation.
    if settings.goes_on and mark and mark != BREAKPOINT:
        turns.mark_ends(body["messages"], mark)

    if request.offer_tools(messages, tools, settings):
        body["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in tools]
        if settings.forbids_tools:
            body["tool_choice"] = "none"

    response_format = _response_format(vendor, messages, settings)
    if response_format and request.offer(STRUCTURED, settings):
        body["response_format"] = response_format
        if vendor == "openrouter":
            body["provider"] = {"require_parameters": True}

    if vendor == "openrouter" and request.offer(PLUGINS, settings):
        # Left on, it silently removes the middle of a prompt that does not fit.
        body["plugins"] = [{"id": "context-compression", "enabled": False}]
    return tune(request, "openai", settings)


def vendor_of(route: Route) -> str | None:
    return route.provider if route.hosted else None


def hides_thinking(route: Route) -> bool:
    """No summary is asked for, and OpenAI shows no model's thinking, whatever its name."""
    if vendor_of(route) == "openai":
        return not _OLD_GPT.search(route.model_id)
    return keeps_thoughts_back(route.model_id)


def takes_breakpoints(model_id: str) -> bool:
    version = re.match(r"gpt-(\d{1,3})(?:\.(\d{1,3}))?", model_id)
    return bool(version and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITH_BREAKPOINTS)


def offer_caching(
    request: WireRequest, messages: Sequence[Message], settings: CallSettings
) -> dict[str, Any]:
    """Adds the request's cache options, and returns the mark for its parts, if it needs one."""
    maker, model_id = vendor_of(settings.route), settings.route.model_id
    if maker == "openrouter":
        maker, _, model_id = model_id.removeprefix("~").partition("/")
    needs_marks = maker == "anthropic" or (maker == "openai" and takes_breakpoints(model_id))
    is_wanted = needs_marks and turns.worth_caching(messages, settings)
    if not (is_wanted and request.offer(CACHE_MARKS, settings)):
        return {}
    if maker == "anthropic":
        return {"cache_control": {"type": "ephemeral"}}
    # These models look a cache up by its key.
    request.body["prompt_cache_key"] = text_hash(turns.shared_opening(messages) or messages[0].text)
    if vendor_of(settings.route) == "openai" and not settings.goes_on:
        # Or the tail, which is never read again, is written at a premium.
        request.body["prompt_cache_options"] = {"mode": "explicit"}
    return BREAKPOINT


def _messages(message: Message, route: Route, mark: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if message.role == "assistant":
        given = turns.as_given(message, "openai", route)
        turn = given[0] if given else _assistant(message.text, message.of(ToolCall))
        needs_reasoning = vendor_of(route) == "deepseek" and "tool_calls" in turn
        yield {"reasoning_content": ""} | turn if needs_reasoning else turn
        return
    for result in message.of(ToolResult):
        content = [{"type": "text", "text": result.text}] if mark else result.text
        yield {"role": "tool", "tool_call_id": result.call_id, "content": content}
    parts: list[dict[str, Any]] = []
    for part in turns.joined(message, marking=bool(mark)):
        if isinstance(part, Text):
            parts.append({"type": "text", "text": part.text} | (mark if part.shared else {}))
        elif isinstance(part, Image):
            parts.append({"type": "image_url", "image_url": {"url": part.url}})
    if parts:
        yield {"role": "user", "content": parts if mark or message.of(Image) else message.text}


def _assistant(text: str, calls: Sequence[ToolCall]) -> dict[str, Any]:
    sent = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": sendable(c)}}
        for c in calls
    ]
    return {"role": "assistant", "content": text} | ({"tool_calls": sent} if sent else {})


def _response_format(
    vendor: str | None, messages: Sequence[Message], settings: CallSettings
) -> dict[str, Any] | None:
    if settings.reply_schema is None:
        return None
    if vendor == "deepseek":  # takes no schema, and only a prompt that mentions JSON
        mentioned = any("json" in message.text.lower() for message in messages)
        return {"type": "json_object"} if mentioned else None
    schema = {"name": "reply", "strict": True, "schema": settings.reply_schema}
    return {"type": "json_schema", "json_schema": schema}


class OpenAIDecoder(Decoder):
    ENDINGS = {
        **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "normal"),
        **dict.fromkeys(("length", "max_tokens", "model_length"), "cut"),
        **dict.fromkeys(("error", "insufficient_system_resource", "aborted", "abort"), "failed"),
        "content_filter": "blocked",
        "tool_calls": "tools",
    }

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[dict[str, Any]] = []
        self._details: list[dict[str, Any]] = []
        self._reasoning_key: str | None = None

    def original(self) -> list[dict[str, Any]]:
        turn = _assistant(self.stream.text, self.tool_calls())
        for sent, call in zip(turn.get("tool_calls", []), self._calls, strict=True):
            sent |= call["extra"]
        if self._details:
            turn["reasoning_details"] = self._details
        elif self._reasoning_key:
            turn[self._reasoning_key] = "".join(self.stream.reasoning)
        return [turn]

    def tool_calls(self) -> list[ToolCall]:
        return [  # Mistral's templates take only ids of nine letters and digits
            tool_call(call["id"] or f"call{number:05}", call["name"], "".join(call["arguments"]))
            for number, call in enumerate(self._calls)
        ]

    def _read(self, frame: dict[str, Any]) -> None:
        self._model(frame.get("model"))
        choices = mappings(frame.get("choices"))
        for choice in choices[:1]:
            # Unstreamed, the message is whole. Perplexity then adds an empty delta, and in a
            # stream it adds the message so far.
            whole = "message" in choice and (
                not choice.get("delta") or frame.get("object") == "chat.completion"
            )
            if whole and not self.stream.chars:
                self._delta(mapping(choice["message"]))
                self.stream.ended_in_order = True
            else:
                self._delta(mapping(choice.get("delta")))
            self._finish(choice.get("finish_reason"), choice.get("native_finish_reason"))
        if usage := mapping(frame.get("usage")):
            over = self.stream.finish is not None or self.stream.ended_in_order
            self._usage(usage, final=over or not choices)

    def _delta(self, delta: dict[str, Any]) -> None:
        if len(delta) == 1 and isinstance(text := delta.get("content"), str):  # as nearly all are
            self._text(text)
            return
        details = mappings(delta.get("reasoning_details"))
        if any(item.get("type") == "reasoning.encrypted" for item in details):
            self.stream.thinking_unseen = True
        self._reasoning(
            delta.get("reasoning")
            or delta.get("reasoning_content")
            or "".join(string(item.get("text") or item.get("summary")) for item in details)
        )
        self._text(delta.get("content"))
        for part in mappings(delta.get("content")):
            self._text(part.get("text") if part.get("type") == "text" else None)
            for thought in mappings(part.get("thinking")):
                self._reasoning(thought.get("text"))
        if refusal := self._count(delta.get("refusal")):
            self.stream.refusal.append(refusal)
        for key in ("reasoning", "reasoning_content"):
            self._reasoning_key = key if string(delta.get(key)) else self._reasoning_key
        for detail in details:
            self._detail(detail)
        for fragment in mappings(delta.get("tool_calls")):
            self._call(fragment)

    def _detail(self, detail: dict[str, Any]) -> None:
        """Fragments of one text follow each other, and the last brings its signature."""
        last = self._details[-1] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not (last and same) or "data" in detail or last.get("signature"):
            self._details.append(dict(detail))
            return
        for key, value in detail.items():
            grows = key in ("text", "summary")
            last[key] = string(last.get(key)) + string(value) if grows else value or last.get(key)

    def _call(self, fragment: dict[str, Any]) -> None:
        """Some servers leave out the index or the id, or give every call the same index."""
        function, index = mapping(fragment.get("function")), fragment.get("index")
        call_id, name = string(fragment.get("id")), string(function.get("name"))
        call = next((each for each in reversed(self._calls) if each["index"] == index), None)
        if call and name and call["name"]:
            is_another = call_id != call["id"] if call_id else index is None
            call = None if is_another else call
        if call is None:
            call = {"index": index, "id": "", "name": "", "arguments": [], "extra": {}}
            self._calls.append(call)
        call |= {"id": call["id"] or call_id, "name": call["name"] or self._count(name)}
        arguments = function.get("arguments")
        call["arguments"] += [self._count(dumps(arguments) if mapping(arguments) else arguments)]
        if signature := fragment.get("extra_content"):  # Gemini's, on this wire
            call["extra"] = {"extra_content": signature}

    def _usage(self, usage: dict[str, Any], *, final: bool) -> None:
        prompt = mapping(usage.get("prompt_tokens_details"))
        completion = mapping(usage.get("completion_tokens_details"))
        read, written = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
        thought = count(completion.get("reasoning_tokens") or usage.get("reasoning_tokens"))
        # xAI, and Gemini on this wire, bill reasoning that `completion_tokens` leaves out.
        if total := count(usage.get("total_tokens")):
            written = max(written, total - read)
        elif thought > written:
            written += thought
        cached = prompt.get("cached_tokens") or next(filter(None, map(usage.get, _CACHED)), 0)
        tokens = Tokens(
            input=read,
            output=written,
            reasoning=thought,
            cache_read=count(cached),
            cache_write=count(prompt.get("cache_write_tokens")),
        )
        counted = number(usage.get("completion_tokens")) is not None or total > read
        self._tokens(tokens, final=final and counted)
        if final and (cost := stated_cost(usage)) is not None:
            self.stream.cost = cost


def stated_cost(usage: dict[str, Any]) -> float | None:
    if ticks := number(usage.get("cost_in_usd_ticks")):  # xAI's, which resellers leave at 0
        return ticks / _TICKS_IN_A_DOLLAR
    cost = number(mapping(usage.get("cost")).get("total_cost", usage.get("cost")))
    if cost is not None and usage.get("is_byok"):  # then `cost` is only OpenRouter's fee
        cost += number(mapping(usage.get("cost_details")).get("upstream_inference_cost")) or 0
    return cost
