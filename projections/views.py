"""Opening a run's view, whatever its protocol."""

from collections.abc import Callable
from pkgutil import resolve_name

from council.projections.state import RunState, fold
from council.projections.view import RunView
from council.schemas.base import TextHash
from council.store.store import Store

# By name, so that a command imports only the protocol of the run that it shows.
_VIEWS = {
    "review": "council.projections.review.view:ReviewView",
    "stress-test": "council.projections.stress.view:StressView",
    "decide": "council.projections.decide.view:DecideView",
    "fanout": "council.projections.answers.view:AnswersView",
}


def view_of(state: RunState, read: Callable[[TextHash], str]) -> RunView:
    view: type[RunView] = resolve_name(_VIEWS[state.request.spec.protocol])
    return view(state, read)


def open_view(store: Store, run_id: str) -> RunView:
    return view_of(fold(store.events(run_id)), store.text)
