"""The ways to read a quote, since a model may wrap it, sign it, number it or leave parts out."""

import re
from typing import Literal, NamedTuple

from council.rules.prompts import neutralise

Form = Literal["new", "old", "signed", "bare"]
"""Of the material: one side of its diffs, or both as shown, with or without leading signs."""

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_ELLIPSIS = re.compile(r"(?m)^(?:#|//) ?(?:\.\.\.|…)$|[\[(]?(?:\.\.\.|…)[\])]?")
_MIN_FRAGMENT = 8  # shorter pieces around an ellipsis would be found anywhere
_NOT_CONTENT = re.compile(
    r"(?m)^(?:```[\w+-]*+|@@++ -\d.*|diff --git .*|index \w++\.\..*"
    r"|--- .*\n\+\+\+ .*|\\ No newline.*)$"
)
_SIGN = re.compile(r"(?m)^[+-]")
_NUMBER = re.compile(r"(?m)^ *+(?:L|[Ll]ine )?\d{1,7}(?: ?[:|→]|\t| (?=[ +-]))")


class QuoteReading(NamedTuple):
    form: Form
    fragments: tuple[str, ...]
    """Squeezed, and to be found in this order."""
    text: str
    signs: str = ""
    """Those of a diff that were taken off its lines."""


def squeeze(text: str) -> str:
    """Without whitespace, so that a quote may be wrapped in any way."""
    text = neutralise(text) if "<" in text else text
    return "".join((text if text.isascii() else text.translate(_TYPOGRAPHY)).split())


def without_signs(line: str) -> str:
    """Those of a diff, a list and a quotation."""
    return line.lstrip().lstrip("+->")


def readings(quote: str) -> list[list[QuoteReading]]:
    """In rounds, each of which takes more liberties than the one before."""
    body = _NOT_CONTENT.sub("", quote).strip("\n")
    inner = body.strip().strip("\"'`\u2018\u2019\u201c\u201d")
    plain = _NUMBER.sub("", inner.replace("\\n", "\n").replace('\\"', '"'))
    bare = "\n".join(map(without_signs, inner.split("\n")))
    rounds = [
        [reading for text in (quote, body, inner) for reading in _of_one_side(text)],
        [
            *(QuoteReading("signed", (squeeze(text),), text) for text in (body, inner)),
            QuoteReading("bare", (squeeze(bare),), bare),
            *_of_one_side(plain),
        ],
        [
            *(_around_gaps(reading) for reading in _of_one_side(inner)),
            _around_gaps(QuoteReading("bare", (), bare)),
        ],
    ]
    seen: set[tuple[Form, tuple[str, ...]]] = set()

    def is_new(reading: QuoteReading) -> bool:
        known = reading[:2] in seen
        seen.add(reading[:2])
        return not known and any(reading.fragments)

    return [fresh for found in rounds if (fresh := list(filter(is_new, found)))]


def _of_one_side(text: str) -> list[QuoteReading]:
    signs, unsigned = set(_SIGN.findall(text)), _SIGN.sub("", text)
    forms: tuple[Form, ...] = ("new", "old")
    return [
        QuoteReading(form, (squeeze(words),), words, taken)
        for words, taken in ((text, ""), (unsigned, "".join(sorted(signs))))
        for form in forms
    ]


def _around_gaps(reading: QuoteReading) -> QuoteReading:
    lines = "\n".join(line.strip() for line in reading.text.split("\n"))
    fragments = tuple(filter(None, map(squeeze, _ELLIPSIS.split(lines))))
    telling = all(len(fragment) >= _MIN_FRAGMENT for fragment in fragments)
    return reading._replace(fragments=fragments if telling else ())
