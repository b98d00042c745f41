"""The frozen repository that models read, and the turns in which they read it."""

from typing import Literal, NamedTuple

from council.schemas.base import Model, Omitted, Sparse, TextHash
from council.schemas.losses import Loss

Side = Literal["new", "old"]
"""The reviewed state of a file, or its state before the change."""
LastTurn = Literal["turns", "context", "money", "repeat", "fault"]
"""Why a model must now answer with what it has."""


class StoredFile(NamedTuple):
    text: TextHash
    blob: str
    """Git's id for its bytes, by which the next snapshot knows that it need not read them."""
    redacted: bool


class Snapshot(Model):
    """Paths start at the repository's top."""

    files: dict[str, StoredFile]
    before: dict[str, StoredFile | None] = {}
    """The old side of the files that the change touches: null for one that it adds."""
    diffs: dict[str, TextHash] = {}
    left_out: dict[str, str] = {}
    """Why, by path. A folder's path ends with a slash."""
    renamed: dict[str, str] = {}
    """From new path to old."""
    folder: str = ""
    """Set if only this one was taken."""
    has_change: bool = False

    @property
    def texts(self) -> set[TextHash]:
        stored = filter(None, [*self.files.values(), *self.before.values()])
        return {file.text for file in stored} | set(self.diffs.values())


class Toolset(Model):
    """What a run's tools work on."""

    snapshot: Omitted[TextHash] = None
    origin: Omitted[str] = None
    """A hash of the snapshot's folder and of how its files were read."""
    research: bool = False
    evidence: Omitted[TextHash] = None
    """Local files for `research` to search, as material."""
    of_material: Sparse[bool] = False
    """The snapshot holds the material itself, of which a later round shows only what is new."""


class ToolTurn(Model):
    """An ask's place in a conversation with tools."""

    tools: Toolset
    after: Omitted[TextHash] = None
    """The stored turn with the latest results. The first ask has none."""
    last: Omitted[LastTurn] = None
    stepped_back: bool = False
    """Later results than those of `after` did not fit."""
    may_research: bool = False
    turns: Omitted[int] = None
    """The most that the leg may take, for an agent, which takes them all in one ask."""


class ToolUse(Model):
    tool: str
    """One of ours, or `unknown`."""
    what: str
    """What was asked for, in one line."""
    failed: bool = False
    duration_ms: int


class SessionReading(Model):
    """What an agent read within one call."""

    uses: list[ToolUse]
    last: Omitted[LastTurn] = None
    losses: list[Loss] = []
