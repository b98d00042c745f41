"""Runs a bench over a suite. All that it remembers is its runs, so it can always go on."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import fsum, inf
from typing import Any, Self

from council.activities.waiting import cancel_all
from council.clients.api.council import Council
from council.clients.evaluation.cases import Case, Trial, outcome_of, result_of
from council.clients.evaluation.suite import Item, Suite
from council.clients.models.bench import choose_bench
from council.rules.money.spend import format_dollars, total
from council.rules.repository.turns import seat_turns
from council.rules.scoring.evaluation import Outcome, plan_total, scores, shared_with
from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError, Problem
from council.schemas.evaluation import Comparison, ComparisonPlan, EvaluationPlan, EvaluationReport
from council.schemas.runs import DryRun
from council.schemas.usage import Spend

_AMPLE = 3  # times a run's highest estimate: under such a ceiling no reply's cap is lowered
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Side:
    """The suite's runs with the repository, or those without."""

    id: str
    repo: bool
    cases: list[Case]


class Evaluation:
    """Get one from `prepare`, which checks every brief and calls no model."""

    def __init__(
        self, council: Council, suite: Suite, sides: list[_Side], ceiling: float | None
    ) -> None:
        self.ids = [side.id for side in sides]
        self._council, self._suite, self._sides, self._ceiling = council, suite, sides, ceiling
        # Brief by brief, so that a ceiling that is reached midway leaves pairs to compare.
        self._cases = [
            case for pair in zip(*(s.cases for s in sides), strict=True) for case in pair
        ]

    @classmethod
    async def prepare(
        cls, council: Council, suite: Suite, order: Trial, trial: int, repo: Sequence[bool]
    ) -> Self:
        """`order` has no files, and its `max_cost` bounds the whole evaluation.

        `repo` says whether the bench reads the repositories: `(False, True)` compares the two.
        """
        ceiling, chosen = order.options.max_cost, await choose_bench(council.session, order)
        order = replace(chosen, council=None, prompt=suite.manifest.prompt)
        sides = [await _side(council, suite, order, trial, reads) for reads in repo]
        return cls(council, suite, sides, ceiling)

    def plan(self) -> EvaluationPlan | ComparisonPlan:
        plans = [
            EvaluationPlan(
                **self._about(side),
                briefs=len(side.cases),
                begun=sum(bool(case.runs) for case in side.cases),
                total=plan_total([case.plan for case in side.cases], self._ceiling),
            )
            for side in self._sides
        ]
        if len(plans) == 1:
            return plans[0]
        both = plan_total([plan.total for plan in plans], self._ceiling)
        return ComparisonPlan(without_repo=plans[0], with_repo=plans[1], total=both)

    async def run(
        self, parallel: int, *, retry: bool, progress: Callable[[str], None]
    ) -> EvaluationReport | Comparison:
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
            name = case.item.name + " with --repo" * bool(case.order.repo)
            progress(f"{number} of {len(due)}: {name} is {document.status}")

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
            await cancel_all(running)
        return await self._result()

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

    async def _result(self) -> EvaluationReport | Comparison:
        outcomes = [[await outcome_of(case) for case in side.cases] for side in self._sides]
        reports = [
            self._report(side, own, list(map(shared_with, own, others)))
            for side, own, others in zip(self._sides, outcomes, reversed(outcomes), strict=True)
        ]
        if len(reports) == 1:
            return reports[0]
        plain, reading = reports
        return Comparison(
            status=plain.status if plain.status == reading.status else "degraded",
            without_repo=plain,
            with_repo=reading,
            usage=_spend(self._cases),
        )

    def _report(
        self, side: _Side, outcomes: list[Outcome], scored: list[Outcome]
    ) -> EvaluationReport:
        plan = side.cases[0].plan
        seats = [seat.id for seat in plan.seats]
        briefs = [result_of(*pair, seats) for pair in zip(side.cases, outcomes, strict=True)]
        is_whole = all(brief.status == "complete" and brief.judging_scored for brief in briefs)
        is_scored = any(outcome.reviews for outcome in scored)
        return EvaluationReport(
            **self._about(side),
            status="failed" if not is_scored else "complete" if is_whole else "degraded",
            bench=seats,
            chair=plan.chair,
            scores=scores(scored, seats),
            briefs=briefs,
            usage=_spend(side.cases),
        )

    def _about(self, side: _Side) -> dict[str, Any]:
        about = self._suite.manifest
        return {
            "evaluation_id": side.id,
            "suite": about.title,
            "labelled_by": about.labelled_by,
            "repo": side.repo or None,
        }


async def _side(council: Council, suite: Suite, order: Trial, trial: int, repo: bool) -> _Side:
    orders = [_order_for(item, order, repo) for item in suite.items]
    plans = [await council.dry_run(each) for each in orders]
    # Stores may share an engine, where a run's id can be used only once.
    store_id = await asyncio.to_thread(lambda: council.session.store.id)
    tag, by_id = f"eval-{_identity(orders[0], plans[0], trial, store_id)}", {}
    for item, each, plan in zip(suite.items, orders, plans, strict=True):
        run_id = f"{tag}-{item.key}"
        by_id[run_id] = Case(item, replace(each, run_id=run_id, tag=tag), plan)
    for summary in reversed(await council.runs(None, tag=tag)):
        run = await council.attach(summary.run_id)
        if case := by_id.get([run.id, *run.request.ancestors][-1]):
            case.runs.append(run)
            await case.refresh()
    return _Side(tag, repo, list(by_id.values()))


def _order_for(item: Item, order: Trial, repo: bool) -> Trial:
    """Never leaves `repo` to the config, which would send the folder that the user stands in."""
    if not item.change:
        return replace(order, files=[item.brief.file], repo=False)
    folder = item.change.repo if repo else None
    return replace(
        order, files=[item.change], repo=folder or False, exclude=item.exclude, subject=item.name
    )


def _spend(cases: Sequence[Case]) -> Spend:
    states = [state for case in cases for state in case.states]
    return total(u for state in states for leg in state.legs.values() for u in leg.usages)


def _identity(order: Trial, plan: DryRun, trial: int, store_id: str) -> str:
    """All that shapes a reply. Limits of time and money do not, so they can be raised midway."""
    seats = [(seat.id, seat.role, seat.lens) for seat in plan.seats]
    routes = sorted((route.model, route.provider, route.model_id) for route in plan.routes)
    asked = [order.prompt, order.debate, order.secrets, order.options.max_output_tokens]
    asked += [seat_turns(order.options.max_turns)] if order.repo else []
    return text_hash(json.dumps([seats, plan.chair, routes, asked, trial, store_id]))[:10]
