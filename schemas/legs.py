"""Seats and their legs, as documents show them."""

from datetime import datetime
from typing import Literal

from council.schemas.base import Model, Omitted, Sparse
from council.schemas.scales import Conformance
from council.schemas.usage import Spend

LegStatus = Literal[
    "running",
    "complete",
    "unusable",  # it answered, but the answer never met its contract
    "lost",
    "cancelled",
]


class Seat(Model):
    id: str
    """The alias, or `alias#1` and `alias#2` for twins."""
    alias: str
    role: str = "seat"
    """`seat`, `critic` or `lens:<slug>`."""
    lens: str | None = None
    position: int


class AttemptRow(Model):
    started_at: datetime
    ended_at: datetime | None = None
    ttft_ms: Omitted[int] = None
    repair: bool = False
    outcome: str
    """`running`, `answered`, `reused`, or the kind of its fault."""


class LegRow(Model):
    """One seat's turn in one stage, with every call that it took."""

    stage: str
    leg: str
    """The seat's id, with a suffix where a seat has several legs in a stage."""
    seat: str
    role: str
    model: str
    """The model that was last asked, which a fallback makes another than the seat's."""
    resolved_model: Omitted[str] = None
    status: LegStatus
    conformance: Omitted[Conformance] = None
    started_at: datetime
    ended_at: datetime | None = None
    ttft_ms: Omitted[int] = None
    retries: int = 0
    repairs: int = 0
    usage: Spend
    attempts: list[AttemptRow] = []
    reads: Sparse[list[str]] = []
    """What it asked its tools for, in order."""
