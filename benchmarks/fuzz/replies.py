"""Replies, their streams, and the diffs that they quote."""

import json

from benchmarks.fuzz.target import JSON_MARKS, Target
from council.activities.providers.exchange import WIRES
from council.rules.places.diffs import numbered_lines
from council.rules.places.grounding import Grounder
from council.rules.review.validation import validate_findings
from council.schemas.requests import File, Material
from tests.support.panel import fenced, resolution, review, ruling
from tests.support.protocols import CONTRACTS

TERMS = {
    name: ["A1", "Ship it", "Fix these first"] if name != "labels" else ["Review A", "Review B"]
    for name in ("labels", "due", "known", "actions", "verdicts", "lenses", "voices", "sources")
}
BALLOT = {"ranking": [["A", "B"]], "adjudications": [{"id": "A1", "verdict": "agree"}]}
FRAMES = [
    {"choices": [{"delta": {"content": "<think>a</think>b"}, "finish_reason": "stop"}]},
    {"usage": {"prompt_tokens": 1, "completion_tokens": 2, "cost": 0.1}, "choices": []},
    {"type": "response.output_item.added", "item": {"type": "message", "phase": "commentary"}},
    {"type": "response.output_text.delta", "delta": "a"},
    {"type": "response.output_item.done", "item": {"type": "function_call", "arguments": "{}"}},
    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "a"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"}]},
    {"type": "response.completed", "response": {"output": [], "usage": {"input_tokens": 1}}},
]
DIFF = '--- a/x\n+++ "b/\\303\\251"\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n\\ No newline\n'


def read_reply(text):
    values = []
    for name in ("review", "ballot", "ruling", "resolution"):
        for reading in (
            CONTRACTS[name].read(text, TERMS, cut=True),
            CONTRACTS[name].read_repair(text, TERMS, text),
        ):
            if reading.value:
                values.append(reading.value.model_dump_json())
    validate_findings(text).model_dump_json()
    return values


def read_stream(text):
    data, streams = text.encode(), []
    for _, decoder in WIRES.values():
        decoding = decoder()
        for start in range(0, len(data), 64):
            decoding.feed(data[start : start + 64])
        streams.append(decoding.close())
    return not any(stream.broken for stream in streams)


def read_diff(text):
    grounder = Grounder(Material(files=[File(name="a.diff", text=text)]))
    grounder.ground(text[len(text) // 2 :][:60])
    grounder.ground("one three absent")
    return any(line.hunk for line in numbered_lines("a.diff", text))


TARGETS = {
    "reply": Target(
        read_reply,
        [review("One.", "Two."), fenced(BALLOT), ruling(), resolution()],
        [*JSON_MARKS, "```json\n", "```", '"findings"', '"claim":', "VERDICT:"],
    ),
    "stream": Target(
        read_stream,
        ["".join(f"data: {json.dumps(frame)}\n\n" for frame in FRAMES)],
        [*JSON_MARKS, "data: ", "event: error\n", "\r", "[DONE]", ": ping", '"error":'],
    ),
    "diff": Target(
        read_diff,
        [DIFF],
        [*'+- \n\\"\t9', "@@ -1 +1 @@\n", "+++ b/y\n", "--- /dev/null\n", "..."],
    ),
}
