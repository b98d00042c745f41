"""The live table of seats."""

import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from council.clients.api.milestones import SCRIPTED, heading
from council.clients.api.run import Run
from council.clients.cli.output import console
from council.clients.hosting.hosts import resume_hint
from council.projections.state import LegState, RunState
from council.rules.calls.retries import is_passing
from council.rules.money.sizes import likely_tokens
from council.rules.money.spend import format_dollars, format_spend, total
from council.rules.stage_names import stage_name
from council.rules.steps import CHAIR
from council.rules.text.printable import format_seconds, one_line
from council.store.store import Lease

_COLUMNS = ("Seat", "Stage", "State", "Elapsed", "First token", "Tokens", "Cost", "Retries")
_STYLES = {"complete": "green", "lost": "red", "cancelled": "red", "unusable": "yellow"}


async def show_live(run: Run) -> None:
    with Live(console=console(sys.stderr), auto_refresh=False, redirect_stdout=False) as live:
        async for state in run.states():
            if run.is_paused:
                last = max(event.ts for event in state.events)
                screen = _screen(state.as_paused(), {}, last, paused=True)
            else:
                screen = _screen(state, run.progress, datetime.now(UTC), paused=False)
            live.update(screen, refresh=True)


def _screen(state: RunState, leases: Mapping[str, Lease], now: datetime, *, paused: bool) -> Group:
    request = state.request
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in _COLUMNS:
        words = name in _COLUMNS[:3]
        table.add_column(name, justify="left" if words else "right", no_wrap=name != "First token")
    seats = [*(seat.id for seat in request.seats), *([CHAIR] if request.chair else [])]
    for seat in dict.fromkeys([*seats, *(leg.start.seat for leg in state.legs.values())]):
        legs = [leg for leg in state.legs.values() if leg.start.seat == seat]
        name = f"{legs[-1].model if legs else request.chair} (chair)" if seat == CHAIR else seat
        table.add_row(Text(one_line(name, 34)), *_cells(legs, leases, now, paused))
    took = (state.end.ts if state.end else now) - request.created_at
    ceiling = f" of {format_dollars(request.options.max_cost)}" if request.options.max_cost else ""
    losses = [loss for loss in state.losses if loss.kind == "degrade" and not state.end]
    wait = None if paused else state.outage
    return Group(
        Text(one_line(heading(request)), style="bold"),
        *([Text(SCRIPTED, style="yellow")] if request.scripted else []),
        *(
            Text(one_line(f"DEGRADED: {loss.what}: {loss.why}", 200), style="red")
            for loss in losses
        ),
        table,
        *([Text(f"{wait.message} {wait.hint}", "yellow")] if wait else []),
        Text(
            f"{format_seconds(took.total_seconds())}, {format_spend(state.spend)}{ceiling}", "dim"
        ),
        *([Text(f"The run is paused. {resume_hint(request.run_id)}", "yellow")] if paused else []),
    )


def _cells(
    legs: Sequence[LegState], leases: Mapping[str, Lease], now: datetime, paused: bool
) -> list[Text]:
    if not legs:
        return [Text(""), Text("waiting", style="dim")]
    leg = next((leg for leg in legs if not leg.outcome), legs[-1])
    attempt = leg.attempts[-1] if leg.attempts else None
    lease = leases.get(attempt.id) if attempt else None
    ttft = lease.ttft_ms if lease else attempt.end.ttft_ms if attempt and attempt.end else None
    spend = total(usage for each in legs for usage in each.usages)
    tokens = spend.tokens.input + spend.tokens.output + (likely_tokens(lease.chars) if lease else 0)
    calls = [a for each in legs for a in each.attempts]
    doing = "paused" if paused and not leg.outcome else _doing(leg, lease)
    return [
        Text(stage_name(leg.start.stage)),
        Text(doing, style=_STYLES.get(doing, "cyan")),
        Text(format_seconds(max(((leg.ended_at or now) - leg.start.ts).total_seconds(), 0))),
        Text("" if ttft is None else format_seconds(ttft / 1000)),
        Text(f"{'~' if lease else ''}{tokens:,}" if tokens else ""),
        Text(format_spend(spend).replace("at least ", "≥") if spend.calls else ""),
        Text(str(sum(a.start.attempt > 1 or a.start.repair for a in calls) or "")),
    ]


def _doing(leg: LegState, lease: Lease | None) -> str:
    if leg.outcome:
        return leg.outcome.status
    if not leg.attempts:
        return "queued"
    attempt = leg.attempts[-1]
    if attempt.fault:
        return "waiting" if is_passing(attempt) else "retrying"
    if attempt.start.repair:
        return "repairing"
    if leg.uses:
        return one_line(leg.uses[-1].what, 30)
    return "asking" if lease and lease.ttft_ms is None else "writing"
