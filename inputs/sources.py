"""What can be read, and the name that it goes by."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.requests import ASIDE

STDIN = "-"
MAX_TEXT_FILE_BYTES = 4 * MAX_MATERIAL_BYTES + 4  # the limit is on UTF-8, and a file may be UTF-32
CELLS = " (cells)"
"""Closes the name of a notebook whose lines, as the council sees them, are not the file's."""
Pictures = Literal["none", "named", "all"]
"""Which to send. `named` is a picture, or a PDF that is all scans, that is named outright."""


@dataclass(frozen=True)
class GitChange:
    """What is not yet committed, or with `base` everything since the merge base."""

    base: str | None = None
    staged: bool = False
    """The change ends at the index, not at the work tree."""
    repo: Path | None = None
    """Any folder of the repository; by default the current one."""
    head: str | None = None
    """The change ends at this commit, and the work tree is not read."""


@dataclass(frozen=True)
class Transcript:
    """A Claude Code session file."""

    path: str | Path


@dataclass(frozen=True)
class Upload:
    """A file's bytes, which are read as the file would be."""

    name: str
    data: bytes = field(repr=False)


def name_of(source: str | Path | Upload) -> str:
    """Relative where it can be, since the name goes to providers and into reports."""
    if isinstance(source, Upload):
        return one_line(source.name, 200)
    if source == STDIN:
        return "stdin"
    path = Path(source)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return legible(path.as_posix())


def name_of_change(change: GitChange) -> str:
    if change.head is not None:
        return one_line(f"changes from {change.base} to {change.head}")
    if change.base is not None:
        return one_line(f"{'staged ' * change.staged}changes since {change.base}")
    return "staged changes" if change.staged else "uncommitted changes"


def names_a_file(name: str) -> bool:
    """Not standard input, an aside, bare cells, or a change itself, as for a quote of a header."""
    change = re.fullmatch(r"(staged|uncommitted) changes|(staged )?changes (since|from) .+", name)
    return not (change or name.startswith(ASIDE) or name.endswith(CELLS) or name == name_of(STDIN))


def legible(path: str) -> str:
    """Undecodable bytes are spelled out, so that names which differ only in them stay apart."""
    try:
        return one_line(os.fsencode(path).decode(errors="backslashreplace"))
    except UnicodeEncodeError:
        return one_line(path)


def too_large(name: str, limit: int = MAX_MATERIAL_BYTES) -> CouncilError:
    return CouncilError(
        "BAD_INPUT",
        f"{name} is over the limit of {limit // 2**20} MB.",
        "Send a part of it. Material is never cut.",
    )
