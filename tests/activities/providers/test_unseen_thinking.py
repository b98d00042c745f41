"""The backstop applies only where a model at work would be sending something."""

import asyncio
from contextlib import aclosing

import pytest

from council.clients.scripted.server import Raw, ScriptedServer
from tests.activities.providers.kit import Bench, delta, sse

THINKING = {"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}}
SUMMARY = {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}}
REASONING = {"type": "response.output_item.added", "item": {"type": "reasoning"}}
NO_SUMMARIES = {"reasoning summaries"}


def said(kind):
    return {"type": f"response.{kind}.delta", "delta": "Hm."}


async def ends_by(model, body, without):
    """Which limit ends a call that goes silent after `body`."""
    backstop = 2 if body else 0.5  # a body must arrive within it, on a busy machine too
    limits = {"backstop_seconds": backstop, "timeout_seconds": backstop + 1}
    with ScriptedServer(lambda _: Raw(body=body, hang=True), models=["m"]) as server:
        async with aclosing((bench := Bench(server)).gateway):
            return (await bench.ask(model, without=frozenset(without), **limits)).fault.kind


async def test_where_thinking_cannot_be_seen_only_the_timeout_applies():
    summary_after_text = sse(said("output_text"), REASONING, said("reasoning_summary_text"))
    calls = [
        ("openai/gpt-5.5", sse(delta(role="assistant", content="")), ()),
        ("openai/a-new-family", b"", ()),
        ("openai/gpt-5-pro", b"", ()),
        ("openai/gpt-5-pro", summary_after_text, ()),
        ("openrouter/openai/o3", b"", ()),
        ("local/grok-4.7", b"", ()),
        ("local/m", b"", {"streaming"}),
        ("local/m", sse(delta(reasoning_details=[{"type": "reasoning.encrypted"}])), ()),
        ("anthropic/claude-opus-4-7", sse(THINKING), ()),
        ("anthropic/claude-opus-5-5", b"", NO_SUMMARIES),
        ("google/gemini-3.1-pro", b"", NO_SUMMARIES),
    ]
    limits = await asyncio.gather(*(ends_by(*call) for call in calls))  # each only waits
    assert [*zip(calls, limits, strict=True)] == [(call, "timeout") for call in calls]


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
