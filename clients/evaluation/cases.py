"""One brief's runs, and how much of them can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import fsum, inf

from council.clients.api.run import Run
from council.clients.evaluation.suite import Item
from council.clients.orders import Draft, Review
from council.projections.review.view import ReviewView
from council.projections.state import LegState, RunState
from council.rules.review import stages
from council.rules.scoring.evaluation import Outcome, defect_results
from council.rules.scoring.votes import raiser_of
from council.schemas.config import Config
from council.schemas.errors import Problem
from council.schemas.evaluation import BriefResult
from council.schemas.runs import DryRun
from council.store.store import Store

_JUDGING = (stages.JUDGING, stages.DEFENCE, stages.REVOTE)
_READING = ("no-tools", "reading-stopped")


@dataclass(frozen=True, kw_only=True)
class Trial(Review):
    """A review that draws on no ledger, so that every bench is judged with equal weights."""

    write_folder: bool = False
    team: bool = False
    subject: str | None = None
    """The run's title, which no model sees."""

    def draft(self, store: Store | None, config: Config) -> Draft:
        return replace(super().draft(None, config), subject=self.subject)


@dataclass(eq=False)
class Case:
    item: Item
    order: Trial
    plan: DryRun
    runs: list[Run] = field(default_factory=list)
    """Its first run, and then the retries."""
    states: list[RunState] = field(default_factory=list)
    refusal: Problem | None = None

    async def refresh(self) -> None:
        self.states = [(await run.view()).state for run in self.runs]

    @property
    def is_open(self) -> bool:
        return bool(self.states) and not self.states[-1].end

    @property
    def committed(self) -> float:
        """The most that its runs can have cost, once they have all ended."""
        return fsum(
            fsum(attempt.committed for leg in state.legs.values() for attempt in leg.attempts)
            if state.end
            else state.request.options.max_cost or inf
            for state in self.states
        )


async def outcome_of(case: Case) -> Outcome:
    view = await case.runs[-1].view() if case.runs else None
    if not (isinstance(view, ReviewView) and view.state.status in ("complete", "degraded")):
        return Outcome(case.item.brief)
    state, findings = view.state, view.tally.findings
    raisers = {raiser_of(finding) for finding in findings}

    def paid(*names: str) -> Sequence[LegState]:
        """A retry's reused replies were paid for by the runs before it."""
        return [leg for each in case.states for name in names for leg in each.legs_of(name)]

    def is_whole(leg: LegState) -> bool:
        return bool(leg.outcome and leg.outcome.status == "complete" and not leg.outcome.cut)

    def is_scored(leg: LegState) -> bool:
        """An empty list that only a repair gave says nothing of what the seat found."""
        unverified = leg.outcome and leg.outcome.unverified
        return is_whole(leg) and (leg.start.seat in raisers or not unverified)

    whole = [leg.start.seat for leg in state.legs_of(stages.REVIEWS) if is_scored(leg)]
    reviews = {
        seat: [u for leg in paid(stages.REVIEWS) if leg.start.seat == seat for u in leg.usages]
        for seat in whole
    }
    ballots = [leg for name in _JUDGING for leg in state.legs_of(name)]
    debate = view.own_facts()["debate"]
    is_skipped = debate and debate.outcome == "skipped-cost-ceiling"
    if len(whole) < len(state.request.seats) or not all(map(is_whole, ballots)) or is_skipped:
        return Outcome(case.item.brief, findings, reviews)
    judging = [usage for leg in paid(*_JUDGING) for usage in leg.usages]
    return Outcome(case.item.brief, findings, reviews, judging)


def result_of(case: Case, outcome: Outcome, seats: Sequence[str]) -> BriefResult:
    state = case.states[-1] if case.states else None
    losses = state.losses if state else []
    return BriefResult(
        file=case.item.name,
        run_id=state.request.run_id if state else None,
        status=state.status if state else "not-run",
        error=case.refusal or (state.end.error if state and state.end else None),
        degrades=[loss for loss in losses if loss.kind == "degrade"],
        reading_notes=[loss for loss in losses if loss.channel in _READING] or None,
        unscored_seats=[seat for seat in seats if seat not in outcome.reviews],
        judging_scored=outcome.judging is not None,
        defects=defect_results(outcome),
    )
