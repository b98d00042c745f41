"""Gemini's streamGenerateContent."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from council.activities.providers.loose import count, dumps, encodable, mapping, mappings, string
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires import turns
from council.activities.providers.wires.decoder import Decoder, tool_call
from council.activities.providers.wires.request import (
    MAX_OUTPUT_TOKENS,
    NO_STORING,
    STRUCTURED,
    SUMMARIES,
    WireRequest,
)
from council.activities.providers.wires.tuning import tune
from council.schemas.calls import CallSettings, Route
from council.schemas.messages import Image, Message, Part, Text, Tool, ToolCall, ToolResult
from council.schemas.usage import Tokens

_FOREIGN = "skip_thought_signature_validator"  # stands for the signature of another model's call
_MADE_UP = "unnamed-"  # older models give their calls no id, and want none back


def build(
    messages: Sequence[Message], tools: Sequence[Tool], settings: CallSettings
) -> WireRequest:
    config: dict[str, Any] = {}
    contents = turns.write_each(messages, _content, settings.route)
    request = WireRequest(
        f"/models/{quote(settings.route.model_id, safe='')}:streamGenerateContent",
        {"contents": contents, "generationConfig": config},
        query={"alt": "sse"},
    )
    request.set_cap(settings, (MAX_OUTPUT_TOKENS,), config)
    if request.offer_tools(messages, tools, settings):
        declared = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            for t in tools
        ]
        request.body["tools"] = [{"functionDeclarations": declared}]
        if settings.forbids_tools:
            request.body["toolConfig"] = {"functionCallingConfig": {"mode": "NONE"}}
    if settings.reply_schema is not None and request.offer(STRUCTURED, settings):
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = settings.reply_schema
    if keeps_thoughts_back(settings.route.model_id):
        request.shows_thinking = request.offer(SUMMARIES, settings)
        if request.shows_thinking:
            config["thinkingConfig"] = {"includeThoughts": True}
    if request.offer(NO_STORING, settings):
        request.body["store"] = False  # or a new paid project keeps the material for weeks
        if settings.route.hosted:
            request.dear.add(NO_STORING)
    return tune(request, "gemini", settings)


def _content(message: Message, route: Route) -> list[dict[str, Any]]:
    given = turns.as_given(message, "gemini", route)
    parts = given or list(filter(None, map(_part, turns.joined(message))))
    return [{"role": "model" if message.role == "assistant" else "user", "parts": parts}]


def _part(part: Part) -> dict[str, Any] | None:
    match part:
        case Text():
            return {"text": part.text}
        case Image():
            return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
        case ToolCall():
            call = {"name": part.name, "args": turns.arguments_of(part), **_id(part.id)}
            return {"functionCall": call, "thoughtSignature": _FOREIGN}
        case ToolResult():
            result = {"name": part.name, "response": {"result": part.text}, **_id(part.call_id)}
            return {"functionResponse": result}
    return None


def _id(call_id: str) -> dict[str, str]:
    return {} if call_id.startswith(_MADE_UP) else {"id": call_id}


class GeminiDecoder(Decoder):
    ENDINGS = {
        "stop": "normal",
        "max_tokens": "cut",
        "continuation": "cut",
        **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content"), "blocked"),
        **dict.fromkeys(("spii", "model_armor", "language", "escalation"), "blocked"),
        "pup_limited_disabled": "blocked",  # the account is barred
    }

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[dict[str, Any]] = []

    def original(self) -> list[dict[str, Any]]:
        """Plain texts are joined. A part with a signature is never joined to another."""
        parts: list[dict[str, Any]] = []
        for part in self._parts:
            if not _is_plain(part):
                parts.append(part)
            elif parts and _is_plain(parts[-1]) and parts[-1].get("thought") == part.get("thought"):
                parts[-1]["text"] += string(part.get("text"))
            elif string(part.get("text")):
                parts.append(dict(part))
        return parts

    def tool_calls(self) -> list[ToolCall]:
        return [
            tool_call(call.get("id") or f"{_MADE_UP}{number}", call.get("name"), call.get("args"))
            for number, call in enumerate(mappings([p.get("functionCall") for p in self._parts]))
        ]

    def images(self) -> list[Image]:
        return [
            Image(media_type=string(each.get("mimeType")), data=string(each.get("data")))
            for each in mappings(encodable([part.get("inlineData") for part in self._parts]))
            if string(each.get("mimeType")).startswith("image/")
        ]

    def _read(self, frame: dict[str, Any]) -> None:
        stream = self.stream
        self._model(frame.get("modelVersion"))
        for candidate in mappings(frame.get("candidates"))[:1]:
            for part in mappings(mapping(candidate.get("content")).get("parts")):
                (self._reasoning if part.get("thought") else self._text)(part.get("text"))
                self._count(dumps(part["functionCall"]) if "functionCall" in part else None)
                self._parts.append(part)
            self._finish(candidate.get("finishReason"), candidate.get("finishMessage"))
        feedback = mapping(frame.get("promptFeedback"))
        if feedback.get("blockReason"):
            self._finish(feedback["blockReason"], feedback.get("blockReasonMessage"))
            stream.ending = "blocked"
        usage = mapping(frame.get("usageMetadata"))
        thoughts = count(usage.get("thoughtsTokenCount"))
        read = count(usage.get("promptTokenCount")) + count(usage.get("toolUsePromptTokenCount"))
        written = count(usage.get("candidatesTokenCount")) + thoughts
        tokens = Tokens(
            input=read,
            output=max(written, count(usage.get("totalTokenCount")) - read),
            reasoning=thoughts,
            cache_read=count(usage.get("cachedContentTokenCount")),
        )
        self._tokens(tokens, final=False)
        if thoughts and not stream.chars:
            stream.thinking_unseen = True
        if stream.finish and stream.tokens:
            # The counts are cumulative, so the last are final unless they leave the output out.
            stream.tokens_final = bool(stream.tokens.output or not stream.chars)


def _is_plain(part: dict[str, Any]) -> bool:
    return part.keys() <= {"text", "thought"}
