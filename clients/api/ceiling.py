"""Raises the ceiling of a run that is under way."""

from datetime import UTC, datetime

from pydantic import ValidationError

from council.projections.recording import append
from council.projections.state import RunState
from council.rules.chat.turns import stage_of
from council.rules.money.spend import format_dollars
from council.schemas.errors import CouncilError
from council.schemas.events import CeilingRaised, stamp
from council.schemas.requests import Options
from council.store.store import Store


def raise_ceiling(store: Store, state: RunState, max_cost: float) -> None:
    """Every later call goes by it, on whichever worker."""
    run_id, ceiling = state.request.run_id, state.request.options.max_cost
    try:
        Options(max_cost=max_cost)
    except ValidationError:
        hint = "Give dollars, such as 2.50."
        raise CouncilError("BAD_ARGS", "--max-cost is out of range.", hint) from None
    if max_cost == ceiling:
        return
    retry = f"`council retry {run_id} --max-cost USD`"
    if state.end:
        raise CouncilError("BAD_ARGS", f"Run {run_id} has ended.", f"{retry} goes on from there.")
    if ceiling is None or max_cost < ceiling:
        has = f"a ceiling of {format_dollars(ceiling)}" if ceiling else "no ceiling"
        message = f"Run {run_id} has {has}, and a ceiling can only be raised."
        raise CouncilError("BAD_ARGS", message, f"For a lower one, abort it; then {retry}.")
    turn = [stage_of(sent.number) for sent in state.messages[-1:]]  # a later one may lower it
    when = stamp(run_id, datetime.now(UTC), "ceiling", *turn, repr(max_cost))
    append(store, run_id, [CeilingRaised(**when, max_cost=max_cost)])
