"""Giving each line of a text its file and number, following the headers of any diff in it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from council.rules.printable import printable

_HUNK = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@")
_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[abfnrtv"\\])')


class Line(NamedTuple):
    file: str
    number: int
    text: str
    side: str = ""
    """`+` or `-` for a line that a diff adds or removes."""


def numbered_lines(name: str, text: str) -> Iterator[Line]:
    """Lines of a hunk belong to the changed file. A removed line has its old number."""
    return filter(None, _rows(name, text))


def lines_at(name: str, text: str, rows: Sequence[int]) -> list[Line]:
    """The file, number and side of these rows of the text itself, which count from 1."""
    wanted = set(rows)
    last = max(rows) if rows and "\n@@ -" in text else 0
    numbered = enumerate(islice(_rows(name, text), last), 1)
    found = {row: line for row, line in numbered if row in wanted}
    return [found.get(row) or Line(name, row, "") for row in rows]


def _rows(name: str, text: str) -> Iterator[Line | None]:
    """None for a row that only steers the diff."""
    path = ""
    old_left = new_left = old_number = new_number = 0
    for number, line in enumerate(text.split("\n"), 1):
        mark = line[:1]
        if (old_left > 0 or new_left > 0) and mark in ("", " ", "+", "-", "\\"):
            if mark == "\\":  # "No newline at end of file"
                yield None
                continue
            yield Line(path, old_number if mark == "-" else new_number, line, mark.strip())
            old_left -= mark != "+"
            new_left -= mark != "-"
            old_number += mark != "+"
            new_number += mark != "-"
            continue
        old_left = new_left = 0
        if line.startswith(("--- ", "+++ ")):
            path = _path(line[4:]) or path
        elif path and (hunk := _HUNK.match(line)):
            old_number, old_left, new_number, new_left = (int(n or 1) for n in hunk.groups())
            yield None
            continue
        yield Line(name, number, line)


def _path(header: str) -> str:
    path = header.partition("\t")[0].strip()
    if path.startswith('"'):  # git quotes as C does, with bytes outside ASCII in octal
        quoted = path[1:].removesuffix('"').encode(errors="replace")
        raw = _ESCAPE.sub(lambda m: m[0].decode("unicode_escape").encode("latin-1"), quoted)
        path = raw.decode(errors="backslashreplace")
    return "" if path == "/dev/null" else printable(re.sub("^[ab]/", "", path)).replace("\n", " ")
