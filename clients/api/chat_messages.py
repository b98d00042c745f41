"""Checks a chat's message, and stores it."""

from council.clients.api.chat_log import ChatLog
from council.clients.orders.base import Intake
from council.clients.session import Session
from council.projections.recording import record
from council.rules.models.sight import check_sight
from council.rules.money.sizes import likely_tokens
from council.rules.pictures import opening_size, pictures_in
from council.schemas.errors import CouncilError
from council.schemas.events import LossRecorded, MessageSent, TurnKind, stamp
from council.schemas.repository import Snapshot

_MOST_FULL: dict[TurnKind, float] = {"fold": 0.97}
_USUAL_MOST_FULL = 0.88  # the rest is for the reply, and then for a fold


def check_ceiling_is_free(log: ChatLog, sent: MessageSent) -> None:
    may_spend = sent.models or sent.council
    if may_spend and sent.options.max_cost and (unended := log.unended_councils):
        raise CouncilError(
            "BAD_ARGS",
            f"Council {unended[0]} has not ended, and has the rest of the chat's ceiling.",
            "It has not begun either. Try again in half a minute."
            if unended[0] in log.unstored_councils
            else ways_to_end(unended[0]),
        )


def check_room(log: ChatLog, sent: MessageSent, models: list[str], prompt: str) -> None:
    """Each model must be able to see the chat's pictures, and to hold it in its context."""
    routes, pictures = [log.routes[model] for model in models], pictures_in(prompt)
    if pictures or sent.thread.pictures:
        check_sight(routes)
    tokens = likely_tokens(opening_size(prompt))
    tokens += log.tokens(sent.thread) if sent.kind != "fresh" else 0
    for route in routes:
        if route.context and tokens > _MOST_FULL.get(sent.kind, _USUAL_MOST_FULL) * route.context:
            raise CouncilError(
                "BAD_INPUT",
                f"With that, the chat is about {tokens:,} tokens, and {route.model} takes "
                f"{route.context:,} with its reply. Nothing was sent, and no turn is dropped.",
                "Fold and go on from that (/fresh), or use a model with a larger context.",
            )


def store_message(
    session: Session, sent: MessageSent, after: int, intake: Intake, has_snapshot: bool
) -> None:
    notes = [
        LossRecorded(**stamp(sent.run_id, sent.ts, "loss", "chat", sent.number, at), loss=note)
        for at, note in enumerate(intake.notes)
    ]
    with session.store.write(sent.run_id) as writer:
        last = writer.last(sent.run_id, MessageSent)
        if last and last.number > after:
            raise another_window()
        writer.put_texts(intake.texts)
        if has_snapshot and sent.tools and (name := sent.tools.snapshot):
            files = Snapshot.model_validate_json(writer.text(name)).texts
            writer.use_texts(files - intake.texts.keys())
        record(writer, [sent, *notes])


def ways_to_end(run_id: str) -> str:
    return f"`council resume {run_id}` finishes it, and `council abort {run_id}` ends it."


def another_window() -> CouncilError:
    message = "Another window has just sent a message in this chat."
    return CouncilError("BAD_ARGS", message, "Read it, and send yours again.")
