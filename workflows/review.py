"""The review council, which task mode shares."""

from temporalio import workflow

from council.rules.losses.leg_losses import LossPolicy
from council.rules.review import chair, debate, judging, stages
from council.schemas.events import RunTerminal
from council.schemas.limits import MIN_SEATS
from council.schemas.requests import Request, ReviewSpec
from council.workflows.leg import Stage
from council.workflows.sitting import Conclusion, Sitting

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


@workflow.defn(name="council.review")
class ReviewWorkflow:
    @workflow.run
    async def run(self, request: Request) -> RunTerminal:
        return await Sitting(request).hold(_review)


async def _review(sitting: Sitting) -> Conclusion:
    async def draft() -> str | None:
        await sitting.wave(CHAIR, chair.brief_chair)
        return (await sitting.step(stages.VERDICT, chair.conclude)).verdict

    spec = sitting.request.spec
    assert isinstance(spec, ReviewSpec)
    await sitting.essential_wave(REVIEWS, judging.brief_seats, MIN_SEATS)
    await sitting.essential_wave(JUDGING, judging.brief_judges, 0)
    if spec.debate:
        await sitting.step(stages.PROVISIONAL_TALLY, judging.count)
        await sitting.wave(DEFENCE, debate.brief_raisers)
        await sitting.wave(REVOTE, debate.brief_disputers)
        await sitting.step(stages.FINAL_TALLY, debate.recount)
    else:
        await sitting.step(stages.TALLY, judging.count)
    verdict = await sitting.approved(draft)
    return Conclusion(verdict, chair.gate_fails(spec.fail_on, verdict))
