"""The pull-request gate: its settings, and what it reports."""

from typing import Literal

from pydantic import Field

from council.schemas.base import Document, Section
from council.schemas.errors import Problem
from council.schemas.limits import MAX_TURNS
from council.schemas.requests import FailOn, Positive

Conclusion = Literal["success", "failure", "neutral"]


class GateSettings(Section):
    """The keys of .github/council.toml. None of them can hold an address or a credential."""

    models: list[str] = []
    council: str | None = None
    chair: str | None = None
    fallback_chair: str | None = None
    critic: str | None = None
    lenses: list[str] = []
    debate: bool = False
    repo: bool = False
    exclude: list[str] = []
    max_turns: int | None = Field(default=None, ge=1, le=MAX_TURNS)
    prompt: str | None = None
    fail_on: FailOn = "rethink"
    secrets: Literal["refuse", "redact", "allow"] = "refuse"
    max_cost: Positive | None = None
    max_output_tokens: int | None = Field(default=None, ge=16)
    timeout: float | None = Field(default=None, gt=0, le=1e5)
    """Minutes for one call."""


class GateDocument(Document):
    type: Literal["council-github"] = "council-github"
    pull_request: int
    head: str
    run_id: str | None
    verdict: str | None
    degraded: bool
    error: Problem | None
    fail_on: FailOn
    passed: bool
    conclusion: Conclusion
    title: str
    folder: str | None
    sarif: str | None
    undelivered: list[str]
    """What could not be posted or written, and why."""
    exit_code: int
