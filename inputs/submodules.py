"""Edits inside submodules, which are no part of the outer repository's change."""

import os
from collections.abc import Iterator

from council.inputs.git import Repository
from council.inputs.reading import Cause, Reading
from council.inputs.sources import GitChange, legible
from council.inputs.withheld import Withheld
from council.rules.text.printable import some
from council.schemas.errors import CouncilError


def name_edits(repository: Repository, reading: Reading, above: str = "") -> None:
    """Each is asked as a repository of its own: git's own look would run the filters in it."""
    for path in repository.submodules():
        name = f"{above}{legible(path)}/"
        try:
            if not (inner := checked_out(repository, path)):
                continue
            if edited := list(_edited(inner)):
                reading.omit(name, Cause.SUBMODULE, f"uncommitted changes to {some(edited, 5)}")
            name_edits(inner, reading, name)
        except CouncilError as error:
            reading.omit(name, Cause.SUBMODULE, error.message)


def checked_out(repository: Repository, path: str) -> Repository | None:
    folder = repository.top / path
    if not os.path.lexists(folder / ".git"):
        return None
    inner = Repository(folder)
    return inner if inner.top == folder else None


def _edited(repository: Repository) -> Iterator[str]:
    span = repository.span(GitChange())
    if entries := repository.entries(span):
        withheld = Withheld(repository, span, entries)
        for entry in entries:
            if not (withheld.base[entry.new.path].filter and withheld.is_untouched(entry)):
                yield legible(entry.new.path)
