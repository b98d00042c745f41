"""A council as a child of your own Temporal workflow; see docs/temporal.md."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from council.clients.temporal.child import (
    CouncilHandle,
    CouncilResult,
    PreparedCouncil,
    execute_council,
    start_council,
)
from council.clients.temporal.plugin import CouncilPlugin

if TYPE_CHECKING:
    from council.clients.orders import Order

__all__ = [
    "CouncilHandle",
    "CouncilPlugin",
    "CouncilResult",
    "PreparedCouncil",
    "execute_council",
    "prepare_council",
    "start_council",
]


async def prepare_council(order: "Order", env: Mapping[str, str] | None = None) -> PreparedCouncil:
    """Call it in an activity. Checks the order and stores its material, and calls no model."""
    from council.clients.temporal.preparing import prepare  # which no sandbox could import

    return await prepare(order, env)
