"""A run's events as plain lines, for pipes and logs."""

from collections.abc import Iterator
from datetime import datetime

from council.rules.money.spend import format_dollars
from council.rules.stage_names import stage_name
from council.rules.text.printable import format_seconds, one_line, plural
from council.schemas import events as e
from council.schemas.requests import Request

SCRIPTED = "The replies are scripted: no model was called."


def heading(request: Request) -> str:
    retry = f", retrying {request.ancestors[0]}" if request.ancestors else ""
    chair = f", chair {request.chair}" if request.chair else ""
    return f"Run {request.run_id}: {plural(len(request.seats), 'seat')}{chair}{retry}"


class Milestones:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._began: dict[tuple[str, str], datetime] = {}

    def lines(self, event: e.Event) -> Iterator[str]:
        elapsed = max((event.ts - self._request.created_at).total_seconds(), 0)
        for text in self._texts(event):
            yield f"[{format_seconds(elapsed):>6}] {one_line(text)}"

    def _texts(self, event: e.Event) -> Iterator[str]:
        match event:
            case e.RunStarted():
                yield heading(event.request)
                if event.request.scripted:
                    yield SCRIPTED
            case e.StageStarted():
                yield f"{stage_name(event.stage)}: started"
            case e.LegStarted():
                self._began[event.stage, event.leg] = event.ts
            case e.LegFallback():
                yield f"{stage_name(event.stage)}: {event.model} takes over from {event.leg}"
            case e.AttemptStarted(repair=True, attempt=1):
                yield f"{stage_name(event.key.stage)}: {event.key.leg} is asked to repair its reply"
            case e.AttemptTerminal(fault=fault) if fault and fault.retryable:
                yield f"{stage_name(event.key.stage)}: {event.key.leg}: {fault.message}"
            case e.ToolsRan(reused=False):
                asked = one_line("; ".join(use.what for use in event.uses), 200)
                yield f"{stage_name(event.key.stage)}: {event.key.leg}: {asked}"
            case e.LegTerminal(outcome=outcome):
                took = event.ts - self._began.get((event.stage, outcome.leg), event.ts)
                when = format_seconds(took.total_seconds())
                yield f"{stage_name(event.stage)}: {outcome.leg} {outcome.status} after {when}"
            case e.LossRecorded(loss=loss) if loss.kind == "degrade":
                yield f"DEGRADED: {loss.what}: {loss.why}"
            case e.CeilingRaised():
                yield f"the ceiling is raised to {format_dollars(event.max_cost)}"
            case e.ApprovalRequested():
                yield f"draft {event.round} waits for approval"
            case e.ApprovalAnswered(approval=approval):
                yield f"{approval.by} answers {approval.answer}"
            case e.RunTerminal():
                yield f"run {event.status}"
