import pytest

from benchmarks.upgrade import upgrade
from benchmarks.upgrade_fleet import export_first_release, has_first_release
from tests.support.postgres import shared_postgres


@pytest.mark.long
async def test_the_first_releases_runs_end_on_this_ones_workers(tmp_path):
    if not has_first_release():
        pytest.skip("this clone's history lacks the first release")
    old_source = export_first_release(tmp_path / "first-release")
    report = await upgrade(tmp_path / "fleet", old_source, shared_postgres(), names=["review"])
    assert report["broken"] == []
    assert report["endings"] == {"complete": 7}
    assert "written by a newer release" in report["an old worker's restart"]
