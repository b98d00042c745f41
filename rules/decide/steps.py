"""The steps of a deliberation."""

from typing import Any, get_args

from council.rules.decide import record
from council.rules.losses.leg_losses import inherited
from council.rules.money.budget import Forecast
from council.rules.prompts import render, show_reply
from council.rules.replies.contract import Contract
from council.rules.steps import StepContext, base_name, step
from council.rules.text.printable import one_line
from council.schemas.decide import (
    CONFIDENCES,
    Audit,
    AuditKind,
    Decision,
    Disagreement,
    Moderation,
    Opinion,
    Queries,
    Synthesis,
    Tie,
    Ties,
)
from council.schemas.losses import Loss
from council.schemas.requests import DecideSpec, Request
from council.schemas.stress import Lenses

MAX_REBUTTALS = 2
MAX_TIE_SEARCHES = 3
ENOUGH_AGREEMENT = 0.5
AUDITOR = "auditor"
_QUERY_CHARS = 200
_FRESH = "`--fresh` decides it anew."
_JOBS = {
    record.SYNTHESIS: "synthesise the answers",
    record.FOLLOW_UP: "settle one fact",
    record.CORRECTION: "correct the synthesis",
}

OPINION = Contract("opinion", Opinion)
SYNTHESIS = Contract("synthesis", Synthesis)
MODERATION = Contract("moderation", Moderation)
AUDIT = Contract("audit", Audit)
CONTRACTS: list[Contract[Any]] = [OPINION, SYNTHESIS, MODERATION, AUDIT]


def forecast(request: Request) -> list[Forecast]:
    chair, models = request.chair, [seat.alias for seat in request.seats]
    if (spec := request.settings(DecideSpec)).reuse:
        return []
    size = len(models) + 1
    calls = [Forecast(record.SPECIALISTS, model) for model in models]
    calls.append(Forecast(record.SYNTHESIS, chair, size))
    for _ in range(MAX_REBUTTALS if spec.deep else 0):
        calls += [Forecast(record.REBUTTAL, m, size, optional=True) for m in [*models, chair]]
    # A deep run has either the follow-up or the moderator, never both.
    calls.append(Forecast(record.FOLLOW_UP, chair, size, optional=True))
    if spec.deep:
        calls.append(Forecast(record.AUDIT, _auditor(models, chair), size))
        calls.append(Forecast(record.CORRECTION, chair, size, optional=True))
    return calls


def _auditor(models: list[str], chair: str) -> str:
    """Not the synthesis's own author, where there is anyone else."""
    return next((model for model in models if model != chair), chair)


@step("decide.recall")
def recall(context: StepContext) -> None:
    if not context.settings(DecideSpec).reuse:
        return
    (earlier,) = record.precedents(context)
    context.lose(
        Loss(
            kind="info",
            channel="precedent-reused",
            what=f"Run {earlier.run_id} decided this on {earlier.decided_at:%Y-%m-%d}",
            why="the same question was decided then, with the same context",
            effect="No model was asked and nothing was searched, whatever the flags. Check it.",
            remedy=_FRESH,
        )
    )
    if earlier.losses:
        context.lose(inherited("The run that made this decision", earlier.losses, _FRESH))


@step("decide.plan-search")
def plan_search(context: StepContext) -> None:
    if context.stage == record.RESEARCH:
        queries = [context.material.prompt or ""]
    else:
        facts = [point for point in _draft(context).disagreements if point.factual]
        facts.sort(key=lambda point: not point.decisive)
        cap = MAX_TIE_SEARCHES if context.stage == record.TIE_SEARCH else 1
        queries = [point.query or point.point for point in facts[:cap]]
    clipped = dict.fromkeys(one_line(query)[:_QUERY_CHARS] for query in queries)
    context.keep(record.QUERIES, Queries(queries=list(clipped)))


@step("decide.brief-specialists")
def brief_specialists(context: StepContext) -> None:
    """Alone the first time; in a rebuttal round, with the others and the draft in view."""
    rebutting = base_name(context.stage) == record.REBUTTAL
    lenses = Lenses.model_validate_json(context.text(context.settings(DecideSpec).briefs)).lenses
    for seat, lens in lenses.items():
        prompt = render(
            "decide/specialist",
            lens=lens,
            precedents=record.precedents(context),
            sources=record.sources(context),
            others=_hearing(context)["opinions"] if rebutting else None,
            draft=show_reply(_draft(context)) if rebutting else None,
            confidences=CONFIDENCES,
        )
        context.ask_seat(
            context.seats[seat], prompt, OPINION, role="rebuttal" if rebutting else None
        )


@step("decide.brief-synthesis")
def brief_synthesis(context: StepContext) -> None:
    stage, hearing = base_name(context.stage), _hearing(context)
    fact = next(iter(_decisive_facts(context)), None) if stage == record.FOLLOW_UP else None
    audit = record.latest_audit(context) if stage == record.CORRECTION else None
    terms = {
        "voices": [name for name, _ in hearing["opinions"]],
        "sources": list(hearing["sources"]),
    }
    prompt = render(
        "decide/synthesis",
        **hearing,
        job=_JOBS[stage],
        voices=terms["voices"],
        draft=show_reply(_draft(context)) if context.has(record.DRAFT) else None,
        fact=fact and _show_point(fact),
        faults=audit and show_reply(audit),
    )
    context.ask_chair(prompt, SYNTHESIS, terms)


@step("decide.weigh")
def weigh(context: StepContext) -> None:
    """Takes the synthesis just given as the draft, and says what it leaves open."""
    if not (given := context.reply(context.rounds(base_name(context.stage))[-1][0], Synthesis)):
        return
    context.keep(record.DRAFT, given)
    rate = record.agreement_rate(given)
    context.figures |= {
        "divided": bool(given.disagreements) and rate is not None and rate < ENOUGH_AGREEMENT,
        "decisive_facts": len(_decisive_facts(context)),
    }


@step("decide.brief-moderator")
def brief_moderator(context: StepContext) -> None:
    """With no evidence to be had, every point is a tie already, and nobody is paid to say so."""
    hearing, points = _hearing(context), _points(context)
    if hearing["sources"]:
        shown = [(name, _show_point(point)) for name, point in points.items()]
        prompt = render("decide/moderator", **hearing, points=shown, due=list(points))
        terms = {"due": list(points), "sources": list(hearing["sources"])}
        context.ask_chair(prompt, MODERATION, terms, role="moderator")


@step("decide.apply-rulings")
def apply_rulings(context: StepContext) -> None:
    moderation = context.last_reply(record.MODERATOR, Moderation)
    rulings = {ruling.id: ruling for ruling in moderation.rulings} if moderation else {}
    unruled = "It was not ruled on." if record.sources(context) else "No evidence was to be had."
    ties = [
        Tie(
            point=point.point,
            resolved=bool(ruling and ruling.sources and ruling.confidence != "Low"),
            ruling=ruling.ruling if ruling else unruled,
            sources=ruling.sources if ruling else [],
        )
        for name, point in _points(context).items()
        for ruling in [rulings.get(name)]
    ]
    context.keep(record.TIES, Ties(ties=ties))
    if moderation and any(tie.resolved for tie in ties):
        changed = {"recommendation": moderation.recommendation}
        context.keep(record.DRAFT, _draft(context).model_copy(update=changed))


@step("decide.brief-auditor")
def brief_auditor(context: StepContext) -> None:
    prompt = render(
        "decide/audit",
        **_hearing(context),
        draft=show_reply(_draft(context)),
        kinds=get_args(AuditKind),
    )
    chair = context.request.chair
    model = _auditor([voice.model for voice in record.voices(context) if voice.opinion], chair)
    context.ask(AUDITOR, AUDITOR, AUDITOR, [model, chair], prompt, AUDIT)


@step("decide.read-audit")
def read_audit(context: StepContext) -> None:
    audit = record.latest_audit(context)
    context.figures["audit_faults"] = len(audit.faults) if audit else 0


@step("decide.conclude")
def conclude(context: StepContext) -> None:
    if context.has(record.DRAFT):
        decided = record.decision(context)
    else:
        decided = Decision.model_validate(record.precedents(context)[0].model_dump())
    context.keep(record.DECISION, decided)
    context.verdict = (
        f"{decided.confidence} confidence" if context.has(record.DRAFT) else "precedent"
    )


def _draft(context: StepContext) -> Synthesis:
    return context.artifact(record.DRAFT, Synthesis)


def _points(context: StepContext) -> dict[str, Disagreement]:
    return {f"D{number}": point for number, point in enumerate(_draft(context).disagreements, 1)}


def _decisive_facts(context: StepContext) -> list[Disagreement]:
    return [point for point in _draft(context).disagreements if point.factual and point.decisive]


def _show_point(point: Disagreement) -> str:
    return "\n".join([point.point, *(f"{side.specialist}: {side.view}" for side in point.sides)])


def _hearing(context: StepContext) -> dict[str, Any]:
    """What everyone after the specialists is shown."""
    voices = record.voices(context)
    return {
        "opinions": [
            (v.specialist, f"{show_reply(v.opinion)}\n{v.note}") for v in voices if v.opinion
        ],
        "missing": [voice.specialist for voice in voices if not voice.opinion],
        "sources": record.sources(context),
        "ties": "\n".join(
            f"{tie.point}: {'' if tie.resolved else 'unresolved. '}{tie.ruling}"
            for tie in record.ties(context)
        ),
        "confidences": CONFIDENCES,
    }


STEPS = [
    *(recall, plan_search, brief_specialists, brief_synthesis, weigh),
    *(brief_moderator, apply_rulings, brief_auditor, read_audit, conclude),
]
