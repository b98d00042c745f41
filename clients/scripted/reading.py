"""Reads a model call as a provider does, and refuses the histories that providers refuse."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from council.clients.scripted.script import Request
from council.clients.scripted.wires import THOUGHT, signature

_GEMINI_CHAT = re.compile(r"/v1beta/models/(.+):streamGenerateContent")
_ANY_SIGNATURE = "skip_thought_signature_validator"
_MOST_CACHE_MARKS = 4
_RESPONSES_ONLY = re.compile(r"(gpt-[\d.]+|o\d)-(pro|codex)\b")
_NO_TOOLS_ON_CHAT = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_RESPONSES_FIELDS = {
    *("model", "input", "instructions", "stream", "store", "include", "max_output_tokens"),
    *("reasoning", "text", "tools", "tool_choice", "prompt_cache_key", "prompt_cache_options"),
    *("previous_response_id", "temperature"),
}
_CODEX_FIELDS = {"parallel_tool_calls", "client_metadata", "stream_options"}
_PART_TYPES = {
    "user": ("input_text", "input_image"),
    "developer": ("input_text",),
    "assistant": ("output_text", "refusal"),
}
_LONGEST_CALL_ID = 64
_SMALLEST_CAP = 16


@dataclass
class Refusal(Exception):
    """An error whose status and words are the provider's own, since clients act on them."""

    status: int
    message: str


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
    request.prompt = "".join(request.texts)
    return True


def _openai(request: Request, sent: dict[str, Any]) -> None:
    request.wire = "openai"
    _refuse_what_needs_responses(request.model, sent)
    request.max_tokens = sent.get("max_completion_tokens", sent.get("max_tokens"))
    request.schema = sent.get("response_format", {}).get("json_schema", {}).get("schema")
    _require("tools" in sent or "tool_choice" not in sent, "tool_choice needs tools")
    if sent.get("tool_choice") != "none":
        request.tools = [tool["function"]["name"] for tool in sent.get("tools", [])]
    due: list[str] = []
    for turn in sent["messages"]:
        request.texts.append(_text(turn["content"] or ""))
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


def _refuse_what_needs_responses(model: str, sent: dict[str, Any]) -> None:
    if _RESPONSES_ONLY.match(model):
        words = "This model is only supported in v1/responses and not in v1/chat/completions."
        raise Refusal(404, words)
    if (
        _NO_TOOLS_ON_CHAT.match(model)
        and "tools" in sent
        and sent.get("reasoning_effort") != "none"
    ):
        raise Refusal(
            400,
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
        )


def _responses(request: Request, sent: dict[str, Any]) -> None:
    request.wire, request.max_tokens = "responses", sent.get("max_output_tokens")
    request.schema = sent.get("text", {}).get("format", {}).get("schema")
    is_codex = "originator" in request.headers
    unknown = sent.keys() - _RESPONSES_FIELDS - (_CODEX_FIELDS if is_codex else set())
    _require(not unknown, f"unknown: {unknown}")
    _require(sent.get("max_output_tokens", _SMALLEST_CAP) >= _SMALLEST_CAP, "the cap is too low")
    _require("previous_response_id" not in sent, "the previous response was not found")
    _require("tools" in sent or "tool_choice" not in sent or is_codex, "tool_choice needs tools")
    if sent.get("tool_choice") != "none":
        request.tools = _tool_names(sent.get("tools", []))
    items = sent["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    due: list[str] = []
    kinds: list[str] = []  # of the model's turn so far
    for item in items:
        kind = item.get("type", "message")
        if kind in ("additional_tools", "configuration_update"):
            request.tools += _tool_names(item.get("tools", []))
            continue
        if kind == "function_call_output" or item.get("role") in ("user", "developer"):
            _require(kinds[-1:] != ["reasoning"], "a reasoning item lacks its following item")
            kinds = []
        else:
            request.turn += not kinds
            kinds.append(kind)
            tied = THOUGHT in item.get("id", "")
            _require("reasoning" in kinds or not tied, "an item lacks its reasoning item")
        _response_item(request, item, due)
    _require(kinds[-1:] != ["reasoning"], "a reasoning item lacks its following item")
    _require(not due, "no output was found for a call")


def _tool_names(tools: list[dict[str, Any]]) -> list[str]:
    """One in a namespace is `namespace.name`, and a built-in one goes by its type."""
    names = []
    for tool in tools:
        if tool.get("type") == "namespace":
            names += [f"{tool['name']}.{name}" for name in _tool_names(tool["tools"])]
        else:
            names.append(tool["name"] if tool["type"] == "function" else tool["type"])
    return names


def _response_item(request: Request, item: dict[str, Any], due: list[str]) -> None:
    match item.get("type", "message"):
        case "message":
            _require("type" in item or item["role"] == "user", "llama.cpp needs the item's type")
            parts = [] if isinstance(item["content"], str) else item["content"]
            _require(all(p["type"] in _PART_TYPES[item["role"]] for p in parts), "a bad part type")
            request.texts.append(_text(item["content"]))
        case "function_call":
            _require(0 < len(item["call_id"]) <= _LONGEST_CALL_ID, "a bad call_id")
            _require(isinstance(json.loads(item["arguments"]), dict), "bad arguments")
            due.append(item["call_id"])
        case "function_call_output":
            _require(item["call_id"] in due, "no call was found for an output")
            due.remove(item["call_id"])
            request.results.append(_text(item["output"]))
            request.texts.append(_text(item["output"]))
        case "reasoning" if item.get("encrypted_content"):
            _require("status" not in item, "unknown parameter: status")
            signed = signature(request.model, _text(item["summary"]))
            if item["encrypted_content"] != signed:
                raise Refusal(400, "The encrypted content could not be verified.")
        case "reasoning" | "item_reference":
            if request.body.get("store") is False:
                words = "Items are not persisted when `store` is set to false."
                raise Refusal(404, f"Item with id '{item['id']}' not found. {words}")
        case kind:
            raise ValueError(f"no such item: {kind}")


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
        request.texts.append("".join(_text(block["content"]) for block in results) + _text(blocks))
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
        request.texts.append("".join(each["response"]["result"] for each in results))
        request.texts.append(_text(turn["parts"]))
        request.turn += turn["role"] == "model"
        calls = [part for part in turn["parts"] if "functionCall" in part]
        due = [part["functionCall"]["name"] for part in calls]
        if calls:
            valid = (signature(request.model, due[0]), _ANY_SIGNATURE)
            _require(calls[0].get("thoughtSignature") in valid, "a call lacks its signature")
    _require(not due, "each call needs its response")


_READERS = {"/chat/completions": _openai, "/responses": _responses, "/messages": _anthropic}


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise ValueError(complaint)


def _of_type(blocks: Iterable[dict[str, Any]], kind: str) -> list[dict[str, Any]]:
    return [block for block in blocks if block["type"] == kind]


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
