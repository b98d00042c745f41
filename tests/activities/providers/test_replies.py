import asyncio
import json
import threading
import time

import pytest

from council.activities.providers import exchange
from council.activities.providers.backend import Progress
from council.clients.scripted.server import Answer, Raw
from council.schemas.limits import MAX_REPLY_BYTES
from tests.activities.providers.kit import MODELS, delta, document, ended, sse, until

every_wire = pytest.mark.parametrize("model", MODELS.values())
OPENAI = MODELS["openai"]


@every_wire
async def test_an_answer_comes_without_its_reasoning(bench, server, model):
    progress = Progress()
    reply = await bench.ask(model, Answer("<think>a</think>Yes\u2028.", "Hm."), progress)
    assert (reply.text, reply.fault, reply.cut) == ("Yes\u2028.", None, False)
    assert reply.model == model.split("/")[1]
    assert progress.chars == 24
    assert 0 <= progress.ttft_ms == reply.ttft_ms <= reply.duration_ms
    assert [request.finished for request in server.requests] == [True]


@every_wire
async def test_a_cut_answer_is_kept_and_marked(bench, model):
    reply = await bench.ask(model, Answer("The plan is", cut=True))
    assert (reply.text, reply.cut, reply.fault) == ("The plan is", True, None)


@every_wire
@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(("text", "reasoning"), [("", "Hm."), ("<think>Hm.", ""), (" \n", "")])
async def test_reasoning_alone_is_paid_for_but_no_answer(bench, model, text, reasoning, cut):
    reply = await bench.ask(model, Answer(text, reasoning, cut=cut))
    assert (reply.text, reply.fault.kind, reply.fault.retryable) == ("", "no-answer", not cut)
    assert reply.usage.cost.amount > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": "Hm."},
        {"reasoning_details": [{"text": "Hm."}]},
        {"reasoning": "Hm.", "reasoning_details": [{"text": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}]},
    ],
)
async def test_every_reasoning_channel_is_progress_and_not_text(bench, fields):
    progress = Progress()
    body = sse(delta(**fields), delta("stop", content="Yes"))
    assert (await bench.ask(OPENAI, Raw(body=body), progress)).text == "Yes"
    assert progress.chars == 6


@pytest.mark.parametrize(
    ("wire", "reasons", "outcome"),
    [
        ("openai", "content_filter", "blocked"),
        ("openai", "error insufficient_system_resource aborted", "server"),
        ("openai", "tool_calls", "bad-stream"),
        ("responses", "completed", "whole"),
        ("responses", "max_output_tokens max_messages reasoning_deadline_exceeded", "cut"),
        ("responses", "content_filter", "blocked"),
        ("responses", "failed", "server"),
        ("responses", "steered", "bad-stream"),
        ("anthropic", "end_turn stop_sequence", "whole"),
        ("anthropic", "max_tokens model_context_window_exceeded", "cut"),
        ("anthropic", "refusal", "blocked"),
        ("anthropic", "pause_turn schema_enforcement_failed", "bad-stream"),
        ("gemini", "MAX_TOKENS CONTINUATION", "cut"),
        ("gemini", "SAFETY RECITATION BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR", "blocked"),
        ("gemini", "OTHER", "bad-stream"),
    ],
)
async def test_finish_reasons(bench, wire, reasons, outcome):
    for reason in reasons.split():
        reply = await bench.ask(MODELS[wire], ended(wire, reason))
        assert reply.finish_reason == reason
        if outcome in ("whole", "cut"):
            assert (reply.text, reply.cut) == ("Some text", outcome == "cut")
        else:
            assert (reply.text, reply.fault.kind) == ("", outcome)
            assert reply.fault.retryable == (outcome != "blocked")
            assert reason in reply.fault.message


async def test_a_refusal_and_a_blocked_prompt_are_quoted(bench):
    refusal = Raw(body=sse(delta(refusal="I will not."), delta("stop")))
    fault = (await bench.ask(OPENAI, refusal)).fault
    assert fault.kind == "blocked" and "I will not." in fault.message
    blocked = Raw(body=sse({"promptFeedback": {"blockReason": "OTHER"}}))
    fault = (await bench.ask(MODELS["gemini"], blocked)).fault
    assert fault.kind == "blocked" and "OTHER" in fault.message


@every_wire
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "no answer"),
        (b": OPENROUTER PROCESSING\n\n" * 3, "no answer"),
        (sse({"choices": []}, "[DONE]"), "no answer"),
        (sse(delta(role="assistant", content="")), "no answer"),
        (b'{"choices": []}', '{"choices": []}'),
        (b"<!doctype html>\n\n<title>Relay login</title>", "HTML page: Relay login"),
        (b'data: {"choices": [{"del', "not valid JSON"),
    ],
)
async def test_status_200_without_an_answer_is_a_fault(bench, model, body, cause):
    reply = await bench.ask(model, Raw(body=body))
    assert (reply.fault.kind, reply.fault.retryable, reply.ttft_ms) == ("bad-stream", True, None)
    assert cause in reply.fault.message
    assert reply.usage.cost.source == "unknown"


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize("abort", [False, True])
async def test_a_stream_cut_short_is_a_fault_of_unknown_cost(bench, wire, abort):
    reply = await bench.ask(MODELS[wire], Raw(body=ended(wire, None).body, abort=abort))
    assert (reply.text, reply.fault.kind, reply.fault.retryable) == ("", "bad-stream", True)
    assert reply.usage.cost.amount is None


async def test_an_unreadable_event_never_leaves_a_hole_in_an_answer(bench):
    body = sse(delta(content="Do "), '{"choices": [{"delta": "not ', delta("stop", content="ship"))
    assert (await bench.ask(OPENAI, Raw(body=body))).fault.kind == "bad-stream"


@pytest.mark.parametrize("how", [{"abort": True}, {"hang": True}])
@pytest.mark.parametrize("end", [[], ["[DONE]"]])
async def test_a_finished_answer_outlives_its_connection(bench, monkeypatch, how, end):
    monkeypatch.setattr(exchange, "_TRAILER_SECONDS", 0.05)
    reply = await bench.ask(OPENAI, Raw(body=sse(delta("stop", content="Yes"), *end), **how))
    assert (reply.text, reply.fault, reply.usage.cost.source) == ("Yes", None, "unknown")


@pytest.mark.parametrize(
    ("wire", "tail", "kind"),
    [
        ("openai", sse({"error": {"message": "Oh no"}}), "server"),
        ("openai", sse({"error": "Oh no"}), "server"),
        ("openai", sse({"object": "error", "message": "Oh no", "code": 400}), "bad-request"),
        ("openai", sse({"choices": [{"error": {"message": "Oh no", "code": 429}}]}), "rate-limit"),
        ("openai", b'error: {"message": "Oh no", "code": 500}\n\n', "server"),
        (
            "anthropic",
            b"event: error\n" + sse({"error": {"type": "overloaded_error", "message": "Oh no"}}),
            "server",
        ),
        (
            "gemini",
            json.dumps({"error": {"code": 429, "message": "Oh no"}}, indent=2).encode(),
            "rate-limit",
        ),
    ],
)
async def test_an_error_inside_a_stream_is_quoted(bench, wire, tail, kind):
    reply = await bench.ask(MODELS[wire], Raw(body=[ended(wire, None).body, tail]))
    assert (reply.text, reply.fault.kind) == ("", kind)
    assert reply.fault.message.endswith("sent an error: Oh no")
    assert reply.usage.cost.source == "unknown"


async def test_a_server_that_does_not_stream_is_understood(bench):
    chat = {"choices": [{"message": {"content": "Yes"}, "finish_reason": "stop"}]}
    assert (await bench.ask(OPENAI, document(chat))).text == "Yes"
    content = [{"type": "text", "text": "Yes"}]
    message = {"type": "message", "content": content, "stop_reason": "end_turn"}
    assert (await bench.ask(MODELS["anthropic"], document(message))).text == "Yes"


@pytest.mark.parametrize(("written", "cut"), [(9, False), (16000, True)])
async def test_final_counts_and_an_end_mark_stand_for_a_missing_finish_reason(bench, written, cut):
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": written}}
    reply = await bench.ask(OPENAI, Raw(body=sse(delta(content="Yes"), usage, "[DONE]")))
    assert (reply.text, reply.cut) == ("Yes", cut)
    for end in (usage, "[DONE]"):
        reply = await bench.ask(OPENAI, Raw(body=sse(delta(content="Yes"), end)))
        assert reply.fault.kind == "bad-stream"


async def test_an_empty_success_from_a_local_server_points_at_its_context(bench):
    assert "context" in (await bench.ask("local/m", Answer(""))).fault.remedy


async def test_the_reply_limit_is_exact_and_counts_bytes(bench):
    text = "é" * (MAX_REPLY_BYTES // 2)
    assert (await bench.ask("local/m", Answer(text))).text == text
    fault = (await bench.ask("local/m", Answer(text + "!"))).fault
    assert (fault.kind, fault.retryable) == ("too-large", False)
    assert "4 MB" in fault.message


@pytest.mark.parametrize("wire", MODELS)
async def test_keep_alives_do_not_hold_off_the_backstop(bench, wire):
    bench.configure(wire=wire)
    filler = sse(delta(content=""), {"type": "ping"}, {"type": "new", "delta": {"text": "x"}})
    reply = await bench.ask("local/m", Raw(body=filler, hang=True), backstop_seconds=0.2)
    assert (reply.fault.kind, reply.fault.retryable, reply.ttft_ms) == ("backstop", True, None)


async def test_the_backstop_also_fires_in_mid_answer(bench):
    reply = await bench.ask(OPENAI, Answer("Yes", hold=threading.Event()), backstop_seconds=2)
    assert (reply.text, reply.fault.kind, reply.usage.cost.amount) == ("", "backstop", None)
    await until(lambda: bench.sent.disconnected)


async def test_reasoning_holds_off_the_backstop(bench):
    slow = Answer("Yes it is.", "Let me think.", duration=1.5)
    assert (await bench.ask(OPENAI, slow, backstop_seconds=1)).text == "Yes it is."


async def test_the_timeout_is_final(bench):
    fault = (await bench.ask(OPENAI, Answer("Yes it is.", duration=9), timeout_seconds=0.2)).fault
    assert (fault.kind, fault.retryable) == ("timeout", False)


async def test_cancelling_hangs_up(bench):
    progress = Progress()
    task = asyncio.create_task(bench.ask(OPENAI, Answer("Yes", hold=threading.Event()), progress))
    await until(lambda: progress.chars)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: bench.sent.disconnected)
    assert not bench.sent.finished


async def test_more_streams_than_the_default_pool_run_at_once(bench, server):
    hold = threading.Event()
    server.script = lambda request: Answer(request.prompt, hold=hold)
    asks = asyncio.gather(*(bench.ask("local/m", prefix="", tail=f"#{n}") for n in range(120)))
    await until(lambda: len(server.requests) == 120)
    hold.set()
    assert [reply.text for reply in await asks] == [f"#{n}" for n in range(120)]


async def test_a_bug_of_ours_is_a_fault_too(bench, monkeypatch):
    monkeypatch.setattr(exchange, "without_thinking", None)
    reply = await bench.ask(OPENAI)
    assert (reply.fault.kind, reply.usage.cost.source) == ("internal", "unknown")


@pytest.mark.parametrize(("stall", "kind"), [(0.5, "interrupted"), (60, "bad-stream")])
async def test_a_hang_up_while_we_stood_still_is_not_the_providers(bench, monkeypatch, stall, kind):
    monkeypatch.setattr(exchange, "_LONG_STALL_SECONDS", stall)
    stopped = threading.Event()

    def hang_up(request):
        stopped.wait()
        return Raw(body=sse(delta(content="Half")), abort=True)

    bench.server.script = hang_up
    task = asyncio.create_task(bench.ask(OPENAI))
    await until(lambda: bench.server.requests)
    stopped.set()
    time.sleep(2)
    fault = (await task).fault
    assert (fault.kind, fault.retryable) == (kind, True)
