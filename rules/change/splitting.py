"""Deals a change's files into parts of a given size, with related files together."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from operator import eq

from council.rules.change.hunks import Hunk, hunks_of
from council.rules.change.pieces import Piece, header_rows

_TEST_MARK = re.compile(r"^test[_-]|[_-](?:tests?|spec)$|(?<=[a-z\d])(?:Tests?|Spec)$")
_HEADER = re.compile(r"\.(?:h|hh|hpp|pyi|d\.ts)$")
_IN_TESTS = re.compile(r"(?:^|/)(?:__)?(?:tests?|specs?)(?:__)?/")
_MOST_NAMESAKES = 50

Place = tuple[str, ...]


def split(pieces: Sequence[Piece], size: int) -> list[list[Piece]]:
    """A folder is divided only if it is larger than a part, and so is a file."""
    homes = _homes([piece.path for piece in pieces])
    placed = sorted(((homes[piece.path], piece) for piece in pieces), key=lambda each: each[0])
    parts: list[list[Piece]] = []
    room = -1
    for unit in _units(placed, 0, size):
        if (needed := sum(piece.size for piece in unit)) > room:
            parts.append([])
            room = size
        parts[-1] += unit
        room -= needed
    return parts


def nearest(path: str, others: Sequence[str]) -> str:
    """Of `others`, the one whose path starts most like it."""
    names = path.split("/")
    return max(others, key=lambda other: sum(takewhile(bool, map(eq, names, other.split("/")))))


def _homes(paths: list[str]) -> dict[str, Place]:
    """A test or a header goes where the source of its name is."""
    sources, homes = defaultdict(list), {}
    companions = {}
    for path in paths:
        *folders, name = path.split("/")
        stem = name.partition(".")[0] or name
        subject = _TEST_MARK.sub("", stem)
        homes[path] = (*folders, f"\0{subject}")  # so that a folder's own files come first
        if subject != stem or _HEADER.search(name) or _IN_TESTS.search(path):
            companions[path] = subject
        else:
            sources[subject].append(path)
    for path, subject in companions.items():
        if 0 < len(namesakes := sources[subject]) <= _MOST_NAMESAKES:
            shared = {other: len({*homes[path]} & {*homes[other]}) for other in namesakes}
            best = [other for other in shared if shared[other] == max(shared.values())]
            homes[path] = homes[best[0]] if len(best) == 1 else homes[path]
    return homes


def _units(placed: list[tuple[Place, Piece]], depth: int, size: int) -> Iterator[list[Piece]]:
    if sum(piece.size for _, piece in placed) <= size:
        yield [piece for _, piece in placed]
    elif all(len(home) <= depth for home, _ in placed):
        yield from ([cut] for _, piece in placed for cut in _cut(piece, size))
    else:
        for _, group in groupby(placed, lambda each: each[0][depth : depth + 1]):
            yield from _units(list(group), depth + 1, size)


def _cut(piece: Piece, size: int) -> Iterator[Piece]:
    """Between hunks where it can be. Every line keeps its number."""
    if len(piece.text.encode()) <= size or not (hunks := list(hunks_of(piece))):
        yield piece
        return
    header = f"--- a/{piece.path}\n+++ b/{piece.path}\n"
    if piece.diff:
        header = "\n".join([*header_rows(piece.text), ""])
    else:  # as a diff's unchanged lines, which gives them numbers
        hunks = [hunk._replace(rows=[f" {line}" for line in hunk.new]) for hunk in hunks]
        piece = replace(piece, diff=f"{piece.path}, in part")
    room = max(size - len(header.encode()), size // 2)
    texts, left = [], 0
    for text in (part.text for hunk in hunks for part in _cut_hunk(hunk, room)):
        if (left := left - len(text.encode())) < 0:
            texts.append(header)
            left = room - len(text.encode())
        texts[-1] += text
    yield from (
        replace(piece, text=text, pictures=piece.pictures * (not at))
        for at, text in enumerate(texts)
    )


def _cut_hunk(hunk: Hunk, size: int) -> Iterator[Hunk]:
    part, room = hunk._replace(rows=[]), size - len(hunk.heading.encode()) - 50
    left = room
    for row in hunk.rows:
        if (left := left - len(row.encode()) - 1) < 0 and part.rows:
            yield part
            part = Hunk(part.old_start + len(part.old), part.new_start + len(part.new), [])
            left = room - len(row.encode()) - 1
        part.rows.append(row)
    yield part
