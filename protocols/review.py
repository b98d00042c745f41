"""The review council, which task mode shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from council.projections.review.view import ReviewView
from council.rules.losses.leg_losses import LossPolicy
from council.rules.protocols import Protocol
from council.rules.review import (
    bench,
    chair,
    contracts,
    counting,
    debate,
    judging,
    rechecks,
    stages,
)
from council.rules.review.part_size import suggest_split
from council.rules.scoring.gate import gate_fails
from council.rules.stages import Stage
from council.rules.steps import Step
from council.schemas.limits import MIN_SEATS
from council.schemas.requests import Request, ReviewSpec

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting

REVIEWS = Stage(
    stages.REVIEWS,
    LossPolicy(
        "review",
        "dead-leg",
        "The seat neither reviews nor judges.",
        prose_effect="It is ranked as prose, and none of its findings is voted on.",
    ),
)
JUDGING = Stage(
    stages.JUDGING, LossPolicy("ballot", "stage2-judge", "Its votes and ranking are missing.")
)
RECHECK = Stage(
    stages.RECHECK,
    LossPolicy("recheck", "recheck-lost", "A finding that too few seats call fixed stays open."),
)
DEFENCE = Stage(
    stages.DEFENCE,
    LossPolicy("defence", "debate-degraded", "Its findings stand as raised."),
    repairs=1,
)
REVOTE = Stage(
    stages.REVOTE, LossPolicy("re-vote", "debate-degraded", "Its first votes stand."), repairs=1
)
CHAIR = Stage(
    stages.CHAIR,
    LossPolicy(
        "ruling",
        "chair-failed",
        "There is no verdict; the findings and the tally stand.",
        budget_channel="chair-skipped-cost-ceiling",
    ),
    repairs=1,
    second_try=True,
)


async def _review(sitting: Sitting) -> None:
    spec = sitting.request.settings(ReviewSpec)
    if not spec.is_unchanged:
        await sitting.essential_wave(REVIEWS, judging.brief_seats, MIN_SEATS)
        await sitting.essential_wave(JUDGING, judging.brief_judges, 0)
    if any(part.rechecks for part in spec.parts):
        await sitting.wave(RECHECK, rechecks.brief_checkers)
    if spec.debate and not spec.is_unchanged:
        await sitting.step(stages.PROVISIONAL_TALLY, counting.count)
        await sitting.wave(DEFENCE, debate.brief_raisers)
        await sitting.wave(REVOTE, debate.brief_disputers)
        await sitting.step(stages.FINAL_TALLY, debate.recount)
    else:
        await sitting.step(stages.TALLY, counting.count)


async def _rule(sitting: Sitting) -> str | None:
    await sitting.wave(CHAIR, chair.brief_chair)
    return (await sitting.step(stages.VERDICT, chair.conclude)).verdict


def _next_step(request: Request, done: Step | None) -> tuple[str, Step] | None:
    spec = request.settings(ReviewSpec)
    if done is None and not spec.is_unchanged:
        return REVIEWS.name, judging.brief_seats
    if done is (debate.recount if spec.debate else counting.count):
        return CHAIR.name, chair.brief_chair
    return None


def _fails_gate(request: Request, verdict: str | None) -> bool:
    return gate_fails(request.settings(ReviewSpec).fail_on, verdict)


def _check_retry(retry: Request, _was_answered: bool) -> None:
    bench.check_review(retry.settings(ReviewSpec), retry.seats, retry.chair, retry.options)


PROTOCOL = Protocol(
    name="review",
    prelude=_review,
    flow=_rule,
    steps=[
        *(judging.brief_seats, judging.brief_judges, rechecks.brief_checkers, counting.count),
        *(debate.brief_raisers, debate.brief_disputers, debate.recount),
        *(chair.brief_chair, chair.conclude),
    ],
    contracts=contracts.CONTRACTS,
    forecast=bench.forecast,
    view=ReviewView,
    has_chair=True,
    fails_gate=_fails_gate,
    check_routes=bench.check_chairs,
    check_retry=_check_retry,
    when_too_large=suggest_split,
    next_step=_next_step,
    why_no_calls="Nothing has changed since the earlier review, whose verdict stands.",
)
