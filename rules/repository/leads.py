"""Finds where else the names stand that a change touches, with no model call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import log2

from council.rules.places.diffs import Line, numbered_lines
from council.rules.repository.files import Files
from council.rules.text.printable import one_line
from council.schemas.requests import ASIDE, Material

MOST_LEADS = 40
_MOST_FILES = 60
"""A name that stands in more is too common to lead anywhere."""
_LINES_A_FILE = 3
_NAME = re.compile(r"[A-Za-z_]\w{2,}", re.ASCII)
_IN_BACKTICKS = re.compile(r"`([^`\n]{3,80})`")
_WORDS_ALONE = bytes(
    b if chr(b).isascii() and _NAME.match(f"a{chr(b)}a") else 32 for b in range(256)
)


def leads(material: Material, files: Files) -> list[str]:
    """Returns up to 40 lines as `path:line: text`, the most promising first."""
    lines = [
        line
        for file in material.files
        if not file.name.startswith(ASIDE)
        for line in numbered_lines(file.name, file.text)
    ]
    weights = _weights(lines) or _mentioned(material)
    shown = {(line.file, line.number) for line in lines if line.side != "-"}
    holders = _holders(weights, files)
    scores: dict[tuple[str, int], float] = defaultdict(float)
    texts = {}
    by_file = defaultdict(list)
    for name, paths in holders.items():
        for path in paths:
            by_file[path].append(name)
    for path, data in files.each(list(by_file)):
        rows = data.decode().split("\n")
        for name in by_file[path]:
            numbers = [n for n in _lines_with(name, data) if (path, n) not in shown]
            for rank, number in enumerate(numbers[:_LINES_A_FILE], 1):
                scores[path, number] += weights[name] / log2(1 + len(holders[name])) / rank
                texts[path, number] = rows[number - 1]
    best = sorted(scores, key=lambda place: (-scores[place], place))[:MOST_LEADS]
    return [f"{path}:{number}: {one_line(texts[path, number], 160)}" for path, number in best]


def _weights(lines: list[Line]) -> dict[str, float]:
    removed, added = (_names(x.content for x in lines if x.side == side) for side in "-+")
    weights = dict.fromkeys(_names(x.hunk.heading for x in lines if x.hunk), 1.0)
    return weights | dict.fromkeys(added | removed, 1.0) | dict.fromkeys(removed - added, 3.0)


def _mentioned(material: Material) -> dict[str, float]:
    """In a plan or a question, what is set as code."""
    texts = [material.prompt or "", *(file.text for file in material.files)]
    return dict.fromkeys(_names(x for text in texts for x in _IN_BACKTICKS.findall(text)), 1.0)


def _names(texts: Iterable[str]) -> set[str]:
    return {name for text in set(texts) for name in _NAME.findall(text)}


def _holders(names: Iterable[str], files: Files) -> dict[str, list[str]]:
    """The files that have each rare name, in one pass over them all."""
    rare, found = {name.encode() for name in names}, defaultdict(list)
    for path, data in files.each(list(files.on("new")) if rare else []):
        for name in rare.intersection(data.translate(_WORDS_ALONE).split()):
            found[name].append(path)
            if len(found[name]) > _MOST_FILES:
                rare.discard(name)
    return {name.decode(): found[name] for name in sorted(found) if name in rare}


def _lines_with(name: str, data: bytes) -> Iterator[int]:
    at, number = 0, 1
    for found in re.finditer(rb"%b(?<!\w%b)\b.*" % (name.encode(), name.encode()), data):
        at, number = found.start(), number + data.count(b"\n", at, found.start())
        yield number
