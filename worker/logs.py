"""A worker's log: one JSON object a line, on stderr, with no prompt, reply or key."""

import json
import logging
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from temporalio import activity

from council.activities.providers.masking import Masker
from council.schemas import events as e
from council.store.store import Store
from council.worker.config.settings import Settings
from council.worker.log_stream import STREAM
from council.worker.telemetry.follower import Follower
from council.worker.telemetry.run_trace import RunTrace

log = logging.getLogger("council.events")


def log_as_json(store: Store) -> None:
    """For every logger of the process, and with a line for each notable event that it stores."""
    settings = Settings.load()
    handler = logging.StreamHandler(STREAM)
    handler.setFormatter(JsonLines(Masker(settings.config().providers, settings.env).mask))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("council").setLevel(logging.INFO)
    logging.captureWarnings(True)
    store.listeners.append(Follower(store, _log_event))


class JsonLines(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "ts": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._mask(record.getMessage()),
            "run_id": _run_of(record),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Later lines of an error, such as pydantic's or SQLAlchemy's, quote the data.
            first_line = self._mask(str(error)).partition("\n")[0]
            line["error"] = f"{type(error).__name__}: {first_line[:300]}"
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        line |= getattr(record, "fields", {})
        return json.dumps({name: value for name, value in line.items() if value is not None})


def _run_of(record: logging.LogRecord) -> str | None:
    """Workflow ids are run ids."""
    if activity.in_activity():
        return activity.info().workflow_id
    about = getattr(record, "temporal_workflow", None) or getattr(record, "temporal_activity", {})
    return about.get("workflow_id")


def _log_event(run_trace: RunTrace, event: e.Event) -> None:
    if not (notable := _notable(run_trace, event)):
        return
    opening, went_wrong, details = notable
    fields = {
        "ts": event.ts.isoformat(),
        "run_id": event.run_id,
        "trace_id": f"{run_trace.trace_id:032x}",
        "span_id": f"{run_trace.span_id(opening):016x}",
    }
    level = logging.WARNING if went_wrong else logging.INFO
    if log.isEnabledFor(level):  # `log.log` would search the stack, which no line shows
        extra = {"fields": fields | details}
        log.handle(log.makeRecord(log.name, level, "", 0, event.event, (), None, extra=extra))


def _notable(
    run_trace: RunTrace, event: e.Event
) -> tuple[e.BaseEvent, bool, dict[str, Any]] | None:
    """The event that opens its span, whether something went wrong, and what to say."""
    match event:
        case e.BenchSeated():
            protocol = run_trace.request.spec.protocol
            return run_trace.start, False, {"protocol": protocol, "models": sorted(event.routes)}
        case e.StageStarted():
            return event, False, {"stage": event.stage}
        case e.StageTerminal(stage=stage, status=status):
            return run_trace.stages[stage], status == "failed", {"stage": stage, "status": status}
        case e.LegFallback():
            leg = run_trace.legs[event.stage, event.leg]
            return leg, True, _place(leg) | {"model": event.model}
        case e.LegTerminal(outcome=outcome):
            leg = run_trace.legs[event.stage, outcome.leg]
            fault = outcome.fault.kind if outcome.fault else None
            details = {"model": outcome.model, "status": outcome.status, "fault": fault}
            return leg, outcome.status != "complete", _place(leg) | details
        case e.AttemptStarted():
            return event, False, _attempt(run_trace, event)
        case e.AttemptTerminal():
            start = run_trace.attempts[event.key, event.attempt]
            late = {"late": run_trace.is_late(event) or None}
            return start, bool(event.fault), _attempt(run_trace, start) | _receipt(event) | late
        case e.LossRecorded(loss=loss):
            told = loss.model_dump(include={"kind", "channel", "what"})  # `why` can quote text
            return run_trace.start, loss.kind == "degrade", told
        case e.CeilingRaised():
            return run_trace.start, False, {"max_cost": event.max_cost}
        case e.ApprovalRequested():
            return run_trace.start, False, {"round": event.round}
        case e.ApprovalAnswered(approval=approval):
            return run_trace.start, False, {"round": approval.round, "answer": approval.answer}
        case e.TurnEnded(number=number, error=error):
            return run_trace.start, bool(error), {"turn": number, "error": error and error.code}
        case e.RunTerminal(status=status, error=error):
            details = {"status": status, "error": error.code if error else None}
            return run_trace.start, status != "complete", details | {"exit_code": event.exit_code}
    return None


def _place(leg: e.LegStarted) -> dict[str, Any]:
    return {"stage": leg.stage, "seat": leg.seat, "leg": leg.leg}


def _attempt(run_trace: RunTrace, start: e.AttemptStarted) -> dict[str, Any]:
    place = _place(run_trace.legs[start.key.stage, start.key.leg])
    return place | {"model": start.model, "attempt": start.attempt, "repair": start.repair}


def _receipt(end: e.AttemptTerminal) -> dict[str, Any]:
    tokens, fault = end.usage.tokens, end.fault
    return {
        "fault": fault.kind if fault else None,
        "http_status": fault.status if fault else None,
        "duration_ms": end.duration_ms,
        "ttft_ms": end.ttft_ms,
        "input_tokens": tokens.input if tokens else None,
        "output_tokens": tokens.output if tokens else None,
        "cost_usd": end.usage.cost.amount,
        "cost_source": end.usage.cost.source,
    }
