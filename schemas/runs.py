"""run.json, and the other documents that describe runs."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from council.schemas.approval import ApprovalRow
from council.schemas.base import Document, Model, Omitted, Sparse, TextHash
from council.schemas.calls import Effort, Route
from council.schemas.errors import Problem
from council.schemas.events import RunEnd, StageEnd
from council.schemas.legs import LegRow, Seat
from council.schemas.losses import Loss
from council.schemas.requests import Options, Origin
from council.schemas.tally import TalliedFinding
from council.schemas.usage import Spend
from council.schemas.verdict import GateResult, RoundFacts

RunStatus = Literal["running", "paused", "waiting", RunEnd]
ChairOutcome = Literal["completed", "error", "timeout", "no-output"]


class StageRow(Model):
    name: str
    status: Literal["running"] | StageEnd
    wave_id: str
    started_at: datetime
    completed_at: datetime | None = None


class ChairAttempt(Model):
    wave_id: str
    model: str
    outcome: ChairOutcome
    reason: str | None = None


class DebateSummary(Model):
    enabled: Literal[True] = True
    outcome: Omitted[Literal["ran", "nothing-to-debate", "skipped-cost-ceiling"]] = None
    contested: int = 0
    disputed: int = 0
    defended: int = 0
    amended: int = 0
    withdrawn: int = 0
    no_response: int = 0
    revote_judges: int = 0
    revote_applied: int = 0
    verdict_changes: int = 0


class DebateDocument(Document):
    type: Literal["council-debate"] = "council-debate"
    run_id: str
    summary: DebateSummary
    findings: list[TalliedFinding]


class BudgetRefusal(Model):
    wave_id: str
    models: list[str]
    reason: str


class RunDocument(Document):
    type: Literal["council-run"] = "council-run"
    run_id: str
    protocol: str
    title: str
    status: RunStatus
    exit_code: int | None
    verdict: str | None
    error: Problem | None
    degrades: list[Loss]
    scripted: bool
    created_at: datetime
    completed_at: datetime | None
    bench: list[str]
    chair: str
    seats: list[Seat]
    routes: list[Route]
    options: Options
    seed: int
    stages: list[StageRow]
    legs: list[LegRow]
    usage: Spend
    out_dir: str | None
    tag: Omitted[str] = None
    retry_of: Omitted[str] = None
    retried_by: Sparse[list[str]] = []
    """Only from `status`: the runs that descend from this one, oldest first."""
    pack: Omitted[Origin] = None
    template: Omitted[Origin] = None
    approvals: list[ApprovalRow] = []
    budget_refusals: list[BudgetRefusal] = []
    chair_attempts: list[ChairAttempt] = []
    intent: Omitted[Literal["task"]] = None
    label_map: dict[str, str] | None = None
    critic: str | None = None
    critic_seat: str | None = None
    lenses: list[str] | None = None
    debate: Omitted[DebateSummary] = None
    round: Omitted[RoundFacts] = None
    gate: Omitted[GateResult] = None
    """As it stands, with people's decisions. `exit_code` follows it."""
    stuck: Omitted[Problem] = None
    """Why an unfinished run is making no progress. Only `status` knows every cause."""
    awaited: Sparse[list[str]] = []
    """A chat's councils whose end it has not heard."""


class Result(Document):
    """What opens the result of every protocol but the review, whose verdict has its own form."""

    run_id: str
    title: str
    status: RunStatus
    error: Problem | None
    degrades: list[Loss]
    scripted: bool
    approvals: list[ApprovalRow]
    usage: Spend


class PluginResult(Result):
    type: Literal["council-result"] = "council-result"
    protocol: str
    verdict: str | None
    data: JsonValue
    """The protocol's own."""


class SnapshotDocument(Document):
    type: Literal["council-snapshot"] = "council-snapshot"
    run_id: str
    files: list[str]
    changed: list[str]
    left_out: dict[str, str]
    """Why, by path."""


class RunSummary(Model):
    run_id: str
    protocol: str
    title: str
    status: RunStatus
    verdict: str | None
    exit_code: int | None
    losses: int
    """How many are of kind `degrade`."""
    created_at: datetime
    usage: Spend
    scripted: bool
    tag: str | None
    stuck: Omitted[Problem] = None
    """Why a running run is making no progress, as far as the store can tell, or why a run cannot
    be read. Of such a run, only the id, the start and the last stored status are known."""
    retried_by: Sparse[list[str]] = []
    """The runs that descend from this one, oldest first."""
    awaited: Sparse[list[str]] = []
    """A chat's councils whose end it has not heard."""


class RunList(Document):
    type: Literal["council-list"] = "council-list"
    runs: list[RunSummary]


class Written(Document):
    type: Literal["council-rebuild"] = "council-rebuild"
    run_id: str
    folder: str
    files: list[str]
    missing: list[str]
    """Documents that rest on texts which the store no longer has, or has only damaged."""
    damaged: list[TextHash] = []
    """The texts that no longer match their hash."""
    kept: list[str] = []
    """Documents that were left as they are, since the store knows less than they do."""
    restored_events: int = 0


class FileContent(Document):
    type: Literal["council-file"] = "council-file"
    run_id: str
    name: str
    content: str


class PlannedCalls(Model):
    stage: str
    model: str
    calls: int
    turns: Omitted[int] = None
    """With tools, the most that each may take."""
    optional: bool
    low: float | None
    high: float | None


class DryRun(Document):
    type: Literal["council-dry-run"] = "council-dry-run"
    protocol: str
    seats: list[Seat]
    chair: str
    routes: list[Route]
    efforts: Sparse[dict[str, Effort]] = {}
    """Of single seats, which outrank their routes'."""
    material_tokens: int
    """An estimate."""
    parts: Omitted[int] = None
    """Of a split review."""
    stages: list[PlannedCalls]
    min_calls: int
    max_calls: int
    """With every optional stage and turn, and no repair or retry."""
    cost_low: float
    cost_high: float
    cost_likely: Omitted[float] = None
    """With tools, where the range is wide: if half the turns are used, and nothing is cached."""
    unpriced: list[str]
    """Models that the cost range leaves out."""
    degrades: list[Loss]
