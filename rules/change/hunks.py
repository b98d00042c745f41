"""A piece's hunks as lists of lines. A whole file is one hunk that adds them all."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from council.rules.change.pieces import Piece
from council.rules.places.diffs import numbered_lines


class Hunk(NamedTuple):
    old_start: int
    new_start: int
    rows: list[str]
    """Each opens with its sign."""
    heading: str = ""

    @property
    def old(self) -> list[str]:
        return [row[1:] for row in self.rows if row[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [row[1:] for row in self.rows if row[0] != "-"]

    @property
    def text(self) -> str:
        old, new = len(self.old), len(self.new)  # an empty range names the line before it
        old_start, new_start = self.old_start - (not old), self.new_start - (not new)
        numbers = f"-{max(old_start, 0)},{old} +{max(new_start, 0)},{new}"
        return "\n".join([f"@@ {numbers} @@ {self.heading}".rstrip(), *self.rows, ""])


def hunks_of(piece: Piece) -> Iterator[Hunk]:
    if not piece.diff:
        yield Hunk(1, 1, [f"+{line}" for line in piece.text.removesuffix("\n").split("\n")])
        return
    numbered = numbered_lines(piece.diff, piece.text.removesuffix("\n"))
    for hunk, group in groupby(numbered, lambda line: line.hunk):
        if hunk:
            lines = list(group)
            rows = [(line.side or " ") + line.content for line in lines]
            yield Hunk(lines[0].old_number, lines[0].new_number, rows, hunk.heading)
