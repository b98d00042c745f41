import pytest

from council.projections.folder import Folder
from council.projections.state import fold
from council.projections.views import view_of
from council.store.database import StoreUnavailable
from council.store.store import Store


def test_a_store_outage_is_not_taken_for_a_fault_of_the_folder(world):
    def unreachable(_):
        raise StoreUnavailable("here", "it is down")

    run_id, store = world.review().json["runId"], Store(f"sqlite:///{world.store}")
    view = view_of(fold(store.events(run_id)), unreachable)
    store.close()
    with pytest.raises(StoreUnavailable):
        Folder(world.path / "copy").write(view)
