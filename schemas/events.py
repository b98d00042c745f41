"""Every fact about a run. Writers choose the ids, so a repeated append is harmless."""

from datetime import datetime
from functools import cache
from typing import Annotated, Literal, TypedDict

from pydantic import Field, TypeAdapter

from council.schemas.approval import Approval
from council.schemas.asks import AskJob, AskKey, Job, LegOutcome
from council.schemas.base import Model, Omitted, Sparse, TextHash
from council.schemas.calls import Fault, Route
from council.schemas.errors import Problem
from council.schemas.ledger import LedgerRow, Outcome
from council.schemas.losses import Loss
from council.schemas.precedents import Precedent
from council.schemas.repository import LastTurn, SessionReading, Toolset, ToolUse
from council.schemas.requests import Options, Request, Thread
from council.schemas.usage import Charge, Usage
from council.schemas.verdict import DecisionEntry

StageEnd = Literal["complete", "partial", "failed", "skipped"]
RunEnd = Literal["complete", "degraded", "failed", "refused", "aborted", "discarded"]
TurnKind = Literal["ask", "fold", "note", "fresh"]
"""A `fold` stays out of the conversation. A `note` gets no reply, and `fresh` is one that replaces
all that came before it."""
RUN_START = ("run", "start")
ABORT = ("abort",)
RUN_END = ("run", "end")
"""The id of a run's one ending, whoever writes it."""


class Stamp(TypedDict):
    id: str
    run_id: str
    ts: datetime


def event_id(*parts: str | int) -> str:
    return ":".join(map(str, parts))


def stamp(run_id: str, ts: datetime, *id_parts: str | int) -> Stamp:
    return Stamp(id=event_id(*id_parts), run_id=run_id, ts=ts)


class BaseEvent(Model):
    schema_version: Literal[1] = 1
    type: Literal["event"] = "event"
    id: str
    """Unique within the run."""
    run_id: str
    ts: datetime


class RunStarted(BaseEvent):
    event: Literal["run-started"] = "run-started"
    bench: list[str]
    chair: str
    request: Request

    @classmethod
    def of(cls, request: Request) -> "RunStarted":
        """Client and workflow both write it, so that store and history can each mend the other."""
        return cls(
            **stamp(request.run_id, request.created_at, *RUN_START),
            bench=[seat.alias for seat in request.seats],
            chair=request.chair,
            request=request,
        )


class BenchSeated(BaseEvent):
    event: Literal["bench-seated"] = "bench-seated"
    routes: dict[str, Route]


class StageStarted(BaseEvent):
    event: Literal["stage-started"] = "stage-started"
    stage: str
    wave_id: str


class StageTerminal(BaseEvent):
    event: Literal["stage-terminal"] = "stage-terminal"
    stage: str
    wave_id: str
    status: StageEnd


class LegStarted(BaseEvent):
    event: Literal["leg-started"] = "leg-started"
    stage: str
    leg: str
    seat: str
    role: str
    model: str
    prompt: TextHash
    opening: Omitted[TextHash] = None
    """In place of the run's."""


class LegFallback(BaseEvent):
    event: Literal["leg-fallback"] = "leg-fallback"
    stage: str
    leg: str
    model: str


class LegTerminal(BaseEvent):
    event: Literal["leg-terminal"] = "leg-terminal"
    stage: str
    outcome: LegOutcome


CappedBy = Literal["context", "provider"]


class AttemptStarted(BaseEvent):
    """Written before the call goes out, with the most that it can cost."""

    event: Literal["attempt-started"] = "attempt-started"
    key: AskKey
    attempt: int
    model: str
    repair: bool
    fingerprint: str
    """Of everything that was asked; a retried run reuses a reply only if it matches."""
    limits: tuple[int, float | None]
    """The output cap and the cost ceiling that the run asked for."""
    max_output_tokens: int
    """The cap that was sent."""
    capped_by: Omitted[CappedBy] = None
    """What lowered that cap, if it was not the ceiling."""
    reserved: float | None
    """Null for a model with no known price."""


class AttemptTerminal(BaseEvent):
    """The receipt."""

    event: Literal["attempt-terminal"] = "attempt-terminal"
    key: AskKey
    attempt: int
    text: Omitted[TextHash] = None
    turn: Omitted[TextHash] = None
    """In place of `text`, for a reply that calls tools."""
    without_tools: Omitted[Literal[True]] = None
    """The model's server refused them."""
    reading: Omitted[SessionReading] = None
    cut: bool = False
    context: Omitted[int] = None
    """The model's, if that is what cut the reply."""
    fault: Omitted[Fault] = None
    finish_reason: Omitted[str] = None
    resolved_model: Omitted[str] = None
    usage: Usage
    ttft_ms: Omitted[int] = None
    duration_ms: Omitted[int] = None
    """Absent when nobody saw the call end."""
    reused_from: Omitted[str] = None
    """The run that paid for this reply."""
    reused_usage: Omitted[Usage] = None
    """What it paid."""

    @property
    def reply(self) -> TextHash | None:
        return self.text or self.turn


class ToolsRan(BaseEvent):
    """The first one stored for a reply stands, so that every worker goes on alike."""

    event: Literal["tools-ran"] = "tools-ran"
    key: AskKey
    turn: TextHash
    results: TextHash
    uses: list[ToolUse]
    last: Omitted[LastTurn] = None
    ceiling: Omitted[float] = None
    """The one that made the next turn the last."""
    losses: list[Loss] = []
    reused: bool = False


class LossRecorded(BaseEvent):
    event: Literal["loss-recorded"] = "loss-recorded"
    loss: Loss


class ArtifactStored(BaseEvent):
    """A step's result, such as the tally, is in the store under this hash."""

    event: Literal["artifact-stored"] = "artifact-stored"
    name: str
    text: TextHash


class AbortRequested(BaseEvent):
    event: Literal["abort-requested"] = "abort-requested"


class CeilingRaised(BaseEvent):
    """By a person, while the run is under way. The highest holds."""

    event: Literal["ceiling-raised"] = "ceiling-raised"
    max_cost: float


class ApprovalRequested(BaseEvent):
    event: Literal["approval-requested"] = "approval-requested"
    round: int
    verdict: str | None
    """Of the draft."""


class ApprovalAnswered(BaseEvent):
    event: Literal["approval-answered"] = "approval-answered"
    approval: Approval


class RunTerminal(BaseEvent):
    event: Literal["run-terminal"] = "run-terminal"
    status: RunEnd
    exit_code: int
    verdict: str | None = None
    error: Problem | None = None


class MessageSent(BaseEvent):
    """A turn of a chat. It holds all that the turn goes by, so no earlier one need be read."""

    event: Literal["message-sent"] = "message-sent"
    number: int
    kind: TurnKind
    said: TextHash
    """What people are shown of `prompt`."""
    prompt: TextHash
    thread: Thread
    """Before this turn."""
    models: list[str]
    """Those that answer it."""
    model: str
    """The chat's own, which answers a turn that names none."""
    options: Options
    tools: Omitted[Toolset] = None
    tree: Omitted[TextHash] = None
    """Where the snapshot was taken, and how that folder stood."""
    narrowing: Omitted[TextHash] = None
    council: Omitted[str] = None
    """The run that this note convenes, which counts against the chat's ceiling."""
    awaited: Sparse[list[str]] = []
    """The councils whose end the chat has not been told."""
    council_charges: Sparse[dict[str, list[Charge]]] = {}
    """Of each council that has ended since the last message, in case it is deleted."""
    earlier_routes: Sparse[dict[str, Route]] = {}
    """Where its models last led, and any others that were on the user's own servers."""


class TurnEnded(BaseEvent):
    event: Literal["turn-ended"] = "turn-ended"
    number: int
    error: Omitted[Problem] = None


class LedgerRecorded(BaseEvent):
    """The rows of one tally. Of the events that share a `lineage`, only the latest counts."""

    event: Literal["ledger-recorded"] = "ledger-recorded"
    lineage: str
    rows: list[LedgerRow]


class FindingDecided(BaseEvent):
    """A person's decision. Of the events that share a `subject`, only the latest teaches."""

    event: Literal["finding-decided"] = "finding-decided"
    decision: DecisionEntry
    subject: str
    outcome: Outcome | None
    taken_back: Omitted[Literal[True]] = None
    """The finding is undecided again, and `decision` is the one that was taken back."""
    by: Omitted[str] = None
    carried: Omitted[Literal[True]] = None
    """It was made on an earlier round, whose event is the one that teaches."""


class PrecedentRecorded(BaseEvent):
    event: Literal["precedent-recorded"] = "precedent-recorded"
    precedent: Precedent


class PrecedentForgotten(BaseEvent):
    event: Literal["precedent-forgotten"] = "precedent-forgotten"


Event = Annotated[
    RunStarted
    | BenchSeated
    | StageStarted
    | StageTerminal
    | LegStarted
    | LegFallback
    | LegTerminal
    | AttemptStarted
    | AttemptTerminal
    | ToolsRan
    | LossRecorded
    | ArtifactStored
    | AbortRequested
    | CeilingRaised
    | ApprovalRequested
    | ApprovalAnswered
    | RunTerminal
    | MessageSent
    | TurnEnded
    | PrecedentRecorded
    | PrecedentForgotten
    | LedgerRecorded
    | FindingDecided,
    Field(discriminator="event"),
]


class Record(Job):
    events: list[Event]
    tells_end: Sparse[bool] = False
    """Asks for the run's end as the store then shows it, if that is among the events."""


class AskWithEvents(Record):
    """An ask, with the events that must be in the store before it calls."""

    ask: AskJob


@cache
def event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def kind_of(event_type: type[BaseEvent]) -> str:
    return str(event_type.model_fields["event"].default)


Errand = AskWithEvents  # its name in the first release
