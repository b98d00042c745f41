"""Runs a bench over a suite. All that it remembers is its runs, so it can always go on."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from math import fsum, inf
from typing import Any, Self

from council.clients.api.council import Council
from council.clients.evaluation.cases import Case, Trial, outcome_of, result_of
from council.clients.evaluation.suite import Suite
from council.clients.models.bench import choose_bench
from council.rules.money.spend import format_dollars, total
from council.rules.scoring.evaluation import plan_total, scores
from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError, Problem
from council.schemas.evaluation import EvaluationPlan, EvaluationReport
from council.schemas.runs import DryRun

_AMPLE = 3  # times a run's highest estimate: under such a ceiling no reply's cap is lowered
_ROUNDING = 1e-9


class Evaluation:
    """Get one from `prepare`, which checks every brief and calls no model."""

    def __init__(self, council: Council, suite: Suite, id_: str, ceiling: float | None) -> None:
        self.id, self._council, self._suite, self._ceiling = id_, council, suite, ceiling
        self._cases: list[Case] = []

    @classmethod
    async def prepare(cls, council: Council, suite: Suite, order: Trial, trial: int = 1) -> Self:
        """`order` has no files, and its `max_cost` bounds the whole evaluation."""
        ceiling, chosen = order.options.max_cost, await choose_bench(council.session, order)
        order = replace(
            order,
            models=chosen.models,
            chair=chosen.chair,
            council=None,
            prompt=suite.manifest.prompt,
            options=chosen.options,
        )
        orders = [replace(order, files=[brief.file]) for brief in suite.briefs]
        plans = [await council.dry_run(each) for each in orders]
        # Stores may share an engine, where a run's id can be used only once.
        store_id = await asyncio.to_thread(lambda: council.session.store.id)
        self = cls(council, suite, f"eval-{_identity(order, plans[0], trial, store_id)}", ceiling)
        by_id = {}
        for brief, each, plan in zip(suite.briefs, orders, plans, strict=True):
            run_id = f"{self.id}-{text_hash(brief.file.model_dump_json())[:8]}"
            by_id[run_id] = Case(brief, replace(each, run_id=run_id, tag=self.id), plan)
        for summary in reversed(await council.runs(None, tag=self.id)):
            run = await council.attach(summary.run_id)
            if case := by_id.get([run.id, *run.request.ancestors][-1]):
                case.runs.append(run)
                await case.refresh()
        self._cases = list(by_id.values())
        return self

    def plan(self) -> EvaluationPlan:
        return EvaluationPlan(
            **self._about(),
            briefs=len(self._cases),
            begun=sum(bool(case.runs) for case in self._cases),
            total=plan_total([case.plan for case in self._cases], self._ceiling),
        )

    async def run(
        self, parallel: int = 4, *, retry: bool = False, progress: Callable[[str], None]
    ) -> EvaluationReport:
        """With `retry`, runs that failed or lost something ask again for what they lack."""
        due = [case for case in self._cases if case.is_open]
        if due and self._room() < -_ROUNDING:
            raise CouncilError(
                "COST_EXCEEDED",
                "These unfinished runs began under a higher ceiling, and could pass this one: "
                f"{', '.join(case.runs[-1].id for case in due)}.",
                "Give the earlier --max-cost, or end each with `council abort` and add --retry.",
            )
        ended = [case for case in self._cases if case.runs and not case.is_open]
        due += [case for case in ended if retry and case.states[-1].status != "complete"]
        due += [case for case in self._cases if not case.runs]
        running: set[asyncio.Task[None]] = set()

        async def finish(case: Case, number: int) -> None:
            document = await case.runs[-1].result()
            await case.refresh()
            progress(f"{number} of {len(due)}: {case.brief.file.name} is {document.status}")

        async def settle_one() -> None:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                running.remove(task)
                task.result()

        try:
            for number, case in enumerate(due, 1):
                share = 0 if case.is_open else self._share(case, parallel)
                while running and (len(running) >= parallel or self._room() < share):
                    await settle_one()
                if case.is_open or await self._start(case, min(share, self._room())):
                    running.add(asyncio.create_task(finish(case, number)))
            while running:
                await settle_one()
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        return await self._report()

    def _room(self) -> float:
        if self._ceiling is None:
            return inf
        return self._ceiling - fsum(case.committed for case in self._cases)

    def _share(self, case: Case, parallel: int) -> float:
        """A run waits for this much, or else until it is alone and can have all that is left."""
        if self._ceiling is None or case.plan.unpriced:
            return inf
        high = fsum(stage.high or 0 for stage in case.plan.stages)
        return _AMPLE * high or self._ceiling / parallel

    async def _start(self, case: Case, ceiling: float) -> bool:
        options = case.order.options
        try:
            if ceiling <= 0:
                raise CouncilError("COST_EXCEEDED", "", "")
            if self._ceiling:
                options = options.model_copy(update={"max_cost": ceiling})
            elif case.runs:
                usual = self._council.session.settings.config().max_cost
                options = options.model_copy(update={"max_cost": usual})
            if case.runs:
                case.runs.append(await self._council.retry(case.runs[-1], options=options))
            else:
                case.runs.append(await self._council.start(replace(case.order, options=options)))
        except CouncilError as error:
            if error.code not in ("COST_EXCEEDED", "NOT_FOUND"):  # the rest would strike them all
                raise
            case.refusal = error.problem
            if error.code == "COST_EXCEEDED" and self._ceiling:
                left = f"The {format_dollars(max(0, ceiling))} that was left could not cover it."
                case.refusal = Problem(code=error.code, message=left, hint="Raise --max-cost.")
            return False
        await case.refresh()
        return True

    async def _report(self) -> EvaluationReport:
        plan = self._cases[0].plan
        seats = [seat.id for seat in plan.seats]
        outcomes = [await outcome_of(case) for case in self._cases]
        briefs = [result_of(*pair, seats) for pair in zip(self._cases, outcomes, strict=True)]
        is_whole = all(brief.status == "complete" and brief.judging_scored for brief in briefs)
        is_scored = any(outcome.reviews for outcome in outcomes)
        states = [state for case in self._cases for state in case.states]
        return EvaluationReport(
            **self._about(),
            status="complete" if is_whole else "degraded" if is_scored else "failed",
            bench=seats,
            chair=plan.chair,
            scores=scores(outcomes, seats),
            briefs=briefs,
            usage=total(u for state in states for leg in state.legs.values() for u in leg.usages),
        )

    def _about(self) -> dict[str, Any]:
        about = self._suite.manifest
        return {"evaluation_id": self.id, "suite": about.title, "labelled_by": about.labelled_by}


def _identity(order: Trial, plan: DryRun, trial: int, store_id: str) -> str:
    """All that shapes a reply. Limits of time and money do not, so they can be raised midway."""
    seats = [(seat.id, seat.role, seat.lens) for seat in plan.seats]
    routes = sorted((route.model, route.provider, route.model_id) for route in plan.routes)
    asked = [order.prompt, order.debate, order.secrets, order.options.max_output_tokens]
    return text_hash(json.dumps([seats, plan.chair, routes, asked, trial, store_id]))[:10]
