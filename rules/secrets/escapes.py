"""Terminal escapes, and other marks that can stand beside or inside a word without being in it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

_PARAMETERS = r"[0-?]{0,64}+(?:(?<=\d) |[!-/]{0,2}+)[@-~]"
_END = r"(?:\x07|\x1b\\|\x9c)"
# Of a sequence that carries text, such as a window's title, only the frame goes: else any code
# could be hidden from its reviewers by wrapping it in one. A link's plain address does go.
ESCAPE = re.compile(
    rf"(?:\x1b\[|\x9b){_PARAMETERS}"
    rf"|\x1b\](?:8;[\w=:-]*+;|7;)(?:\w++://[\w.~:/?#@=%+,-]*+)?{_END}"
    rf"|\x1b\](?:133|633);[A-D](?:;\d++)?{_END}"
    r"|\x1b\](?:\d{1,4};)?|\x1b[()*+][0-9A-Z]|\x1b[78=>DEMNOPX\\^_c]|[\x0e\x0f]"
)
_NOISE = "|".join(
    (
        ESCAPE.pattern,
        # As JSON, source code, `cat -v`, `less` and our own `printable` spell a colour.
        r"(?:\\u001[bB]|\\x1[bB]|\\0?33|\\[eE]|\^\[|ESC|[\u241b\ufffd])\[[0-9;:]{0,64}+[mK]",
        r"[^\n]\x08",  # bold and underline, as `man` types them
        r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufffd]",
    )
)
_MAYBE_NOISE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufffd]"
    r"|(?:1[bB]|33|\\[eE]|\^\[|ESC|"
    "\u241b"
    r")\[[0-9;:]{0,64}[mK]"
)
ANY_MARK = rf"{_MAYBE_NOISE.pattern}|\[-.*-\]|\{{\+.*\+\}}"
"""A text that this does not match has one view."""
# Git escapes nothing. A span may end in a bracket, and `[-1]` may stand inside one or before one.
_INDEX = r"\[-[^\[\]\n]{0,80}+(?<!-)\]"
_NO_MARK = r"(?!\[-(?!\])|-\])[^\n]"
REMOVED_WORDS = rf"(?:(?!{_INDEX})\[-(?>{_INDEX}|{_NO_MARK})*+|\[-(?>{_NO_MARK})*+)-\]"
ADDED_WORDS = r"\{\+(?>(?!\{\+(?!\})|\+\})[^\n])*+\+\}"
_CHANGED_WORDS = re.compile(f"{REMOVED_WORDS}|{ADDED_WORDS}")


def strip_escapes(text: str) -> str:
    """No line is joined or lost."""
    return ESCAPE.sub("", text) if any(mark in text for mark in "\x1b\x9b\x0e\x0f") else text


class View(NamedTuple):
    """A text with some spans taken out."""

    text: str
    starts: list[int]
    """Where each kept piece starts, in this text."""
    origins: list[int]
    """The same, in the original."""

    def origin(self, at: int) -> int:
        piece = bisect_right(self.starts, at) - 1
        return self.origins[piece] + at - self.starts[piece]


def views(text: str) -> Iterator[View]:
    """The text, then each way to read past its marks: one may end a word, or split it."""
    yield View(text, [0], [0])
    noise = [_NOISE] if _MAYBE_NOISE.search(text) else []
    if _CHANGED_WORDS.search(text):  # a word diff holds two texts
        sides = [[*noise, REMOVED_WORDS, r"\{\+|\+\}"], [*noise, ADDED_WORDS, r"\[-|-\]"]]
    else:
        sides = [noise] if noise else []
    for side in sides:
        yield _without(text, re.compile("|".join(side)))
    if noise:
        yield View(re.sub(_NOISE, lambda mark: " " * len(mark[0]), text), [0], [0])


def _without(text: str, marks: re.Pattern[str]) -> View:
    pieces, starts, origins = [], [0], [0]
    for mark in marks.finditer(text):
        pieces.append(text[origins[-1] : mark.start()])
        starts.append(starts[-1] + len(pieces[-1]))
        origins.append(mark.end())
    return View("".join([*pieces, text[origins[-1] :]]), starts, origins)
