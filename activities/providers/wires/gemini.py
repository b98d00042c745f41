"""Gemini's streamGenerateContent."""

from typing import Any
from urllib.parse import quote

from council.activities.providers.loose import count, mapping, mappings
from council.activities.providers.thinkers import keeps_thoughts_back
from council.activities.providers.wires.decoder import Decoder
from council.activities.providers.wires.request import (
    MAX_OUTPUT_TOKENS,
    NO_STORING,
    STRUCTURED,
    SUMMARIES,
    WireRequest,
)
from council.schemas.calls import Call
from council.schemas.usage import Tokens


def build(call: Call) -> WireRequest:
    config: dict[str, Any] = {}
    contents = [{"role": "user", "parts": [{"text": call.prefix + call.tail}]}]
    request = WireRequest(
        f"/models/{quote(call.route.model_id, safe='')}:streamGenerateContent",
        {"contents": contents, "generationConfig": config},
        query={"alt": "sse"},
    )
    request.set_cap(call, (MAX_OUTPUT_TOKENS,), config)
    if call.reply_schema is not None and request.offer(STRUCTURED, call):
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = call.reply_schema
    if keeps_thoughts_back(call.route.model_id):
        request.shows_thinking = request.offer(SUMMARIES, call)
        if request.shows_thinking:
            config["thinkingConfig"] = {"includeThoughts": True}
    if request.offer(NO_STORING, call):
        request.body["store"] = False  # or a new paid project keeps the material for weeks
        if call.route.hosted:
            request.dear.add(NO_STORING)
    return request


class GeminiDecoder(Decoder):
    ENDINGS = {
        "stop": "normal",
        "max_tokens": "cut",
        "continuation": "cut",
        **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content"), "blocked"),
        **dict.fromkeys(("spii", "model_armor", "language", "escalation"), "blocked"),
        "pup_limited_disabled": "blocked",  # the account is barred
    }

    def _read(self, frame: dict[str, Any]) -> None:
        stream = self.stream
        self._model(frame.get("modelVersion"))
        for candidate in mappings(frame.get("candidates"))[:1]:
            for part in mappings(mapping(candidate.get("content")).get("parts")):
                (self._reasoning if part.get("thought") else self._text)(part.get("text"))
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
