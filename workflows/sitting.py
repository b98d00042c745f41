"""The sitting: it opens a run, offers steps and waves to its protocol, and closes it."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import count

from temporalio import workflow
from temporalio.exceptions import is_cancelled_exception

from council.rules.losses.leg_losses import over_budget, too_few
from council.rules.money.budget import budget_for, needed_for
from council.rules.protocols import Protocol, blame_plugin, forecast
from council.rules.repository.turns import turns_in
from council.rules.stages import Stage, check_stage_name
from council.rules.steps import CHANGES, VERDICT_CHARS, Step
from council.rules.text.printable import one_line
from council.schemas import events as e
from council.schemas.asks import LegOutcome, portion_of
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.decide import Search
from council.schemas.errors import ABORTED, CouncilError, Exit, Problem
from council.schemas.requests import Request
from council.schemas.steps import Ahead, Bench, Preflight, RunSnapshot, StepInput, StepResult
from council.workflows import activity_calls
from council.workflows.approval import Gate
from council.workflows.journal import Journal
from council.workflows.leg import WaveSettings
from council.workflows.wave import ENDINGS, can_carry_events, run_wave


@dataclass
class OpenStage:
    """A stage under way."""

    name: str
    status: e.StageEnd = "complete"


class Sitting:
    def __init__(
        self, request: Request, protocol: Protocol, *, may_run_ahead: bool = False
    ) -> None:
        self.request = request
        self._may_run_ahead = may_run_ahead
        self._ahead: Ahead | None = None
        """A step's result, for as long as nothing that it read has changed."""
        self._protocol = protocol
        self.figures: dict[str, float] = {}
        """The latest of each count that a step has reported."""
        self.is_revising = False
        self._journal = Journal(request)
        self._gate = Gate(self._journal, request.answers)
        self._routes: dict[str, Route] = {}
        self._fails_gate: bool | None = None
        self._rounds = Counter[str]()
        self._outcomes: dict[str, list[LegOutcome]] = {}
        self._heard: dict[str, set[str]] = {}
        self._artifacts: dict[str, TextHash] = {}

    async def hold(self) -> e.RunTerminal:
        """Runs the protocol, and records the run's end however it comes."""
        protocol = self._protocol
        try:
            await self._open()
            if protocol.prelude:
                await protocol.prelude(self)
            verdict = await self._approved_verdict()
            gate_failed = self._fails_gate
            if gate_failed is None and protocol.fails_gate:
                gate_failed = protocol.fails_gate(self.request, verdict)
        except ENDINGS as error:
            # A flow may also cancel a task of its own, which is nobody's abort.
            if is_cancelled_exception(error) and workflow.cancellation_reason() is not None:
                await self._close("aborted", Exit.FAILED, error=ABORTED)
                raise
            problem = blame_plugin(activity_calls.problem_of(error), self.request)
            if problem.code == "DISCARDED":
                return await self._close("discarded", Exit.FAILED, error=problem)
            if problem.code != "STORE_MISMATCH":  # else it is the client's to record
                await self._close(
                    "failed" if self._routes else "refused", Exit.FAILED, error=problem
                )
            raise activity_calls.problem_error(problem) from None
        degraded = self._journal.degraded
        code = Exit.GATE_FAILED if gate_failed else Exit.DEGRADED if degraded else Exit.COMPLETE
        return await self._close("degraded" if degraded else "complete", code, verdict)

    async def step(self, stage: str, step: Step) -> StepResult:
        """A stage with no model call."""
        async with self.stage(stage) as held:
            return await self.derive(held.name, step)

    async def wave(
        self, stage: Stage, brief: Step, *, then: Step | None = None
    ) -> list[LegOutcome]:
        """A stage whose legs `brief` plans, and whose replies `then` reads."""
        request, routes, loss_policy = self.request, self._routes, stage.loss_policy
        is_repeat, heard = self.has_held(stage), self._heard.setdefault(stage.name, set())
        async with self.stage(stage.name) as held:
            plans = (await self.derive(held.name, brief)).legs
            calls, parts = forecast(request), len({portion_of(plan.leg) for plan in plans})
            budget = budget_for(
                stage.name, len(plans), calls, request, routes, is_repeat=is_repeat, parts=parts
            )
            this = replace(stage, name=held.name)
            turns, is_first = turns_in(stage.name, calls, plans), not self._outcomes
            carry = can_carry_events(request, plans)
            setting = WaveSettings(
                request, routes, self._journal, this, budget, carry, turns, is_first, heard
            )
            outcomes = await run_wave(setting, plans)
            self._outcomes[held.name], self._ahead = outcomes, None
            heard |= {outcome.leg for outcome in outcomes if loss_policy.is_met_by(outcome)}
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
        if error := over_budget(outcomes, self.ceiling_needed) or too_few(
            outcomes, stage.loss_policy, least, self.request
        ):
            raise error
        return outcomes

    def ceiling_needed(self) -> float | None:
        """If the run's is lower, as only a retry's can be."""
        needed = needed_for(forecast(self.request), self.request, self._routes)
        return needed if needed > (self.request.options.max_cost or needed) else None

    async def _draft(self) -> str | None:
        verdict = await self._protocol.flow(self)
        if not isinstance(verdict, str | None):
            raise TypeError(f"a flow returns a string or None, not {type(verdict).__name__}")
        return verdict and one_line(verdict, VERDICT_CHARS)

    async def _approved_verdict(self) -> str | None:
        """The verdict of a draft. With an approval gate, of the one that a person approves."""
        verdict, notes = await self._draft(), list(self.request.changes)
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
            self._ahead = None
            verdict = await self._draft()
        return verdict

    def has_held(self, stage: Stage) -> bool:
        return stage.name in self._rounds

    @asynccontextmanager
    async def stage(self, name: str) -> AsyncIterator[OpenStage]:
        check_stage_name(name)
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
        if (ahead := self._ahead) and (ahead.stage, ahead.step) == (stage, step.name):
            return self._absorb(stage, ahead.result)
        snapshot = RunSnapshot(
            request=request, routes=self._routes, outcomes=self._outcomes, artifacts=self._artifacts
        )
        job = StepInput(
            run_id=request.run_id,
            store_id=request.store_id,
            docket=snapshot,
            stage=stage,
            may_run_ahead=self._may_run_ahead,
        )
        return self._absorb(
            stage, await activity_calls.run_briefly(request, step.name, job, StepResult, stage)
        )

    async def search(self, stage: str, job: Search) -> StepResult:
        """Like a step, but it waits on the world outside."""
        self._journal.write_soon()
        found = await activity_calls.start(
            self.request, activity_calls.SEARCH, job, StepResult, stage
        )
        return self._absorb(stage, found)

    def _absorb(self, stage: str, derived: StepResult) -> StepResult:
        self._ahead = derived.ahead
        self._artifacts |= derived.artifacts
        self.figures |= derived.figures
        if derived.fails_gate is not None:
            self._fails_gate = derived.fails_gate
        for name, text in derived.artifacts.items():
            when = self._journal.stamp("artifact", stage, name)
            self._journal.emit(e.ArtifactStored(**when, name=name, text=text))
        self._journal.lose(*derived.losses)
        return derived

    async def _open(self) -> None:
        request, journal = self.request, self._journal
        job = Preflight(
            run_id=request.run_id,
            store_id=request.store_id,
            request=request,
            may_run_ahead=self._may_run_ahead,
        )
        bench = await activity_calls.run_briefly(
            request, activity_calls.PREFLIGHT, job, Bench, "preflight"
        )
        self._routes, self._ahead = bench.routes, bench.ahead
        self._record_start()
        journal.lose(*request.notes, *bench.losses)

    def _record_start(self) -> None:
        self._journal.emit(e.RunStarted.of(self.request))
        self._journal.emit(e.BenchSeated(**self._journal.stamp("bench"), routes=self._routes))

    def _record_end(self, end: e.RunTerminal) -> None:
        if not self._routes:
            self._journal.emit(e.RunStarted.of(self.request))
        self._journal.emit(end)

    async def _close(
        self, status: e.RunEnd, code: Exit, verdict: str | None = None, error: Problem | None = None
    ) -> e.RunTerminal:
        when = self._journal.stamp(*e.RUN_END)
        end = e.RunTerminal(**when, status=status, exit_code=code, verdict=verdict, error=error)
        self._record_end(end)
        while True:
            try:
                await self._journal.flush()
                return self._journal.stored_end or end
            except asyncio.CancelledError:
                continue  # an abort that comes this late changes nothing
