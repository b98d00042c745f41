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
_OneFile = str | Path | File | Upload | Transcript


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
        elif isinstance(source, str | Path) and _is_folder(source):
            read_folder(Path(source), reading)
        else:
            _add_file(source, reading)
    files, notes = reading.finish()
    return Gathered(Material(files=files), notes)


def read_file(source: Source) -> File:
    """One file's text. Only `gather` reports the parts of a document that are not text."""
    if isinstance(source, GitChange):
        raise CouncilError("BAD_ARGS", "A git change cannot stand for one file.", "Name a file.")
    return _read(source, Reading())[0]


def title_of(material: Material) -> str:
    names = [file.name for file in material.files]
    names = [name for name in names if not name.startswith(ASIDE)] or names
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _add_file(source: _OneFile, reading: Reading) -> None:
    file, missing = _read(source, reading)
    since = len(reading.omissions)
    if not (kept := narrowed(file, reading)):
        raise reading.nothing_in(file.name, since)
    path = source.path if isinstance(source, Transcript) else source
    real = Path(path).resolve() if isinstance(path, str | Path) and path != STDIN else None
    reading.add(kept, real, missing)


def _read(source: _OneFile, reading: Reading) -> tuple[File, list[str]]:
    if isinstance(source, File):
        return read_plain(source.text.encode(errors="replace"), one_line(source.name), Decoder())
    if isinstance(source, Upload):
        return read_document(source, reading.decoder, pictures=reading.pictures)
    if isinstance(source, Transcript):
        return read_document(source.path, reading.decoder, transcript=True)
    if source == "":  # an unset shell variable, which as a path would mean the whole folder
        raise CouncilError("BAD_ARGS", "A file's name is empty.", "Name a file, or . for a folder.")
    return read_with_pictures(source, reading, reading.pictures)


def _is_folder(source: str | Path) -> bool:
    return source != STDIN and os.path.isdir(source)  # noqa: PTH112 (Path.is_dir may raise)
