"""Runs a protocol's step, and with it the one that the protocol says comes next."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from council.activities.containing import contained
from council.rules.protocols import Protocol
from council.rules.steps import Step, StepContext
from council.schemas.base import TextHash
from council.schemas.steps import Ahead, RunSnapshot, StepResult


class Stepper:
    """For one activity, which then stores the `texts` that its steps wrote."""

    def __init__(self, protocol: Protocol, read: Callable[[TextHash], str]) -> None:
        self.texts: dict[TextHash, str] = {}
        self._protocol, self._read = protocol, cache(read)

    def run(self, step: Step, snapshot: RunSnapshot, stage: str, *, ahead: bool) -> StepResult:
        context = StepContext(snapshot, self._text, stage)
        with contained():
            step.work(context)
        result = context.derived()
        for name in {leg.contract for leg in result.legs}:
            self._protocol.contract(name).schema({})  # a bad one ends the run here, not each leg
        self.texts |= context.written
        if not ahead:
            return result
        later = snapshot.model_copy(update={"artifacts": snapshot.artifacts | result.artifacts})
        return result.model_copy(update={"ahead": self.after(step, later)})

    def after(self, step: Step | None, snapshot: RunSnapshot) -> Ahead | None:
        """None also if it fails. It then runs in its own turn, and the failure is its stage's."""
        with suppress(Exception):
            if found := self._protocol.next_step(snapshot.request, step):
                stage, following = found
                result = self.run(following, snapshot, stage, ahead=False)
                return Ahead(stage=stage, step=following.name, result=result)
        return None

    def _text(self, name: TextHash) -> str:
        return self.texts[name] if name in self.texts else self._read(name)
