"""Opens a run's view, whatever its protocol."""

from collections.abc import Callable

from council.projections.state import RunState, fold
from council.projections.view import RunView, view_fault
from council.rules.protocols import ProtocolUnavailable, protocol_of
from council.schemas.base import TextHash
from council.schemas.errors import BUGS, CouncilError
from council.store.store import Store


def view_of(state: RunState, read: Callable[[TextHash], str]) -> RunView:
    """Without its protocol, a run still has its manifest and its log."""
    fault: CouncilError
    try:
        return protocol_of(state.request).view(state, read)
    except ProtocolUnavailable as error:
        stale = f"{error.message} So the run's report and result may be out of date."
        fault = ProtocolUnavailable(error.code, stale, error.hint)
    except BUGS as error:
        fault = view_fault(state.request, error)
    bare = RunView(state, read)
    bare.fault = fault
    return bare


def open_view(store: Store, run_id: str) -> RunView:
    with store.read() as reader:
        events, lacks_texts = reader.events(run_id), reader.lacks_texts(run_id)
    return view_of(fold(events, lacks_texts=lacks_texts), store.text)
