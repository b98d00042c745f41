"""Finds the JSON in a reply."""

import json
import re
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from council.schemas.limits import MAX_JSON_DEPTH

# Each failed try can cost the reply's length, so trying only the last few keeps parsing linear.
_MAX_TRIES = 16
# These end in the brace, and open with a plain character, which a search finds many times faster.
_FENCED = re.compile(r"```[ \t]*+(?i:json[c5]?)?\s*+\{")
_LINE_START = re.compile(r"\{(?<![^\n]\{)")
_STRING = r'"(?>[^"\\]++|\\.)*+"?'
_TOKEN = re.compile(rf"{_STRING}|[{{}}\[\]]|,(?=\s*+[}}\]])", re.DOTALL)
_FIRST_KEY = re.compile(r"\{\s*+[\"']?([\w -]{1,64}+)[\"']?\s*+:")
_BEGINNING = re.compile(r'\{\s*+(?:"\w*+"?\s*+)?')
_DECORATION = re.compile(r"[\W_]")
_LEAD_CHARS = 80
_OPENER_BEFORE = re.compile(r"```[ \t]*(?:json[c5]?)?\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    data: dict[str, Any]
    prose: str
    """The reply without the block."""


@dataclass(frozen=True)
class _Object:
    start: int
    end: int
    """`start` again, if it never closes."""
    data: dict[str, Any] | None
    error: str = ""


def plain_key(key: str) -> str:
    return (key if key.isalnum() else _DECORATION.sub("", key)).casefold()


def find_block(text: str, keys: Collection[str]) -> Block | str:
    """The reply's last answer, which is a JSON object with one of `keys`, or why there is none.

    An earlier one is a draft or a quotation, so it never stands in for a last one that is broken.
    """
    found, errors = _last_answer(text, keys)
    if found is None:
        return errors[0] if errors else f"there is no JSON object with the keys {', '.join(keys)}"
    if found.data is None:
        return found.error
    after = text[found.end :].lstrip().removeprefix("```")
    return Block(found.data, f"{_before(text, found.start)}\n\n{after.strip()}".strip())


def _last_answer(text: str, keys: Collection[str]) -> tuple[_Object | None, list[str]]:
    """With the errors of the objects that did not parse, the last first."""
    wanted, errors = {plain_key(key) for key in keys}, list[str]()
    fenced, bare = _starts(text, keys)
    best: _Object | None = None
    for start in sorted([*fenced, *bare]):
        if best and best.data is not None and start < best.end:
            continue  # a part of that one
        found = _object_at(text, start)
        if found.data is None:
            errors.insert(0, found.error)
            first = _FIRST_KEY.match(text, start)
            names = [first[1]] if first else []
            cut_short = start in fenced and _BEGINNING.fullmatch(text, start)
        else:
            names, cut_short = list(found.data), None
        if not (cut_short or wanted & set(map(plain_key, names))):
            continue
        if best is None or start in fenced or _is_put_forward(text, found, best):
            best = found
    return best, errors


def _is_put_forward(text: str, found: _Object, earlier: _Object) -> bool:
    """Whether an object with no fence is an answer, and not a remark about the earlier one."""
    lead = text[max(0, found.start - _LEAD_CHARS) : found.start].rstrip(" \t*")
    stands_apart = lead.endswith(("\n", ":", ">"))
    if found.data is None:
        return stands_apart
    if not text[found.end :].strip():
        return True
    if earlier.data is None:
        return found.start >= earlier.end
    # In mid-sentence, a model says what it would have written: a part, or an empty answer.
    lists = [value for value in found.data.values() if isinstance(value, list)]
    return stands_apart or (len(found.data) >= len(earlier.data) and (any(lists) or not lists))


def _object_at(text: str, start: int) -> _Object:
    end = start
    try:
        source, end = _cut_out(text, start)
        return _Object(start, end, json.loads(source, strict=False))
    except ValueError as error:
        return _Object(start, end, None, f"the JSON is not valid: {error}")


def _before(text: str, start: int) -> str:
    before = text[:start].rstrip()
    return (before[:-16] + _OPENER_BEFORE.sub("", before[-16:])).strip()


def partial_block(text: str, keys: Collection[str]) -> Block | None:
    """What is whole of a block that was cut off. A string that was left open is dropped."""
    if found := _last_answer(text, keys)[0]:
        with suppress(ValueError):
            data = from_json(text[found.start :].encode(errors="replace"), allow_partial=True)
            if data.keys() & set(keys):
                return Block(data, _before(text, found.start))
    return None


def _starts(text: str, keys: Collection[str]) -> tuple[set[int], set[int]]:
    """Where an object may start, after a fence and bare."""

    def last(pattern: re.Pattern[str]) -> set[int]:
        return {found.end() - 1 for found in deque(pattern.finditer(text), maxlen=_MAX_TRIES)}

    keyed = re.compile(rf'\{{(?=\s*+"(?i:{"|".join(map(re.escape, keys))})")')
    fenced, bare = last(_FENCED), last(keyed) | last(_LINE_START)
    return fenced, bare - fenced


def _cut_out(text: str, start: int) -> tuple[str, int]:
    """The balanced object at `start` without its trailing commas, and where it ends."""
    pieces, kept_from, depth = [], start, 0
    for token in _TOKEN.finditer(text, start):
        mark = text[token.start()]
        if mark == ",":
            pieces.append(text[kept_from : token.start()])
            kept_from = token.end()
        elif mark in "{[":
            depth += 1
            if depth > MAX_JSON_DEPTH:
                raise ValueError(f"it is nested more than {MAX_JSON_DEPTH} deep")
        elif mark in "}]":
            depth -= 1
            if not depth:
                return "".join([*pieces, text[kept_from : token.end()]]), token.end()
    raise ValueError("an object, list or string is never closed")
