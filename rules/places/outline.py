"""Where functions, classes and sections begin and end, as far as indentation tells."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from council.rules.places.diffs import SCOPE_SEPARATOR, Line

_DEFINITION = re.compile(
    r"""(?:[a-z]++(?:\(\w++\))?\ ){0,4}?
        (?: (?:def|class|func|function\*?|fn|fun|sub|struct|interface|impl|trait|enum|module|type)
            \ (?:\([^)]{0,80}+\)\ |self\.)?(\w++)
          | (?:[\w$]++\.){0,4}(\w++)\ ?[:=]\ ?(?:async\ )?(?:function\b|\([^)]{0,200}+\)\ ?=>)
          | (?!(?:if|else|for|while|switch|catch|return|try|do|with|new|go|defer)\b)
            (?:[\w<>\[\],:*&]++\ ){0,5}[*&]?(?:\w++::)?
            (\w++)\([^;'"]{0,200}\)[\w\ :<>,]{0,60}+\{$ )""",
    re.VERBOSE,
)
_HEADING = re.compile(r"(#{1,6}) ++(?:[\d.]++ ++)?(.{3,80})")
_CODE_FILE = re.compile(r"\.(?!(?:md|markdown|mdx|txt|docx|pdf)$)\w{1,5}$", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_LONGEST_NAME = 12
"""In words."""


class Part(NamedTuple):
    """Its lines, by their index."""

    start: int
    end: int
    defined: bool
    """It is code, and its first line defines it."""


class Outline:
    def __init__(self, lines: Sequence[Line], stretches: Sequence[range]) -> None:
        """No part reaches beyond its stretch."""
        self._parts: dict[str, list[Part]] = defaultdict(list)
        for stretch in stretches:
            for name, part in _parts(lines, stretch):
                self._parts[name].append(part)

    def named_in(self, text: str) -> list[list[Part]]:
        """For each name that the text holds, the parts that go by it, in order."""
        words = _WORD.findall(text.lower())
        names = (
            " ".join(words[start:end])
            for start in range(len(words))
            for end in range(start + 1, min(len(words), start + _LONGEST_NAME) + 1)
        )
        return [sorted(self._parts[name]) for name in dict.fromkeys(names) if name in self._parts]


def _parts(lines: Sequence[Line], stretch: range) -> Iterator[tuple[str, Part]]:
    is_prose, hunk = not _CODE_FILE.search(lines[stretch.start].file), None
    opened: list[tuple[int, str, int, bool]] = []

    def close(depth: int, end: int) -> Iterator[tuple[str, Part]]:
        while opened and opened[-1][0] >= depth:
            _, name, start, defined = opened.pop()
            yield name, Part(start, end, defined)

    for at in stretch:
        line = lines[at]
        if line.hunk and line.hunk is not hunk:
            yield from close(-99, at)
            hunk = line.hunk
            scopes = (_opening(scope, is_prose) for scope in hunk.heading.split(SCOPE_SEPARATOR))
            opened += [(depth, name, at, False) for depth, name in scopes if name]
        depth, name = _opening(line.content, is_prose)
        # A removed definition is most often followed by its new form, and a `)` ends no body.
        if name or (line.content.strip()[:1] not in ")]{#/" and line.side != "-"):
            yield from close(depth, at)
        if name:
            opened.append((depth, name, at, depth >= 0))
    yield from close(-99, stretch.stop)


def _opening(line: str, is_prose: bool) -> tuple[int, str]:
    """Its depth, below zero for a heading, and the name of what it opens."""
    if is_prose and (heading := _HEADING.match(line)):
        return len(heading[1]) - 7, " ".join(_WORD.findall(heading[2].lower()))
    words = line.lstrip()
    found = _DEFINITION.match(words[:300].rstrip())
    return len(line) - len(words), found[found.lastindex or 0].lower() if found else ""
