"""A sitting: what every protocol's workflow is written on. It opens the run, offers steps, waves
and the approval gate, and closes the run however it ends."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import count

from temporalio.exceptions import is_cancelled_exception

from council.rules.losses.leg_losses import over_budget, too_few
from council.rules.money.budget import budget_for
from council.rules.protocols import forecast
from council.rules.steps import CHANGES, Step
from council.schemas import events as e
from council.schemas.asks import Job, LegOutcome
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.errors import ABORTED, CouncilError, Exit, Problem
from council.schemas.requests import Request
from council.schemas.steps import Bench, Preflight, RunSnapshot, StepInput, StepResult
from council.workflows import activity_calls
from council.workflows.approval import Gate
from council.workflows.journal import Journal
from council.workflows.leg import Stage, WaveSettings
from council.workflows.wave import ENDINGS, can_carry_events, run_wave


@dataclass(frozen=True)
class Conclusion:
    verdict: str | None
    gate_failed: bool = False


@dataclass
class OpenStage:
    """A stage under way."""

    name: str
    status: e.StageEnd = "complete"


class Sitting:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.figures: dict[str, float] = {}
        """The latest of each count that a step has reported."""
        self.is_revising = False
        self._journal = Journal(request)
        self._gate = Gate(self._journal, request.answers)
        self._routes: dict[str, Route] = {}
        self._rounds = Counter[str]()
        self._outcomes: dict[str, list[LegOutcome]] = {}
        self._artifacts: dict[str, TextHash] = {}

    async def hold(self, protocol: Callable[["Sitting"], Awaitable[Conclusion]]) -> e.RunTerminal:
        try:
            await self._open()
            result = await protocol(self)
        except ENDINGS as error:
            if is_cancelled_exception(error):
                await self._close("aborted", Exit.FAILED, error=ABORTED)
                raise
            problem = activity_calls.problem_of(error)
            if problem.code == "DISCARDED":
                return await self._close("discarded", Exit.FAILED, error=problem)
            if problem.code != "STORE_MISMATCH":  # else it is the client's to record
                await self._close(
                    "failed" if self._routes else "refused", Exit.FAILED, error=problem
                )
            raise activity_calls.problem_error(problem) from None
        degraded = self._journal.degraded
        code = (
            Exit.GATE_FAILED if result.gate_failed else Exit.DEGRADED if degraded else Exit.COMPLETE
        )
        return await self._close("degraded" if degraded else "complete", code, result.verdict)

    async def step(self, stage: str, step: Step) -> StepResult:
        """A stage with no model call."""
        async with self.stage(stage) as held:
            return await self.derive(held.name, step)

    async def wave(
        self, stage: Stage, brief: Step, *, then: Step | None = None
    ) -> list[LegOutcome]:
        """A stage whose legs `brief` plans, and whose replies `then` reads."""
        request, routes, loss_policy = self.request, self._routes, stage.loss_policy
        if self.has_held(stage):
            loss_policy = replace(loss_policy, effect="What it gave before stands.")
        async with self.stage(stage.name) as held:
            plans = (await self.derive(held.name, brief)).legs
            budget = budget_for(stage.name, len(plans), forecast(request), request, routes)
            this = replace(stage, name=held.name, loss_policy=loss_policy)
            carry = can_carry_events(request, plans)
            setting = WaveSettings(request, routes, self._journal, this, budget, carry)
            outcomes = await run_wave(setting, plans)
            self._outcomes[held.name] = outcomes
            if not all(met := [loss_policy.is_met_by(outcome) for outcome in outcomes]):
                held.status = "partial" if any(met) else "failed"
            elif not met:
                held.status = "skipped"
            if then:
                await self.derive(held.name, then)
            return outcomes

    async def essential_wave(
        self, stage: Stage, brief: Step, least: int, *, then: Step | None = None
    ) -> list[LegOutcome]:
        """A wave without which there is no result: the run ends if the ceiling refuses one of its
        legs, or if fewer than `least` answer."""
        outcomes = await self.wave(stage, brief, then=then)
        if error := over_budget(outcomes) or too_few(
            outcomes, stage.loss_policy, least, self.request.run_id
        ):
            raise error
        return outcomes

    async def approved(self, draft: Callable[[], Awaitable[str | None]]) -> str | None:
        """The verdict of a draft. With an approval gate, of the one that a person approves."""
        verdict, notes = await draft(), list(self.request.changes)
        for number in count(1):
            if not notes:
                if not self.request.options.require_approval:
                    break
                approval = await self._gate.wait(verdict)
                if approval.answer == "approve":
                    break
                if approval.answer == "discard":
                    message = f"{approval.by} discarded the result."
                    raise CouncilError("DISCARDED", message, "Its documents are kept, and marked.")
                notes += filter(None, [approval.note])
            self._artifacts[f"{CHANGES}.{number}"], self.is_revising = notes.pop(0), True
            verdict = await draft()
        return verdict

    def has_held(self, stage: Stage) -> bool:
        return stage.name in self._rounds

    @asynccontextmanager
    async def stage(self, name: str) -> AsyncIterator[OpenStage]:
        self._rounds[name] += 1
        held = OpenStage(name if self._rounds[name] == 1 else f"{name}.{self._rounds[name]}")
        journal, name, wave_id = self._journal, held.name, f"{self.request.run_id}-{held.name}"
        journal.emit(
            e.StageStarted(**journal.stamp("stage", name, "start"), stage=name, wave_id=wave_id)
        )

        def end(status: e.StageEnd) -> None:
            when = journal.stamp("stage", name, "end")
            journal.emit(e.StageTerminal(**when, stage=name, wave_id=wave_id, status=status))

        try:
            yield held
        except ENDINGS:
            end("failed")
            raise
        end(held.status)

    async def derive(self, stage: str, step: Step) -> StepResult:
        request = self.request
        snapshot = RunSnapshot(
            request=request, routes=self._routes, outcomes=self._outcomes, artifacts=self._artifacts
        )
        job = StepInput(
            run_id=request.run_id, store_id=request.store_id, docket=snapshot, stage=stage
        )
        return self._absorb(
            stage, await activity_calls.run_briefly(step.name, job, StepResult, stage)
        )

    async def fetch(self, stage: str, activity: str, job: Job) -> StepResult:
        """Like a step, for work that waits on the world outside."""
        self._journal.write_soon()
        return self._absorb(stage, await activity_calls.start(activity, job, StepResult, stage))

    def _absorb(self, stage: str, derived: StepResult) -> StepResult:
        self._artifacts |= derived.artifacts
        self.figures |= derived.figures
        for name, text in derived.artifacts.items():
            when = self._journal.stamp("artifact", stage, name)
            self._journal.emit(e.ArtifactStored(**when, name=name, text=text))
        self._journal.lose(*derived.losses)
        return derived

    async def _open(self) -> None:
        request, journal = self.request, self._journal
        job = Preflight(run_id=request.run_id, store_id=request.store_id, request=request)
        bench = await activity_calls.run_briefly(activity_calls.PREFLIGHT, job, Bench, "preflight")
        self._routes = bench.routes
        journal.emit(e.RunStarted.of(request))
        journal.emit(e.BenchSeated(**journal.stamp("bench"), routes=bench.routes))
        journal.lose(*request.notes, *bench.losses)

    async def _close(
        self, status: e.RunEnd, code: Exit, verdict: str | None = None, error: Problem | None = None
    ) -> e.RunTerminal:
        when = self._journal.stamp(*e.RUN_END)
        end = e.RunTerminal(**when, status=status, exit_code=code, verdict=verdict, error=error)
        if not self._routes:
            self._journal.emit(e.RunStarted.of(self.request))
        self._journal.emit(end)
        while True:
            try:
                await self._journal.flush()
                return end
            except asyncio.CancelledError:
                continue  # an abort that comes this late changes nothing
