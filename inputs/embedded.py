"""Reads a file together with the pictures that it embeds from beside it."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from council.inputs.files import read_document
from council.inputs.git import top_of
from council.inputs.images import check_pictures
from council.inputs.pictures import targets_of
from council.inputs.reading import Reading
from council.inputs.sources import STDIN, Pictures, name_of
from council.rules.text.printable import plural
from council.schemas.errors import CouncilError
from council.schemas.requests import File, Picture

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def read_with_pictures(
    source: str | Path, reading: Reading, pictures: Pictures
) -> tuple[File, list[str]]:
    file, missing = read_document(source, reading.decoder, pictures=pictures)
    targets = targets_of(file.text, file.name) if pictures == "all" and source != STDIN else []
    found: dict[str, Picture] = {}
    for target in dict.fromkeys(targets):
        if path := _beside(Path(source).parent, target, reading):
            with suppress(CouncilError):  # it is then among those that are reported as missing
                shown, lacks = read_document(path, reading.decoder, pictures="named")
                found |= dict(zip([target], shown.pictures, strict=False))
                missing += [f"of {shown.name}, {lack}" for lack in lacks]
        check_pictures(found.values())
    if not found:
        return file, missing
    left = sum(target not in found for target in targets)
    missing[:1] = [plural(left, "picture")] * bool(left)
    return file.model_copy(update={"pictures": tuple(found.values())}), missing


def _beside(folder: Path, target: str, reading: Reading) -> Path | None:
    """In that folder or below it, so that a text cannot send what lies elsewhere on the disk."""
    name = unquote(target.partition("#")[0].partition("?")[0]).replace("\\", "/")
    if "\0" in name or not name.lower().endswith(_SUFFIXES):
        return None
    path, root = Path(os.path.normpath(folder / name)), folder.resolve()
    real = Path(os.path.realpath(path))
    if not (real.is_relative_to(root) and os.path.isfile(real)):  # noqa: PTH113 (never raises)
        return None
    names = real.relative_to(top_of(root) or root).as_posix(), name_of(path)
    return None if any(map(reading.exclude.match, names)) else path
