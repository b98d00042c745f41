"""Fuzzes the reply, stream and diff parsers: python -m benchmarks.fuzz

Half of the time goes on mutated inputs, where any exception is a fault. The rest goes on repeating
short patterns, looking for one whose time grows faster than its length.
"""

import argparse
import json
import random
import sys
import time

from council.activities.providers.exchange import WIRES
from council.rules.places.grounding import Grounder
from council.rules.review.validation import validate_findings
from council.schemas.requests import File, Material
from tests.support.panel import fenced, resolution, review, ruling
from tests.support.protocols import CONTRACTS

TERMS = {
    name: ["A1", "Ship it"] if name != "labels" else ["Review A", "Review B"]
    for name in ("labels", "due", "known", "actions", "verdicts", "lenses", "voices", "sources")
}
BALLOT = {"ranking": [["A", "B"]], "adjudications": [{"id": "A1", "verdict": "agree"}]}
JSON_MARKS = [*'{}[]",:\\\n ', "null", "1e999", "-", "[]", "{}", "\\ud800", "\u2028", "9" * 5000]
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
    for name in ("review", "ballot", "ruling", "resolution"):
        for reading in (
            CONTRACTS[name].read(text, TERMS, cut=True),
            CONTRACTS[name].read_repair(text, TERMS, text),
        ):
            if reading.value:
                reading.value.model_dump_json()
    validate_findings(text).model_dump_json()


def read_stream(text):
    data = text.encode()
    for _, decoder in WIRES.values():
        decoding = decoder()
        for start in range(0, len(data), 64):
            decoding.feed(data[start : start + 64])
        decoding.close()


def read_diff(text):
    grounder = Grounder(Material(files=[File(name="a.diff", text=text)]))
    grounder.ground(text[len(text) // 2 :][:60])
    grounder.ground("one three absent")


TARGETS = {
    "reply": (
        read_reply,
        [review("One.", "Two."), fenced(BALLOT), ruling(), resolution()],
        [*JSON_MARKS, "```json\n", "```", '"findings"', '"claim":', "VERDICT:"],
    ),
    "stream": (
        read_stream,
        ["".join(f"data: {json.dumps(frame)}\n\n" for frame in FRAMES)],
        [*JSON_MARKS, "data: ", "event: error\n", "\r", "[DONE]", ": ping", '"error":'],
    ),
    "diff": (
        read_diff,
        [DIFF],
        [*'+- \n\\"\t9', "@@ -1 +1 @@\n", "+++ b/y\n", "--- /dev/null\n", "..."],
    ),
}


def mutated(rng, seeds, marks):
    text = rng.choice(seeds)
    for _ in range(rng.randint(1, 5)):
        start = rng.randrange(len(text) + 1)
        added = rng.choice([rng.choice(marks), "", text[rng.randrange(len(text) + 1) :][:30]])
        text = text[:start] + added + text[start + rng.choice([0, 0, 1, 5, 40]) :]
    return text


def growth(read, head, pattern):
    """Time for eight times the input, over eight times the time."""

    def seconds(size):
        text, began = head + pattern * (size // len(pattern) + 1), time.process_time()
        read(text)
        return time.process_time() - began

    return seconds(48_000) / 8 / max(seconds(6000), 0.002)


def fuzz(name, seconds, rng):
    read, seeds, marks = TARGETS[name]
    faults, inputs, patterns, worst = [], 0, 0, 0.0
    halfway = time.monotonic() + seconds / 2
    while time.monotonic() < halfway:
        text, inputs = mutated(rng, seeds, marks), inputs + 1
        try:
            read(text)
        except Exception as error:
            faults.append(f"{type(error).__name__}: {str(error)[:80]} on {text[:200]!r}")
    while time.monotonic() < halfway + seconds / 2:
        seed = rng.choice(seeds)
        head, pattern = (
            seed[: rng.randrange(len(seed))],
            "".join(rng.choices(marks, k=rng.randint(1, 3))),
        )
        ratio, patterns = growth(read, head, pattern), patterns + 1
        if ratio > 2:  # once more, since a pause of the machine looks the same
            ratio = min(ratio, growth(read, head, pattern))
        worst = max(worst, ratio)
        if ratio > 3:
            faults.append(f"{ratio:.0f} times linear on {pattern[:40]!r} after {head[-40:]!r}")
    print(f"{name}: {inputs:,} inputs, {patterns:,} patterns, at worst {worst:.1f} times linear")
    for fault in faults[:5]:
        print(f"  {fault}")
    return not faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("--seconds", type=int, default=120, help="for each parser (120)")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    seconds, seed = given.seconds, given.seed
    sys.exit(not all([fuzz(name, seconds, random.Random(seed)) for name in TARGETS]))  # noqa: C419
