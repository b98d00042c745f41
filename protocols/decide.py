"""The protocol that decides a question, lean or deep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from council.projections.decide.view import DecideView
from council.rules.decide import record, steps
from council.rules.losses.leg_losses import LossPolicy
from council.rules.protocols import Protocol
from council.rules.stages import Stage
from council.schemas.decide import Search
from council.schemas.errors import CouncilError
from council.schemas.requests import DecideSpec, Request

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting


def _stage(name: str, noun: str, effect: str, channel: str = "chair-failed") -> Stage:
    return Stage(name, LossPolicy(noun, channel, effect), repairs=1)


SPECIALISTS = Stage(
    record.SPECIALISTS,
    LossPolicy("answer", "dead-leg", "That voice is missing, and confidence is lower."),
)
SYNTHESIS = _stage(record.SYNTHESIS, "synthesis", "There is no decision.")
FOLLOW_UP = _stage(record.FOLLOW_UP, "follow-up", "The disputed fact is not settled.")
REBUTTAL = _stage(record.REBUTTAL, "rebuttal", "Its earlier answer stands.", "debate-degraded")
MODERATOR = _stage(record.MODERATOR, "ruling", "The disagreements stay unresolved ties.")
AUDIT = _stage(
    record.AUDIT, "audit", "The synthesis is not checked against the answers.", "audit-failed"
)
CORRECTION = _stage(record.CORRECTION, "correction", "The faults that the audit found remain.")


async def _decide(sitting: Sitting) -> str | None:
    spec = sitting.request.settings(DecideSpec)
    if sitting.has_held(SYNTHESIS):
        await _synthesise(sitting, SYNTHESIS)
    elif not spec.reuse or sitting.is_revising:
        await _deliberate(sitting, spec)
    if spec.deep and sitting.has_held(SYNTHESIS):  # each draft gets its own audit
        await sitting.wave(AUDIT, steps.brief_auditor, then=steps.read_audit)
        if sitting.figures["audit_faults"]:
            await _synthesise(sitting, CORRECTION)
    return (await sitting.step(record.OUTPUT, steps.conclude)).verdict


async def _deliberate(sitting: Sitting, spec: DecideSpec) -> None:
    figures = sitting.figures
    if spec.research:
        await _search(sitting, spec, record.RESEARCH)
    legs = await sitting.essential_wave(SPECIALISTS, steps.brief_specialists, 1)
    await sitting.essential_wave(SYNTHESIS, steps.brief_synthesis, 1, then=steps.weigh)
    for _ in range(steps.MAX_REBUTTALS if spec.deep else 0):
        if not figures["divided"] or not all(leg.value for leg in legs):
            break
        legs = await sitting.wave(REBUTTAL, steps.brief_specialists)
        if any(leg.value for leg in legs):
            await _synthesise(sitting, SYNTHESIS)
    if spec.deep and figures["divided"]:
        await _search(sitting, spec, record.TIE_SEARCH)
        await sitting.wave(MODERATOR, steps.brief_moderator, then=steps.apply_rulings)
    elif figures["decisive_facts"]:
        await _search(sitting, spec, record.FACT_SEARCH)
        await _synthesise(sitting, FOLLOW_UP)


async def _synthesise(sitting: Sitting, stage: Stage) -> None:
    await sitting.wave(stage, steps.brief_synthesis, then=steps.weigh)


async def _search(sitting: Sitting, spec: DecideSpec, stage: str) -> None:
    request = sitting.request
    async with sitting.stage(stage) as held:
        planned = await sitting.derive(held.name, steps.plan_search)
        job = Search(
            run_id=request.run_id,
            store_id=request.store_id,
            stage=stage,
            queries=planned.artifacts[record.QUERIES],
            evidence=spec.evidence,
            web=not request.scripted,
            ancestors=request.ancestors,
        )
        await sitting.search(held.name, job)


def _check_retry(retry: Request, was_answered: bool) -> None:
    if retry.settings(DecideSpec).reuse and not was_answered:
        message = f"Run {retry.ancestors[0]} only returned a precedent."
        raise CouncilError("BAD_ARGS", message, "Ask again with `council decide --fresh`.")


PROTOCOL = Protocol(
    name="decide",
    prelude=lambda sitting: sitting.step(record.PRECEDENT, steps.recall),
    flow=_decide,
    steps=steps.STEPS,
    contracts=steps.CONTRACTS,
    forecast=steps.forecast,
    view=DecideView,
    has_chair=True,
    check_retry=_check_retry,
    why_no_calls="A precedent would be returned. --fresh decides it anew.",
)
