"""Reading every text file under a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from council.clients.inputs.files import read_document, unreadable
from council.clients.inputs.ignoring import (
    inherited_rules,
    is_ignored,
    is_lock_file,
    is_run_folder,
    rules_of,
)
from council.clients.inputs.reading import Cause, Reading
from council.clients.inputs.sources import name_of
from council.schemas.errors import CouncilError


def read_folder(folder: Path, reading: Reading) -> None:
    since, found = reading.omitted, False
    for path, real in _walk(folder, reading):
        try:
            file, missing = read_document(path)
        except CouncilError as error:
            reading.omit_refused(name_of(path), error)
            continue
        found = True
        reading.add(file, real, missing)
    if not found:
        raise reading.nothing_in(f"the folder {name_of(folder)}", since)


def _walk(folder: Path, reading: Reading) -> Iterator[tuple[Path, Path]]:
    """Each file as the user would name it and as it really is: by name, files before folders."""
    root = folder.resolve()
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
            if entry.name == ".git":
                reading.omit(name, Cause.SKIPPED, "git's own data")
            elif is_ignored(path, is_folder, rules):
                reading.omit(name, Cause.SKIPPED, "ignored by git")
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
