"""One prompt to one model or many, with no judging."""

from temporalio import workflow

from council.rules.answers import steps
from council.rules.losses.leg_losses import LossPolicy, over_budget, too_few
from council.schemas.events import RunTerminal
from council.schemas.requests import Request
from council.workflows.leg import Stage
from council.workflows.sitting import Conclusion, Sitting

ANSWERS = Stage(
    steps.ANSWERS,
    LossPolicy("answer", "dead-leg", "That answer is missing.", prose_effect="It has no summary."),
    repairs=1,
)


@workflow.defn(name="council.fanout")
class FanoutWorkflow:
    @workflow.run
    async def run(self, request: Request) -> RunTerminal:
        return await Sitting(request).hold(_fan_out)


async def _fan_out(sitting: Sitting) -> Conclusion:
    async def draft() -> None:
        legs = await sitting.wave(ANSWERS, steps.brief_seats)
        lacking = too_few(legs, ANSWERS.loss_policy, 1, sitting.request.run_id)
        if lacking and not sitting.is_revising:  # each answer stands alone, so one is a result
            raise over_budget(legs) or lacking

    return Conclusion(await sitting.approved(draft))
