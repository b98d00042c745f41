"""The stage rail and the seats of any protocol, from the folded state alone."""

from dataclasses import dataclass

from council.clients.workspace.blind import Names
from council.clients.workspace.following import Look
from council.projections.legs import leg_rows
from council.projections.reports.timeline import elapsed_ms
from council.projections.state import LegState, RunState
from council.projections.view import RunView
from council.rules.money.sizes import likely_tokens
from council.rules.protocols import forecast
from council.rules.stage_names import stage_title
from council.rules.text.hashing import text_hash
from council.rules.text.printable import format_seconds
from council.schemas.legs import LegRow
from council.store.store import Lease

STALL_SECONDS = 15
_TONES = {
    "complete": "good",
    "lost": "bad",
    "cancelled": "bad",
    "unusable": "warn",
    "cut off": "warn",
    "stalled": "warn",
    "retrying": "warn",
    "paused": "idle",
    "queued": "idle",
    "unfinished": "bad",
}


class SeatCard:
    def __init__(self, look: Look, names: Names, leg: LegState, row: LegRow) -> None:
        state, attempt = look.folded.view.state, leg.attempts[-1] if leg.attempts else None
        lease = look.leases.get(attempt.id) if attempt and not leg.outcome else None
        self.anchor = anchor_of(state, leg)
        self.row = row
        self.doing, remark = _doing(look, leg, lease)
        self.tone = _TONES.get(self.doing, "busy")
        self.remark = names.quoted(remark) if self.doing == "reading" else remark
        latest = state.end.ts if state.end else None if self.doing == "paused" else look.now
        self.elapsed_ms = elapsed_ms(leg.start.ts, leg.ended_at or latest)
        self.ttft_ms = lease.ttft_ms if lease else row.ttft_ms
        self.streamed = likely_tokens(lease.chars) if lease and lease.chars else 0
        """An estimate of the tokens of the call in flight."""


@dataclass(frozen=True)
class Stop:
    """A stage on the rail."""

    title: str
    status: str
    told: str
    seats: list[SeatCard]


def rail(look: Look, names: Names) -> list[Stop]:
    state = look.folded.view.state
    legs = zip(state.legs.values(), look.folded.once("legs", lambda: leg_rows(state)), strict=True)
    seats = [SeatCard(look, names, leg, row) for leg, row in legs]
    seats.sort(key=lambda seat: names.order(seat.row.leg))
    stops = []
    for stage in state.stages.values():
        own = [seat for seat in seats if seat.row.stage == stage.name]
        status: str = stage.status
        if status == "running" and look.document.status != "running":
            status = "paused"
        heard = sum(seat.row.status == "complete" for seat in own)
        told = [f"{heard} of {len(own)}"] if own else []
        if status == "skipped":
            told.append(status)
        elif own and (took := elapsed_ms(stage.started_at, stage.completed_at)) is not None:
            told.append(format_seconds(took / 1000))
        stops.append(Stop(stage_title(stage.name), status, " · ".join(told), own))
    return stops + _ahead(look.folded.view)


def anchor_of(state: RunState, leg: LegState) -> str:
    """Neither a name nor a place on the bench, so that links are safe in blind mode."""
    return "leg-" + text_hash(f"{state.request.seed}:{leg.start.stage}:{leg.start.leg}")[:10]


def _ahead(view: RunView) -> list[Stop]:
    state, planned = view.state, {}
    if state.gate:
        return [Stop("Approval", "waiting", "waiting for you", [])]
    if state.requests or (state.end and not state.end.error):
        return []
    with view.tolerantly():
        planned = {call.stage: call.optional for call in forecast(state.request)}
    reached = max((at for at, stage in enumerate(planned) if stage in state.stages), default=-1)
    return [
        Stop(stage_title(stage), "ahead", "not reached" if state.end else "if needed" * maybe, [])
        for stage, maybe in list(planned.items())[reached + 1 :]
    ]


def _doing(look: Look, leg: LegState, lease: Lease | None) -> tuple[str, str]:
    if outcome := leg.outcome:
        why = outcome.fault.message if outcome.fault else "; ".join(outcome.errors[:1])
        return "cut off" if outcome.cut and outcome.status == "complete" else outcome.status, why
    if look.folded.view.state.end:
        return "unfinished", ""
    if look.document.status == "paused":
        return "paused", ""
    if not leg.attempts:
        return "queued", ""
    attempt = leg.attempts[-1]
    if attempt.fault:
        return "retrying", attempt.fault.message
    silence = look.silences.get(attempt.id, 0)
    if silence >= min(STALL_SECONDS, look.document.options.backstop_seconds / 4):
        return "stalled", f"nothing for {format_seconds(silence)}"
    if attempt.start.repair:
        return "repairing", ""
    if leg.uses:
        return "reading", leg.uses[-1].what
    return "asking" if lease and lease.ttft_ms is None else "writing", ""
