"""The orders for a stress test and a decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from council.clients.orders.base import (
    Draft,
    Intake,
    Order,
    Sources,
    title_of_prompt,
    words_without_secrets,
)
from council.inputs.material import Source, title_of
from council.projections.decide import precedents
from council.rules.decide.panel import choose_specialists, question_key
from council.rules.models.seats import deal_models
from council.rules.stress.intake import MIN_LENSES, choose_lenses, triggers
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.legs import Seat
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.losses import Loss
from council.schemas.precedents import Precedent, Precedents
from council.schemas.requests import DecideSpec, Material, StressSpec
from council.schemas.stress import Lenses
from council.store.store import Store


@dataclass(frozen=True, kw_only=True)
class StressTest(Order):
    """Tests `advice` against the decision in `source`. One model is enough."""

    source: Sources
    advice: Source
    force: bool = False
    lenses: Sequence[str] = ()
    """Each is `Name` or `Name: what to look for`."""

    def draft(self, store: Store | None, config: Config) -> Draft:
        intake = self.intake()
        source, advice = intake.files(self.source), intake.files(self.advice)
        if sum(len(file.text.encode()) for file in [*source, *advice]) > MAX_MATERIAL_BYTES:
            message = f"The source and the advice are over {MAX_MATERIAL_BYTES // 2**20} MB."
            raise CouncilError("BAD_INPUT", message, "Send less. Material is never cut.")
        if 0 < (self.options.quorum or 0) < MIN_LENSES:
            message = f"A stress test needs a quorum of at least {MIN_LENSES}."
            raise CouncilError("BAD_ARGS", message, "Raise --quorum.")
        lenses = choose_lenses([intake.words(lens, "a lens") for lens in self.lenses])
        texts = ("\n".join(file.text for file in files) for files in (source, advice))
        spec = StressSpec(lenses=intake.attach(lenses), triggers=triggers(*texts, force=self.force))
        files = [
            file.model_copy(update={"name": f"{role}: {file.name}"})
            for role, group in (("source", source), ("advice", advice))
            for file in group
        ]
        seats = _seats(lenses, self.models, intake)
        subject = " against ".join(title_of(Material(files=group)) for group in (advice, source))
        chair = self.chair or self.models[0]
        return Draft(spec, seats, chair, Material(files=files), intake, subject=subject)


@dataclass(frozen=True, kw_only=True)
class Decide(Order):
    """Puts `question` to specialists. One model is enough."""

    usual_seats = 2

    question: str
    context: Sources = ()
    specialists: Sequence[str] = ()
    deep: bool = False
    research: bool = False
    evidence: Sources = ()
    """Files and folders to search."""
    fresh: bool = False
    remember: bool = False

    def draft(self, store: Store | None, config: Config) -> Draft:
        if self.research and not self.deep:
            raise CouncilError("BAD_ARGS", "--research is a part of --deep.", "Add --deep.")
        intake = self.intake()
        material = intake.material(self.context, self.question, "the question")
        question, key = material.prompt or "", question_key(material)
        panel = choose_specialists(question, self.specialists, config.specialists)
        for name in panel.lenses.keys() & config.specialists.keys():
            words_without_secrets(panel.lenses[name].brief, f"the brief of {name}")
        now, fresh = datetime.now(UTC), self.fresh or self.wants_repo(config)
        earlier, reuse = list[Precedent](), False
        if store:
            earlier, reuse = precedents.look_up(store, question, key, now, fresh=fresh)
        evidence = Material(files=intake.texts_of(self.evidence)) if self.evidence else None
        spec = DecideSpec(
            briefs=intake.attach(panel),
            precedents=intake.attach(Precedents(precedents=earlier)),
            reuse=reuse,
            key=key,
            deep=self.deep,
            research=self.research,
            remember=self.remember,
            evidence=intake.attach(evidence) if evidence else None,
        )
        seats = _seats(panel, self.models, intake)
        chair = self.chair or self.models[0]
        return Draft(spec, seats, chair, material, intake, subject=title_of_prompt(material))


def _seats(lenses: Lenses, models: Sequence[str], intake: Intake) -> list[Seat]:
    seats = deal_models({seat: lens.name for seat, lens in lenses.lenses.items()}, models)
    if unseated := models[len(seats) :]:
        intake.notes.append(
            Loss(
                kind="info",
                channel="models-unseated",
                what=f"No seat was left for {', '.join(unseated)}",
                why=f"there are {len(seats)}: {', '.join(lenses.lenses)}",
                effect="Only the first models are asked.",
            )
        )
    return seats
