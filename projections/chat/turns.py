"""Reads a chat's turns from its events."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from council.projections.family import request_of
from council.projections.state import LegState, RunState
from council.rules.chat.turns import stage_of, turn_request
from council.schemas.base import TextHash
from council.schemas.chat import ChatReply, ChatTurn
from council.schemas.errors import ABORTED
from council.schemas.events import MessageSent
from council.schemas.losses import Loss
from council.schemas.requests import ChatSpec, Request
from council.store.store import Store

_TOLD_BY_THE_REPLY = ("dead-leg", "budget-refusal", "straggler", "output-truncated")


def turns_of(state: RunState, read: Callable[[TextHash], str]) -> list[ChatTurn]:
    legs = defaultdict(list)
    for leg in state.legs.values():
        legs[leg.start.stage].append(leg)
    turns = []
    for sent in state.messages:
        end, own = state.turn_ends.get(sent.number), legs[stage_of(sent.number)]
        waiting = [ChatReply(model=model, text=None) for model in sent.models]
        turn = ChatTurn(
            number=sent.number,
            kind=sent.kind,
            said=read(sent.said),
            replies=[_reply(leg, read) for leg in own] or waiting,
            error=end.error if end else None,
            is_over=bool(end or not sent.models),
        )
        turns.append(turn)
    return turns


def _reply(leg: LegState, read: Callable[[TextHash], str]) -> ChatReply:
    outcome, reads = leg.outcome, [use.what + " (failed)" * use.failed for use in leg.uses]
    if outcome and outcome.text:
        text = read(outcome.text).strip()
        return ChatReply(model=outcome.model, text=text, cut=outcome.cut, reads=reads)
    fault = outcome.fault if outcome else leg.attempts[-1].fault if leg.attempts else None
    problem = None
    if fault and fault.kind == "budget":
        problem = f"No reply: {fault.message}. Raise the ceiling: --max-cost, or More on the page."
    elif fault and fault.kind not in ("cancelled", "interrupted", "parameter"):
        problem = f"{fault.message.rstrip('.')}. {fault.remedy if outcome else 'Trying again.'}"
    return ChatReply(model=leg.model, text=None, reads=reads, problem=problem)


def no_verdict_yet(run_id: str) -> str:
    return f"No verdict of council {run_id} has reached the chat."


def troubles(turn: ChatTurn) -> list[str]:
    said = [f"{r.model}: {r.problem}" for r in turn.replies if r.problem]
    said += [
        f"{r.model}'s reply was cut off at the output cap or the model's context."
        for r in turn.replies
        if r.cut
    ]
    if error := turn.error:
        said.append("Stopped." if error.code == ABORTED.code else f"{error.message} {error.hint}")
    return said


def other_losses(losses: Iterable[Loss]) -> list[str]:
    """Those that `troubles` does not tell."""
    others = (loss for loss in losses if loss.channel not in _TOLD_BY_THE_REPLY)
    return [f"{loss.what.rstrip('.')}: {loss.why.rstrip('.')}." for loss in others]


def open_turn(store: Store, run_id: str) -> Request | None:
    """The request of the turn that is under way, if the run is a chat and has one."""
    with store.read() as reader:
        request = request_of(reader, run_id)
        if not (request and isinstance(request.spec, ChatSpec)):
            return None
        sent = reader.last(run_id, MessageSent)
        if not (sent and sent.models) or reader.event(run_id, "chat", sent.number, "end"):
            return None
        return turn_request(request, sent)
