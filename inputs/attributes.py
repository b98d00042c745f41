"""What git's attributes say of a file: stored through a filter, generated, or in some language."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from council.inputs.git import Repository, Span, top_of
from council.schemas.errors import CouncilError

_GENERATED = ("linguist-generated", "gitlab-generated")
_NO_VALUE = ("unspecified", "unset", "set")


class Attributes(NamedTuple):
    filter: str = ""
    generated: str = ""
    """The attribute that says so."""
    language: str = ""
    """The name of its diff driver."""


def in_commit(repository: Repository, paths: Iterable[str], commit: str) -> dict[str, Attributes]:
    with repository.scratch_index() as scratch:  # `check-attr --source` needs git 2.40
        scratch.output("-c", "core.sparseCheckout=false", "read-tree", commit)
        return _check(scratch, paths, "--cached")


def at_end(repository: Repository, paths: Iterable[str], span: Span) -> dict[str, Attributes]:
    """Where a change ends: at a commit, the index or the work tree."""
    if span.head:
        return in_commit(repository, paths, span.head)
    return _check(repository, paths, "--cached") if span.staged else _check(repository, paths)


def _check(repository: Repository, paths: Iterable[str], *options: str) -> dict[str, Attributes]:
    """As the work tree has them, or with `--cached` the index."""
    found: dict[str, dict[str, str]] = {path: {} for path in paths}
    fields = repository.output(
        *("-c", "core.sparseCheckout=false", "check-attr", "-z", "--stdin", *options),
        *("filter", "diff", *_GENERATED),
        given="".join(f"{path}\0" for path in found),
    ).split("\0")
    for path, name, value in zip(*[iter(fields)] * 3, strict=False):
        found[path][name] = value
    return {path: _understood(path, values) for path, values in found.items()}


def _understood(path: str, values: dict[str, str]) -> Attributes:
    if f"/{path}".endswith("/.gitattributes"):  # what decides the rest is always shown
        return Attributes()
    marks = [name for name in _GENERATED if values[name] in ("set", "true")]
    marks += ["-diff"] * (values["diff"] == "unset")
    return Attributes(
        filter="" if values["filter"] in _NO_VALUE else values["filter"],
        generated=next(iter(marks), ""),
        language="" if values["diff"] in _NO_VALUE else values["diff"],
    )


def of_files(files: Sequence[Path], root: Path) -> dict[Path, Attributes]:
    """For the files under a folder, each by its own repository, whose last commit is the base."""
    tops = {folder: top_of(folder) or root for folder in {file.parent for file in files}}
    groups: dict[Path, list[str]] = defaultdict(list)
    for file in files:
        groups[tops[file.parent]].append(file.relative_to(tops[file.parent]).as_posix())
    return {
        top / path: attributes
        for top, paths in groups.items()
        for path, attributes in _under(top, paths).items()
    }


def _under(top: Path, paths: list[str]) -> dict[str, Attributes]:
    with suppress(CouncilError):  # such as one that belongs to another user, as in a container
        if repository := Repository.at(top):
            now, head = _check(repository, paths), repository.resolve("HEAD")
            base = in_commit(repository, paths, head) if head else now
            return {p: base[p]._replace(filter=now[p].filter or base[p].filter) for p in paths}
    return _without_repository(top, paths)


def _without_repository(top: Path, paths: list[str]) -> dict[str, Attributes]:
    folders = {folder for path in paths for folder in Path(path).parents}
    files = [top / folder / ".gitattributes" for folder in folders]
    texts = [file.read_bytes() for file in files if os.access(file, os.R_OK) and file.is_file()]
    if not texts:
        return {}
    try:
        with TemporaryDirectory(prefix="council-git-") as scratch:
            return _check(Repository.over(top, Path(scratch)), paths)
    except CouncilError as error:
        if not any(b"filter=" in text for text in texts):
            return {}
        raise CouncilError(
            error.code,
            f"Only git can tell which files it stores through a filter. {error.message}",
            "Install git, or name the files to send.",
        ) from None
