"""A word diff (`--word-diff`, `--color-words`) as the line diff that it stands for.

Git writes one from the new text, so the new side is exact. It drops the spaces and some line
breaks around removed words, so the old side is only close.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from council.rules.secrets.escapes import ADDED_WORDS, REMOVED_WORDS, strip_escapes

Row = list[tuple[str, str]]
"""The pieces of a line, each with its mark: `-`, `+`, or a space for what both sides have."""

_HEADER = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@(.*)")
_AFTER_HUNK = re.compile(
    r"@@ -\d|diff --(?:git|cc) |(?:commit|From) [0-9a-f]{7,64}\b|-- $|Submodule \S+ [0-9a-f]{7}"
)
_ONELINE_COMMIT = re.compile("[0-9a-f]{7,64} ")
_MARKED = re.compile(f"({REMOVED_WORDS})|({ADDED_WORDS})")
_COLOURED = re.compile(r"\x1b\[31m([^\x1b]*+)\x1b\[m|\x1b\[32m([^\x1b]*+)\x1b\[m")


def as_line_diff(text: str) -> str | None:
    """None unless it is a word diff. `text` still has its colours, which may be its only marks."""
    lines = text.removesuffix("\n").split("\n")
    bare = strip_escapes(text.removesuffix("\n")).split("\n")
    hunks = [
        (header, at, end)
        for header, at, end in _hunks(bare)
        if not _is_line_hunk(header, bare[at + 1 : end])
    ]
    if not any(_has_word_marks(lines[at + 1 : end]) for _, at, end in hunks):
        return None
    spelled = any(_MARKED.search(line) for _, at, end in hunks for line in bare[at + 1 : end])
    by_colour = "\x1b[" in text and not (spelled and re.search(r"\x1b\[3[12]m(\[-|\{\+)", text))
    for header, at, end in reversed(hunks):
        if _is_porcelain(bare[at + 1 : end]):
            rows = list(_porcelain_rows(bare[at + 1 : end]))
        elif by_colour:
            rows = [_row(line, _COLOURED, 0) for line in lines[at + 1 : end]]
        else:
            rows = [_row(line, _MARKED, 2) for line in bare[at + 1 : end]]
        lines[at:end] = _hunk(header, rows)
    return "\n".join(lines) + "\n"


def _hunks(lines: list[str]) -> Iterator[tuple[re.Match[str], int, int]]:
    stops = [
        at
        for at, (line, after) in enumerate(zip(lines, [*lines[1:], ""], strict=True))
        if _AFTER_HUNK.match(line) or (_ONELINE_COMMIT.match(line) and after.startswith("diff --"))
    ]
    for at, end in zip(stops, [*stops[1:], len(lines)], strict=False):
        if header := _HEADER.match(lines[at]):
            between_commits = end < len(lines) and lines[end].startswith("commit ")
            yield header, at, end - (between_commits and not lines[end - 1])


def _is_line_hunk(header: re.Match[str], lines: list[str]) -> bool:
    old, new, changed = int(header[2] or 1), int(header[4] or 1), False
    for mark in (line[:1] for line in lines):
        if (old <= 0 and new <= 0) or mark not in ("", " ", "+", "-", "\\"):
            break
        old -= mark not in ("+", "\\")
        new -= mark not in ("-", "\\")
        changed |= mark in ("+", "-")
    return changed and old == new == 0 and not _is_porcelain(lines)


def _is_porcelain(lines: list[str]) -> bool:
    return lines[-1:] == ["~"] and all(line[:1] in " +-~" for line in lines)


def _has_word_marks(lines: list[str]) -> bool:
    """In a line diff that was cut short, only lines that open with a sign are coloured."""
    bare = [strip_escapes(line) for line in lines]
    if any(line[:1] not in " +-\\" for line in bare) and any(map(_MARKED.search, bare)):
        return True  # no line diff has such a line, so a leading dash is a list's
    return _is_porcelain(bare) or any(
        not plain.startswith(("+", "-")) and (_MARKED.search(plain) or _COLOURED.search(line))
        for line, plain in zip(lines, bare, strict=True)
    )


def _row(line: str, marks: re.Pattern[str], width: int) -> Row:
    row = []
    for index, piece in enumerate(marks.split(line)):
        mark = " -+"[index % 3]
        if piece and mark != " ":
            row.append((mark, piece[width : len(piece) - width]))
        elif piece := strip_escapes(piece or ""):
            row.append((mark, piece))
    return row


def _porcelain_rows(lines: list[str]) -> Iterator[Row]:
    row: Row = []
    for line in lines:
        if line == "~":
            yield row
            row = []
        elif line[1:]:
            row.append((line[0], line[1:]))


def _hunk(header: re.Match[str], rows: list[Row]) -> list[str]:
    count = int(header[4] or 1)
    lines = list(_lines(rows))
    lines = _settle_blanks(lines, "-", sum(line[0] != "-" for line in lines) - count)
    lines = _settle_blanks(lines, "+", sum(line[0] != "+" for line in lines) - int(header[2] or 1))
    if sum(line[0] != "-" for line in lines) != count:
        # No numbers are better than wrong ones.
        return [f"@@ near line {header[3]} @@{header[5]}", *lines]
    old = sum(line[0] != "+" for line in lines)
    return [f"@@ -{header[1]},{old} +{header[3]},{count} @@{header[5]}", *lines]


def _lines(rows: list[Row]) -> Iterator[str]:
    for same, group in groupby(_new_lines(rows), lambda line: not _marks(line)):
        if same:
            yield from (" " + _side(line[0], " ") for line in group)
            continue
        changed = list(group)
        for line in changed:
            for row in line:
                if (text := _side(row, "-")).strip() or (not row and len(line) > 1):
                    yield f"-{text}"
        for line in changed:
            if (text := "".join(_side(row, "+") for row in line)).strip():
                yield f"+{text}"


def _new_lines(rows: list[Row]) -> Iterator[list[Row]]:
    """The rows of each line of the new text: a break between two removed pieces was removed too."""
    at = 0
    while at < len(rows):
        end = at + 1
        while rows[end - 1] and rows[end - 1][-1][0] == "-":
            after = next((n for n in range(end, len(rows)) if rows[n]), None)
            if after is None or rows[after][0][0] != "-":
                break
            end = after + 1
        yield rows[at:end]
        at = end


def _marks(line: list[Row]) -> set[str]:
    return {mark for row in line for mark, _ in row} - {" "}


def _side(row: Row, side: str) -> str:
    return "".join(text for mark, text in row if mark in (" ", side))


def _settle_blanks(lines: list[str], sign: str, extra: int) -> list[str]:
    """A blank line has no mark. Those beside a change take its sign, if only they can."""
    places = []
    for blank, group in groupby(range(len(lines)), lambda at: lines[at] == " "):
        run = list(group)
        around = [lines[at][0] for at in (run[0] - 1, run[-1] + 1) if 0 <= at < len(lines)]
        if blank and sign in around:
            places.append(run)
    blanks = [at for run in places for at in run]
    if not 0 < extra <= len(blanks):
        return lines
    between = lines[blanks[0] : blanks[-1]]
    if extra < len(blanks) and any(line != " " and line[0] != sign for line in between):
        return lines
    chosen = set(blanks[:extra])
    return [sign if at in chosen else line for at, line in enumerate(lines)]
