"""What only the Responses wire has, and which calls go there."""

import httpx
import pytest

from council.activities.providers.backend import Progress
from council.clients.scripted.server import Answer, Raw
from council.clients.scripted.wires import signature
from council.schemas.messages import Message, Reasoning, Text, ToolCall, ToolResult
from council.schemas.usage import Tokens
from tests.activities.providers.kit import KEY, MODELS, call, document, ended, error, negotiate, sse
from tests.activities.providers.test_conversations import (
    LOOK,
    OPENING,
    TWO_CALLS,
    after_a_tool_turn,
    results,
)

CODEX = MODELS["responses"]
ONLY_RESPONSES = "This model is only supported in v1/responses and not in v1/chat/completions."
NOT_CHAT = "This is not a chat model and thus not supported in the v1/chat/completions endpoint."
USAGE = {"input_tokens": 1000, "output_tokens": 100}
USER = {"role": "user", "content": "Hello."}
CALL = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "Seen."}
STORED = {"type": "reasoning", "id": "rs_1", "summary": []}
SEALED = STORED | {"encrypted_content": signature("m", "")}


def message(text, **fields):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **fields}


def whole(*output, **fields):
    return {"object": "response", "status": "completed", "output": output, "usage": USAGE} | fields


def events(*items, **fields):
    """Streams the items with no deltas."""
    steps = [(f"response.output_item.{step}", i) for i in items for step in ("added", "done")]
    end = {"type": "response.completed", "response": whole(*items, **fields)}
    return Raw(body=sse(*({"type": kind, "item": item} for kind, item in steps), end))


@pytest.mark.parametrize(
    ("models", "plain", "with_tools"),
    [
        ("gpt-4o gpt-5.5 o3 ft:gpt-4o:acme-pro:x gemini-3-pro gpt-5-prototype", "openai", "openai"),
        ("gpt-5.6-sol gpt-5.10 gpt-6", "openai", "responses"),
        ("o3-pro gpt-5.5-pro-2026-04-23 gpt-5.1-codex-max codex-mini", "responses", "responses"),
        ("o4-mini-deep-research gpt-6-cyber gpt-6.3-astra-law", "responses", "responses"),
    ],
)
async def test_only_the_calls_that_need_responses_go_there(bench, models, plain, with_tools):
    for model in models.split():
        for tools, wire in (([], plain), ([LOOK], with_tools)):
            reply = await bench.ask(f"openai/{model}", tools=tools)
            assert (reply.text, bench.sent.model, bench.sent.wire) == ("Fine.", model, wire)


async def test_a_reseller_is_asked_on_chat(bench):
    reply = await bench.ask("openrouter/openai/gpt-6-pro", tools=[LOOK])
    assert (reply.text, bench.sent.wire) == ("Fine.", "openai")
    reply = await bench.ask("openrouter/openai/gpt-6-pro", error(404, ONLY_RESPONSES))
    assert reply.fault.drop is None


@pytest.mark.parametrize("words", [ONLY_RESPONSES, NOT_CHAT])
async def test_an_unknown_model_that_chat_refuses_is_asked_on_responses(bench, server, words):
    server.script = lambda sent: error(404, words) if sent.wire == "openai" else Answer("Yes")
    dropped, reply = await negotiate(bench, "openai/new", cap_required=True)
    assert (dropped, reply.text, bench.sent.max_tokens) == (["chat completions"], "Yes", 16000)


async def test_a_refusal_of_tools_on_chat_keeps_them_and_the_conversation_stays(bench, server):
    server.script = lambda _: TWO_CALLS
    dropped, reply = await negotiate(bench, "local/gpt-6", tools=[LOOK])
    assert (dropped, bench.sent.tools) == (["chat completions"], ["look"])
    messages = [OPENING, reply.message, results(reply.message)]
    reply = await bench.ask("local/gpt-6", Answer("Done."), messages=messages, tools=[LOOK])
    assert (reply.text, bench.sent.wire, bench.sent.turn) == ("Done.", "responses", 2)


async def test_a_relay_without_responses_is_asked_on_chat(bench, server):
    server.script = lambda sent: Answer("Yes") if sent.wire == "openai" else Raw(404, b"Not Found")
    dropped, reply = await negotiate(bench, "openai/gpt-6-cyber")
    assert (dropped, reply.text) == (["the Responses API"], "Yes")
    dropped, reply = await negotiate(bench, "local/gpt-5-pro")
    assert dropped == ["chat completions", "the Responses API"]
    assert (reply.fault.retryable, ONLY_RESPONSES in reply.fault.message) == (False, True)


async def test_a_missing_model_is_not_taken_for_a_missing_wire(bench):
    reply = await bench.ask(CODEX, error(404, "The model `gpt-5-codex` does not exist."))
    assert reply.fault.kind == "unknown-model"


async def test_the_request(bench):
    await bench.ask("openai/gpt-6", tools=[LOOK], goes_on=True)
    body = bench.sent.body
    assert bench.sent.headers["authorization"] == f"Bearer {KEY}"
    assert body.pop("prompt_cache_key")
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    parts = [{"type": "input_text", "text": text} for text in ("Shared. ", "Yours.")]
    assert body == {
        "model": "gpt-6",
        "input": [{"role": "user", "content": [parts[0] | mark, parts[1]]}],
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"summary": "auto"},
        "max_output_tokens": 16000,
        "tools": [{"type": "function", "strict": False, **LOOK.model_dump()}],
    }


async def test_only_an_added_server_that_names_store_is_asked_without_it(bench, server):
    bench.configure(wire="responses")
    for model, words in ((CODEX, "Try again with `store` set to true."), ("local/m", "No.")):
        server.script = lambda _, words=words: error(400, words)
        await negotiate(bench, model)
    assert {request.body.get("store") for request in server.requests} == {False}
    refusal = error(400, "Unknown parameter: 'store'.")
    server.script = lambda sent: refusal if "store" in sent.body else Answer("Yes")
    assert (await negotiate(bench, "local/m"))[0] == ["store"]


@pytest.mark.parametrize(
    ("words", "param", "drop"),
    [
        ("You must be verified to generate reasoning summaries.", None, "reasoning summaries"),
        ("Unsupported value.", "reasoning.summary", "reasoning summaries"),
        ("Encrypted content is not supported with this model.", None, "encrypted reasoning"),
        ("Unknown parameter: 'include'.", "include", "encrypted reasoning"),
        ("Your organization must be verified to stream this model.", "stream", "streaming"),
    ],
)
async def test_a_refusal_names_its_parameter(bench, words, param, drop):
    assert (await bench.ask(CODEX, error(400, words, param=param))).fault.drop == drop


async def test_a_cap_that_is_too_high_is_lowered(bench):
    refusal = error(400, "Invalid 'max_output_tokens'. Expected a value <= 8192, but got 16000.")
    assert (await bench.ask(CODEX, refusal, cap_required=True)).fault.lower_cap == 8192


async def test_items_go_back_in_order_with_their_phase(bench):
    await bench.ask(CODEX, messages=await after_a_tool_turn(bench, CODEX), tools=[LOOK])
    _, thought, said, *rest = bench.sent.body["input"]
    assert thought["encrypted_content"] == signature("gpt-5-codex", "Hm.")
    assert said["phase"] == "commentary"
    assert [item["type"] for item in rest] == ["function_call"] * 2 + ["function_call_output"] * 2


async def test_reasoning_that_is_not_encrypted_is_left_out(bench):
    asked = {"tools": [LOOK], "without": {"encrypted reasoning"}}
    turn = (await bench.ask(CODEX, TWO_CALLS, **asked)).message
    reply = await bench.ask(CODEX, messages=[OPENING, turn, results(turn)], tools=[LOOK])
    assert (reply.fault, bench.sent.results) == (None, ["saw 0", "saw 1"])


async def test_reasoning_that_can_no_longer_be_decrypted_is_left_out(bench):
    messages = await after_a_tool_turn(bench, CODEX)
    messages[1].original.items[0]["encrypted_content"] = "under another key"
    dropped, reply = await negotiate(bench, CODEX, messages=messages, tools=[LOOK])
    assert (dropped, reply.fault) == (["encrypted reasoning"], None)


async def test_reasoning_that_ends_a_cut_turn_is_not_sent_back(bench):
    cut = events(message("Half"), SEALED, incomplete_details={"reason": "max_output_tokens"})
    reply = await bench.ask(CODEX, cut)
    assert (reply.cut, reply.message.original.items) == (True, [message("Half")])


@pytest.mark.parametrize(("cap", "cut"), [(100, True), (101, False)])
async def test_a_completed_reply_that_fills_the_cap_is_cut(bench, cap, cut):
    reply = await bench.ask(CODEX, events(message("Half")), max_output_tokens=cap)
    assert (reply.text, reply.cut) == ("Half", cut)


@pytest.mark.parametrize(("context", "cut"), [(256, True), (257, False), (200, False)])
async def test_a_completed_reply_that_fills_the_context_is_cut(bench, server, context, cut):
    server.script = lambda _: Answer("Half", input_tokens=238, output_tokens=18)
    route = await bench.gateway.route(CODEX, validate=False)
    asked = call(route.model_copy(update={"context": context}))
    assert (await bench.gateway.call(*asked, Progress())).cut == cut


async def test_another_providers_turn_is_rewritten_and_its_long_id_shortened(bench):
    call = ToolCall(id="x" * 200, name="look", arguments="{}")
    result = ToolResult(call_id=call.id, name="look", text="Seen.")
    turn = Message(role="assistant", parts=[Text(text="Let me see."), call])
    turns = [turn, Message(role="user", parts=[result])]
    reply = await bench.ask(CODEX, messages=[OPENING, *turns], tools=[LOOK])
    assert (reply.fault, bench.sent.results) == (None, ["Seen."])


@pytest.mark.parametrize("form", [events, lambda *items: document(whole(*items))])
async def test_whole_items_are_read_and_commentary_is_not_the_answer(bench, form):
    summary = [{"type": "summary_text", "text": "Hm."}]
    remark, answer = message("Looking.", phase="commentary"), message("Yes", phase="final_answer")
    reply = await bench.ask(CODEX, form(SEALED | {"summary": summary}, remark, answer))
    assert reply.message.parts == [Reasoning(text="Hm.\n\nLooking."), Text(text="Yes")]
    assert (reply.finish_reason, reply.usage.cost.source) == ("completed", "estimated")
    assert (await bench.ask(CODEX, form(remark))).fault.kind == "no-answer"
    assert (await bench.ask(CODEX, form(answer, remark, answer))).text == "Yes\n\nYes"
    reply = await bench.ask(CODEX, form(message("One."), message("Two."), CALL), tools=[LOOK])
    assert (reply.text, [call.id for call in reply.message.of(ToolCall)]) == ("One.\n\nTwo.", ["c"])


async def test_a_refusal_is_quoted_once(bench):
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "I will not."}]}
    piece = sse({"type": "response.refusal.delta", "delta": "I will not."})
    for opening in (b"", piece):
        fault = (await bench.ask(CODEX, Raw(body=opening + events(item).body))).fault
        assert (fault.kind, fault.message.count("I will not.")) == ("blocked", 1)


@pytest.mark.parametrize(
    ("code", "kind", "retryable"),
    [
        ("server_error", "server", True),
        ("rate_limit_exceeded", "rate-limit", True),
        ("insufficient_quota", "billing", False),
        ("context_length_exceeded", "overflow", False),
        ("invalid_prompt", "bad-request", False),
        ("invalid_base64_image", "bad-request", False),
        ("bio_policy", "blocked", False),
    ],
)
async def test_an_error_under_status_200_is_read_in_each_form(bench, code, kind, retryable):
    said = {"code": code, "message": "Oh no"}
    failed = whole(status="failed", error=said, usage=None)
    opening = ended("responses", None).body
    for response in (
        Raw(body=opening + sse({"type": "error", **said})),
        Raw(body=opening + sse({"type": "response.failed", "response": failed})),
        document(failed),
    ):
        fault = (await bench.ask(CODEX, response)).fault
        assert (fault.kind, fault.retryable) == (kind, retryable)
        assert fault.message.endswith("sent an error: Oh no")


@pytest.mark.parametrize(("usage", "source"), [(USAGE, "estimated"), (None, "unbilled")])
async def test_a_failure_costs_what_it_used(bench, usage, source):
    failed = events(status="failed", error={"code": "server_error"}, usage=usage)
    assert (await bench.ask(CODEX, failed)).usage.cost.source == source


async def test_cached_and_reasoning_tokens_are_priced(bench):
    usage = USAGE | {
        "input_tokens_details": {"cached_tokens": 800, "cache_write_tokens": 100},
        "output_tokens_details": {"reasoning_tokens": 60},
    }
    used = (await bench.ask(CODEX, events(message("Yes"), usage=usage))).usage
    counts = Tokens(input=1000, output=100, reasoning=60, cache_read=800, cache_write=100)
    assert used.tokens == counts
    assert used.cost.amount == pytest.approx((200 * 1.25 + 800 * 0.125 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"input": [USER, SEALED, CALL, OUTPUT]}, 200),
        ({"input": [USER, STORED, CALL, OUTPUT], "store": True}, 200),
        ({"input": [USER, STORED, CALL, OUTPUT]}, 404),
        ({"input": [USER, {"type": "item_reference", "id": "msg_1"}, USER]}, 404),
        ({"input": [USER, CALL]}, 400),
        ({"input": [USER, OUTPUT]}, 400),
        ({"input": [USER, SEALED, USER]}, 400),
        ({"input": [USER, SEALED]}, 400),
        ({"input": [USER, CALL | {"id": "fc_thought1x0"}, OUTPUT]}, 400),
        ({"input": [USER, SEALED | {"status": "completed"}, CALL, OUTPUT]}, 400),
        ({"input": [{"role": "user", "content": [{"type": "text", "text": "Hello."}]}]}, 400),
        ({"input": [USER], "max_tokens": 100}, 400),
        ({"input": [USER], "tools": [{"type": "function", "function": {"name": "look"}}]}, 400),
    ],
)
def test_the_scripted_server_refuses_what_openai_does(server, fields, status):
    body = {"model": "m", "store": False} | fields
    response = httpx.post(f"{server.url}/v1/responses", json=body, trust_env=False)
    assert response.status_code == status
