"""The steps of a stress test."""

from collections import Counter
from typing import Any, get_args

from council.rules.anonymise import Scrubber, deal_letters, others_in_turn, text_of
from council.rules.money.budget import Forecast
from council.rules.places.grounding import Grounder
from council.rules.prompts import render, show_reply
from council.rules.replies.contract import Contract
from council.rules.steps import StepContext, step
from council.rules.stress.intake import MIN_LENSES
from council.rules.text.words import count_words
from council.schemas.asks import Terms
from council.schemas.requests import Request, StressSpec
from council.schemas.stress import (
    EVIDENCE,
    AnonMap,
    Assessment,
    Delta,
    Evidence,
    Lens,
    Lenses,
    PeerReview,
    Resolution,
    StressSynthesis,
    Zone,
)

INTAKE = "intake"
ADVISORS = "batch"
PEERS = "peer-review"
CHAIRMAN = "chairman"
OUTPUT = "output"
ANON_MAP = "anon-map"
SYNTHESIS = "synthesis"
RATIFIED = "ratified"
_PASSAGE_WORDS = 3  # fewer would be found anywhere


class _PeerContract(Contract[PeerReview]):
    def check(self, reply: PeerReview, terms: Terms) -> list[str]:
        if Counter(critique.id for critique in reply.critiques) != Counter(terms["labels"]):
            return [f"critiques: must have one for each of {', '.join(terms['labels'])}"]
        return []


ASSESSMENT = Contract("assessment", Assessment)
PEER_REVIEW = _PeerContract("peer-review", PeerReview)
RESOLUTION = Contract("resolution", Resolution)
CONTRACTS: list[Contract[Any]] = [ASSESSMENT, PEER_REVIEW, RESOLUTION]


def forecast(request: Request) -> list[Forecast]:
    if not request.settings(StressSpec).triggers:
        return []
    models = [seat.alias for seat in request.seats]
    calls = [Forecast(ADVISORS, model) for model in models]
    calls += [Forecast(PEERS, model, len(models)) for model in models]
    return [*calls, Forecast(CHAIRMAN, request.chair, 2 * len(models))]


def lenses_of(context: StepContext) -> dict[str, Lens]:
    return Lenses.model_validate_json(context.text(context.settings(StressSpec).lenses)).lenses


def assessments(context: StepContext) -> dict[str, Assessment]:
    return {outcome.seat: reply for outcome, reply in context.replies(ADVISORS, Assessment)}


@step("stress.intake")
def intake(context: StepContext) -> None:
    context.figures["triggers"] = len(context.settings(StressSpec).triggers)


@step("stress.brief-advisors")
def brief_advisors(context: StepContext) -> None:
    for seat, lens in lenses_of(context).items():
        prompt = render("stress/advisor", lens=lens, evidence=EVIDENCE)
        context.ask_seat(context.seats[seat], prompt, ASSESSMENT)


@step("stress.brief-peers")
def brief_peers(context: StepContext) -> None:
    lenses, heard = lenses_of(context), assessments(context)
    label_of = {
        s: f"Advisor {x}" for x, s in deal_letters(list(heard), context.request.seed).items()
    }
    context.keep(ANON_MAP, AnonMap(labels={label: seat for seat, label in label_of.items()}))
    names = [*lenses, *(lens.name for lens in lenses.values()), *context.routes]
    scrub = Scrubber(names, text_of(context.material), mask="[withheld]")
    shown = {seat: scrub(show_reply(reply)) for seat, reply in heard.items()}
    for seat in heard:
        order = [*others_in_turn(list(label_of), seat), seat]
        prompt = render(
            "stress/peer",
            lens=lenses[seat],
            entries=[(label_of[author], shown[author]) for author in order],
            labels=sorted(label_of.values()),
        )
        terms = {"labels": sorted(label_of.values())}
        context.ask_seat(context.seats[seat], prompt, PEER_REVIEW, terms, role="peer")


@step("stress.brief-chairman")
def brief_chairman(context: StepContext) -> None:
    heard = assessments(context)
    prompt = render(
        "stress/chairman",
        labels=context.artifact(ANON_MAP, AnonMap).labels,
        assessments=[(seat, show_reply(reply)) for seat, reply in heard.items()],
        reviews=[
            (outcome.seat, show_reply(reply))
            for outcome, reply in context.replies(PEERS, PeerReview)
        ],
        gaps=[seat for seat in context.seats if seat not in heard],
        lenses=list(heard),
        deltas=get_args(Delta),
        evidence=EVIDENCE,
    )
    context.ask_chair(prompt, RESOLUTION, {"lenses": list(heard)})


@step("stress.conclude")
def conclude(context: StepContext) -> None:
    said = context.last_reply(CHAIRMAN, Resolution)
    synthesis = _resolved(context, said) if said else _RATIFICATION
    context.keep(SYNTHESIS, synthesis)
    context.verdict = synthesis.delta if said else RATIFIED


def _resolved(context: StepContext, said: Resolution) -> StressSynthesis:
    heard, lenses = assessments(context), lenses_of(context)
    why = " and ".join(context.settings(StressSpec).triggers) or "a person asked for changes"
    status = f"Convened, because {why}. {len(heard)} of {len(lenses)} advisors were heard."
    if gaps := [lens.name for seat, lens in lenses.items() if seat not in heard]:
        status += f" Gap: nothing was tested from the view of {', '.join(gaps)}."
    zones = [Zone(point=z.point, lenses=list(dict.fromkeys(z.lenses))) for z in said.convergence]
    confidence, note = _confidence(context, said)
    return StressSynthesis(
        ratified=False,
        input_status=status,
        convergence=[zone for zone in zones if len(zone.lenses) >= MIN_LENSES],
        minority=[zone for zone in zones if len(zone.lenses) < MIN_LENSES],
        disagreements=said.disagreements,
        blind_spots=said.blind_spots,
        recommendation=said.recommendation,
        confidence=confidence,
        confidence_note=note,
        falsification=said.falsification,
        delta=said.delta,
        delta_reason=said.delta_reason,
    )


def _confidence(context: StepContext, said: Resolution) -> tuple[Evidence, str]:
    """The chairman ran nothing, so E3 stands only on a passage that is really in the inputs."""
    cited = said.evidence if count_words(said.evidence or "") >= _PASSAGE_WORDS else None
    place = Grounder(context.material).ground(cited) if cited else None
    if place and place.found:
        return said.confidence, f'It cites {place.file}, line {place.line}: "{said.evidence}"'
    if said.confidence == "E3":
        return (
            "E2",
            "Lowered from E3: the chairman ran nothing, and cited no passage of the inputs.",
        )
    return said.confidence, "The passage that it cites is not in the inputs." if place else ""


_RATIFICATION = StressSynthesis.model_construct(
    ratified=True,
    input_status="Ratified with no model call, so nothing was tested. The advice has no "
    "[DIVERGENCE] or [CONFLICT] tag, and the source names no transitive blast radius.",
    recommendation="Follow the advice as it stands. It was ratified, not tested.",
    confidence="E2",
    confidence_note="This is the fixed level of a ratification, and no measure of the advice.",
    falsification="A conflict in the advice, or an effect beyond the source's direct scope, would "
    "overturn this. `--force` convenes the council.",
    delta="align",
    delta_reason="The advice is unchanged.",
)
STEPS = [intake, brief_advisors, brief_peers, brief_chairman, conclude]
