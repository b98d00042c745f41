"""Waits for a person's answer. It costs nothing, and no timeout stands in for one."""

from collections.abc import Sequence

from temporalio import workflow

from council.schemas.approval import APPROVE, Approval
from council.schemas.errors import Problem
from council.schemas.events import ApprovalAnswered, ApprovalRequested
from council.workflows.activity_calls import problem_error
from council.workflows.journal import Journal
from council.workflows.waiting import until


class Gate:
    def __init__(self, journal: Journal, given: Sequence[Approval]) -> None:
        self._journal = journal
        self._given = {approval.round: approval for approval in given}
        self._round = 0
        self._answer: Approval | None = None
        workflow.set_update_handler(APPROVE, self._accept, validator=self._validate)

    async def wait(self, verdict: str | None) -> Approval:
        self._round, self._answer = self._round + 1, None
        when = self._journal.stamp("approval", self._round, "requested")
        self._journal.emit(ApprovalRequested(**when, round=self._round, verdict=verdict))
        if given := self._given.get(self._round):
            self._accept(given)
        await self._journal.flush()
        await until(lambda: self._answer is not None)
        assert self._answer
        return self._answer

    def _validate(self, approval: Approval) -> None:
        """What this refuses never enters the workflow's history."""
        if approval.round > self._round:
            _refuse_as_early(approval)
        if approval.round < self._round or self._answer:
            hint = "`council status` shows the answer."
            _refuse(Problem(code="BAD_ARGS", message="That draft is already answered.", hint=hint))
        if approval.answer == "request-changes" and not approval.note:
            hint = "Say what to change with --note."
            _refuse(Problem(code="BAD_ARGS", message="Changes need a note.", hint=hint))

    def _accept(self, approval: Approval) -> None:
        self._answer = approval
        when = self._journal.stamp("approval", approval.round, "answered")
        self._journal.emit(ApprovalAnswered(**when, approval=approval))


def put_off_answers() -> None:
    """Until there is a Gate. An answer may come with the first task, if the history was lost."""
    workflow.set_update_handler(APPROVE, _refuse_as_early, validator=_refuse_as_early)


def _refuse_as_early(_: Approval) -> None:
    _refuse(Problem(code="NOT_FOUND", message="That draft is not ready.", hint="Try again."))


def _refuse(problem: Problem) -> None:
    raise problem_error(problem)
