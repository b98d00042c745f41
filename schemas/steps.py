"""What a workflow hands to a protocol's pure steps, and what it gets back."""

from pydantic import FiniteFloat

from council.schemas.asks import Job, LegOutcome, LegPlan
from council.schemas.base import Model, Omitted, Sparse, TextHash
from council.schemas.calls import Route
from council.schemas.losses import Loss
from council.schemas.requests import Request


class Preflight(Job):
    request: Request
    may_run_ahead: Sparse[bool] = False


class RunSnapshot(Model):
    """A run so far, by hash."""

    request: Request
    routes: dict[str, Route]
    outcomes: dict[str, list[LegOutcome]]
    """By stage, in the order that the legs were planned."""
    artifacts: dict[str, TextHash]


class StepInput(Job):
    docket: RunSnapshot
    """Histories hold this name."""
    stage: str
    may_run_ahead: Sparse[bool] = False


class StepResult(Model):
    legs: list[LegPlan] = []
    artifacts: dict[str, TextHash] = {}
    losses: list[Loss] = []
    figures: dict[str, FiniteFloat] = {}
    """Counts and rates that the workflow branches on."""
    verdict: str | None = None
    fails_gate: Omitted[bool] = None
    """Set where the gate depends on more than the verdict."""
    ahead: Omitted["Ahead"] = None


class Ahead(Model):
    """The next step, worked out in the same activity."""

    stage: str
    step: str
    result: StepResult


class Bench(Model):
    """The result of preflight: a route for every model that the run may call."""

    routes: dict[str, Route]
    losses: list[Loss] = []
    ahead: Omitted[Ahead] = None
