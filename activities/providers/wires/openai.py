"""OpenAI's chat completions, also spoken by OpenRouter, DeepSeek and local servers."""

import re
from typing import Any

from council.activities.providers.loose import count, mapping, mappings, number, string
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires.decoder import Decoder
from council.activities.providers.wires.request import (
    CACHE_MARKS,
    MAX_COMPLETION_TOKENS,
    MAX_TOKENS,
    PLUGINS,
    STREAM_OPTIONS,
    STREAMING,
    STRUCTURED,
    WireRequest,
    marked,
)
from council.rules.text.hashing import text_hash
from council.schemas.calls import Call
from council.schemas.usage import Tokens

_FIRST_WITH_BREAKPOINTS = (5, 6)
_OLD_GPT = re.compile(r"gpt-[34]")
_CACHED = ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens")
_TICKS_IN_A_DOLLAR = 10**10


def build(call: Call) -> WireRequest:
    vendor = call.route.provider if call.route.hosted else None
    message: dict[str, Any] = {"role": "user", "content": call.prefix + call.tail}
    body: dict[str, Any] = {"model": call.route.model_id, "messages": [message]}
    request = WireRequest("/chat/completions", body, dear={STREAMING})
    body["stream"] = streams = request.offer(STREAMING, call)
    # This wire cannot ask for summaries. OpenAI shows no model's thinking, whatever its name.
    model_id = call.route.model_id
    hides = not _OLD_GPT.search(model_id) if vendor == "openai" else keeps_thoughts_back(model_id)
    request.shows_thinking = streams and not hides

    names = (MAX_TOKENS, MAX_COMPLETION_TOKENS)
    request.set_cap(call, names[::-1] if vendor == "openai" else names, body)
    if streams and request.offer(STREAM_OPTIONS, call):
        body["stream_options"] = {"include_usage": True}

    mark = _cache_mark(vendor, model_id)
    if mark and call.prefix.strip() and request.offer(CACHE_MARKS, call):
        message["content"] = marked(call, mark)
        if "prompt_cache_breakpoint" in mark:  # these models look a cache up by its key
            body["prompt_cache_key"] = text_hash(call.prefix)
        if vendor == "openai":  # or the tail, which is never read again, is written at a premium
            body["prompt_cache_options"] = {"mode": "explicit"}

    response_format = _response_format(vendor, call)
    if response_format and request.offer(STRUCTURED, call):
        body["response_format"] = response_format
        if vendor == "openrouter":
            body["provider"] = {"require_parameters": True}

    if vendor == "openrouter" and request.offer(PLUGINS, call):
        # Left on, it silently removes the middle of a prompt that does not fit.
        body["plugins"] = [{"id": "context-compression", "enabled": False}]
    return request


def _cache_mark(vendor: str | None, model_id: str) -> dict[str, Any] | None:
    if vendor == "openrouter":
        vendor, _, model_id = model_id.removeprefix("~").partition("/")
    if vendor == "anthropic":
        return {"cache_control": {"type": "ephemeral"}}
    version = re.match(r"gpt-(\d{1,3})(?:\.(\d{1,3}))?", model_id) if vendor == "openai" else None
    if version and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITH_BREAKPOINTS:
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return None


def _response_format(vendor: str | None, call: Call) -> dict[str, Any] | None:
    if call.reply_schema is None:
        return None
    if vendor == "deepseek":  # takes no schema, and only a prompt that mentions JSON
        mentioned = "json" in call.tail.lower() or "json" in call.prefix.lower()
        return {"type": "json_object"} if mentioned else None
    schema = {"name": "reply", "strict": True, "schema": call.reply_schema}
    return {"type": "json_schema", "json_schema": schema}


class OpenAIDecoder(Decoder):
    ENDINGS = {
        **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "normal"),
        **dict.fromkeys(("length", "max_tokens", "model_length"), "cut"),
        **dict.fromkeys(("error", "insufficient_system_resource", "aborted", "abort"), "failed"),
        "content_filter": "blocked",
    }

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
        if final and (cost := _stated_cost(usage)) is not None:
            self.stream.cost = cost


def _stated_cost(usage: dict[str, Any]) -> float | None:
    if ticks := number(usage.get("cost_in_usd_ticks")):  # xAI's, which resellers leave at 0
        return ticks / _TICKS_IN_A_DOLLAR
    cost = number(mapping(usage.get("cost")).get("total_cost", usage.get("cost")))
    if cost is not None and usage.get("is_byok"):  # then `cost` is only OpenRouter's fee
        cost += number(mapping(usage.get("cost_details")).get("upstream_inference_cost")) or 0
    return cost
