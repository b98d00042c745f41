"""A suite of briefs with known defects, and how a bench did on it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from council.schemas.base import Document, Model, Omitted, Section
from council.schemas.errors import Problem
from council.schemas.losses import Loss
from council.schemas.runs import DryRun, RunStatus
from council.schemas.usage import Spend

Labeller = Literal["model", "human"]
Status = Literal["complete", "degraded", "failed"]
Scope = Literal["seat", "pooled", "survived", "confirmed"]
Anchors = Annotated[list[Annotated[str, Field(pattern=r"\S")]], Field(min_length=1)]


class DefectEntry(Section):
    what: str = Field(min_length=1)
    anchors: Anchors
    """Each quotes one place where the defect shows: in a change, a line of its diff."""
    elsewhere: dict[str, Anchors] = {}
    """The defect's other end in a change's repository, as anchors by path."""


class BriefEntry(Section):
    file: str = ""
    trees: str = ""
    """A folder with before/ and after/."""
    message: str = ""
    """What the author of those trees says of the change."""
    git: str = ""
    """A repository, from the folder that --clones names."""
    base: str = ""
    head: str = ""
    exclude: list[str] = []
    defects: list[DefectEntry]

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(map(bool, (self.file, self.trees, self.git))) != 1:
            raise ValueError("give one of `file`, `trees` and `git`")
        if not bool(self.git) == bool(self.base) == bool(self.head):
            raise ValueError("`git`, `base` and `head` go together")
        if self.message and not self.trees:
            raise ValueError("`message` goes with `trees`")
        if self.file and (self.exclude or any(defect.elsewhere for defect in self.defects)):
            raise ValueError("`exclude` and `elsewhere` go with `trees` or `git`")
        return self


class Manifest(Section):
    title: str
    labelled_by: Labeller
    prompt: str | None = None
    briefs: list[BriefEntry] = Field(min_length=1)


class Score(Model):
    """Of one set of findings, over the briefs for which all that it rests on arrived."""

    scope: Scope
    seat: str | None
    briefs: int
    defects: int
    found: int
    false_alarms: int
    unplaced: int
    """The false alarms whose quote was missing, not found or too wide."""
    clean_briefs: int
    clean_passed: int
    recall: float | None
    precision: float | None
    usage: Spend


class DefectResult(Model):
    what: str
    found_by: list[str]
    """Of the seats that were scored."""
    survived: bool | None
    """Null where the judging was not scored."""


class BriefResult(Model):
    file: str
    """Or the name of a change."""
    run_id: str | None
    status: RunStatus | Literal["not-run"]
    error: Problem | None
    degrades: list[Loss]
    reading_notes: Omitted[list[Loss]] = None
    """Who had no tools, or was told to stop reading."""
    unscored_seats: list[str]
    judging_scored: bool
    defects: list[DefectResult]


class _About(Document):
    evaluation_id: str
    """The tag of its runs."""
    suite: str
    labelled_by: Labeller
    repo: Omitted[Literal[True]] = None
    """The bench could read each brief's repository."""


class EvaluationReport(_About):
    type: Literal["council-eval"] = "council-eval"
    status: Status
    bench: list[str]
    chair: str
    scores: list[Score]
    briefs: list[BriefResult]
    usage: Spend
    """Of every run, scored or not, chairs included."""


class EvaluationPlan(_About):
    type: Literal["council-eval-dry-run"] = "council-eval-dry-run"
    briefs: int
    begun: int
    """How many briefs have a run already. `total` does not take them off."""
    total: DryRun


class Comparison(Document):
    """Both sides' scores are over the same briefs: a row that one side lost counts on neither."""

    type: Literal["council-eval-comparison"] = "council-eval-comparison"
    status: Status
    without_repo: EvaluationReport
    with_repo: EvaluationReport
    usage: Spend


class ComparisonPlan(Document):
    type: Literal["council-eval-comparison-dry-run"] = "council-eval-comparison-dry-run"
    without_repo: EvaluationPlan
    with_repo: EvaluationPlan
    total: DryRun
