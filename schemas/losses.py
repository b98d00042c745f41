"""What a run lost, mended or wants known."""

from typing import Literal

from council.schemas.base import Model, Omitted

LossKind = Literal["degrade", "heal", "info"]
REROUTED = "rerouted"


class Loss(Model):
    """Only `degrade` changes the exit code. `why` holds the provider's real cause."""

    kind: LossKind
    channel: str
    what: str
    why: str
    effect: str
    remedy: Omitted[str] = None
