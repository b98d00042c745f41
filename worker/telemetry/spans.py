"""The finished spans that an event stands for: run, stage, leg and attempt."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from council.rules.calls.receipts import collect_attempts
from council.rules.money.spend import total
from council.schemas import events as e
from council.schemas.base import TextHash
from council.schemas.losses import Loss
from council.schemas.requests import ChatSpec
from council.worker.telemetry import gen_ai
from council.worker.telemetry.run_trace import RunTrace

Attributes = Mapping[str, Any]
"""Those that are None are left out."""
_UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Span:
    name: str
    opening: e.BaseEvent
    """Gives the span its id and its start."""
    parent: e.BaseEvent | None
    end: datetime
    attributes: Attributes
    error: str | None = None
    """A word from a fixed list, never a message."""
    events: list[tuple[str, datetime, Attributes]] = field(default_factory=list)
    is_call: bool = False
    private: Attributes = field(default_factory=dict)
    """Attributes that can quote the material or a reply."""


def spans_of(
    run_trace: RunTrace, event: e.Event, text: Callable[[TextHash], str] | None
) -> Iterator[Span]:
    """With `text`, the user has opted in to content."""
    match event:
        case e.AttemptTerminal() if run_trace.is_late(event):
            if event.usage.tokens or event.usage.cost.amount is not None:
                yield _late_receipt(run_trace, event)
        case e.AttemptTerminal():
            yield _attempt(run_trace, event, text)
        case e.ToolsRan(reused=False):
            yield from _tools(run_trace, event)
        case e.LegTerminal() | e.StageTerminal() if run_trace.before(event, e.RunTerminal):
            pass  # the run's end closed it
        case e.LegTerminal():
            yield _leg(run_trace, run_trace.legs[event.stage, event.outcome.leg], event)
        case e.StageTerminal():
            yield _stage(run_trace, run_trace.stages[event.stage], event.ts, event.status)
        case e.RunStarted() if isinstance(event.request.spec, ChatSpec):
            # A chat has no end, so its turns hang under a span of its start.
            yield Span("run chat", event, None, event.ts, {"council.tag": event.request.tag})
        case e.RunTerminal():
            yield from _left_open(run_trace, event)
            yield _run(run_trace, event, quoting=text is not None)


def _left_open(run_trace: RunTrace, end: e.RunTerminal) -> Iterator[Span]:
    """A terminated workflow ends no leg or stage, which would leave their children orphans."""
    legs = {(x.stage, x.outcome.leg) for x in run_trace.before(end, e.LegTerminal)}
    stages = {x.stage for x in run_trace.before(end, e.StageTerminal)}
    for leg in run_trace.before(end, e.LegStarted):
        if (leg.stage, leg.leg) not in legs:
            yield _leg(run_trace, leg, end)
    for stage in run_trace.before(end, e.StageStarted):
        if stage.stage not in stages:
            yield _stage(run_trace, stage, end.ts, _UNFINISHED)


def _run(run_trace: RunTrace, end: e.RunTerminal, *, quoting: bool) -> Span:
    request, losses = run_trace.request, run_trace.before(end, e.LossRecorded)
    spend = total([each.usage for each in collect_attempts(run_trace.before(end, e.BaseEvent))])
    failed = end.status in ("failed", "refused")
    return Span(
        f"run {request.spec.protocol}",
        run_trace.start,
        None,
        end.ts,
        {
            "council.status": end.status,
            "council.exit_code": end.exit_code,
            "council.tag": request.tag,
            "council.retry_of": next(iter(request.ancestors), None),
            "council.run.degrades": sum(x.loss.kind == "degrade" for x in losses),
            "council.run.cost_usd": spend.amount,
            "council.run.unknown_cost_calls": spend.unknown_calls,
        },
        error=(end.error.code if end.error else end.status) if failed else None,
        events=[
            *(("council.loss", x.ts, _loss(x.loss, quoting)) for x in losses),
            *(
                ("council.approval", x.ts, {"council.answer": x.approval.answer})
                for x in run_trace.before(end, e.ApprovalAnswered)
            ),
        ],
        private={
            "council.verdict": end.verdict,
            "council.error.message": end.error.message if end.error else None,
        },
    )


def _loss(loss: Loss, quoting: bool) -> Attributes:
    told = loss.model_dump(exclude=None if quoting else {"why"})
    return {f"council.loss.{name}": value for name, value in told.items()}


def _stage(run_trace: RunTrace, start: e.StageStarted, end: datetime, status: str) -> Span:
    return Span(
        f"stage {start.stage}",
        start,
        run_trace.start,
        end,
        {"council.stage": start.stage, "council.status": status},
        error=status if status in ("failed", _UNFINISHED) else None,
    )


def _leg(run_trace: RunTrace, start: e.LegStarted, end: e.LegTerminal | e.RunTerminal) -> Span:
    outcome = end.outcome if isinstance(end, e.LegTerminal) else None
    status = outcome.status if outcome else _UNFINISHED
    cause = outcome.fault.kind if outcome and outcome.fault else status
    return Span(
        f"leg {start.seat}",
        start,
        run_trace.stages[start.stage],
        end.ts,
        _place(start)
        | {
            "council.role": start.role,
            "council.model": outcome.model if outcome else start.model,
            "council.status": status,
            "council.conformance": outcome.conformance if outcome else None,
        },
        error=None if status == "complete" else cause,
        events=[
            ("council.fallback", x.ts, {"council.model": x.model})
            for x in run_trace.before(end, e.LegFallback)
            if (x.stage, x.leg) == (start.stage, start.leg)
        ],
    )


def _attempt(
    run_trace: RunTrace, end: e.AttemptTerminal, text: Callable[[TextHash], str] | None
) -> Span:
    start = run_trace.attempts[end.key, end.attempt]
    leg = run_trace.legs[end.key.stage, end.key.leg]
    own = _place(leg) | {
        "council.model": start.model,
        "council.ask": end.key.ask,
        "council.attempt": end.attempt,
        "council.repair": start.repair,
        "council.cost.usd": end.usage.cost.amount,
        "council.cost.source": end.usage.cost.source,
    }
    if end.reused_from:  # no call went out, so no tool for GenAI may count one
        own["council.reused_from"] = end.reused_from
        return Span(f"reuse {start.model}", start, leg, end.ts, own)
    own |= {
        "council.cut": end.cut or None,
        "council.written_off": end.duration_ms is None or None,
        "http.response.status_code": end.fault.status if end.fault else None,
    }
    name, conventional = gen_ai.describe(run_trace, start, end)
    content = gen_ai.messages(run_trace, start, end, text) if text else {}
    return Span(
        name,
        start,
        leg,
        end.ts,
        own | conventional,
        error=end.fault.kind if end.fault else None,
        is_call=True,
        private=content | {"council.error.message": end.fault.message if end.fault else None},
    )


def _tools(run_trace: RunTrace, ran: e.ToolsRan) -> Iterator[Span]:
    """They ran one after another, up to the event's time."""
    leg = run_trace.legs[ran.key.stage, ran.key.leg]
    end = ran.ts - timedelta(milliseconds=sum(use.duration_ms for use in ran.uses))
    for number, use in enumerate(ran.uses):
        opening = ran.model_copy(update={"id": f"{ran.id}:{number}", "ts": end})
        end += timedelta(milliseconds=use.duration_ms)
        yield Span(
            f"execute_tool {use.tool}",
            opening,
            leg,
            end,
            _place(leg) | {"council.ask": ran.key.ask} | gen_ai.describe_tool(use),
            error="tool_error" if use.failed else None,
            private={"gen_ai.tool.call.arguments": use.what},
        )


def _late_receipt(run_trace: RunTrace, end: e.AttemptTerminal) -> Span:
    """The attempt's own span has gone out, so what it turned out to cost goes under it."""
    tokens = end.usage.tokens
    attributes = {
        "council.cost.usd": end.usage.cost.amount,
        "council.cost.source": end.usage.cost.source,
        "council.input_tokens": tokens.input if tokens else None,
        "council.output_tokens": tokens.output if tokens else None,
    }
    return Span("late receipt", end, run_trace.attempts[end.key, end.attempt], end.ts, attributes)


def _place(leg: e.LegStarted) -> dict[str, Any]:
    return {"council.stage": leg.stage, "council.seat": leg.seat, "council.leg": leg.leg}
