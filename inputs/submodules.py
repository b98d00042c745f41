"""Edits inside submodules, which are no part of the outer repository's change."""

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
            if not (inner := Repository.at(repository.top / path)):
                continue
            if edited := list(_edited(inner)):
                reading.omit(name, Cause.SUBMODULE, f"uncommitted changes to {some(edited, 5)}")
            name_edits(inner, reading, name)
        except CouncilError as error:
            reading.omit(name, Cause.SUBMODULE, error.message)


def _edited(repository: Repository) -> Iterator[str]:
    span = repository.span(GitChange())
    if entries := repository.entries(span):
        withheld = Withheld(repository, span, entries)
        for entry in entries:
            if not (withheld.base[entry.new.path].filter and withheld.is_untouched(entry)):
                yield legible(entry.new.path)
