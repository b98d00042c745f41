"""Steps, and the context that they read and write.

A workflow may not hold texts, so whatever needs one (a prompt, a tally) is a step: a function of
a `StepContext`, run in an activity. Views read the same context, rebuilt from events.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel

from council.rules.prompts import render
from council.rules.replies.contract import Contract, R
from council.rules.repository.files import Files
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.asks import LegOutcome, LegPlan, Terms, leg_name
from council.schemas.base import TextHash
from council.schemas.legs import Seat
from council.schemas.losses import Loss
from council.schemas.repository import Snapshot
from council.schemas.requests import Material
from council.schemas.steps import RunSnapshot, StepResult

M = TypeVar("M", bound=BaseModel)
CHAIR = "chair"
VERDICT_CHARS = 200
CHANGES = "changes"
"""The artifacts that hold what people asked to have changed."""
_in_use: WeakValueDictionary[object, BaseModel] = WeakValueDictionary()
"""A large tally takes hundreds of megabytes, so contexts that read it at one time share it."""


def base_name(name: str) -> str:
    """A stage that is held again is named `chair.2`, `chair.3` and so on."""
    return name.partition(".")[0]


class Portion(NamedTuple):
    """One part of split material, which has an opening of its own."""

    number: int
    opening: TextHash


class StepContext:
    def __init__(
        self, snapshot: RunSnapshot, read: Callable[[TextHash], str], stage: str = ""
    ) -> None:
        self.request = snapshot.request
        self.routes = snapshot.routes
        self.stage = stage
        self.written: dict[TextHash, str] = {}
        self.figures: dict[str, float] = {}
        self.verdict: str | None = None
        self.fails_gate: bool | None = None
        self._snapshot = snapshot
        self._read = read
        self._legs: list[LegPlan] = []
        self._kept: dict[str, TextHash] = {}
        self._losses: list[Loss] = []
        self._parsed: dict[object, BaseModel] = {}

    def text(self, name: TextHash) -> str:
        return self.written[name] if name in self.written else self._read(name)

    def settings(self, kind: type[M]) -> M:
        return self.request.settings(kind)

    @cached_property
    def material(self) -> Material:
        return Material.model_validate_json(self.text(self.request.material))

    @cached_property
    def repository(self) -> Files | None:
        """The snapshot, in a run that has one."""
        if not (name := self.request.snapshot):
            return None
        snapshot = Snapshot.model_validate_json(self.text(name))
        return Files(snapshot, lambda names: (self.text(name).encode() for name in names))

    @cached_property
    def seats(self) -> dict[str, Seat]:
        return {seat.id: seat for seat in self.request.seats}

    def outcomes(self, stage: str) -> list[LegOutcome]:
        """Of every round of a stage, in order."""
        return [outcome for legs in self.rounds(stage) for outcome in legs]

    def rounds(self, stage: str) -> list[list[LegOutcome]]:
        return [legs for name, legs in self._snapshot.outcomes.items() if base_name(name) == stage]

    def last_reply(self, stage: str, kind: type[R]) -> R | None:
        replies = self.replies(stage, kind)
        return replies[-1][1] if replies else None

    def artifact_names(self, base: str) -> list[str]:
        return [name for name in self._snapshot.artifacts | self._kept if base_name(name) == base]

    def reply(self, outcome: LegOutcome, kind: type[R]) -> R | None:
        return kind.model_validate_json(self.text(outcome.value)) if outcome.value else None

    def replies(self, stage: str, kind: type[R]) -> list[tuple[LegOutcome, R]]:
        """Of the legs that met their contract."""
        pairs = ((outcome, self.reply(outcome, kind)) for outcome in self.outcomes(stage))
        return [(outcome, reply) for outcome, reply in pairs if reply]

    def has(self, name: str) -> bool:
        return name in self._kept or name in self._snapshot.artifacts

    def artifact_text(self, name: str) -> str:
        return self.text(self._kept.get(name) or self._snapshot.artifacts[name])

    def artifact(self, name: str, kind: type[M]) -> M:
        text = self.artifact_text(name)
        key = self._kept.get(name) or self._snapshot.artifacts[name], kind
        value = self._parsed[key] = _in_use.get(key) or kind.model_validate_json(text)
        _in_use[key] = value
        assert isinstance(value, kind)
        return value

    def keep(self, name: str, value: BaseModel | str) -> None:
        self._kept[name] = self._put(value if isinstance(value, str) else value.model_dump_json())

    def lose(self, loss: Loss) -> None:
        self._losses.append(loss)

    def model_of(self, seat: Seat, portion: Portion | None = None) -> str:
        """The model that holds the seat now: a stand-in stays once it has taken over."""
        legs = (o for legs in self._snapshot.outcomes.values() for o in legs if o.seat == seat.id)
        held = (o for o in legs if o.model != seat.alias)
        number = portion.number if portion else None
        return next((o.model for o in held if o.portion == number), seat.alias)

    def ask_seat(
        self,
        seat: Seat,
        prompt: str,
        contract: Contract[Any],
        terms: Terms | None = None,
        *,
        role: str | None = None,
        part: int = 1,
        portion: Portion | None = None,
    ) -> None:
        fallbacks = self.request.options.fallbacks
        models = [self.model_of(seat, portion), fallbacks.get(seat.id) or fallbacks.get(seat.alias)]
        if not self.request.chair:
            prompt += self._revision(seat.id)
        number, opening = portion or (None, None)
        leg = leg_name(seat.id, number, part)
        self.ask(leg, seat.id, role or seat.role, models, prompt, contract, terms, opening)

    def ask_chair(
        self, prompt: str, contract: Contract[Any], terms: Terms | None = None, role: str = CHAIR
    ) -> None:
        request, ruled = self.request, self._answered_by(CHAIR)
        if not request.chair:
            raise ValueError("there is no chair to ask; give the Protocol `has_chair=True`")
        models = [ruled[-1].model if ruled else request.chair]
        models += filter(None, [request.options.fallback_chair or request.ledger_chair])
        self.ask(CHAIR, CHAIR, role, models, prompt + self._revision(CHAIR), contract, terms)

    def ask(
        self,
        leg: str,
        seat: str,
        role: str,
        models: Sequence[str | None],
        prompt: str,
        contract: Contract[Any],
        terms: Terms | None = None,
        opening: TextHash | None = None,
    ) -> None:
        """Plans a leg. The first of `models` is asked, and the others stand in."""
        if any(planned.leg == leg for planned in self._legs):
            raise ValueError(f"{leg} is asked twice in one wave; number the asks with `part`")
        model, *stand_ins = dict.fromkeys(name for name in models if name and name in self.routes)
        self._legs.append(
            LegPlan(
                leg=leg,
                seat=seat,
                role=role,
                model=model,
                stand_ins=stand_ins,
                prompt=self._put(prompt),
                contract=contract.name,
                terms=self._put(json.dumps(terms or {})),
                opening=opening,
            )
        )

    def _answered_by(self, seat: str) -> list[LegOutcome]:
        legs = (outcome for stage in self._snapshot.outcomes.values() for outcome in stage)
        return [outcome for outcome in legs if outcome.seat == seat and outcome.value]

    def _revision(self, seat: str) -> str:
        """What a person who sent the result back asked for, and the draft that they saw."""
        notes = [self.artifact_text(name) for name in self.artifact_names(CHANGES)]
        if not notes:
            return ""
        earlier = [o for o in self.outcomes(base_name(self.stage)) if o.seat == seat and o.text]
        draft = self.text(earlier[-1].text or "") if earlier else None
        return "\n" + render("revise", notes=notes, draft=draft)

    def derived(self) -> StepResult:
        return StepResult(
            legs=self._legs,
            artifacts=self._kept,
            losses=self._losses,
            figures=self.figures,
            verdict=self.verdict and one_line(self.verdict, VERDICT_CHARS),
            fails_gate=self.fails_gate,
        )

    def _put(self, text: str) -> TextHash:
        name = text_hash(text)
        self.written[name] = text
        return name


@dataclass(frozen=True)
class Step:
    name: str
    """The name of its activity. Histories hold it, so it never changes."""
    work: Callable[[StepContext], None]


def step(name: str) -> Callable[[Callable[[StepContext], None]], Step]:
    if "." not in name:  # or it could take the name of one of our own activities
        raise ValueError(f"the step name {name!r} lacks its protocol, as in 'delphi.{name}'")
    return lambda work: Step(f"council.{name}", work)
