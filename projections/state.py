"""The fold: a run's events become its state. It does not depend on how the workflow's events and
the attempts' events interleave, so one restored from history folds the same."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import assert_never

from council.rules.calls.receipts import INTERRUPTED, Attempt, collect_attempts
from council.rules.chat.turns import stage_of
from council.rules.losses.outages import outage
from council.rules.money.spend import total
from council.rules.steps import CHAIR, base_name
from council.schemas import events as e
from council.schemas.asks import LegOutcome
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.errors import ABORTED, CouncilError, Exit, Problem
from council.schemas.losses import Loss
from council.schemas.repository import ToolUse
from council.schemas.requests import ChatSpec, Request
from council.schemas.runs import RunStatus, StageRow
from council.schemas.steps import RunSnapshot
from council.schemas.usage import Spend, Usage
from council.schemas.verdict import DecisionEntry

_STARTS = (e.StageStarted, e.LegStarted, e.ApprovalRequested)
INCOMPLETE = Loss(
    kind="degrade",
    channel="store-incomplete",
    what="The store lacks part of this run",
    why="it is damaged, or was restored from an older backup or from Temporal's history, which "
    "holds neither receipts nor texts",
    effect="Its cost is only a floor, and documents that need the texts cannot be written.",
    remedy="Restore a later backup of the store, or `council retry` the run. If what it read is "
    "gone too, hold it anew.",
)


@dataclass
class LegState:
    start: e.LegStarted
    model: str
    outcome: LegOutcome | None = None
    ended_at: datetime | None = None
    attempts: list[Attempt] = field(default_factory=list)
    uses: list[ToolUse] = field(default_factory=list)

    @property
    def unreceipted(self) -> bool:
        """It answered, but its receipts are gone: history restores only the workflow's events."""
        return bool(self.outcome and self.outcome.text and not self.attempts)

    @property
    def usages(self) -> list[Usage]:
        return [Usage()] if self.unreceipted else [a.usage for a in self.attempts if a.end]


@dataclass
class RunState:
    request: Request
    events: list[e.Event]
    routes: dict[str, Route] = field(default_factory=dict)
    stages: dict[str, StageRow] = field(default_factory=dict)
    legs: dict[tuple[str, str], LegState] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    artifacts: dict[str, TextHash] = field(default_factory=dict)
    decisions: dict[str, DecisionEntry] = field(default_factory=dict)
    deciders: dict[str, str | None] = field(default_factory=dict)
    requests: list[e.ApprovalRequested] = field(default_factory=list)
    answers: list[e.ApprovalAnswered] = field(default_factory=list)
    messages: list[e.MessageSent] = field(default_factory=list)
    turn_ends: dict[int, e.TurnEnded] = field(default_factory=dict)
    aborting: bool = False
    end: e.RunTerminal | None = None
    lacks_texts: bool = False
    """The store has lost some of its texts, which its events do not show."""

    @property
    def status(self) -> RunStatus:
        return self.end.status if self.end else "waiting" if self.gate else "running"

    @property
    def gate(self) -> e.ApprovalRequested | None:
        """The request for approval that the run is waiting on."""
        waiting = not self.end and len(self.requests) > len(self.answers) and not self.aborting
        return self.requests[-1] if waiting else None

    @property
    def is_at_rest(self) -> bool:
        """Nothing more happens, unless a person answers."""
        return bool(self.end or self.gate)

    @property
    def awaited(self) -> list[str]:
        """A chat's councils whose end it has not heard."""
        return self.messages[-1].awaited if self.messages else []

    @property
    def routes_so_far(self) -> dict[str, Route]:
        return self.request.earlier_routes | self.routes

    @property
    def can_be_retried(self) -> bool:
        """It has ended, or waits for the approval of a draft that lost something."""
        return bool(self.end or (self.gate and any(x.kind == "degrade" for x in self.losses)))

    @property
    def _chair_outcomes(self) -> list[LegOutcome | None]:
        return [leg.outcome for leg in self.legs.values() if leg.start.seat == CHAIR]

    @property
    def has_own_ruling(self) -> bool:
        """Its chair gave one that could be used."""
        return any(end and end.value for end in self._chair_outcomes)

    @property
    def has_empty_draft(self) -> bool:
        """It waits for approval, but its chair gave nothing to approve."""
        return bool(self.gate and self._chair_outcomes) and not self.has_own_ruling

    @property
    def outage(self) -> Problem | None:
        """The provider's trouble that it is waiting out."""
        waiting = (leg.attempts for leg in self.legs.values() if not (leg.outcome or self.end))
        return outage(waiting, self.routes, self.request.options.patience_seconds)

    @property
    def spend(self) -> Spend:
        return total(usage for leg in self.legs.values() for usage in leg.usages)

    def as_paused(self) -> "RunState":
        """With no worker, a call that has no receipt is over, and may have been billed."""
        flying = (attempt for attempt in self.attempts if attempt.end is None)
        ends = [attempt.written_off(attempt.start.ts, INTERRUPTED) for attempt in flying]
        return fold([*self.events, *ends], lacks_texts=self.lacks_texts)

    def legs_of(self, stage: str) -> list[LegState]:
        """Of every round of a stage."""
        return [leg for leg in self.legs.values() if base_name(leg.start.stage) == stage]

    def snapshot(self) -> RunSnapshot:
        return RunSnapshot(
            request=self.request,
            routes=self.routes,
            outcomes={
                stage: [x.outcome for (at, _), x in self.legs.items() if at == stage and x.outcome]
                for stage in self.stages
            },
            artifacts=self.artifacts,
        )


def fold(events: Iterable[e.Event], *, lacks_texts: bool = False) -> RunState:
    history = list(events)
    if not (start := next((x for x in history if isinstance(x, e.RunStarted)), None)):
        raise lost_start(history[0].run_id if history else "RUN")
    state, has_gaps = RunState(start.request, history, lacks_texts=lacks_texts), lacks_texts
    # A store that was restored from a backup may hold an end without its start, or before it.
    for event in sorted(history, key=lambda event: not isinstance(event, _STARTS)):
        if _lacks_its_start(state, event):
            has_gaps = True
        else:
            _apply(state, event)
    state.attempts = collect_attempts(history)
    for attempt in state.attempts:
        if leg := state.legs.get((attempt.start.key.stage, attempt.start.key.leg)):
            leg.attempts.append(attempt)
            if (end := attempt.end) and end.reused_from and end.reading:
                leg.uses += end.reading.uses  # their events are in the run that paid
        else:
            has_gaps = True
    losses = [event for event in history if isinstance(event, e.LossRecorded)]
    losses.sort(key=lambda event: (event.loss.kind != "degrade", event.ts, event.id))
    state.losses = [event.loss for event in losses]
    if isinstance(state.request.spec, ChatSpec):
        state.losses[:0] = failed_turns(state)
        state.end = _rest_of_chat(state)
        has_gaps |= bool(state.turn_ends.keys() - {sent.number for sent in state.messages})
    if has_gaps or any(_lacks_its_end(state, leg) for leg in state.legs.values()):
        others = (loss for loss in state.losses if loss.channel != INCOMPLETE.channel)
        state.losses = [INCOMPLETE, *others]
        state.end = state.end and degraded(state.end)
    for name, stage in state.stages.items():
        if state.end and stage.status == "running":  # as after an abort by force
            state.stages[name] = stage.model_copy(update={"status": "failed"})
    return state


def degraded(end: e.RunTerminal) -> e.RunTerminal:
    """The same end, of a run that turns out to have lost something."""
    if end.status != "complete":
        return end
    code = end.exit_code or Exit.DEGRADED
    return end.model_copy(update={"status": "degraded", "exit_code": code})


def lost_start(run_id: str) -> CouncilError:
    return CouncilError(
        "NOT_FOUND",
        f"The store has lost the events of run {run_id}.",
        f"Restore them with: council rebuild {run_id} --from-history",
    )


def failed_turns(state: RunState) -> list[Loss]:
    """Those that no leg's loss explains, such as one that was refused before it began."""
    told = {at for (at, _), leg in state.legs.items() if leg.outcome and leg.outcome.fault}
    return [
        Loss(
            kind="degrade",
            channel="turn-failed",
            what=f"Turn {number} failed",
            why=end.error.message,
            effect="The chat goes on without its reply.",
            remedy=end.error.hint,
        )
        for number, end in sorted(state.turn_ends.items())
        if end.error and end.error.code != ABORTED.code and stage_of(number) not in told
    ]


def _rest_of_chat(state: RunState) -> e.RunTerminal | None:
    """Between turns a chat counts as ended, and the next message opens it again."""
    last = state.messages[-1] if state.messages else None
    end = state.turn_ends.get(last.number) if last else None
    if last and last.models and not end:
        return None
    is_whole = not any(loss.kind == "degrade" for loss in state.losses)
    is_whole &= all(x.error.code == ABORTED.code for x in state.turn_ends.values() if x.error)
    return e.RunTerminal(
        **e.stamp(state.request.run_id, (end or last or state.events[0]).ts, *e.RUN_END),
        status="complete" if is_whole else "degraded",
        exit_code=Exit.COMPLETE if is_whole else Exit.DEGRADED,
    )


def _lacks_its_end(state: RunState, leg: LegState) -> bool:
    """Its reply has no receipt, or its stage has ended and it has not."""
    if leg.outcome:
        return bool(leg.outcome.text) and not any(a.end and a.end.text for a in leg.attempts)
    stage, error = state.stages[leg.start.stage], state.end and state.end.error
    return stage.status != "running" and not (error and error.code == "INTERNAL")


def _lacks_its_start(state: RunState, event: e.Event) -> bool:
    match event:
        case e.StageTerminal() | e.LegStarted():
            return event.stage not in state.stages
        case e.LegFallback():
            return (event.stage, event.leg) not in state.legs
        case e.ToolsRan():
            return (event.key.stage, event.key.leg) not in state.legs
        case e.LegTerminal():
            return (event.stage, event.outcome.leg) not in state.legs
        case e.ApprovalAnswered():
            return all(asked.round != event.approval.round for asked in state.requests)
    return False


def _apply(state: RunState, event: e.Event) -> None:
    match event:
        case e.BenchSeated():
            state.routes = state.routes | event.routes  # a chat seats each turn anew
        case e.StageStarted():
            state.stages[event.stage] = StageRow(
                name=event.stage, status="running", wave_id=event.wave_id, started_at=event.ts
            )
        case e.StageTerminal():
            ended = {"status": event.status, "completed_at": event.ts}
            state.stages[event.stage] = state.stages[event.stage].model_copy(update=ended)
        case e.LegStarted():
            state.legs[event.stage, event.leg] = LegState(event, event.model)
        case e.LegFallback():
            state.legs[event.stage, event.leg].model = event.model
        case e.LegTerminal():
            leg = state.legs[event.stage, event.outcome.leg]
            leg.outcome, leg.ended_at = event.outcome, event.ts
        case e.ToolsRan():
            state.legs[event.key.stage, event.key.leg].uses += event.uses
        case e.ArtifactStored():
            state.artifacts[event.name] = event.text
        case e.FindingDecided(taken_back=True):
            state.decisions.pop(event.decision.id, None)
        case e.FindingDecided():
            state.decisions[event.decision.id] = event.decision
            state.deciders[event.decision.id] = event.by
        case e.ApprovalRequested():
            state.requests.append(event)
        case e.ApprovalAnswered():
            state.answers.append(event)
        case e.CeilingRaised() if event.max_cost > (state.request.options.max_cost or 0):
            options = state.request.options.model_copy(update={"max_cost": event.max_cost})
            state.request = state.request.model_copy(update={"options": options})
        case e.MessageSent():
            state.messages.append(event)
            now = {"options": event.options, "tools": event.tools}
            state.request = state.request.model_copy(update=now)
        case e.TurnEnded():
            state.turn_ends[event.number] = event
        case e.AbortRequested():
            state.aborting = not state.messages  # in a chat it stops one reply
        case e.RunTerminal():
            state.end = event
        case (
            e.RunStarted()
            | e.AttemptStarted()
            | e.AttemptTerminal()
            | e.LossRecorded()
            | e.PrecedentRecorded()
            | e.PrecedentForgotten()
            | e.LedgerRecorded()
            | e.CeilingRaised()
        ):
            pass  # folded as a whole, or not part of a run's state
        case _:
            assert_never(event)
