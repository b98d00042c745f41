"""One prompt to one model or many, with no judging."""

from __future__ import annotations

from typing import TYPE_CHECKING

from council.projections.answers.view import AnswersView
from council.rules.answers import steps
from council.rules.losses.leg_losses import LossPolicy, over_budget, too_few
from council.rules.protocols import Protocol
from council.rules.stages import Stage

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting

ANSWERS = Stage(
    steps.ANSWERS,
    LossPolicy("answer", "dead-leg", "That answer is missing.", prose_effect="It has no summary."),
    repairs=1,
)


async def _fan_out(sitting: Sitting) -> None:
    legs = await sitting.wave(ANSWERS, steps.brief_seats)
    lacking = too_few(legs, ANSWERS.loss_policy, 1, sitting.request)
    if lacking and not sitting.is_revising:  # each answer stands alone, so one is a result
        raise over_budget(legs, sitting.ceiling_needed) or lacking


PROTOCOL = Protocol(
    name="fanout",
    flow=_fan_out,
    steps=[steps.brief_seats],
    contracts=steps.CONTRACTS,
    forecast=steps.forecast,
    view=AnswersView,
)
