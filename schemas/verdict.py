"""The verdict: a tally, people's decisions on it, and what the run that made it knows."""

from datetime import datetime
from typing import Literal

from pydantic import ValidationInfo, field_validator

from council.schemas.approval import ApprovalRow
from council.schemas.base import Document, Model, Omitted, Sparse
from council.schemas.errors import Problem
from council.schemas.legs import LegRow, Seat
from council.schemas.losses import Loss
from council.schemas.replies import Duplicate
from council.schemas.requests import FailOn
from council.schemas.scales import SCALES, Decision, Intent, OverallVerdict, Progress
from council.schemas.tally import (
    Basis,
    Confidence,
    Cred,
    JudgedFinding,
    RunStat,
    TierOverride,
    Weights,
)
from council.schemas.usage import Spend

ShownStatus = Literal[
    "running", "complete", "degraded", "failed", "aborted", "waiting", "discarded"
]


class DecisionEntry(Model):
    """An item of decisions.json."""

    id: str
    decision: Decision
    applied: bool = False
    duplicate_of: Omitted[str] = None
    tier_override: Omitted[TierOverride] = None
    note: Omitted[str] = None


class ChairReport(Model):
    model: str
    verdict: OverallVerdict | None = None
    synthesis: str = ""
    """Markdown."""
    duplicates: list[Duplicate] = []
    must_fix: list[str] = []
    """Finding ids, as the chair gave them, so some may be merged, withdrawn or denied."""
    questions: list[str] = []


class Coverage(Model):
    """Who reviewed some files."""

    files: list[str]
    part: Omitted[int] = None
    round: int = 1
    reviewers: list[str]
    judges: list[str]
    whole: bool
    """Every review and ballot came in complete."""
    lost: bool = False
    """It had fewer than two reviews, or no cross-review."""


class RoundFacts(Model):
    number: int
    since: str
    unchanged: bool


class GateResult(Model):
    fail_on: FailOn
    passed: bool
    why: str = ""
    """Given where the verdict alone does not explain it."""
    overridden_by: list[str] = []
    """The people who denied everything that had to be fixed."""


class RunFacts(Model):
    """What only a live run knows."""

    title: str = ""
    status: ShownStatus
    error: Problem | None = None
    scripted: bool = False
    chair: ChairReport | None = None
    degrades: list[Loss] = []
    seats: list[Seat] = []
    critic: str | None = None
    """A seat id."""
    label_map: dict[str, str] = {}
    """From label (`Review A`) to seat id."""
    overalls: dict[str, str] = {}
    """From seat id to that review's overall."""
    legs: list[LegRow] = []
    usage: Spend = Spend.model_construct()
    max_cost: float | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    retry_of: str | None = None
    approvals: list[ApprovalRow] = []
    fail_on: Omitted[FailOn] = None
    round: Omitted[RoundFacts] = None
    coverage: Sparse[list[Coverage]] = []
    """Of a split review or a later round."""
    deciders: Sparse[dict[str, str]] = {}
    """From a finding's id to who made the decision on it."""


class VerdictFinding(JudgedFinding):
    basis: Omitted[Basis] = None
    confidence: Omitted[Confidence] = None
    duplicate_of: str | None = None
    """A person's mark, else that of the judges or the chair."""
    decision: str | None
    applied: bool
    note: Omitted[str] = None
    decided_by: Omitted[str] = None
    fingerprint: Omitted[str] = None
    """It stays the same from round to round, wherever the code moves."""
    progress: Omitted[Progress] = None


class SeatsReviewed(Model):
    reviewed: int
    unverified: Omitted[int] = None
    refused: Omitted[int] = None
    of: int


class SeatLoss(Model):
    """Whether the critic that was asked for really reviewed."""

    critic_requested: str
    critic_seated: bool
    reason: str | None = None
    dead_bench_seats: list[str] = []


class Verdict(Document):
    type: Literal["council-verdict"] = "council-verdict"
    run_id: str
    run_type: str | None = None
    date: str | None = None
    chair: str | None = None
    council: list[str]
    claude_in_council: bool = False
    seats: Omitted[list[Seat]] = None
    intent: Omitted[Intent] = None
    overall_verdict: OverallVerdict | None
    findings: list[VerdictFinding]
    street_cred: list[Cred]
    run_stats: list[RunStat]
    tier_counts: dict[str, int]
    """As tallied: neither a tier override nor a merge changes them."""
    seats_reviewed: Omitted[SeatsReviewed] = None
    seat_loss: Omitted[SeatLoss] = None
    degrades: Omitted[list[Loss]] = None
    weights: Omitted[Weights] = None
    gate: Omitted[GateResult] = None
    run: Omitted[RunFacts] = None
    """Carried whole, so that a report is a function of the verdict alone."""

    @field_validator("overall_verdict")
    @classmethod
    def _on_its_scale(cls, value: str | None, info: ValidationInfo) -> str | None:
        intent: Intent = info.data.get("intent") or "review"
        if value is not None and value not in SCALES[intent].values:
            raise ValueError(f"a {intent} run closes on one of: {', '.join(SCALES[intent].values)}")
        return value


class RunRecord(Model):
    """The part of anyone's run.json that a verdict must not lose."""

    degrades: list[Loss] = []
