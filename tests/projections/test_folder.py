import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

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


def test_a_slow_writer_does_not_undo_a_later_ones_work(world, monkeypatch):
    run_id, store = world.review().json["runId"], Store(f"sqlite:///{world.store}")
    events, path = store.events(run_id), world.path / "copy"
    earlier, later = (view_of(fold(known), store.text) for known in (events[:-1], events))
    slow, read_log, racing = Folder(path), Folder._read_log, []

    def overtaken():
        log = read_log(slow)
        racing.append(pool.submit(Folder(path).write, later))
        wait(racing, timeout=1)
        return log

    monkeypatch.setattr(slow, "_read_log", overtaken)
    with closing(store), ThreadPoolExecutor() as pool:
        slow.write(earlier)
    assert racing[0].result().kept == []
    assert json.loads((path / "run.json").read_text())["status"] == "complete"
