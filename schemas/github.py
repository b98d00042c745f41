"""What the pull-request gate remembers, and what it reports."""

from datetime import datetime
from typing import Literal

from council.schemas.base import Document, Model, TextHash
from council.schemas.errors import Problem
from council.schemas.events import Event
from council.schemas.requests import FailOn
from council.schemas.team import TeamSettings

Conclusion = Literal["success", "failure", "neutral"]


GateSettings = TeamSettings  # its name in the first release


class Summary(Model):
    """A comment that the gate posted."""

    at: datetime
    keys: dict[str, str]
    """Of its findings, by id."""


class GateState(Model):
    """What one job of a pull request leaves for the next."""

    head: str = ""
    settings: str = ""
    """With `head`, a hash of what the latest run was asked."""
    events: dict[str, list[Event]] = {}
    texts: dict[str, list[TextHash]] = {}
    """Both by run."""
    obeyed: list[str] = []
    """The comments whose commands have been carried out."""
    fixed: list[str] = []
    """The keys of the findings that any round found fixed."""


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
