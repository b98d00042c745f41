"""Reads the user's files, folders, changes and sessions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from council.inputs.decoding import Decoder
from council.inputs.embedded import read_with_pictures
from council.inputs.files import read_document, read_text
from council.inputs.folders import read_folder
from council.inputs.narrowing import narrowed
from council.inputs.reading import Reading
from council.inputs.sources import STDIN, GitChange, Pictures, Transcript, Upload, name_of
from council.inputs.texts import read_plain
from council.rules.repository.globs import Globs
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.losses import Loss
from council.schemas.requests import ASIDE, File, Material

__all__ = [
    "STDIN",
    "Gathered",
    "GitChange",
    "Pictures",
    "Source",
    "Transcript",
    "gather",
    "name_of",
    "read_file",
    "read_text",
    "title_of",
]

Source = str | Path | File | Upload | GitChange | Transcript
"""A file or folder, `-` for standard input, a text or bytes in hand, a git change or a session."""


class Gathered(NamedTuple):
    material: Material
    notes: list[Loss]
    """What was left out. The material's last file tells the council the same."""


def gather(
    sources: Sequence[Source] | Source,
    encoding: str | None = None,
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    limit: int = MAX_MATERIAL_BYTES,
    pictures: Pictures = "none",
) -> Gathered:
    """`encoding` is that of the files which are not UTF-8. By default it is guessed.

    `exclude` and `include` narrow folders and diffs by globs.
    """
    sources = [sources] if isinstance(sources, Source) else sources
    if not sources:
        raise CouncilError(
            "BAD_ARGS",
            "There is nothing to put before the council.",
            "Name a file, or - for stdin.",
        )
    reading = Reading(encoding, Globs(exclude, anywhere=True), include, limit, pictures)
    for source in dict.fromkeys(sources):
        if isinstance(source, GitChange):
            from council.inputs.changes import read_change

            read_change(source, reading)
        elif isinstance(source, File):
            file, missing = _in_hand(source)
            reading.add(_narrowed(file, reading), missing=missing)
        elif isinstance(source, Upload):
            file, missing = read_document(source, reading.decoder, pictures=pictures)
            reading.add(_narrowed(file, reading), missing=missing)
        elif _is_folder(source):
            read_folder(Path(_path(source)), reading)
        else:
            path = _path(source)
            if isinstance(source, Transcript):
                file, missing = read_document(path, reading.decoder, transcript=True)
            else:
                file, missing = read_with_pictures(path, reading, pictures)
            file = _narrowed(file, reading)
            reading.add(file, None if path == STDIN else Path(path).resolve(), missing)
    files, notes = reading.finish()
    return Gathered(Material(files=files), notes)


def read_file(source: Source) -> File:
    """One file's text. Only `gather` reports the parts of a document that are not text."""
    if isinstance(source, GitChange):
        raise CouncilError("BAD_ARGS", "A git change cannot stand for one file.", "Name a file.")
    if isinstance(source, File):
        return _in_hand(source)[0]
    if isinstance(source, Upload):
        return read_document(source, Decoder())[0]
    return read_document(_path(source), Decoder(), isinstance(source, Transcript))[0]


def title_of(material: Material) -> str:
    names = [file.name for file in material.files]
    names = [name for name in names if not name.startswith(ASIDE)] or names
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _narrowed(file: File, reading: Reading) -> File:
    since = reading.omitted
    if not (kept := narrowed(file, reading)):
        raise reading.nothing_in(file.name, since)
    return kept


def _in_hand(file: File) -> tuple[File, list[str]]:
    return read_plain(file.text.encode(errors="replace"), one_line(file.name), Decoder())


def _path(source: str | Path | Transcript) -> str | Path:
    if source == "":  # an unset shell variable, which as a path would mean the whole folder
        raise CouncilError("BAD_ARGS", "A file's name is empty.", "Name a file, or . for a folder.")
    return source.path if isinstance(source, Transcript) else source


def _is_folder(source: str | Path | Transcript) -> bool:
    if isinstance(source, Transcript) or source == STDIN:
        return False
    return os.path.isdir(source)  # noqa: PTH112 (Path.is_dir raises on some names)
