"""Gives each line of a text its file and number, following the headers of any diff in it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from council.rules.places.diff_headers import Header, Patch

SCOPE_SEPARATOR = " > "
"""Between a class and its function, in the headings that we give hunks."""
_RANGE = r"\d{1,12}(?:,\d{1,12})?"
_HUNK = re.compile(rf"@@++((?: -{_RANGE}){{1,32}} \+{_RANGE}) @@++(.*)")


@dataclass(frozen=True, eq=False)
class Hunk:
    patch: Patch
    header: str
    heading: str
    """The function or section that it starts in, if its header says."""
    columns: int
    """How many signs open each line: one, or in a merge one for each parent."""


class Line(NamedTuple):
    file: str
    number: int
    text: str
    side: str = ""
    """`+` or `-` for a line that a diff adds or removes."""
    hunk: Hunk | None = None
    other: int = 0
    """In a hunk: its number on the other side, or that of the next line which is there."""

    @property
    def new_number(self) -> int:
        return self.other if self.side == "-" else self.number

    @property
    def old_number(self) -> int:
        return self.other if self.hunk and self.side != "-" else self.number

    @property
    def content(self) -> str:
        """Without a diff's signs."""
        return self.text[self.hunk.columns :] if self.hunk else self.text


def numbered_lines(name: str, text: str) -> Iterator[Line]:
    """Lines of a hunk belong to the changed file. A removed line has its old number."""
    return filter(None, rows_of(name, text))


def lines_at(name: str, text: str, rows: Sequence[int]) -> list[Line]:
    """The file, number and side of these rows of the text itself, which count from 1."""
    wanted = set(rows)
    last = max(rows) if rows and "\n@@" in text else 0
    numbered = enumerate(islice(rows_of(name, text), last), 1)
    found = {row: line for row, line in numbered if row in wanted}
    return [found.get(row) or Line(name, row, "") for row in rows]


def rows_of(name: str, text: str) -> Iterator[Line | None]:
    """One for each row of the text, and None for a row that only steers the diff."""
    rows, header, at = text.split("\n"), Header(), 0
    while at < len(rows):
        row = rows[at]
        at += 1
        if (opening := _HUNK.match(row)) and (patch := header.patch()):
            ranges = [part[1:].partition(",") for part in opening[1].split()]
            hunk = Hunk(patch, row, opening[2].strip(), len(ranges) - 1)
            yield None
            for line in _hunk_lines(hunk, [(int(a), int(n or 1)) for a, _, n in ranges], rows, at):
                at += 1
                yield line
        else:
            header.read(row)
            yield Line(name, at, row)


def _hunk_lines(
    hunk: Hunk, ranges: list[tuple[int, int]], rows: list[str], start: int
) -> Iterator[Line | None]:
    """`ranges` has a start and a length for each parent, and then for the result."""
    # An empty range names the line before it.
    numbers = [first + (not length) for first, length in ranges]
    left, width, path = [length for _, length in ranges], hunk.columns, hunk.patch.path
    for at in range(start, len(rows)):
        row = rows[at]
        signs = row[:width].rstrip("\r").ljust(width)  # a blank line may have lost its spaces
        if max(left) <= 0 or (row.startswith("--- ") and max(left) > 1 and _opens_file(rows, at)):
            return
        if row.startswith("\\"):  # "No newline at end of file"
            yield None
            continue
        if signs.strip(" +-"):
            return
        if "-" in signs:
            yield Line(path, numbers[signs.index("-")], row, "-", hunk, numbers[-1])
            holders = signs.replace(" ", "+").replace("-", " ")
        else:
            yield Line(path, numbers[-1], row, "+" if "+" in signs else "", hunk, numbers[0])
            holders = signs + " "
        for index, sign in enumerate(holders):
            if sign == " ":
                numbers[index] += 1
                left[index] -= 1


def _opens_file(rows: list[str], at: int) -> bool:
    """In a diff that was edited by hand, a hunk may claim more lines than it has."""
    return [row[:4] for row in rows[at + 1 : at + 3]] == ["+++ ", "@@ -"]
