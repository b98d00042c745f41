"""A leg: one seat's turn. It asks, repairs within bounds, and hands over to a stand-in."""

import asyncio
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

from temporalio.exceptions import ActivityError

from council.rules.losses import leg_losses
from council.rules.models.settings import CHAIR_WORD, for_seat
from council.rules.money.sizes import output_cap
from council.rules.repository.turns import FUMBLES
from council.rules.stages import Stage
from council.rules.steps import CHAIR
from council.schemas.asks import Answer, AskJob, AskKey, Budget, LegOutcome, LegPlan, Repair
from council.schemas.base import TextHash
from council.schemas.calls import Fault, FaultKind, Route
from council.schemas.events import LegFallback, LegStarted, LegTerminal
from council.schemas.repository import LastTurn, ToolTurn
from council.schemas.requests import ChatSpec, Request
from council.workflows import activity_calls
from council.workflows.journal import Journal
from council.workflows.waiting import until

_TOO_MUCH: dict[FaultKind, LastTurn] = {"budget": "money", "overflow": "context"}
_MOST_STEPS_BACK = 3


@dataclass(frozen=True)
class WaveSettings:
    """What the legs of one wave share."""

    request: Request
    routes: Mapping[str, Route]
    journal: Journal
    stage: Stage
    budget: Budget | None
    asks_carry_events: bool
    turns: int = 1
    """The most that a leg may take with tools."""
    is_first: bool = False
    """No wave came before it."""
    heard: Container[str] = ()
    """The legs that answered when this stage was held before."""


class Leg:
    def __init__(self, setting: WaveSettings, plan: LegPlan) -> None:
        self.plan = plan
        self.outcome: LegOutcome | None = None
        self._setting = setting
        self._journal = setting.journal
        self._stage = setting.stage
        self._asks = 0
        self._cut_off: Fault | None = None
        self._thread = spec.thread if isinstance(spec := setting.request.spec, ChatSpec) else None
        self._answered_after: TextHash | None = None

    @property
    def is_over(self) -> bool:
        return bool(self.outcome or self._cut_off)

    def announce(self) -> None:
        plan = self.plan
        self._journal.emit(
            LegStarted(
                **self._journal.stamp("leg", self._stage.name, plan.leg, "start"),
                stage=self._stage.name,
                **plan.model_dump(include={"leg", "seat", "role", "model", "prompt", "opening"}),
            )
        )

    def cut_off(self, why: Fault) -> None:
        """Ends the leg with whatever it has."""
        self._cut_off = self._cut_off or why

    async def run(self) -> None:
        outcome = await self._turn(self.plan.model)
        if self._stage.second_try and (not outcome.fault or outcome.fault.kind == "timeout"):
            outcome = await self._hand_over(outcome, self.plan.model)
        for model in self.plan.stand_ins:
            outcome = await self._hand_over(outcome, model)
        outcome = outcome.model_copy(update={"asks": self._asks})
        stage, request = self._stage, self._setting.request
        end = self._journal.stamp("leg", stage.name, self.plan.leg, "end")
        self._journal.emit(LegTerminal(**end, stage=stage.name, outcome=outcome))
        is_stopped = self._thread and outcome.status == "cancelled"  # by the person in a chat
        if not (is_stopped or self._cut_off is leg_losses.RUN_ENDED):
            route = self._setting.routes[outcome.model]
            policy = stage.loss_policy
            if self.plan.leg in self._setting.heard:
                policy = replace(policy, effect="What it gave before stands.")
            self._journal.lose(*leg_losses.of_outcome(outcome, route, policy, request.run_id))
        self.outcome = outcome

    async def _hand_over(self, failed: LegOutcome, model: str) -> LegOutcome:
        stage, leg = self._stage, self.plan.leg
        if stage.loss_policy.is_met_by(failed) or self._cut_off or failed.status == "cancelled":
            return failed
        if model != failed.model:
            when = self._journal.stamp("leg", stage.name, leg, "fallback", self._asks)
            self._journal.emit(LegFallback(**when, stage=stage.name, leg=leg, model=model))
            if not self._setting.asks_carry_events:
                self._journal.write_soon()
        outcome = await self._turn(model)
        if stage.loss_policy.is_met_by(outcome) or model != failed.model:
            self._journal.lose(leg_losses.handed_over(failed, outcome, stage.loss_policy))
        return outcome

    async def _turn(self, model: str) -> LegOutcome:
        """One model's ask, and its repairs."""
        blank = LegOutcome(leg=self.plan.leg, seat=self.plan.seat, model=model, status="lost")
        first = await self._converse(model)
        number = self._asks - 1
        if isinstance(first, Fault):
            status = "cancelled" if first.kind == "cancelled" else "lost"
            return blank.model_copy(update={"status": status, "fault": first})
        fault, refused, last = None, False, first
        while not last.value and not fault and self._asks - number <= self._stage.repairs:
            repair = Repair(
                original=first.text, original_cut=first.cut, failed=last.text, errors=last.errors
            )
            result = await self._ask(model, repair, last="turns")
            if isinstance(result, Fault):
                fault = result
            else:
                last, refused = result, refused or result.repair_refused
        met = "clean" if last is first else "repaired"
        return blank.model_copy(
            update={
                "status": "complete" if last.value else "unusable",
                "conformance": met if last.value else "unstructured",
                "ask": number,
                "text": first.text,
                "after": self._answered_after if self._thread else None,
                "value": last.value,
                "cut": first.cut,
                "unverified": bool(last.value)
                and (last.unverified or (first.cut and last is not first)),
                "repair_refused": refused and not last.value,
                "repair_cut": last is not first and last.cut and not last.value,
                "errors": last.errors,
                "fault": fault,
            }
        )

    async def _converse(self, model: str) -> Answer | Fault:
        """Asks turn after turn, for as long as the model calls tools."""
        turns = 1 if self.plan.seat == CHAIR else self._setting.turns
        results: list[TextHash | None] = [None]
        last: LastTurn | None = None
        steps_back = 0
        while True:
            last = "turns" if not last and len(results) >= turns else last
            said = await self._ask(
                model, None, after=results[-1], last=last, stepped_back=steps_back > 0
            )
            if isinstance(said, Answer):
                if not (said.results or said.last):
                    self._answered_after = results[-1]
                    return said
                results += filter(None, [said.results])
                last = said.last
            elif said.kind in _TOO_MUCH and len(results) > 1 and steps_back < _MOST_STEPS_BACK:
                results.pop()  # it answers without its latest results
                last, steps_back = _TOO_MUCH[said.kind], steps_back + 1
            elif said.kind in FUMBLES and not last:
                last = "fault"
            else:
                return said

    async def _ask(
        self,
        model: str,
        repair: Repair | None,
        *,
        after: TextHash | None = None,
        last: LastTurn | None = None,
        stepped_back: bool = False,
    ) -> Answer | Fault:
        number, self._asks = self._asks, self._asks + 1
        if self._cut_off:
            return self._cut_off
        request, plan = self._setting.request, self.plan
        seat = CHAIR_WORD if plan.seat == CHAIR else plan.seat
        route = for_seat(self._setting.routes[model], request.options, seat, model, plan.model)
        is_last_hope = model == [plan.model, *plan.stand_ins][-1]
        turn = None
        if request.tools:
            turn = ToolTurn(
                tools=request.tools,
                after=after,
                last=last,
                stepped_back=stepped_back,
                may_research=self._setting.is_first,
                turns=self._setting.turns,
            )
        ask = AskJob(
            run_id=request.run_id,
            store_id=request.store_id,
            key=AskKey(stage=self._stage.name, leg=plan.leg, ask=number),
            route=route,
            opening=plan.opening or request.opening,
            prompt=plan.prompt,
            contract=plan.contract,
            terms=plan.terms,
            repair=repair,
            turn=turn,
            thread=self._thread,
            max_output_tokens=output_cap(route, request.options.max_output_tokens),
            timeout_seconds=request.options.timeout_seconds,
            backstop_seconds=request.options.backstop_seconds,
            patience_seconds=request.options.patience_seconds if is_last_hope else 0,
            takeover_seconds=request.takeover_seconds,
            budget=self._setting.budget,
            ancestors=request.ancestors,
            keeps_prose=self._stage.loss_policy.keeps_prose,
        )
        summary = f"{self._stage.name}: {plan.leg}{' (repair)' if repair else ''}"
        call = self._journal.send(ask, summary, carrying=self._setting.asks_carry_events)
        await until(lambda: call.done() or self._cut_off is not None)
        if self._cut_off and not call.done():
            await abandon(call)
            return self._cut_off
        try:
            answer = call.result()
        except ActivityError as error:
            return activity_calls.fault_of(error, request)
        self._journal.lose(*answer.losses)
        return answer


async def abandon(call: "asyncio.Task[object]") -> None:
    """Cancels an activity without waiting for its worker, which may be dead."""
    call.cancel()
    await asyncio.gather(call, return_exceptions=True)
