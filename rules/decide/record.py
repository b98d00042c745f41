"""Where a deliberation stands. Whatever can be computed is computed here, not asked of a model."""

from council.rules.steps import StepContext
from council.rules.text.printable import plural
from council.schemas.decide import (
    CONFIDENCES,
    MAX_RISKS,
    Agreement,
    Audit,
    Decision,
    Found,
    Opinion,
    Snippet,
    Synthesis,
    Tie,
    Ties,
    Voiced,
)
from council.schemas.precedents import Confidence, Precedent, Precedents
from council.schemas.requests import DecideSpec

PRECEDENT = "precedent"
RESEARCH = "research"
SPECIALISTS = "specialists"
SYNTHESIS = "synthesis"
FACT_SEARCH = "fact-search"
FOLLOW_UP = "follow-up"
REBUTTAL = "rebuttal"
TIE_SEARCH = "tie-search"
MODERATOR = "moderator"
AUDIT = "audit"
CORRECTION = "correction"
OUTPUT = "output"

DRAFT = "draft"
QUERIES = "queries"
FOUND = "found"
TIES = "ties"
DECISION = "decision"

_CLAIMS_FOR_HIGH = 3


def precedents(context: StepContext) -> list[Precedent]:
    return Precedents.model_validate_json(
        context.text(context.settings(DecideSpec).precedents)
    ).precedents


def voices(context: StepContext) -> list[Voiced]:
    """A refined answer replaces the first."""
    answers = [*context.replies(SPECIALISTS, Opinion), *context.replies(REBUTTAL, Opinion)]
    latest = {outcome.seat: opinion for outcome, opinion in answers}
    voiced = []
    for outcome in context.outcomes(SPECIALISTS):
        fault = outcome.fault
        opinion, note = None, fault.message if fault else "its reply could not be read"
        if outcome.seat in latest:
            opinion, note = calibrated(latest[outcome.seat])
        late = fault is not None and fault.kind in ("timeout", "backstop", "cancelled")
        voiced.append(
            Voiced(
                specialist=outcome.seat,
                model=outcome.model,
                opinion=opinion,
                note=note,
                timed_out=late,
            )
        )
    return voiced


def calibrated(opinion: Opinion) -> tuple[Opinion, str]:
    """Confidence must rest on specific claims."""
    claims = len({claim.casefold() for claim in opinion.claims if claim})
    confidence = opinion.confidence
    if confidence == "High" and claims < _CLAIMS_FOR_HIGH:
        confidence = "Medium"
    if not claims:
        confidence = "Low"
    note = f"Lowered from {opinion.confidence}: it makes {plural(claims, 'specific claim')}."
    changes = {"confidence": confidence, "risks": opinion.risks[:MAX_RISKS]}
    return opinion.model_copy(update=changes), note if confidence != opinion.confidence else ""


def searches(context: StepContext) -> list[Found]:
    return [context.artifact(name, Found) for name in context.artifact_names(FOUND)]


def sources(context: StepContext) -> dict[str, Snippet]:
    """Everything that a search really returned, under ids that later searches do not change."""
    snippets = dict.fromkeys(snippet for found in searches(context) for snippet in found.snippets)
    return {f"S{number}": snippet for number, snippet in enumerate(snippets, 1)}


def ties(context: StepContext) -> list[Tie]:
    return context.artifact(TIES, Ties).ties if context.has(TIES) else []


def latest_audit(context: StepContext) -> Audit | None:
    """Of the latest draft: an earlier one says nothing about it."""
    audits = context.outcomes(AUDIT)
    return context.reply(audits[-1], Audit) if audits else None


def is_shared(agreement: Agreement) -> bool:
    return len(set(agreement.specialists)) > 1


def agreement_rate(draft: Synthesis) -> float | None:
    listed = len(draft.agreements) + len(draft.disagreements)
    return sum(map(is_shared, draft.agreements)) / listed if listed else None


def decision(context: StepContext) -> Decision:
    draft = context.artifact(DRAFT, Synthesis)
    confidence, notes = _confidence(context, draft.confidence)
    return Decision(
        recommendation=draft.recommendation,
        main_trade_off=draft.main_trade_off,
        open_risk=draft.open_risk,
        confidence=confidence,
        confidence_notes=notes,
        positions=draft.positions,
        agreements=[point for point in draft.agreements if is_shared(point)],
        lone_points=[point for point in draft.agreements if not is_shared(point)],
        disagreements=draft.disagreements,
        agreement_rate=agreement_rate(draft),
        cited=list(
            dict.fromkeys([*draft.sources, *(s for tie in ties(context) for s in tie.sources)])
        ),
    )


def _confidence(context: StepContext, claimed: Confidence) -> tuple[Confidence, list[str]]:
    steps, notes = CONFIDENCES.index(claimed), []
    if missing := [voice.specialist for voice in voices(context) if not voice.opinion]:
        steps += 1
        notes.append(f"Lowered, because no answer came from {', '.join(missing)}.")
    if shortfall := next(filter(None, (found.shortfall for found in searches(context))), None):
        steps += 1
        notes.append(f"Lowered, because evidence was wanted and {shortfall}.")
    if unresolved := sum(not tie.resolved for tie in ties(context)):
        steps = len(CONFIDENCES)
        notes.append(f"Low, because of {plural(unresolved, 'unresolved tie')}.")
    return CONFIDENCES[min(steps, len(CONFIDENCES) - 1)], notes
