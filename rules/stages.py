"""How a protocol describes a stage in which models are asked."""

from dataclasses import dataclass

from council.rules.losses.leg_losses import LossPolicy


@dataclass(frozen=True)
class Stage:
    """How the legs of one stage behave."""

    name: str
    loss_policy: LossPolicy
    repairs: int = 2
    second_try: bool = False
    """A model that timed out or stayed unusable is asked once more before any stand-in."""


def check_stage_name(name: str) -> None:
    if not name.replace("-", "_").isidentifier():  # a dot numbers its rounds
        raise ValueError(f"the stage name {name!r} is not letters, digits and -")
