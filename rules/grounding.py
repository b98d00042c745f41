"""Looking a finding's quote up in the material, with no model call."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby

from council.rules.diffs import Line, numbered_lines
from council.rules.prompts import neutralise
from council.schemas.requests import Material
from council.schemas.tally import Grounding

_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")
_MIN_FRAGMENT = 8  # shorter pieces around an ellipsis would be found anywhere


def _squeeze(text: str) -> str:
    text = neutralise(text)
    return "".join((text if text.isascii() else text.translate(_TYPOGRAPHY)).split())


def _unmark(text: str) -> str:
    return text.lstrip().lstrip("+-")


@dataclass
class _View:
    """Lines run together without whitespace, so that a quote may be wrapped in any way."""

    lines: list[Line]
    unmarked: bool

    @cached_property
    def index(self) -> tuple[str, list[int]]:
        pieces = [_squeeze(_unmark(x.text) if self.unmarked else x.text) for x in self.lines]
        return "".join(pieces), list(accumulate(map(len, pieces)))

    def find(self, fragments: list[str]) -> Grounding | None:
        text, ends = self.index
        start, end = None, 0
        for fragment in fragments:
            if (at := text.find(fragment, end)) < 0:
                return None
            start, end = at if start is None else start, at + len(fragment)
        first, last = (self.lines[bisect_right(ends, at)] for at in (start or 0, end - 1))
        return Grounding(
            found=True,
            file=first.file,
            line=first.number,
            end_line=max(first.number, last.number),
            side="old" if first.side == "-" else None,
        )


class Grounder:
    def __init__(self, material: Material) -> None:
        self._views: list[_View] = []
        for file in material.files:
            for _, group in groupby(numbered_lines(file.name, file.text), lambda line: line.file):
                lines = list(group)
                self._views += [_View(lines, unmarked=False), _View(lines, unmarked=True)]
                if any(line.side for line in lines):  # a quote may follow one side of a diff
                    self._views += [
                        _View([line for line in lines if line.side != other], unmarked=True)
                        for other in "-+"
                    ]
        self._views = [view for view in self._views if view.lines]

    def ground(self, quote: str, location: str = "") -> Grounding:
        """Where the quote first stands, preferring a file that `location` names."""
        views = sorted(self._views, key=lambda view: view.lines[0].file not in location)
        for fragments in _readings(quote):
            for view in views:
                if found := view.find(fragments):
                    return found
        return Grounding(found=False)


def _readings(quote: str) -> Iterator[list[str]]:
    """The quote as given; then without diff markers or quotation marks; then around its gaps."""
    unmarked = _squeeze("\n".join(map(_unmark, quote.split("\n"))))
    bare = unmarked.strip("\"'`")
    for whole in dict.fromkeys([_squeeze(quote), unmarked, bare]):
        if whole:
            yield [whole]
    fragments = [fragment for fragment in _ELLIPSIS.split(bare) if fragment]
    if fragments and fragments != [bare] and min(map(len, fragments)) >= _MIN_FRAGMENT:
        yield fragments
