"""Finds where else the names stand that a change touches, with no model call."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from heapq import nlargest
from math import sqrt
from string import ascii_letters, digits
from typing import NamedTuple

from council.rules.places.diffs import numbered_lines
from council.rules.repository import names
from council.rules.repository.files import Files
from council.rules.text.printable import one_line
from council.schemas.requests import ASIDE, Material

MOST_LEADS = 40
_MOST_FILES = 60
"""A name that stands in more is too common to lead anywhere."""
_MOST_NAMES = 80
_MOST_PLACES = 1500
_LINES_A_FILE = 4
_APART = 3
_TEST = re.compile(r"(?i)(?:^|[/_.-])(?:tests?|specs?|fixtures?)[/_.-]")
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#include)\b")
_IN_PROSE, _IN_TEST = 0.25, 0.5
_NAME_AGAIN, _FILE_AGAIN = 0.9, 0.6
"""What is left of a lead's worth for each one taken of the same name, or in the same file."""
_WORD_BYTES = (ascii_letters + digits).encode()
_FOLDING = bytes(b if b in _WORD_BYTES + b"\n" else 32 for b in range(256)).lower()


class _Place(NamedTuple):
    worth: float
    path: str
    line: int
    name: str
    text: str


def leads(material: Material, files: Files) -> list[str]:
    """Returns up to 40 lines as `path:line: text`, the most promising first."""
    given = (file for file in material.files if not file.name.startswith(ASIDE))
    lines = [line for file in given for line in numbered_lines(file.name, file.text)]
    weights = names.touched(lines) or names.mentioned(material)
    holders = _holders(weights, files)
    worth = {name: weights[name] / sqrt(len(paths)) for name, paths in holders.items()}
    shown = {(line.file, line.number) for line in lines if line.side != "-"}
    by_file = defaultdict(list)
    for name in nlargest(_MOST_NAMES, worth, key=worth.__getitem__):
        for path in holders[name]:
            by_file[path].append(name)
    places = [
        place._replace(worth=place.worth * worth[place.name])
        for path, data in files.each(sorted(by_file))
        for place in _places(path, data, by_file[path], shown)
    ]
    chosen = _varied(nlargest(_MOST_PLACES, places, key=lambda place: place.worth))
    return [f"{place.path}:{place.line}: {one_line(place.text, 160)}" for place in chosen]


def _folded(data: bytes) -> bytes:
    return data.translate(_FOLDING, delete=b"_")


def _holders(wanted: Iterable[str], files: Files) -> dict[str, list[str]]:
    """The files that have each rare name, in one pass over them all."""
    rare, found = {name.encode() for name in wanted}, defaultdict(list)
    for path, data in files.each(list(files.on("new")) if rare else []):
        for name in rare.intersection(_folded(data).split()):
            found[name].append(path)
            if len(found[name]) > _MOST_FILES:
                rare.discard(name)
    return {name.decode(): found[name] for name in sorted(found) if name in rare}


def _places(
    path: str, data: bytes, wanted: list[str], shown: set[tuple[str, int]]
) -> Iterator[_Place]:
    rows, folded = data.split(b"\n"), b" " + _folded(data).replace(b"\n", b" \n ") + b" "
    for name in wanted:
        at, line, taken = 0, 1, 0
        while taken < _LINES_A_FILE and (found := folded.find(f" {name} ".encode(), at)) >= 0:
            at, line = found + 1, line + folded.count(b"\n", at, found)
            if (path, line) not in shown:
                text = rows[line - 1].decode()
                is_prose = names.is_prose(path, text) or bool(_IMPORT.match(text))
                taken += not is_prose or names.is_prose(path, "")
                share = _IN_PROSE if is_prose else _IN_TEST if _TEST.search(path) else 1
                yield _Place(share, path, line, name, text)


def _varied(places: list[_Place]) -> Iterator[_Place]:
    """Takes the best, one at a time, so that no name or file crowds the others out."""
    of_name, of_file = Counter[str](), Counter[str]()

    def worth(place: _Place) -> float:
        again = _NAME_AGAIN ** of_name[place.name] * _FILE_AGAIN ** of_file[place.path]
        return place.worth * again

    while places and of_file.total() < MOST_LEADS:
        yield (best := max(places, key=worth))
        of_name[best.name] += 1
        of_file[best.path] += 1
        places = [p for p in places if p.path != best.path or abs(p.line - best.line) > _APART]
