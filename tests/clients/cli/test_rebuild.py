"""A record only grows: no command replaces a fuller one with a thinner or a damaged one."""

import shutil

from council.projections.state import fold
from council.schemas.events import AttemptTerminal, LegTerminal
from council.store.store import Store


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def lose_the_store(world):
    for file in world.path.glob("store.db*"):
        file.unlink()


def test_history_alone_never_overwrites_an_intact_folder(world):
    world.provide(input_price=3, output_price=15)
    result = world.review()
    before, run = files(result.folder), result.json["runId"]
    lose_the_store(world)
    rebuilt = world.cli("rebuild", run, "--from-history", "--json")
    assert (rebuilt.code, files(result.folder)) == (2, before)
    assert {"run.json", "events.jsonl"} <= {*rebuilt.json["kept"]}
    assert "knows more" in world.cli("rebuild", run).out
    world.cli("watch", run)
    (result.folder / "events.jsonl").unlink()
    world.cli("rebuild", run)
    assert files(result.folder)["run.json"] == before["run.json"]
    assert "run.json" in world.cli("rebuild", run, "--out-dir", "other", "--json").json["files"]


def test_a_new_run_never_takes_over_the_folder_of_one_that_the_store_has_lost(world):
    name = world.name()
    before = files(world.review("--run-id", name).folder)
    lose_the_store(world)
    assert (world.review("--run-id", name).code, len(world.calls())) == (1, 7)
    assert files(world.path / f"council-{name}") == before


def test_a_text_that_changed_on_disk_is_named_and_the_good_documents_stay(world):
    result = world.review()
    before = files(result.folder)
    world.sql(
        "UPDATE texts SET body = CAST(replace(body, 'Add an expiry', 'Add no expiry') AS BLOB)"
    )
    rebuilt = world.cli("rebuild", "--json")
    assert (rebuilt.code, files(result.folder)) == (2, before)
    assert rebuilt.json["damaged"][0][:12] in world.cli("rebuild").out
    read = world.cli("read", "last", "chair-output.md")
    assert (read.code, "damaged" in read.err, "Add no" in read.out) == (1, True, False)


def test_a_damaged_file_in_the_folder_is_mended(world):
    result = world.review()
    before = files(result.folder)
    for name in ("events.jsonl", "report.md"):
        (result.folder / name).write_bytes(before[name][:-40] + b"\xff")
    assert (world.cli("rebuild").code, files(result.folder)) == (0, before)


def test_a_decision_that_could_not_reach_a_moved_folder_says_so(world):
    result = world.review()
    shutil.move(result.folder, world.path / "moved")
    assert "council rebuild" in world.triage("last", A1="accepted").err
    assert world.cli("rebuild", "--out-dir", "moved").code == 0
    assert '"accepted"' in (world.path / "moved" / "verdict.json").read_text()


def test_a_run_that_lacks_any_one_receipt_or_end_of_a_leg_never_looks_whole(world):
    run = world.review().json["runId"]
    store = Store(f"sqlite:///{world.store}")
    events = store.events(run)
    store.close()
    assert fold(events).status == "complete"
    gaps = [event for event in events if isinstance(event, AttemptTerminal | LegTerminal)]
    for gap in gaps:
        state = fold(event for event in events if event is not gap)
        assert (state.status, state.losses[0].channel) == ("degraded", "store-incomplete")
    assert len(gaps) == 14
