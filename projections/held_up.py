"""Works out from the store alone why a run is making no progress."""

from council.projections.state import RunState
from council.rules.losses.outages import no_worker
from council.schemas.errors import Problem
from council.store.presence import has_workers, workers_by_provider
from council.store.store import Reader


def why_held_up(reader: Reader, state: RunState) -> Problem | None:
    """Quick enough for a list of runs. A run's own status also asks Temporal."""
    if state.is_at_rest or not (queue := state.request.queue):
        return state.outage
    if not has_workers(reader, queue):
        return no_worker(queue)
    idle = (
        leg
        for leg in state.legs.values()
        if not leg.outcome and all(attempt.end for attempt in leg.attempts)
    )
    needed = {state.routes[leg.model].provider for leg in idle if leg.model in state.routes}
    if state.outage or not (lacking := needed - set(workers_by_provider(reader, queue))):
        return state.outage
    return Problem(
        code="MISSING_KEY",
        message=f"No worker is set up to call {', '.join(sorted(lacking))}.",
        hint="The run is waiting for one that has the key.",
    )
