"""What each event adds to the metrics. No label holds a run id or any text."""

from typing import get_args

from opentelemetry.metrics import Meter

from council.rules.steps import base_name
from council.schemas import events as e
from council.schemas.requests import ChatSpec
from council.worker.telemetry.run_trace import RunTrace

_SECONDS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 60, 120, 300, 600, 1200, 3600]
_TURN_ENDS = ("complete", "degraded", "failed", "aborted")


class Metrics:
    def __init__(self, meter: Meter) -> None:
        count = meter.create_counter
        self._runs = count("council.runs", "{run}", "Runs that ended")
        self._turns = count("council.chat.turns", "{turn}", "Turns of chats that ended")
        self._legs = count("council.legs", "{leg}", "Legs that ended")
        self._losses = count("council.losses", "{loss}", "Losses recorded")
        self._attempts = count("council.attempts", "{call}", "Calls to a model that ended")
        self._retries = count("council.retries", "{call}", "Calls after an ask's first")
        self._repairs = count("council.repairs", "{ask}", "Asks to mend an unreadable reply")
        self._backstops = count("council.backstops", "{call}", "Calls ended for their silence")
        self._reused = count("council.reused", "{reply}", "Replies taken from an earlier run")
        self._unpriced = count("council.unknown_costs", "{call}", "Calls of unknown cost")
        self._tokens = count("council.tokens", "{token}", "Tokens that providers reported")
        self._cost = count("council.cost.usd", "{USD}", "Known cost, in US dollars")
        self._run_time, self._stage_time, self._call_time, self._first_token = (
            meter.create_histogram(name, "s", about, explicit_bucket_boundaries_advisory=_SECONDS)
            for name, about in [
                ("council.run.duration", "From a run's submission to its end"),
                ("council.stage.duration", "From a stage's start to its end"),
                ("council.attempt.duration", "From a call's start to its end"),
                ("council.time_to_first_token", "From a call's start to its first token"),
            ]
        )

    def take(self, run_trace: RunTrace, event: e.Event) -> None:
        run: dict[str, str] = {"protocol": run_trace.request.spec.protocol}
        match event:
            # Adding 0 starts a series, so Prometheus sees its first rise.
            case e.StageStarted() if isinstance(run_trace.request.spec, ChatSpec):
                for ending in _TURN_ENDS:
                    self._turns.add(0, {"status": ending})
            case e.StageStarted():
                for ending in get_args(e.RunEnd):
                    self._runs.add(0, {**run, "status": ending})
            case e.RunTerminal(status=status):
                self._runs.add(1, {**run, "status": status})
                self._run_time.record(_seconds(run_trace.start, event), {**run, "status": status})
            case e.TurnEnded():  # a chat never ends, and its turns would swamp the runs' ratios
                self._turns.add(1, {"status": _turn_end(run_trace, event)})
            case e.StageTerminal(stage=stage, status=status):
                took = _seconds(run_trace.stages[stage], event)
                self._stage_time.record(took, run | _stage(stage, status))
            case e.LegTerminal(stage=stage, outcome=outcome):
                self._legs.add(1, run | _stage(stage, outcome.status))
            case e.LossRecorded(loss=loss):
                self._losses.add(1, {**run, "kind": loss.kind, "channel": loss.channel})
            case e.AttemptTerminal():
                self._receipt(run_trace, event)

    def _receipt(self, run_trace: RunTrace, end: e.AttemptTerminal) -> None:
        start = run_trace.attempts[end.key, end.attempt]
        route = run_trace.routes[start.model]
        model = {"provider": route.provider, "model": route.model_id}
        if end.reused_from:
            self._reused.add(1, model)
            return
        if tokens := end.usage.tokens:
            for kind, number in tokens:
                self._tokens.add(number, model | {"type": kind})
        if (amount := end.usage.cost.amount) is not None:
            self._cost.add(amount, model | {"source": end.usage.cost.source})
        if run_trace.is_late(end):
            return  # the call itself was counted when it was written off
        outcome = end.fault.kind if end.fault else "answered"
        self._attempts.add(1, model | {"outcome": outcome})
        self._retries.add(int(end.attempt > 1), model)
        self._repairs.add(int(start.repair and end.attempt == 1), model)
        self._backstops.add(int(outcome == "backstop"), model)
        self._unpriced.add(int(amount is None), model)
        if end.duration_ms is not None:
            self._call_time.record(end.duration_ms / 1000, model | {"outcome": outcome})
        if end.ttft_ms is not None:
            self._first_token.record(end.ttft_ms / 1000, model)


def _turn_end(run_trace: RunTrace, end: e.TurnEnded) -> str:
    """A turn that lost its replies has no error, so its legs must tell."""
    if end.error:
        return "aborted" if end.error.code == "ABORTED" else "failed"
    legs = run_trace.before(end, e.LegTerminal)
    replied = [leg.outcome.status == "complete" for leg in legs if leg.stage == legs[-1].stage]
    return "complete" if all(replied) else "degraded" if any(replied) else "failed"


def _stage(name: str, status: str) -> dict[str, str]:
    """A stage that is held again is `name.2` and so on, which would make labels without end."""
    return {"stage": base_name(name), "status": status}


def _seconds(start: e.BaseEvent, end: e.BaseEvent) -> float:
    return max(0, (end.ts - start.ts).total_seconds())  # two machines' clocks may disagree
