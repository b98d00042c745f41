"""The one step of a fan-out."""

from typing import Any

from council.rules.money.budget import Forecast
from council.rules.prompts import render
from council.rules.replies.contract import Contract
from council.rules.steps import StepContext, step
from council.schemas.answers import Folded
from council.schemas.replies import Reply
from council.schemas.requests import AnswersSpec, Request

ANSWERS = "answers"
PROSE = Contract("prose", Reply)
FOLDED = Contract("folded", Folded)
CONTRACTS: list[Contract[Any]] = [PROSE, FOLDED]


def forecast(request: Request) -> list[Forecast]:
    return [Forecast(ANSWERS, seat.alias) for seat in request.seats]


@step("fanout.brief-seats")
def brief_seats(context: StepContext) -> None:
    spec = context.settings(AnswersSpec)
    for seat in context.request.seats:
        thread = context.text(spec.threads[seat.id]) if seat.id in spec.threads else None
        prompt = render(
            "answers/ask", prompt=context.material.prompt, thread=thread, fold=spec.fold
        )
        context.ask_seat(seat, prompt, FOLDED if spec.fold else PROSE)
