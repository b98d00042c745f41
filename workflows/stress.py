"""The stress test."""

from temporalio import workflow

from council.rules.losses.leg_losses import LossPolicy
from council.rules.stress import steps
from council.rules.stress.intake import MIN_LENSES
from council.schemas.events import RunTerminal
from council.schemas.requests import Request
from council.workflows.leg import Stage
from council.workflows.sitting import Conclusion, Sitting

ADVISORS = Stage(
    steps.ADVISORS, LossPolicy("assessment", "dead-leg", "That lens is a gap in the test.")
)
PEERS = Stage(
    steps.PEERS, LossPolicy("peer review", "peer-review", "The chairman goes without it.")
)
CHAIRMAN = Stage(
    steps.CHAIRMAN, LossPolicy("synthesis", "chair-failed", "There is no result."), repairs=1
)


@workflow.defn(name="council.stress-test")
class StressTestWorkflow:
    @workflow.run
    async def run(self, request: Request) -> RunTerminal:
        return await Sitting(request).hold(_stress_test)


async def _stress_test(sitting: Sitting) -> Conclusion:
    async def draft() -> str | None:
        if sitting.has_held(CHAIRMAN):
            await sitting.wave(CHAIRMAN, steps.brief_chairman)
        elif sitting.figures["triggers"] or sitting.is_revising:
            await sitting.essential_wave(ADVISORS, steps.brief_advisors, MIN_LENSES)
            await sitting.wave(PEERS, steps.brief_peers)
            await sitting.essential_wave(CHAIRMAN, steps.brief_chairman, 1)
        return (await sitting.step(steps.OUTPUT, steps.conclude)).verdict

    await sitting.step(steps.INTAKE, steps.intake)
    return Conclusion(await sitting.approved(draft))
