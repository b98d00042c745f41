"""Calls of more than one turn, on every wire. The scripted server refuses a broken history."""

import json

import pytest

from council.clients.scripted.server import Answer, Raw
from council.schemas.messages import Image, Message, Reasoning, Text, Tool, ToolCall, ToolResult
from tests.activities.providers.kit import KEY, MODELS, delta, error, sse

LOOK = Tool(name="look", description="Looks.", parameters={"type": "object", "properties": {}})
OPENING = Message.prompt("Shared. ", "Yours.")
TWO_CALLS = Answer(
    "Let me see.", reasoning="Hm.", calls=[("look", {"at": "é"}), ("look", {"at": "b"})]
)
every_wire = pytest.mark.parametrize("model", MODELS.values())


def results(message):
    calls = message.of(ToolCall)
    parts = [ToolResult(call_id=c.id, name=c.name, text=f"saw {n}") for n, c in enumerate(calls)]
    return Message(role="user", parts=parts)


async def after_a_tool_turn(bench, model, answer=TWO_CALLS):
    reply = await bench.ask(model, answer, messages=[OPENING], tools=[LOOK], goes_on=True)
    stored = Message.model_validate_json(reply.message.model_dump_json())
    return [OPENING, stored, results(stored)]


@every_wire
async def test_a_reply_has_reasoning_text_and_calls_as_parts(bench, model):
    _, turn, _ = await after_a_tool_turn(bench, model)
    assert [type(part) for part in turn.parts] == [Reasoning, Text, ToolCall, ToolCall]
    assert [json.loads(call.arguments) for call in turn.of(ToolCall)] == [{"at": "é"}, {"at": "b"}]
    assert len({call.id for call in turn.of(ToolCall)}) == 2
    assert bench.sent.tools == ["look"]


@every_wire
async def test_the_turn_goes_back_with_its_signatures_and_the_results(bench, model):
    messages = await after_a_tool_turn(bench, model)
    reply = await bench.ask(model, Answer("Done."), messages=messages, tools=[LOOK], goes_on=True)
    assert (reply.fault, reply.text) == (None, "Done.")
    assert (bench.sent.turn, bench.sent.results) == (2, ["saw 0", "saw 1"])


@pytest.mark.parametrize("first", MODELS.values())
@pytest.mark.parametrize(
    "then", ["deepseek/deepseek-chat", "openai/gpt-6", "anthropic/other", "google/other"]
)
async def test_another_model_takes_over_a_conversation(bench, first, then):
    messages = await after_a_tool_turn(bench, first, Answer("", calls=TWO_CALLS.calls))
    reply = await bench.ask(then, Answer("Done."), messages=messages, tools=[LOOK])
    assert (reply.fault, bench.sent.results) == (None, ["saw 0", "saw 1"])


@every_wire
async def test_the_last_turn_lists_the_tools_and_forbids_them(bench, model):
    messages = await after_a_tool_turn(bench, model)
    listed = bench.sent.body["tools"]
    await bench.ask(model, Answer("Done."), messages=messages, tools=[LOOK], forbids_tools=True)
    assert (bench.sent.body["tools"], bench.sent.tools) == (listed, [])


@every_wire
async def test_arguments_that_are_no_json_do_not_break_the_next_turn(bench, model):
    messages = await after_a_tool_turn(bench, model, Answer("", calls=[("look", '{"at": ')]))
    reply = await bench.ask(model, Answer("Done."), messages=messages, tools=[LOOK])
    assert reply.text == "Done."


@every_wire
async def test_the_server_refuses_a_call_with_no_result(bench, model):
    opening, turn, _ = await after_a_tool_turn(bench, model)
    messages = [opening, turn, Message(role="user", parts=[Text(text="Go on.")])]
    reply = await bench.ask(model, Answer("Done."), messages=messages, tools=[LOOK])
    assert reply.fault.status == 400


@every_wire
async def test_a_key_in_a_tool_call_is_masked(bench, model):
    _, turn, _ = await after_a_tool_turn(bench, model, Answer("", calls=[("look", {"at": KEY})]))
    assert KEY not in turn.model_dump_json()


@every_wire
async def test_an_image_is_sent(bench, model):
    picture = Image(media_type="image/png", data="aGVsbG8=")
    messages = [Message(role="user", parts=[Text(text="See."), picture])]
    reply = await bench.ask(model, Answer("Seen."), messages=messages)
    assert reply.text == "Seen."
    assert picture.data in json.dumps(bench.sent.body)


async def test_a_server_with_no_tool_support_is_to_be_asked_without(bench):
    refusal = error(400, "library/gemma does not support tools")
    reply = await bench.ask("local/gemma", refusal, tools=[LOOK])
    assert reply.fault.drop == "tools"
    await bench.ask("local/gemma", Answer("Done."), tools=[LOOK], without={"tools"})
    assert "tools" not in bench.sent.body


@pytest.mark.parametrize(
    ("written", "sent"),
    [("1" + "0" * 30, {"at": 1e30}), ('"\\ud800"', {"at": "\ufffd"}), ("[" * 300 + "]" * 300, {})],
    ids=["huge number", "half a character", "deep list"],
)
async def test_arguments_that_no_encoder_takes_still_go_back(bench, written, sent):
    call = {"id": "a", "function": {"name": "look", "arguments": f'{{"at": {written}}}'}}
    answer = Raw(body=sse(delta("tool_calls", tool_calls=[call])))
    messages = await after_a_tool_turn(bench, MODELS["openai"], answer)
    reply = await bench.ask(MODELS["anthropic"], Answer("Done."), messages=messages, tools=[LOOK])
    assert (reply.text, bench.sent.body["messages"][1]["content"][0]["input"]) == ("Done.", sent)


async def test_a_turn_that_is_too_deep_to_store_is_asked_for_again(bench):
    answer = Answer("", calls=[("look", {"at": json.loads("[" * 300 + "]" * 300)})])
    reply = await bench.ask(MODELS["gemini"], answer, tools=[LOOK])
    assert (reply.fault.kind, reply.fault.retryable) == ("bad-stream", True)


async def test_half_a_character_in_a_picture_can_be_stored(bench):
    parts = [{"text": "See."}, {"inlineData": {"mimeType": "image/png", "data": "\ud800"}}]
    frame = {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    reply = await bench.ask(MODELS["gemini"], Raw(body=sse(frame)))
    assert reply.message.of(Image) == [Image(media_type="image/png", data="\ufffd")]
