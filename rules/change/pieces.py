"""Takes material apart into one piece for each file, and puts pieces together again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from council.rules.pictures import weight_of
from council.rules.places.diff_headers import Header
from council.rules.places.diffs import rows_of
from council.schemas.requests import ASIDE, File, Material, Picture

_DIFF = re.compile(r"\s*+(?:diff |--- \S|Index: |From \S+ |(?:commit )?[0-9a-f]{7,64}\s)")
_COMMITS = re.compile(r"\s*+(?:From:? \S|(?:commit )?[0-9a-f]{7,64}\s)")
HEADER_ROW = re.compile(
    r"diff |[iI]ndex|--- |\+\+\+ |===|(?:old|new|deleted) (?:file )?mode |(?:rename|copy) "
    r"(?:from|to) |(?:dis)?similarity index |Binary files |Only in |\s*$"
)
_SIGNATURE_ROWS = 3
_DIFF_NAME = re.compile(r"(?i).+\.(?:diff|patch|eml|mbox)|stdin|text")


@dataclass(frozen=True)
class Piece:
    """A whole file, or one file's patch."""

    path: str
    text: str
    diff: str | None = None
    """The name of the diff that a patch is from."""
    old_path: str | None = None
    """Of a patch: the file's path before the change."""
    pictures: tuple[Picture, ...] = ()

    @property
    def size(self) -> int:
        return len(self.text.encode()) + weight_of(self.pictures)


def pieces_of(material: Material) -> list[Piece]:
    """Without the asides."""
    files = (file for file in material.files if not file.name.startswith(ASIDE))
    return [piece for file in files for piece in _pieces(file)]


def _pieces(file: File) -> list[Piece]:
    """A text with patches in it stays one piece, since only a patch's hunks are compared or cut."""
    patches = patches_of(file)
    if _COMMITS.match(file.text):  # each message is in the header of its first patch
        rows = list(rows_of(file.name, patches[-1].text)) if patches else []
        loose = list(takewhile(lambda line: line and not line.hunk, reversed(rows)))
    else:
        loose = list(rows_of(file.name, file.text)) if patches else []
    prose = sum(bool(row and not row.hunk and not HEADER_ROW.match(row.text)) for row in loose)
    whole = Piece(file.name, file.text, pictures=file.pictures)
    return patches if patches and prose <= _SIGNATURE_ROWS else [whole]


def asides_of(material: Material) -> list[File]:
    return [file for file in material.files if file.name.startswith(ASIDE)]


def by_path(pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    """A series of commits has several for one file."""
    found = defaultdict(list)
    for piece in pieces:
        found[piece.path].append(piece)
    return dict(found)


def files_of(pieces: Iterable[Piece]) -> list[File]:
    diffs, files = defaultdict(list), []
    for piece in pieces:
        if piece.diff:
            diffs[piece.diff].append(piece)
        else:
            files.append(_file(piece.path, [piece]))
    return [*(_file(name, patches) for name, patches in diffs.items()), *files]


def _file(name: str, pieces: list[Piece]) -> File:
    pictures = tuple(picture for piece in pieces for picture in piece.pictures)
    return File(name=name, text="".join(piece.text for piece in pieces), pictures=pictures)


def patches_of(file: File, *, is_diff: bool = False) -> list[Piece]:
    """None, unless the file is a diff. A commit's message goes with its first patch."""
    if not (is_diff or _DIFF.match(file.text) or _DIFF_NAME.fullmatch(file.name)):
        return []
    rows = file.text.removesuffix("\n").split("\n")
    patches = []
    for start, end in pairwise([*_starts(file.name, rows), len(rows)]):
        header, text = Header(), "\n".join(rows[start:end]) + "\n"
        for row in header_rows(text):
            header.read(row)
        old, new = header.paths()
        patches.append(Piece(new or file.name, text, file.name, old))
    return patches


def header_rows(patch: str) -> list[str]:
    """All before its first hunk. A commit's message may have a line that only looks like one."""
    return [line.text for line in takewhile(bool, rows_of("", patch)) if line]


def _starts(name: str, rows: list[str]) -> Iterator[int]:
    is_open, hunks_end = False, 0
    for at, line in enumerate(rows_of(name, "\n".join(rows))):
        if line is None or line.hunk:
            hunks_end = at + 1
        elif line.text.startswith("diff -") or (
            (hunks_end or not is_open)
            and [row[:4] for row in rows[at : at + 2]] == ["--- ", "+++ "]
        ):
            yield (hunks_end or at) if is_open else 0
            is_open, hunks_end = True, 0
