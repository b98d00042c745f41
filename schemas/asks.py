"""Legs and asks, as workflows and activities pass them to each other."""

import re

from council.schemas.base import Model, Omitted, Sparse, TextHash
from council.schemas.calls import Fault, Route
from council.schemas.legs import LegStatus
from council.schemas.losses import Loss
from council.schemas.repository import LastTurn, ToolTurn
from council.schemas.requests import Thread
from council.schemas.scales import Conformance

Terms = dict[str, list[str]]
"""The labels and ids that a reply may use, by the name of their list."""


_LEG_NUMBERS = re.compile(r" \((?:part (\d+)(?:, )?)?(\d*)\)")


def leg_name(seat: str, portion: int | None, part: int) -> str:
    numbers = [f"part {portion}"] * bool(portion) + [str(part)] * (part != 1)
    return f"{seat} ({', '.join(numbers)})" if numbers else seat


def portion_of(leg: str) -> int | None:
    """Which part of split material it works on."""
    found = _LEG_NUMBERS.search(leg)
    return int(found[1]) if found and found[1] else None


class LegPlan(Model):
    leg: str
    seat: str
    role: str
    model: str
    stand_ins: list[str] = []
    """Models that take over in turn if the one before gives nothing usable."""
    prompt: TextHash
    """What follows the run's opening."""
    contract: str
    terms: TextHash
    """As JSON. A large bench has too many for a payload."""
    opening: Omitted[TextHash] = None
    """In place of the run's, for a leg on one part of split material."""


class LegOutcome(Model):
    leg: str
    seat: str
    model: str
    status: LegStatus
    conformance: Omitted[Conformance] = None
    asks: int = 0
    """How many it made, repairs and stand-ins included."""
    ask: Omitted[int] = None
    """The ask that gave `text`."""
    text: Omitted[TextHash] = None
    """The reply as first given, before any repair."""
    after: Omitted[TextHash] = None
    """In a chat: the last results that `text` rests on."""
    value: Omitted[TextHash] = None
    """The reply as JSON that meets its contract."""
    cut: bool = False
    unverified: bool = False
    repair_refused: bool = False
    repair_cut: Sparse[bool] = False
    """The last repair failed, and was cut off."""
    errors: list[str] = []
    fault: Omitted[Fault] = None

    @property
    def part(self) -> int:
        """Which of its seat's legs in the wave it is."""
        found = _LEG_NUMBERS.fullmatch(self.leg.removeprefix(self.seat))
        return int(found[2] or 1) if found else 1

    @property
    def portion(self) -> int | None:
        """Which part of split material it worked on."""
        return portion_of(self.leg.removeprefix(self.seat))


class AskKey(Model):
    """What a receipt is filed under. Never the prompt, which twin seats share."""

    stage: str
    leg: str
    ask: int


class Repair(Model):
    original: TextHash
    original_cut: bool
    failed: TextHash
    """The reply that `errors` are about: the original, or the repair before this one."""
    errors: list[str]


class Budget(Model):
    ceiling: float
    held_back: float
    """For the stages still to come."""
    wave_needs: float
    """For useful replies from all the legs of this wave."""
    legs: int
    """In this wave; they share what is left over."""
    optional: bool = False
    """The run has a result without this wave."""
    parts: Omitted[int] = None
    """Of split material in a retry, which pays only for those that it cannot reuse."""
    held_for_parts: Omitted[float] = None
    """How much of `held_back` is for their own calls."""


class Job(Model):
    """The input of any activity."""

    run_id: str
    store_id: str


class AskJob(Job):
    key: AskKey
    route: Route
    opening: TextHash
    prompt: TextHash
    contract: str
    terms: TextHash
    repair: Repair | None = None
    turn: Omitted[ToolTurn] = None
    thread: Omitted[Thread] = None
    """In a chat: what was said between the opening and the prompt."""
    max_output_tokens: int
    timeout_seconds: float
    backstop_seconds: float
    patience_seconds: float = 0
    takeover_seconds: Omitted[float] = None
    budget: Budget | None = None
    ancestors: list[str] = []
    keeps_prose: bool = False
    """A reply that never meets its contract is still of use, so a retried run reuses it."""


class Answer(Model):
    """A finished call, read against its contract: there is a `value`, or there are `errors`."""

    text: TextHash
    cut: bool
    value: TextHash | None = None
    errors: list[str] = []
    unverified: bool = False
    repair_refused: bool = False
    losses: list[Loss] = []
    results: Omitted[TextHash] = None
    """Set if the model called tools, and so gave no answer: the turn that holds their results."""
    last: Omitted[LastTurn] = None
    """Set if the next turn must be its last."""


class Grace(Job):
    stage: str
    leg: str
    seconds: float


Ask = AskJob  # its name in the first release
