"""Reads every text file under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from council.inputs.attributes import of_files
from council.inputs.embedded import read_with_pictures
from council.inputs.files import unreadable
from council.inputs.git import top_of
from council.inputs.ignoring import (
    inherited_rules,
    is_ignored,
    is_lock_file,
    is_run_folder,
    rules_of,
)
from council.inputs.images import check_pictures
from council.inputs.narrowing import narrowed
from council.inputs.reading import Cause, Reading, too_much
from council.inputs.sources import Pictures, name_of
from council.schemas.errors import CouncilError
from council.schemas.requests import File


def read_folder(folder: Path, reading: Reading) -> None:
    since = len(reading.omissions)
    paths = {real: path for path, real in walk(folder, reading)}
    attributes = of_files(list(paths), folder.resolve())
    # Whoever names a folder that holds nothing else means them.
    all_generated = all(marks.generated for marks in attributes.values())
    for real, marks in attributes.items():
        if marks.filter:
            reading.omit(name_of(paths.pop(real)), Cause.FILTERED, marks.filter)
        elif marks.generated and not all_generated:
            reading.omit(name_of(paths.pop(real)), Cause.GENERATED, marks.generated)
    found, refused = _read(paths, reading)
    for real, path in paths.items():
        if real in refused:
            reading.omit_refused(name_of(path), refused[real])
        elif file := narrowed(found[real][0], reading, in_folder=True):
            reading.add(file, real, found[real][1])
        else:
            del found[real]
    if not found:
        raise reading.nothing_in(f"the folder {name_of(folder)}", since)


def _read(
    paths: dict[Path, Path], reading: Reading
) -> tuple[dict[Path, tuple[File, list[str]]], dict[Path, CouncilError]]:
    """Largest first, so that a refusal comes soon and names the files to blame."""
    found, refused, sizes, total = {}, {}, {}, 0
    pictures: Pictures = "all" if reading.pictures == "all" else "none"
    for real in sorted(paths, key=_size, reverse=True):
        try:
            file, _ = found[real] = read_with_pictures(paths[real], reading, pictures)
        except CouncilError as error:
            refused[real] = error
            continue
        if file.pictures:
            check_pictures(picture for each, _ in found.values() for picture in each.pictures)
        sizes[file.name] = len(file.text.encode())
        if (total := total + sizes[file.name]) > reading.limit:
            raise too_much("The material", sizes, reading.limit)
    return found, refused


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # reading it will say why
        return 0


def walk(folder: Path, reading: Reading) -> Iterator[tuple[Path, Path]]:
    """Each file as the user would name it and as it really is: by name, files before folders."""
    root = folder.resolve()
    top = top_of(root) or root
    pending = [(root, inherited_rules(root))]
    while pending:
        here, rules = pending.pop()
        shown = folder / here.relative_to(root)
        try:
            with os.scandir(here) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if here == root:
                raise unreadable(name_of(folder), error) from None
            reading.omit(f"{name_of(shown)}/", Cause.UNREADABLE, str(error.strerror))
            continue
        rules = rules + rules_of(here)
        below = []
        for entry in entries:
            path, is_folder = here / entry.name, entry.is_dir(follow_symlinks=False)
            name = name_of(shown / entry.name) + "/" * is_folder
            cause = reading.narrows_out(path.relative_to(top).as_posix(), name.rstrip("/"))
            if entry.name == ".git":
                reading.omit(name, Cause.SKIPPED, "git's own data")
            elif is_ignored(path, is_folder, rules):
                reading.omit(name, Cause.SKIPPED, "ignored by git")
            elif cause is Cause.EXCLUDED or (cause and not is_folder):
                reading.omit(name, cause)
            elif entry.is_symlink():
                reading.omit(name, Cause.SKIPPED, _link(path, root))
            elif is_folder and is_run_folder(path):
                reading.omit(name, Cause.SKIPPED, "an earlier council run")
            elif is_folder:
                below.append((path, rules))
            elif not entry.is_file():
                reading.omit(name, Cause.UNREADABLE, "not a regular file")
            elif is_lock_file(path):
                reading.omit(name, Cause.LOCK)
            else:
                yield shown / entry.name, path
        pending += reversed(below)


def _link(path: Path, root: Path) -> str:
    """No link is followed: what it leads to is either read under its own name or not wanted."""
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root):
        return "a link that leads outside the folder"
    return f"a link to {name_of(target.relative_to(root))}"
