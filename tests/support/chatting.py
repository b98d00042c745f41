"""A chat through a pipe, with a model that repeats the last line."""

import io
import re
import sys
from unittest.mock import patch

from tests.support.panel import usual


def said(call):
    """The person's last line, which is not the last message while tools are in use."""
    for message in reversed(call.body.get("messages") or call.body["contents"]):
        parts = message.get("content") or message.get("parts") or ""
        text = parts if isinstance(parts, str) else "".join(p.get("text", "") for p in parts)
        if message["role"] == "user" and text.strip():
            return text.strip().rpartition("\n")[2]


def echo(call, or_usual=False):
    is_council = or_usual and "# Your job" in call.prompt and not said(call).endswith("?")
    return usual(call) if is_council else f"Re: {said(call)}"


def chat(world, lines, *flags):
    piped = io.TextIOWrapper(io.BytesIO("".join(f"{line}\n" for line in lines).encode()))
    with patch.object(sys, "stdin", piped):
        return world.cli("chat", *flags)


def chat_id(result):
    return re.search(r"council chat (\w+)", result.err)[1]
