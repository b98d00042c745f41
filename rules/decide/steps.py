"""The steps of a deliberation."""

from typing import Any, get_args

from council.rules.decide import record
from council.rules.losses.leg_losses import inherited
from council.rules.money.budget import Forecast
from council.rules.prompts import render, show_reply
from council.rules.replies.contract import Contract
from council.rules.steps import Desk, base_name, step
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
    spec, chair, models = request.spec, request.chair, [seat.alias for seat in request.seats]
    assert isinstance(spec, DecideSpec)
    if spec.reuse:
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
def recall(desk: Desk) -> None:
    if not desk.spec(DecideSpec).reuse:
        return
    (earlier,) = record.precedents(desk)
    desk.lose(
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
        desk.lose(inherited("The run that made this decision", earlier.losses, _FRESH))


@step("decide.plan-search")
def plan_search(desk: Desk) -> None:
    if desk.stage == record.RESEARCH:
        queries = [desk.material.prompt or ""]
    else:
        facts = [point for point in _draft(desk).disagreements if point.factual]
        facts.sort(key=lambda point: not point.decisive)
        cap = MAX_TIE_SEARCHES if desk.stage == record.TIE_SEARCH else 1
        queries = [point.query or point.point for point in facts[:cap]]
    clipped = dict.fromkeys(one_line(query)[:_QUERY_CHARS] for query in queries)
    desk.keep(record.QUERIES, Queries(queries=list(clipped)))


@step("decide.brief-specialists")
def brief_specialists(desk: Desk) -> None:
    """Alone the first time; in a rebuttal round, with the others and the draft in view."""
    rebutting = base_name(desk.stage) == record.REBUTTAL
    lenses = Lenses.model_validate_json(desk.text(desk.spec(DecideSpec).briefs)).lenses
    for seat, lens in lenses.items():
        prompt = render(
            "decide/specialist",
            lens=lens,
            precedents=record.precedents(desk),
            sources=record.sources(desk),
            others=_hearing(desk)["opinions"] if rebutting else None,
            draft=show_reply(_draft(desk)) if rebutting else None,
            confidences=CONFIDENCES,
        )
        desk.ask_seat(desk.seats[seat], prompt, OPINION, role="rebuttal" if rebutting else None)


@step("decide.brief-synthesis")
def brief_synthesis(desk: Desk) -> None:
    stage, hearing = base_name(desk.stage), _hearing(desk)
    fact = next(iter(_decisive_facts(desk)), None) if stage == record.FOLLOW_UP else None
    audit = record.latest_audit(desk) if stage == record.CORRECTION else None
    terms = {
        "voices": [name for name, _ in hearing["opinions"]],
        "sources": list(hearing["sources"]),
    }
    prompt = render(
        "decide/synthesis",
        **hearing,
        job=_JOBS[stage],
        voices=terms["voices"],
        draft=show_reply(_draft(desk)) if desk.has(record.DRAFT) else None,
        fact=fact and _show_point(fact),
        faults=audit and show_reply(audit),
    )
    desk.ask_chair(prompt, SYNTHESIS, terms)


@step("decide.weigh")
def weigh(desk: Desk) -> None:
    """Takes the synthesis just given as the draft, and says what it leaves open."""
    if not (given := desk.reply(desk.rounds(base_name(desk.stage))[-1][0], Synthesis)):
        return
    desk.keep(record.DRAFT, given)
    rate = record.agreement_rate(given)
    desk.figures |= {
        "divided": bool(given.disagreements) and rate is not None and rate < ENOUGH_AGREEMENT,
        "decisive_facts": len(_decisive_facts(desk)),
    }


@step("decide.brief-moderator")
def brief_moderator(desk: Desk) -> None:
    """With no evidence to be had, every point is a tie already, and nobody is paid to say so."""
    hearing, points = _hearing(desk), _points(desk)
    if hearing["sources"]:
        shown = [(name, _show_point(point)) for name, point in points.items()]
        prompt = render("decide/moderator", **hearing, points=shown, due=list(points))
        terms = {"due": list(points), "sources": list(hearing["sources"])}
        desk.ask_chair(prompt, MODERATION, terms, role="moderator")


@step("decide.apply-rulings")
def apply_rulings(desk: Desk) -> None:
    moderation = desk.last_reply(record.MODERATOR, Moderation)
    rulings = {ruling.id: ruling for ruling in moderation.rulings} if moderation else {}
    unruled = "It was not ruled on." if record.sources(desk) else "No evidence was to be had."
    ties = [
        Tie(
            point=point.point,
            resolved=bool(ruling and ruling.sources and ruling.confidence != "Low"),
            ruling=ruling.ruling if ruling else unruled,
            sources=ruling.sources if ruling else [],
        )
        for name, point in _points(desk).items()
        for ruling in [rulings.get(name)]
    ]
    desk.keep(record.TIES, Ties(ties=ties))
    if moderation and any(tie.resolved for tie in ties):
        changed = {"recommendation": moderation.recommendation}
        desk.keep(record.DRAFT, _draft(desk).model_copy(update=changed))


@step("decide.brief-auditor")
def brief_auditor(desk: Desk) -> None:
    prompt = render(
        "decide/audit", **_hearing(desk), draft=show_reply(_draft(desk)), kinds=get_args(AuditKind)
    )
    chair = desk.request.chair
    model = _auditor([voice.model for voice in record.voices(desk) if voice.opinion], chair)
    desk.ask(AUDITOR, AUDITOR, AUDITOR, [model, chair], prompt, AUDIT)


@step("decide.read-audit")
def read_audit(desk: Desk) -> None:
    audit = record.latest_audit(desk)
    desk.figures["audit_faults"] = len(audit.faults) if audit else 0


@step("decide.conclude")
def conclude(desk: Desk) -> None:
    if desk.has(record.DRAFT):
        decided = record.decision(desk)
    else:
        decided = Decision.model_validate(record.precedents(desk)[0].model_dump())
    desk.keep(record.DECISION, decided)
    desk.verdict = f"{decided.confidence} confidence" if desk.has(record.DRAFT) else "precedent"


def _draft(desk: Desk) -> Synthesis:
    return desk.artifact(record.DRAFT, Synthesis)


def _points(desk: Desk) -> dict[str, Disagreement]:
    return {f"D{number}": point for number, point in enumerate(_draft(desk).disagreements, 1)}


def _decisive_facts(desk: Desk) -> list[Disagreement]:
    return [point for point in _draft(desk).disagreements if point.factual and point.decisive]


def _show_point(point: Disagreement) -> str:
    return "\n".join([point.point, *(f"{side.specialist}: {side.view}" for side in point.sides)])


def _hearing(desk: Desk) -> dict[str, Any]:
    """What everyone after the specialists is shown."""
    voices = record.voices(desk)
    return {
        "opinions": [
            (v.specialist, f"{show_reply(v.opinion)}\n{v.note}") for v in voices if v.opinion
        ],
        "missing": [voice.specialist for voice in voices if not voice.opinion],
        "sources": record.sources(desk),
        "ties": "\n".join(
            f"{tie.point}: {'' if tie.resolved else 'unresolved. '}{tie.ruling}"
            for tie in record.ties(desk)
        ),
        "confidences": CONFIDENCES,
    }


STEPS = [
    *(recall, plan_search, brief_specialists, brief_synthesis, weigh),
    *(brief_moderator, apply_rulings, brief_auditor, read_audit, conclude),
]
