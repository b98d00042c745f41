"""Reads a model call as a provider does, and refuses the histories that providers refuse."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from council.clients.scripted.script import Request
from council.clients.scripted.wires import THOUGHT, signature

_GEMINI_CHAT = re.compile(r"/v1beta/models/(.+):streamGenerateContent")
_ANY_SIGNATURE = "skip_thought_signature_validator"
_MOST_CACHE_MARKS = 4


def read_chat(request: Request, body: bytes) -> bool:
    """Fills in `request` from its body. Returns False if its path is no chat endpoint."""
    path = request.path.partition("?")[0]
    gemini = _GEMINI_CHAT.fullmatch(path)
    read = _gemini if gemini else _READERS.get(path.removeprefix("/v1"))
    if not read:
        return False
    request.body = json.loads(body)
    request.model = unquote(gemini[1]) if gemini else request.body["model"]
    read(request, request.body)
    return True


def _openai(request: Request, sent: dict[str, Any]) -> None:
    request.wire = "openai"
    request.max_tokens = sent.get("max_completion_tokens", sent.get("max_tokens"))
    request.schema = sent.get("response_format", {}).get("json_schema", {}).get("schema")
    _require("tools" in sent or "tool_choice" not in sent, "tool_choice needs tools")
    if sent.get("tool_choice") != "none":
        request.tools = [tool["function"]["name"] for tool in sent.get("tools", [])]
    due: list[str] = []
    for turn in sent["messages"]:
        request.prompt += _text(turn["content"] or "")
        if turn["role"] == "tool":
            _require(turn["tool_call_id"] in due, "a tool message must answer a call before it")
            due.remove(turn["tool_call_id"])
            request.results.append(_text(turn["content"]))
            continue
        _require(not due, "tool_calls must be followed by a tool message for each")
        request.turn += turn["role"] == "assistant"
        due = [call["id"] for call in turn.get("tool_calls", [])]
        for call in turn.get("tool_calls", []):
            _require(isinstance(json.loads(call["function"]["arguments"]), dict), "bad arguments")
        if due and "deepseek" in request.model:
            _require("reasoning_content" in turn, "reasoning_content must be passed back")
    _require(not due, "tool_calls must be followed by a tool message for each")


def _anthropic(request: Request, sent: dict[str, Any]) -> None:
    request.wire, request.max_tokens = "anthropic", sent["max_tokens"]
    request.schema = sent.get("output_config", {}).get("format", {}).get("schema")
    if sent.get("tool_choice") != {"type": "none"}:
        request.tools = [tool["name"] for tool in sent.get("tools", [])]
    due: list[str] = []
    marks = 0
    for turn in sent["messages"]:
        content = turn["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        _require(bool(blocks), "a message needs content")
        marks += sum("cache_control" in block for block in blocks)
        results = _of_type(blocks, "tool_result")
        answered = [block["tool_use_id"] for block in results]
        _require(sorted(answered) == sorted(due), "each tool_use needs a tool_result right after")
        _require(blocks[: len(results)] == results, "tool_result blocks must come first")
        request.results += [_text(block["content"]) for block in results]
        request.prompt += "".join(_text(block["content"]) for block in results) + _text(blocks)
        request.turn += turn["role"] == "assistant"
        due = [block["id"] for block in _of_type(blocks, "tool_use")]
        _require(all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in due), "a bad tool id")
        _require("tools" in sent or not due, "tool_use blocks need tools")
        _require(all(b["text"].strip() for b in _of_type(blocks, "text")), "a blank text block")
        for block in _of_type(blocks, "thinking"):
            signed = signature(request.model, block["thinking"])
            _require(block.get("signature") == signed, "invalid signature in a thinking block")
        if any(each.startswith(f"toolu_{THOUGHT}") for each in due):
            _require(blocks[0]["type"] == "thinking", "the turn must start with its thinking")
    _require(not due, "each tool_use needs a tool_result right after")
    _require(marks <= _MOST_CACHE_MARKS, "too many blocks with cache_control")


def _gemini(request: Request, sent: dict[str, Any]) -> None:
    config = sent.get("generationConfig", {})
    request.wire, request.max_tokens = "gemini", config.get("maxOutputTokens")
    request.schema = config.get("responseJsonSchema")
    if sent.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") != "NONE":
        lists = (tool["functionDeclarations"] for tool in sent.get("tools", []))
        request.tools = [each["name"] for declared in lists for each in declared]
    due: list[str] = []
    for turn in sent["contents"]:
        _require(bool(turn["parts"]), "a turn needs parts")
        results = [p["functionResponse"] for p in turn["parts"] if "functionResponse" in p]
        _require([each["name"] for each in results] == due, "each call needs its response")
        request.results += [each["response"]["result"] for each in results]
        request.prompt += "".join(each["response"]["result"] for each in results)
        request.prompt += _text(turn["parts"])
        request.turn += turn["role"] == "model"
        calls = [part for part in turn["parts"] if "functionCall" in part]
        due = [part["functionCall"]["name"] for part in calls]
        if calls:
            valid = (signature(request.model, due[0]), _ANY_SIGNATURE)
            _require(calls[0].get("thoughtSignature") in valid, "a call lacks its signature")
    _require(not due, "each call needs its response")


_READERS = {"/chat/completions": _openai, "/messages": _anthropic}


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _of_type(blocks: Iterable[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
    return [block for block in blocks if block["type"] == kind]


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
