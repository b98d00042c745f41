"""The stress test."""

from __future__ import annotations

from typing import TYPE_CHECKING

from council.projections.stress.view import StressView
from council.rules.losses.leg_losses import LossPolicy
from council.rules.protocols import Protocol
from council.rules.stages import Stage
from council.rules.stress import steps
from council.rules.stress.intake import MIN_LENSES

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting

ADVISORS = Stage(
    steps.ADVISORS, LossPolicy("assessment", "dead-leg", "That lens is a gap in the test.")
)
PEERS = Stage(
    steps.PEERS, LossPolicy("peer review", "peer-review", "The chairman goes without it.")
)
CHAIRMAN = Stage(
    steps.CHAIRMAN, LossPolicy("synthesis", "chair-failed", "There is no result."), repairs=1
)


async def _test(sitting: Sitting) -> str | None:
    if sitting.has_held(CHAIRMAN):
        await sitting.wave(CHAIRMAN, steps.brief_chairman)
    elif sitting.figures["triggers"] or sitting.is_revising:
        await sitting.essential_wave(ADVISORS, steps.brief_advisors, MIN_LENSES)
        await sitting.wave(PEERS, steps.brief_peers)
        await sitting.essential_wave(CHAIRMAN, steps.brief_chairman, 1)
    return (await sitting.step(steps.OUTPUT, steps.conclude)).verdict


PROTOCOL = Protocol(
    name="stress-test",
    prelude=lambda sitting: sitting.step(steps.INTAKE, steps.intake),
    flow=_test,
    steps=steps.STEPS,
    contracts=steps.CONTRACTS,
    forecast=steps.forecast,
    view=StressView,
    has_chair=True,
    why_no_calls="The advice would be ratified untested. --force convenes the council.",
)
