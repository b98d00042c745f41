"""Makes fixes in a file's text, and leaves every other character as it is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from council.schemas.tally import Fix


class Spot(NamedTuple):
    start: int
    """The index of its first line."""
    is_done: bool


class Text:
    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" * text.startswith("\ufeff")
        pieces = re.split(r"(\r*\n)" if "\n" in text else r"(\r)", text.removeprefix(self._mark))
        self._lines, self._ends = pieces[::2], [*pieces[1::2], ""]

    def find(self, fix: Fix) -> Spot | None:
        """Where its lines stand, as they were or as it leaves them. If they have moved, or their
        neighbours have changed, there must be just one place that they can be."""
        forms = [(fix.before, False), (fix.after, True)]
        forms.sort(key=lambda form: -len(form[0]))  # since one may hold the other
        for above, below in (fix.above, fix.below), (fix.above, []), ([], fix.below), ([], []):
            is_whole = (above, below) == (fix.above, fix.below)
            for lines, is_done in forms:
                starts = [at + len(above) for at in self._starts([*above, *lines, *below])]
                if fix.line - 1 in starts:
                    return Spot(fix.line - 1, is_done)
                if len(starts) == 1 and (is_whole or re.search(r"\w", "".join([*above, *below]))):
                    return Spot(starts[0], is_done)
        return None

    def _starts(self, wanted: list[str]) -> list[int]:
        lines, first = self._lines, wanted[0]
        return [
            at
            for at, line in enumerate(lines)
            if line == first and lines[at : at + len(wanted)] == wanted
        ]

    def edited(self, edits: Sequence[tuple[Spot, Fix]]) -> str:
        lines, ends = list(self._lines), list(self._ends)
        for spot, fix in sorted(edits, key=lambda edit: edit[0], reverse=True):
            if not spot.is_done:
                span = slice(spot.start, spot.start + len(fix.before))
                usual = ends[spot.start] or ends[0] or "\n"
                ends[span] = [*[usual] * (len(fix.after) - 1), ends[span][-1]]
                lines[span] = fix.after
        return self._mark + "".join(line + end for line, end in zip(lines, ends, strict=True))


def span_of(spot: Spot, fix: Fix) -> range:
    return range(spot.start, spot.start + len(fix.after if spot.is_done else fix.before))
