"""What a reader must know before trusting a run, in the words of every protocol's report."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from council.schemas.approval import ApprovalRow
from council.schemas.errors import Problem
from council.schemas.losses import Loss
from council.schemas.verdict import ShownStatus

Tone = Literal["good", "warn", "bad", "plain"]
Level = Literal["alarm", "loss", "caution", "note"]
_LABELS: dict[str, tuple[Level, str]] = {
    "degrade": ("loss", "Degraded"),
    "heal": ("note", "Mended"),
    "info": ("note", "Note"),
}


@dataclass(frozen=True)
class Notice:
    level: Level
    label: str
    what: str
    why: str = ""
    effect: str = ""
    remedy: str = ""


def earned(tone: Tone, status: ShownStatus | None, notices: Iterable[Notice]) -> Tone:
    """The colour of any protocol's result. Only one that nothing undercuts is green."""
    undercut = status not in (None, "complete") or any(n.level != "note" for n in notices)
    return "warn" if tone == "good" and undercut else tone


def status_notices(status: ShownStatus | None, error: Problem | None) -> list[Notice]:
    if status == "running":
        effect = "This report shows only what is in so far, and any of it may change."
        return [Notice("caution", "Unfinished", "This run has not ended.", effect=effect)]
    if status == "waiting":
        remedy = "Answer with `council approve`."
        return [Notice("caution", "Draft", "Nobody has approved this yet.", remedy=remedy)]
    if status == "discarded":
        why = error.message if error else ""
        return [Notice("alarm", "Discarded", "A person rejected this result.", why=why)]
    if status in ("failed", "aborted") or error:
        aborted = status == "aborted"
        return [
            Notice(
                "alarm",
                "Aborted" if aborted else "Failed",
                "This run was stopped before its end." if aborted else "This run failed.",
                why=error.message if error else "",
                effect="This report shows only the work that was finished by then.",
                remedy=error.hint if error else "",
            )
        ]
    return []


def loss_notices(losses: Iterable[Loss]) -> list[Notice]:
    return [
        Notice(*_LABELS[loss.kind], loss.what, loss.why, loss.effect, loss.remedy or "")
        for loss in losses
    ]


def approval_notices(approvals: Iterable[ApprovalRow]) -> list[Notice]:
    labels = {"approve": "Approved", "request-changes": "Sent back", "discard": "Discarded"}
    return [
        Notice(
            "note",
            labels[row.answer],
            f"Draft {row.round}, by {row.by} on {row.answered_at:%Y-%m-%d %H:%M} UTC",
            why=row.note or "",
        )
        for row in approvals
        if row.answer
    ]
