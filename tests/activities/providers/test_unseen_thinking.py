"""The backstop applies only where a model at work would be sending something."""

import pytest

from council.clients.scripted.server import Raw
from tests.activities.providers.kit import delta, sse

THINKING = {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}}
SUMMARY = {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}}
REASONING = {"type": "response.output_item.added", "item": {"type": "reasoning"}}
NO_SUMMARIES = {"reasoning summaries"}


def said(kind):
    return {"type": f"response.{kind}.delta", "delta": "Hm."}


async def ends_by(bench, model, body=b"", without=()):
    """Which limit ends a call that goes silent after `body`."""
    backstop = 2 if body else 0.5  # a body must arrive within it, on a busy machine too
    limits = {"backstop_seconds": backstop, "timeout_seconds": backstop + 1}
    limits["without"] = frozenset(without)
    return (await bench.ask(model, Raw(body=body, hang=True), **limits)).fault.kind


@pytest.mark.parametrize(
    ("model", "body", "without"),
    [
        ("openai/gpt-5.5", sse(delta(role="assistant", content="")), ()),
        ("openai/a-new-family", b"", ()),
        ("openai/gpt-5-pro", b"", ()),
        (
            "openai/gpt-5-pro",
            sse(said("output_text"), REASONING, said("reasoning_summary_text")),
            (),
        ),
        ("openrouter/openai/o3", b"", ()),
        ("local/grok-4.7", b"", ()),
        ("local/m", b"", {"streaming"}),
        ("local/m", sse(delta(reasoning_details=[{"type": "reasoning.encrypted"}])), ()),
        ("anthropic/claude-opus-4-7", sse(THINKING), ()),
        ("anthropic/claude-opus-5-5", b"", NO_SUMMARIES),
        ("google/gemini-3.1-pro", b"", NO_SUMMARIES),
    ],
)
async def test_where_thinking_cannot_be_seen_only_the_timeout_applies(bench, model, body, without):
    assert await ends_by(bench, model, body, without) == "timeout"


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("openai/gpt-5.5", sse(delta(content="The answer is"))),
        ("openrouter/openai/gpt-5-chat", b""),
        ("openai/gpt-5-pro", sse(REASONING, said("output_text"))),
        ("local/qwen3", b""),
        ("anthropic/claude-opus-5-5", sse(THINKING, SUMMARY)),
    ],
)
async def test_elsewhere_silence_is_a_hang(bench, model, body):
    reply = await bench.ask(model, Raw(body=body, hang=True), backstop_seconds=0.2)
    assert reply.fault.kind == "backstop"


async def test_summaries_are_asked_for_but_thinking_is_never_turned_on(bench):
    await bench.ask("anthropic/claude-sonnet-5-5")
    assert bench.sent.body["thinking"] == {"type": "adaptive", "display": "summarized"}
    await bench.ask("google/gemini-2.5-pro")
    assert bench.sent.body["generationConfig"]["thinkingConfig"] == {"includeThoughts": True}
    for model in ("anthropic/claude-sonnet-4-5-20250929", "google/gemini-2.0-flash"):
        await bench.ask(model)
        assert "thinking" not in str(bench.sent.body)
