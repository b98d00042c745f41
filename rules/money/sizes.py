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
    sent: list[str] = [tool.model_dump_json() for tool in tools]
    pictures = 0
    for message in messages:
        if message.original:
            sent.append(message.original.model_dump_json())
        else:
            parts = [p for p in message.parts if not (isinstance(p, Image) and p.weight)]
            sent += [p.text if isinstance(p, Text) else p.model_dump_json() for p in parts]
            pictures += sum(picture.weight or 0 for picture in message.of(Image))
    return pictures + sum(len(text.encode()) for text in sent)


def likely_tokens(size: int) -> int:
    return size // 4


def most_tokens(size: int) -> int:
    """No tokenizer makes more than one token of a byte."""
    return size + _FRAMING_TOKENS


def prompt_was_cut(prompt: str, reported_tokens: int) -> bool:
    """Tokenizers split at least at words, numbers and punctuation; far fewer means a silent cut."""
    if not 0 < reported_tokens < len(prompt) / 5:  # the usual case, which needs no count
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
