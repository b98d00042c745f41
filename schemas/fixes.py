"""What `council apply` reports."""

from typing import Literal

from council.schemas.base import Document, Model


class AppliedFix(Model):
    ids: list[str]
    """The finding, and the duplicates that its fix serves too."""
    path: str
    line: int
    was_there: bool
    """The file had it already."""
    votes: str
    diff: str


class Applied(Document):
    type: Literal["council-apply"] = "council-apply"
    run_id: str
    dry_run: bool
    fixes: list[AppliedFix]
    passed_over: dict[str, str] = {}
    """Why, by the id of an accepted finding that has no fix to write."""
