"""One turn of a chat, as a request of its own."""

from council.rules.answers.steps import PROSE
from council.rules.models.seats import seat_models
from council.rules.money.budget import Forecast
from council.rules.steps import StepContext, step
from council.schemas.events import MessageSent
from council.schemas.requests import ChatSpec, Request

TURN = "turn"


def stage_of(number: int) -> str:
    return f"{TURN}.{number}" if number > 1 else TURN


def turn_of(request: Request) -> int:
    """0 for any request but that of a chat's turn."""
    return request.spec.turn if isinstance(request.spec, ChatSpec) else 0


def turn_request(chat: Request, sent: MessageSent) -> Request:
    """What its workflow takes."""
    turn = {"thread": sent.thread, "turn": sent.number, "prompt": sent.prompt}
    return chat.model_copy(
        update={
            "spec": chat.spec.model_copy(update=turn),
            "seats": seat_models(sent.models),
            "options": sent.options,
            "tools": sent.tools,
            "opening_bytes": chat.opening_bytes + sent.thread.size,
            "pictures": chat.pictures + sent.thread.pictures,
            "earlier_routes": chat.earlier_routes | sent.earlier_routes,
            "attachments": [],
            "notes": [],
        }
    )


def forecast(request: Request) -> list[Forecast]:
    return [Forecast(TURN, seat.alias) for seat in request.seats]


@step("chat.brief-seats")
def brief_seats(context: StepContext) -> None:
    prompt = context.text(context.settings(ChatSpec).prompt or "")
    for seat in context.request.seats:
        context.ask_seat(seat, prompt, PROSE)
