"""The texts that a split review or a later round is given, beside its material."""

from council.schemas.base import Model, Omitted
from council.schemas.requests import Material
from council.schemas.tally import Adjudication, RaisedFinding
from council.schemas.verdict import ChairReport, Coverage, DecisionEntry


class PartContents(Model):
    paths: list[str]
    told: list[str] = []
    """The earlier findings that its opening lists."""
    rechecks: list[str] = []
    """Those that its seats check again. Each stands for its duplicates at that place too."""
    delta: Omitted[Material] = None
    """What a round shows in place of those files."""


class Carried(Model):
    """What a round takes over from the one before, under the ids that it has in this one."""

    findings: list[RaisedFinding] = []
    votes: list[Adjudication] = []
    decisions: dict[str, DecisionEntry] = {}
    deciders: dict[str, str] = {}
    accounts: dict[str, str] = {}
    """What the council is told of each finding's history, with no model's or person's name."""
    chair: ChairReport | None = None
    coverage: list[Coverage] = []
    """Of the files that are not reviewed again."""


class ChangeSource(Model):
    base: str | None
    staged: bool
    head: str | None


class ReviewSource(Model):
    """Where a review's material came from: to apply its fixes there, and to read it again."""

    folder: str
    """The one that it ran in."""
    top: str | None
    """Of its repository."""
    change: ChangeSource | None = None
    paths: list[str] = []
    is_complete: bool
    """Nothing else was in the material, such as standard input."""
    include: list[str] = []
    exclude: list[str] = []
    encoding: str | None = None
    pictures: bool = False
    repo: str | bool = False
    split: bool = False
    part_size: int | None = None
    redacts: bool = False
    team: bool = True
    prompt_is_teams: bool = False
