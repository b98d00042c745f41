"""Turns a review's result into the check's conclusion and the job's exit code."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from council.projections.reports.notices import Notice, loss_notices
from council.projections.reports.points import Point, points
from council.projections.reports.review_notices import contradictions, notices
from council.rules.scoring.gate import gate_fails
from council.schemas.errors import CouncilError, Exit
from council.schemas.github import Conclusion
from council.schemas.requests import FailOn
from council.schemas.runs import RunDocument
from council.schemas.verdict import GateResult, Verdict


@dataclass
class GateOutcome:
    """Filled in as far as the review got."""

    fail_on: FailOn
    run: RunDocument | None = None
    report: Verdict | None = None
    error: CouncilError | None = None
    files: frozenset[str] = frozenset()
    """Those whose lines can be marked."""
    fixed: Collection[str] = ()
    """The keys of the findings that earlier rounds found fixed."""
    lacks_replies: bool = False
    """So a denial that counts may have been taken back."""
    undelivered: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str | None:
        return self.run.verdict if self.run and not self.error else None

    @property
    def passed(self) -> bool:
        return self.gate.passed if self.gate else not gate_fails(self.fail_on, self.verdict)

    @property
    def gate(self) -> GateResult | None:
        return self.report.gate if self.report and self.verdict else None

    @property
    def degraded(self) -> bool:
        return bool(self.run and self.run.status == "degraded")

    @property
    def doubtful(self) -> bool:
        """The findings do not bear the verdict out."""
        told = contradictions(self.report) if self.report and self.verdict else []
        return any(notice.level == "alarm" for notice in told)

    @property
    def conclusion(self) -> Conclusion:
        if self.verdict is None:
            return "neutral"
        if not self.passed:
            return "failure"
        waved_through = self.fail_on == "none" and gate_fails("fix", self.verdict)
        is_clean = not (self.degraded or self.doubtful or self.lacks_replies or waved_through)
        return "success" if is_clean else "neutral"

    @property
    def title(self) -> str:
        """From closed vocabularies alone."""
        losses = self.run.degrades if self.run else []
        marks = {
            self.error.code if self.error else "": self.error,
            "degraded run": self.degraded,
            "gate overridden": self.gate and self.gate.overridden_by,
            "earlier findings still open": self.gate
            and not gate_fails(self.fail_on, self.verdict)
            and not self.degraded
            and not self.passed,
            "at odds with the findings": self.doubtful,
            "replies not read": self.lacks_replies,
            "some files not read": any(loss.channel == "input-omitted" for loss in losses),
        }
        said = ", ".join(mark for mark, applies in marks.items() if applies)
        return (self.verdict or "No verdict") + (f" ({said})" if said else "")

    @property
    def exit_code(self) -> int:
        if self.error or not self.run:
            return Exit.FAILED
        if not self.passed:
            return Exit.GATE_FAILED
        return Exit.DEGRADED if self.degraded or self.undelivered else Exit.COMPLETE

    @property
    def notices(self) -> list[Notice]:
        if self.report and (not self.error or (self.report.run and self.report.run.error)):
            return notices(self.report)
        error = self.error
        ending = [Notice("alarm", "Failed", error.message, remedy=error.hint)] if error else []
        return ending + loss_notices(self.run.degrades if self.run else [])

    @cached_property
    def points(self) -> list[Point]:
        return points(self.report, self.files.__contains__) if self.report else []
