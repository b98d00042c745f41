"""Makes fixes in a file's text, and leaves every other character as it is."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from council.schemas.tally import Fix

_SLACK_LINES = 5


class Spot(NamedTuple):
    start: int
    """The index of its first line."""
    is_done: bool


class Text:
    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" * text.startswith("\ufeff")
        end = r"(?<!\r)(\r*\n)" if "\n" in text else r"(\r)"  # one try for each run of CRs
        pieces = re.split(end, text.removeprefix(self._mark))
        self._lines, self._ends = pieces[::2], [*pieces[1::2], ""]

    def find(self, fix: Fix) -> Spot | None:
        """Where its lines stand, as they were or as it leaves them. If they have moved, or their
        neighbours have changed, there must be just one place that they can be."""
        forms = [(fix.before, False), (fix.after, True)]
        forms.sort(key=lambda form: -len(form[0]))  # since one may hold the other

        def spots(above: list[str], below: list[str]) -> list[Spot]:
            return [
                Spot(at + len(above), is_done)
                for lines, is_done in forms
                for at in self._starts([*above, *lines, *below])
            ]

        whole, gaps = spots(fix.above, fix.below), self._gaps(fix)
        if here := [spot for spot in whole if spot.start == fix.line - 1]:
            return here[0]
        if whole:
            return whole[0] if len({spot.start for spot in whole} | gaps) == 1 else None
        # What a fix leaves may be the start of lines that someone has changed since.
        is_weak = len(fix.after) <= len(fix.before) and bool(gaps)
        for spot in spots([], []):
            if spot.start == fix.line - 1 and not (spot.is_done and is_weak):
                return spot
        for above, below in (fix.above, []), ([], fix.below):
            anchor = above or below
            if _has_words(anchor) and len(self._starts(anchor)) == 1:
                for spot in spots(above, below):
                    if self._has_some_neighbours(spot, fix) and not (spot.is_done and is_weak):
                        return spot
        return None

    def _gaps(self, fix: Fix) -> set[int]:
        """Where its neighbours stand around some lines, whichever those are."""
        if not (fix.above and fix.below):
            return set()
        ends, most = self._starts(fix.below), max(len(fix.before), len(fix.after)) + _SLACK_LINES
        starts = (at + len(fix.above) for at in self._starts(fix.above))
        return {at for at in starts if any(0 <= end - at <= most for end in ends)}

    def _has_some_neighbours(self, spot: Spot, fix: Fix) -> bool:
        """On each side."""
        there = self.at(spot, fix)
        sides = (fix.above, there.above), (fix.below, there.below)
        return all(not _has_words(was) or _has_words({*was} & {*now}) for was, now in sides)

    def at(self, spot: Spot, fix: Fix) -> Fix:
        """The fix, with the line and the neighbours that it has in this text."""
        span = span_of(spot, fix)
        above = self._lines[max(span.start - len(fix.above), 0) : span.start]
        below = self._lines[span.stop : span.stop + len(fix.below)]
        return fix.model_copy(update={"line": span.start + 1, "above": above, "below": below})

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


def _has_words(lines: Iterable[str]) -> bool:
    return bool(re.search(r"\w", "".join(lines)))
