"""Writes a reply in each wire format. It shares no code with the client that it tests."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from council.clients.scripted.script import Answer, Request

_PIECES = 6
THOUGHT = "thought"
"""In the id of a call that followed reasoning, so that a request that omits it can be refused."""


@dataclass(frozen=True)
class Frames:
    opening: bytes
    deltas: list[bytes]
    closing: bytes


def signature(model: str, text: str) -> str:
    return sha256(f"{model} {text}".encode(errors="replace")).hexdigest()[:16]


def model_list(wire: str, models: Mapping[str, Mapping[str, Any]]) -> bytes:
    if wire == "gemini":
        named = [{"name": f"models/{name}", **extra} for name, extra in models.items()]
        return json.dumps({"models": named}).encode()
    data = [{"id": name, **extra} for name, extra in models.items()]
    return json.dumps({"object": "list", "data": data, "has_more": False}).encode()


def frames(request: Request, answer: Answer) -> Frames:
    write = _WRITERS[request.wire]
    read, written = answer.input_tokens, answer.output_tokens
    read = _tokens(request.prompt) if read is None else read
    said = answer.reasoning + answer.text + "".join(call[2] for call in _calls(request, answer))
    written = _tokens(said) if written is None else written
    return write(request, answer, read, written, min(written, _tokens(answer.reasoning)))


def _openai(request: Request, answer: Answer, read: int, written: int, thought: int) -> Frames:
    model = request.model

    def chunk(delta: dict[str, Any], finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return _data({"object": "chat.completion.chunk", "model": model, "choices": [choice]})

    usage: dict[str, Any] = {
        "prompt_tokens": read,
        "completion_tokens": written,
        "completion_tokens_details": {"reasoning_tokens": thought},
    }
    if answer.cost is not None:
        usage["cost"] = answer.cost
    fragments: list[dict[str, Any]] = []
    for index, (call_id, name, arguments) in enumerate(_calls(request, answer)):
        fragments.append({"index": index, "id": f"call_{call_id}", "function": {"name": name}})
        fragments += [{"index": index, "function": {"arguments": p}} for p in _pieces(arguments)]
    return Frames(
        chunk({"role": "assistant", "content": ""}),
        [chunk({"reasoning": piece}) for piece in _pieces(answer.reasoning)]
        + [chunk({"content": piece}) for piece in _pieces(answer.text)]
        + [chunk({"tool_calls": [fragment]}) for fragment in fragments],
        chunk({}, "length" if answer.cut else "tool_calls" if answer.calls else "stop")
        + (_data({"model": model, "choices": [], "usage": usage}) if answer.usage else b"")
        + b"data: [DONE]\n\n",
    )


def _responses(request: Request, answer: Answer, read: int, written: int, thought: int) -> Frames:
    items = _output(request, answer)
    deltas: list[bytes] = []
    for index, (item, kind, text) in enumerate(items):
        place = {"output_index": index, "item_id": item["id"]}
        pieces = _pieces(text) or [""]
        block = [_event(f"response.{kind}.delta", delta=piece, **place) for piece in pieces]
        begun: dict[str, Any] = {k: item[k] for k in ("id", "type", "role", "phase") if k in item}
        begun.update({key: [] for key in ("content", "summary") if key in item})
        block[0] = _event("response.output_item.added", output_index=index, item=begun) + block[0]
        block[-1] += _event("response.output_item.done", output_index=index, item=item)
        deltas += block
    response = {"id": "resp_1", "object": "response", "model": request.model, "error": None}
    status = "incomplete" if answer.cut else "completed"
    usage: dict[str, Any] = {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
        "output_tokens_details": {"reasoning_tokens": thought},
    }
    if answer.cost is not None:
        usage["cost"] = answer.cost
    ending = {
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if answer.cut else None,
        "output": [item for item, _, _ in items],
        "usage": usage if answer.usage else None,
    }
    return Frames(
        _event("response.created", response=response | {"status": "in_progress"}),
        deltas,
        _event(f"response.{status}", response=response | ending),
    )


def _output(request: Request, answer: Answer) -> list[tuple[dict[str, Any], str, str]]:
    """Lists a response's finished items, each with the kind and the text of its deltas."""
    mark = f"{THOUGHT if answer.reasoning else 'plain'}{request.turn}"
    items: list[tuple[dict[str, Any], str, str]] = []
    item: dict[str, Any]
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        item = {"id": f"rs_{mark}", "type": "reasoning", "summary": summary}
        if "reasoning.encrypted_content" in request.body.get("include", []):
            item["encrypted_content"] = signature(request.model, answer.reasoning)
        items.append((item, "reasoning_summary_text", answer.reasoning))
    if answer.text:
        item = {"id": f"msg_{mark}", "type": "message", "role": "assistant"}
        item["phase"] = "commentary" if answer.calls else "final_answer"
        item["content"] = [{"type": "output_text", "text": answer.text, "annotations": []}]
        items.append((item, "output_text", answer.text))
    for call_id, name, arguments in _calls(request, answer):
        item = {"id": f"fc_{call_id}", "type": "function_call", "call_id": f"call_{call_id}"}
        item |= {"name": name, "arguments": arguments}
        if "." in name and name in request.tools:
            item["namespace"], _, item["name"] = name.rpartition(".")
        items.append((item, "function_call_arguments", arguments))
    return [(item | {"status": "completed"}, kind, text) for item, kind, text in items]


def _anthropic(request: Request, answer: Answer, read: int, written: int, thought: int) -> Frames:
    model = request.model

    def usage(**counts: int) -> dict[str, Any]:
        return {"usage": counts} if answer.usage else {}

    deltas: list[bytes] = []
    blocks: list[tuple[dict[str, Any], str, str, str]] = [
        ({"type": kind, kind: ""}, kind, kind, text)
        for kind, text in (("thinking", answer.reasoning), ("text", answer.text))
        if text
    ]
    for call_id, name, arguments in _calls(request, answer):
        use = {"type": "tool_use", "id": f"toolu_{call_id}", "name": name, "input": {}}
        blocks.append((use, "input_json", "partial_json", arguments))
    for index, (opening, kind, key, text) in enumerate(blocks):
        changes = [{"type": f"{kind}_delta", key: piece} for piece in _pieces(text) or [""]]
        block = [_event("content_block_delta", index=index, delta=change) for change in changes]
        block[0] = _event("content_block_start", index=index, content_block=opening) + block[0]
        if kind == "thinking":
            signed = {"type": "signature_delta", "signature": signature(model, text)}
            block[-1] += _event("content_block_delta", index=index, delta=signed)
        block[-1] += _event("content_block_stop", index=index)
        deltas += block
    message = {"role": "assistant", "model": model, **usage(input_tokens=read, output_tokens=1)}
    message["id"] = f"msg_{request.turn}"  # clients join the turns that share one
    stop = {
        "stop_reason": "max_tokens" if answer.cut else "tool_use" if answer.calls else "end_turn"
    }
    return Frames(
        _event("message_start", message=message),
        deltas,
        _event("message_delta", delta=stop, **usage(output_tokens=written))
        + _event("message_stop"),
    )


def _gemini(request: Request, answer: Answer, read: int, written: int, thought: int) -> Frames:
    model = request.model

    def chunk(part: dict[str, Any]) -> bytes:
        candidate = {"content": {"role": "model", "parts": [part]}}
        return _data({"candidates": [candidate], "modelVersion": model})

    last: dict[str, Any] = {
        "candidates": [{"finishReason": "MAX_TOKENS" if answer.cut else "STOP"}],
        "modelVersion": model,
    }
    if answer.usage:
        last["usageMetadata"] = {
            "promptTokenCount": read,
            "candidatesTokenCount": written - thought,
            "thoughtsTokenCount": thought,
        }
    calls: list[dict[str, Any]] = [
        {"functionCall": {"name": name, "args": {} if isinstance(arguments, str) else arguments}}
        for name, arguments in answer.calls
    ]
    if calls:
        calls[0]["thoughtSignature"] = signature(model, answer.calls[0][0])
    return Frames(
        b"",
        [chunk({"text": piece, "thought": True}) for piece in _pieces(answer.reasoning)]
        + [chunk({"text": piece}) for piece in _pieces(answer.text)]
        + [chunk(call) for call in calls],
        _data(last),
    )


_WRITERS = {"openai": _openai, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}


def _calls(request: Request, answer: Answer) -> list[tuple[str, str, str]]:
    """Each call's id, name and written arguments."""
    mark = THOUGHT if answer.reasoning else "plain"
    return [
        (f"{mark}{request.turn}x{n}", name, given if isinstance(given, str) else json.dumps(given))
        for n, (name, given) in enumerate(answer.calls)
    ]


def _tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // 4)


def _pieces(text: str) -> list[str]:
    size = -(-len(text) // _PIECES) or 1
    return [text[start : start + size] for start in range(0, len(text), size)]


def _event(name: str, **fields: Any) -> bytes:
    return f"event: {name}\n".encode() + _data({"type": name, **fields})


def _data(value: dict[str, Any]) -> bytes:
    # A lone surrogate leaves as its JSON escape.
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")
