import sysconfig
from pathlib import Path

import pytest

from benchmarks.leads import opened, rank_of
from benchmarks.repository import measure_history, measure_snapshots
from tests.support.repository import git, shop, write


def test_a_later_snapshot_is_measured_without_the_files_that_it_shares(tmp_path):
    figures = measure_snapshots(tmp_path, Path(sysconfig.get_path("stdlib")), 100)
    assert figures["later, MB of new text"] < figures["first, MB of new text"] / 5


@pytest.mark.slow
async def test_the_history_of_full_loops_is_measured(tmp_path):
    figures = await measure_history(tmp_path, 2, 4)
    assert (figures["status"], figures["calls"]) == ("complete", 2 * (4 + 2) + 1)
    assert figures["history events"] < 12 * figures["calls"]


def test_a_case_and_a_forgotten_edit_are_scored_by_their_leads(tmp_path):
    shop(tree := tmp_path / "shop")
    git(tree, "commit", "-qam", "Drop the currency")
    write(tree, {"shop/prices.py": "def cost_of(item):\n    return 1\n" * 30})
    write(
        tree,
        {"shop/basket.py": (tree / "shop/basket.py").read_text().replace("price_of", "cost_of")},
    )
    git(tree, "commit", "-qam", "Rename it")
    with opened(tmp_path, "someone/shop") as clone:
        found = clone.leads("HEAD~2", "HEAD~1")
        assert [rank_of(found, "shop/basket.py", [line]) for line in (9, 11)] == [1, None]
        assert list(clone.forgotten()) == [1]
