"""What the provider tests share."""

import asyncio
import json

from council.activities.providers.backend import Progress
from council.activities.providers.gateway import Gateway
from council.activities.providers.hosted import HOSTED
from council.clients.scripted.server import Raw
from council.schemas.calls import CallSettings
from council.schemas.config import ProviderConfig
from council.schemas.messages import Message

KEY = "sk-test-0123456789abcdef"
MODELS = {
    "openai": "openai/gpt-4o",
    "responses": "openai/gpt-5-codex",
    "anthropic": "anthropic/claude-sonnet-4-5",
    "gemini": "google/gemini-2.5-pro",
}
SCHEMA = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}


class Bench:
    """Gateways whose every provider, built-in or added, is the one scripted server."""

    def __init__(self, server):
        self.server = server
        self.gateways = []
        self.configure()

    def configure(self, env=None, name="local", **config):
        settings = {hosted.url_env: self.server.url for hosted in HOSTED.values()}
        settings |= {hosted.key_envs[0]: KEY for hosted in HOSTED.values()}
        added = {name: ProviderConfig(**{"url": self.server.url, **config})}
        self.gateway = Gateway(added, settings | {"COUNCIL_DISCOVER": "0"} | (env or {}))
        self.gateways.append(self.gateway)
        return self.gateway

    @property
    def sent(self):
        return self.server.requests[-1]

    async def ask(self, model, response=None, progress=None, **fields):
        if response is not None:
            self.server.script = lambda _: response
        route = await self.gateway.route(model, validate=False)
        return await self.gateway.call(*call(route, **fields), progress or Progress())


def call(route, prefix="Shared. ", tail="Yours.", messages=None, tools=(), **fields):
    defaults = {"max_output_tokens": 16000, "backstop_seconds": 30, "timeout_seconds": 60}
    settings = CallSettings(route=route, **defaults | fields)
    return messages or [Message.prompt(prefix, tail)], tools, settings


async def negotiate(bench, model, **fields):
    """Ask again as the faults say. Returns what was dropped, and the last reply."""
    dropped = []
    while True:
        reply = await bench.ask(model, reply_schema=SCHEMA, without=frozenset(dropped), **fields)
        if not (reply.fault and reply.fault.kind == "parameter"):
            return dropped, reply
        assert reply.fault.drop not in [None, *dropped]
        dropped.append(reply.fault.drop)


def sse(*frames):
    texts = (frame if isinstance(frame, str) else json.dumps(frame) for frame in frames)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def ended(wire, reason, text="Some text"):
    """A stream with `text` that ends for `reason`."""
    if wire == "openai":
        return Raw(body=sse(delta(content=text), delta(reason)))
    if wire == "responses":
        part = {"type": "response.output_text.delta", "delta": text}
        if reason in (None, "completed", "failed"):
            return Raw(body=sse(part, {"type": f"response.{reason or 'in_progress'}"}))
        why = {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return Raw(body=sse(part, {"type": "response.incomplete", "response": why}))
    if wire == "gemini":
        part = {"candidates": [{"content": {"parts": [{"text": text}]}}]}
        return Raw(body=sse(part, {"candidates": [{"finishReason": reason}]}))
    part = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}
    return Raw(body=sse(part, {"type": "message_delta", "delta": {"stop_reason": reason}}))


def document(value, status=200, headers=None):
    return Raw(status, json.dumps(value).encode(), headers or {})


def error(status, message="No.", headers=None, **fields):
    return document({"error": {"message": message, **fields}}, status, headers)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)
