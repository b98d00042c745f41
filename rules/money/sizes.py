"""How many tokens a prompt is, without a tokenizer."""

import re
from collections.abc import Sequence

from council.schemas.calls import Route
from council.schemas.messages import Image, Message, Text, Tool

_FRAMING_TOKENS = 512  # chat templates, and the instructions that structured output adds
_SMALLEST_WINDOW = 2000
_PIECE = re.compile(r"[^\W\d_]+|\d+|[^\w\s]+")


def size_of(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
    """In bytes, of all that is sent. A signed turn counts whole, since it may hide reasoning."""
    size = sum(len(tool.model_dump_json().encode()) for tool in tools)
    for message in messages:
        for part in [message.original] if message.original else message.parts:
            if type(part) is Text:
                size += len(part.text.encode())
            else:
                weight = part.weight if isinstance(part, Image) else None
                size += weight or len(part.model_dump_json().encode())
    return size


def likely_tokens(size: int) -> int:
    return size // 4


def most_tokens(size: int) -> int:
    """No tokenizer makes more than one token of a byte."""
    return size + _FRAMING_TOKENS


def may_be_cut(size: int, reported_tokens: int) -> bool:
    """Usually not, which spares a count."""
    return 0 < reported_tokens < size / 5


def prompt_was_cut(prompt: str, reported_tokens: int) -> bool:
    """Tokenizers split at least at words, numbers and punctuation; far fewer means a silent cut."""
    if not may_be_cut(len(prompt), reported_tokens):
        return False
    pieces = sum(1 for _ in _PIECE.finditer(prompt))
    return pieces > _SMALLEST_WINDOW and reported_tokens < 0.7 * pieces


def output_cap(route: Route, asked: int | None) -> int:
    """Reasoning uses up the cap, so hosted models get a generous one."""
    own = route.settings.max_output_tokens if route.settings else None
    cap = asked or own or (32_000 if route.hosted or route.cloud else 8192)
    return min(cap, route.max_output or cap)


def cap_within_context(route: Route, cap: int, prompt_size: int) -> int:
    """Some servers count the cap against the context. Too small a rest is theirs to refuse."""
    rest = (route.context or 0) - prompt_size // 3
    return min(cap, rest) if rest >= 1024 else cap
