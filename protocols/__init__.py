"""What a protocol is written with; see docs/extending.md. The built-in ones lie beside this."""

from typing import TYPE_CHECKING, Any

from council.projections.plugin_view import View
from council.projections.reports.sheet import Head, Item, Section
from council.rules.losses.leg_losses import LossPolicy
from council.rules.money.budget import Forecast
from council.rules.prompts import fence
from council.rules.protocols import Protocol
from council.rules.replies.contract import Contract
from council.rules.stages import Stage
from council.rules.steps import StepContext, step
from council.schemas.losses import Loss
from council.schemas.replies import Reply
from council.schemas.requests import ProtocolSettings, Request

if TYPE_CHECKING:
    from council.workflows.sitting import Sitting

__all__ = [
    "Contract",
    "Forecast",
    "Head",
    "Item",
    "Loss",
    "LossPolicy",
    "Protocol",
    "ProtocolSettings",
    "Reply",
    "Request",
    "Section",
    "Sitting",
    "Stage",
    "StepContext",
    "View",
    "fence",
    "step",
]


def __getattr__(name: str) -> Any:
    """Imports Temporal only for whoever names `Sitting`, so that showing a run does without."""
    if name != "Sitting":
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    from council.workflows.sitting import Sitting

    return Sitting
