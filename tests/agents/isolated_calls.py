"""One session of each real CLI, through the gateway."""

import asyncio
import json
import os
import threading
import time
from contextlib import aclosing

import psutil
import pytest

from council.activities.providers.backend import Progress
from council.activities.providers.gateway import Gateway
from council.clients.scripted.server import Answer, Raw, ScriptedServer
from council.clients.scripted.wires import frames
from council.schemas.calls import CallSettings, ModelSettings
from council.schemas.messages import Image, Message, Text
from tests.agents.streams import GOES_ON, altered, messages, with_open_call
from tests.support.agents import chatgpt_login
from tests.support.panel import refusal
from tests.support.world import wait_for

CLAUDE, CODEX = "claude-code/opus", "codex/gpt-6.2-sol"
BOTH = pytest.mark.parametrize("model", [CLAUDE, CODEX])
DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


async def call(model, *parts, wanted=None, **more):
    async with aclosing(Gateway({}, dict(os.environ))) as gateway:
        route = (await gateway.route(model)).model_copy(update={"settings": wanted})
        limits = {"max_output_tokens": 5000, "backstop_seconds": 60, "timeout_seconds": 60}
        message = Message(role="user", parts=[*parts] or [Text(text="Hello?")])
        return await gateway.call(
            [message], [], CallSettings(route=route, **limits | more), Progress()
        )


def sessions():
    return [p for p in psutil.Process().children(recursive=True) if p.name() in ("claude", "codex")]


@BOTH
async def test_a_session_takes_a_long_prompt_a_picture_and_an_effort(subscriber, model):
    subscriber.set(ANTHROPIC_API_KEY="sk-ours-0123456789", OPENAI_API_KEY="sk-ours-0123456789")
    subscriber.panel.usual = lambda _: Answer("Seen.", "Hm.", input_tokens=70, output_tokens=9)
    prompt = "Žluťoučký kůň. " * 20_000  # more than one argument can hold
    picture = Image(media_type="image/png", data=DOT)
    reply = await call(model, Text(text=prompt), picture, wanted=ModelSettings(effort="high"))
    assert (reply.text, reply.fault, reply.usage.cost.source) == ("Seen.", None, "subscription")
    assert (reply.usage.tokens.input, reply.usage.tokens.output) == (70, 9)
    (sent,) = subscriber.server.requests
    assert prompt.strip() in sent.prompt and sent.tools == []
    assert "image/png" in json.dumps(sent.body)
    assert (sent.body.get("output_config") or sent.body["reasoning"])["effort"] == "high"
    assert "sk-ours" not in str(sent.headers)


async def test_a_key_that_is_given_to_the_program_is_billed_and_masked(subscriber):
    key = "sk-theirs-0123456789"
    subscriber.unset("CLAUDE_CODE_OAUTH_TOKEN")
    subscriber.set(COUNCIL_CLAUDE_CODE_ENV_ANTHROPIC_API_KEY=key, CODEX_API_KEY=key)
    subscriber.panel.usual = lambda _: f"It is {key}."
    claude, codex = await asyncio.gather(call(CLAUDE), call(CODEX))
    assert claude.usage.cost.source == "reported" and claude.usage.cost.amount > 0
    assert (codex.usage.cost.source, codex.usage.cost.amount) == ("unknown", None)
    assert claude.text == codex.text == "It is [masked]."


@pytest.mark.parametrize(("model", "mend"), [(CLAUDE, "claude auth login"), (CODEX, "codex login")])
async def test_not_signed_in_even_with_a_key_of_ours(subscriber, model, mend):
    subscriber.set(ANTHROPIC_API_KEY="sk-ours-0123456789", OPENAI_API_KEY="sk-ours-0123456789")
    subscriber.unset("CLAUDE_CODE_OAUTH_TOKEN")
    (subscriber.user / ".codex/auth.json").unlink()
    reply = await call(model)
    assert (reply.fault.kind, reply.usage.cost.source) == ("auth", "unbilled"), reply.fault
    assert mend in reply.fault.remedy and not subscriber.server.requests


async def test_a_login_that_codex_renews_stays_the_users(subscriber):
    login, renewed = subscriber.user / ".codex/auth.json", chatgpt_login("second")["tokens"]
    login.write_text(json.dumps(chatgpt_login(expires=1)))
    with ScriptedServer(None, models=lambda _: Raw(body=json.dumps(renewed).encode())) as issuer:
        subscriber.set(COUNCIL_CODEX_ENV_CODEX_REFRESH_TOKEN_URL_OVERRIDE=f"{issuer.url}/models")
        assert not (await call(CODEX)).fault
    assert json.loads(login.read_text())["tokens"]["refresh_token"] == "refresh-second"


@pytest.mark.parametrize(("model", "when"), [(CLAUDE, "resets "), (CODEX, "again at ")])
async def test_a_usage_limit_says_when_it_resets(subscriber, model, when):
    resets, unified = int(time.time()) + 7200, "anthropic-ratelimit-unified"
    headers = {f"{unified}-status": "rejected", f"{unified}-reset": str(resets)}
    headers[f"{unified}-representative-claim"] = "five_hour"
    limit = refusal(429, "Limit.", headers, type="usage_limit_reached", resets_at=resets)
    subscriber.panel.usual = lambda _: limit
    fault = (await call(model)).fault
    assert fault.kind == "rate-limit" and "usage limit" in fault.message and when in fault.message
    assert not fault.retryable or fault.retry_after > 7000


@BOTH
async def test_errors_keep_their_cause_and_are_not_retried_unseen(subscriber, model):
    too_long = refusal(400, "prompt is too long: 9 tokens > 8", code="context_length_exceeded")
    causes = {
        "server": refusal(503, "Down."),
        "unknown-model": refusal(404, "No such model.", type="not_found_error"),
        "overflow": too_long,
    }
    subscriber.panel.usual = lambda sent: next(causes[k] for k in causes if f"<{k}>" in sent.prompt)
    replies = await asyncio.gather(*(call(model, Text(text=f"<{kind}>")) for kind in causes))
    assert [reply.fault.kind for reply in replies] == [*causes], replies
    assert sum("<server>" in sent.prompt for sent in subscriber.server.requests) == 1


@pytest.mark.parametrize(("model", "program"), [(CLAUDE, "claude"), (CODEX, "codex")])
async def test_a_version_that_lacks_a_flag(subscriber, model, program):
    other = subscriber.path / "other"
    other.write_text(f'#!/bin/sh\nexec {program} "$@" --not-in-this-version\n')
    other.chmod(0o755)
    subscriber.set(COUNCIL_CLAUDE_CODE_BIN=other, COUNCIL_CODEX_BIN=other)
    fault = (await call(model)).fault
    assert (fault.kind, fault.retryable) == ("bad-request", False)
    assert "--not-in-this-version" in fault.message and "Update" in fault.remedy


async def test_a_version_that_keeps_its_own_tools_is_stopped(subscriber):
    other = subscriber.path / "other"
    other.write_text('#!/bin/sh\nexec claude "$@" --tools Read\n')
    other.chmod(0o755)
    subscriber.set(COUNCIL_CLAUDE_CODE_BIN=other)
    assert "kept a tool of its own on (Read)" in (await call(CLAUDE)).fault.message


async def test_a_reply_that_claude_goes_on_with_is_whole_or_marked_cut(subscriber):
    subscriber.panel.usual = lambda sent: Answer(f"Piece {sent.turn}. ", cut=sent.turn < 2)
    reply = await call(CLAUDE)
    assert (reply.text.split(), reply.cut) == (["Piece", "1.", "Piece", "2."], False)
    subscriber.panel.usual = lambda _: Answer("More. ", cut=True)
    assert [reply.cut for reply in await asyncio.gather(call(CLAUDE), call(CODEX))] == [True, True]


async def test_a_cap_that_claude_spends_on_reasoning_is_a_cut(subscriber):
    subscriber.panel.usual = lambda _: Answer("", reasoning="Let me see.", cut=True)
    reply = await call(CLAUDE)
    assert (reply.cut, reply.fault.kind, reply.fault.retryable) == (True, "no-answer", False)
    assert "--max-output-tokens" in reply.fault.remedy and "--max-cost" in reply.fault.remedy


@BOTH
async def test_the_backstop(subscriber, model):
    subscriber.panel.usual = lambda _: Answer("Never finished.", hold=threading.Event())
    assert (await call(model, backstop_seconds=0.5)).fault.kind == "backstop"
    assert not sessions()


async def test_the_timeout_and_a_cancel_end_the_process_tree(subscriber):
    subscriber.panel.usual = lambda _: Answer("Never finished.", hold=threading.Event())
    calling = asyncio.create_task(call(CODEX))
    await asyncio.to_thread(wait_for, lambda: subscriber.server.requests)
    (codex,) = sessions()
    folder = codex.cwd()
    assert os.listdir(folder) == [] and "Hello?" not in " ".join(codex.cmdline())  # noqa: PTH208
    calling.cancel()
    await asyncio.wait([calling])
    wait_for(lambda: not codex.is_running() or codex.status() == psutil.STATUS_ZOMBIE)
    assert calling.cancelled() and not os.path.lexists(folder)
    reply = await call(CLAUDE, timeout_seconds=0.7)
    assert (reply.fault.kind, reply.usage.cost.amount, sessions()) == ("timeout", None, [])


async def test_claude_goes_on_neither_without_a_picture_nor_with_another_model(subscriber):
    said = "messages.0.content.0.image.source.base64.data: Could not process image"
    subscriber.panel.usual = lambda r: refusal(400, said) if "base64" in str(r.body) else "Seen."
    reply = await call(CLAUDE, Text(text="Hi"), Image(media_type="image/png", data=DOT))
    assert "could not send a picture" in reply.fault.message
    asked, gone = subscriber.server.requests[0].model, refusal(404, "No.", type="not_found_error")
    subscriber.panel.usual = lambda r: gone if r.model == asked else "Seen."
    assert (await call(CLAUDE)).fault.kind == "unknown-model"
    assert {request.model for request in subscriber.server.requests} == {asked}


@pytest.mark.parametrize(("model", "between"), [(CLAUDE, '"type": "image"'), (CODEX, "Image #1")])
async def test_a_picture_keeps_its_place_in_the_text(subscriber, model, between):
    subscriber.panel.usual = lambda _: "Seen."
    picture = Image(media_type="image/png", data=DOT)
    await call(model, Text(text="Before"), picture, Text(text="After"))
    sent = json.dumps(subscriber.server.requests[0].body)
    assert between in sent.partition("Before")[2].partition("After")[0]


async def test_claude_does_not_go_on_after_a_refusal_as_if_the_reply_were_whole(subscriber):
    subscriber.panel.usual = lambda r: altered(r, b"end_turn", b"refusal") if r.turn < 2 else "so."
    reply = await call(CLAUDE)
    assert (reply.text, reply.fault.kind) == ("", "blocked")


@pytest.mark.parametrize(("rest", "is_cut"), [(" the rest.", False), ("", True)])
async def test_claude_goes_on_after_a_stream_that_ends_between_blocks(subscriber, rest, is_cut):
    then = Answer(rest, reasoning="Hm.")
    subscriber.panel.usual = lambda sent: then if sent.turn > 1 else altered(sent, ends=False)
    reply = await call(CLAUDE)
    assert (reply.text, reply.cut) == (f"The first half, and{rest}", is_cut)


async def test_a_message_that_claude_takes_back_is_not_in_its_answer(subscriber):
    replies = iter([lambda sent: altered(sent, b"end_turn", b"tool_use"), altered])
    subscriber.panel.usual = lambda sent: next(replies)(sent)
    reply = await call(CLAUDE)
    assert (reply.text, reply.cut) == ("The first half, and", False)


async def test_a_remark_before_a_call_that_never_closes_is_no_answer(subscriber):
    def reply(sent):
        made = frames(sent, Answer("Let me check.", calls=[("Read", {})]))
        return with_open_call(made, made.closing.replace(b"tool_use", b"end_turn"))

    subscriber.panel.usual = reply
    fault = (await call(CLAUDE)).fault
    assert (fault.kind, fault.retryable) == ("no-answer", True)


async def test_claude_is_stopped_if_it_keeps_calling_tools_though_it_has_none(subscriber):
    stray, held = Answer("", calls=[("Read", {})]), Answer("Never.", hold=threading.Event())
    subscriber.panel.usual = lambda sent: stray if sent.turn <= 7 else held
    assert "went on calling tools" in (await call(CLAUDE)).fault.message


async def test_codex_keeps_its_first_half_where_it_goes_on(subscriber):
    goes_on = b'"status": "completed"', GOES_ON
    replies = iter([lambda sent: altered(sent, *goes_on), lambda _: "the rest."])
    subscriber.panel.usual = lambda sent: next(replies)(sent)
    assert (await call(CODEX)).text == "The first half, and\n\nthe rest."


@pytest.mark.parametrize("texts", [("Once.", ""), ("Once.", "(Done.)"), ("Yes.", "Wait.", "Yes.")])
async def test_codex_says_each_message_as_often_as_its_model_did(subscriber, texts):
    subscriber.panel.usual = lambda sent: messages(sent, *texts)
    assert (await call(CODEX)).text == "\n\n".join(filter(None, texts))


@BOTH
async def test_a_reply_that_breaks_off_is_asked_again_and_its_cost_is_unknown(subscriber, model):
    subscriber.panel.usual = lambda sent: altered(sent, ends=False)
    reply = await call(model)
    assert reply.fault.retryable and reply.usage.cost.amount is None, reply


async def test_a_passing_limit_is_no_usage_limit_and_no_secret_of_theirs_is_quoted(subscriber):
    secrets, given = ["Zq81mXv0PlkT", "55rrAbCd90xy", "Hk27wwPz10aa"], "COUNCIL_CLAUDE_CODE_ENV_"
    subscriber.set(
        **{
            f"{given}AWS_BEARER_TOKEN_BEDROCK": secrets[0],
            f"{given}ANTHROPIC_CUSTOM_HEADERS": f"X-Key-Team: platform\nX-Key: Bearer {secrets[1]}",
            f"{given}GATEWAY": f"{subscriber.server.url}?api-key={secrets[2]}",
        }
    )
    said = f"For platform: {' '.join(secrets)}"
    subscriber.panel.usual = lambda _: refusal(429, said, type="rate_limit_error")
    fault = (await call(CLAUDE)).fault
    assert (fault.kind, fault.retryable) == ("rate-limit", True)
    assert "For platform: [masked] [masked] [masked]" in fault.message
