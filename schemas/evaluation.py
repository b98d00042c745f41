"""A suite of briefs with known defects, and how a bench did on it."""

from typing import Annotated, Literal

from pydantic import Field

from council.schemas.base import Document, Model, Section
from council.schemas.errors import Problem
from council.schemas.losses import Loss
from council.schemas.runs import DryRun, RunStatus
from council.schemas.usage import Spend

Labeller = Literal["model", "human"]
Scope = Literal["seat", "pooled", "survived", "confirmed"]


class DefectEntry(Section):
    what: str = Field(min_length=1)
    anchors: list[Annotated[str, Field(pattern=r"\S")]] = Field(min_length=1)
    """Each quotes one place where the defect shows."""


class BriefEntry(Section):
    file: str = Field(min_length=1)
    defects: list[DefectEntry]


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
    run_id: str | None
    status: RunStatus | Literal["not-run"]
    error: Problem | None
    degrades: list[Loss]
    unscored_seats: list[str]
    judging_scored: bool
    defects: list[DefectResult]


class _About(Document):
    evaluation_id: str
    """The tag of its runs."""
    suite: str
    labelled_by: Labeller


class EvaluationReport(_About):
    type: Literal["council-eval"] = "council-eval"
    status: Literal["complete", "degraded", "failed"]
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
