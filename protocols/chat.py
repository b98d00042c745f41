"""A conversation with a model. Its flow is that of one turn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from council.projections.chat.view import ChatView
from council.rules.answers.steps import PROSE
from council.rules.chat import turns
from council.rules.losses.leg_losses import LossPolicy
from council.rules.protocols import Protocol
from council.rules.stages import Stage
from council.schemas.errors import ABORTED, CouncilError
from council.schemas.requests import Request

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting

_LOST = LossPolicy("reply", "dead-leg", "A message got no reply.", remedy="Send the message again.")
TURN = Stage(turns.TURN, _LOST, repairs=0)


async def _reply(sitting: Sitting) -> None:
    legs = await sitting.wave(TURN, turns.brief_seats)
    if any(leg.status == "cancelled" for leg in legs):  # it was stopped before it had begun
        raise CouncilError.of(ABORTED)


def _refuse_retry(request: Request, _: bool) -> None:
    hint = f"Say it again in `council chat {request.ancestors[0]}`, which also takes --max-cost."
    raise CouncilError("BAD_ARGS", "A chat is not retried.", hint)


PROTOCOL = Protocol(
    name="chat",
    flow=_reply,
    steps=[turns.brief_seats],
    contracts=[PROSE],
    forecast=turns.forecast,
    view=ChatView,
    usual_seats=1,
    check_retry=_refuse_retry,
)
