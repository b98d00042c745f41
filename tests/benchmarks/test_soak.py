import json
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from benchmarks.soak_figures import judge_memory
from benchmarks.soak_fleet import end_leftovers

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def folder():
    """PostgreSQL may run as another user, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="council-soak-") as name:
        (path := Path(name)).chmod(0o755)
        yield path
        end_leftovers(path)


@pytest.mark.long
def test_a_killed_soak_goes_on_against_the_same_store(folder):
    sizes = ["--seed", "1", "--runs", "8", "--piece-size", "4", "--keep", str(folder)]
    command = [sys.executable, "-m", "benchmarks.soak", *sizes]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as first:
        assert any("piece 0 is done" in line for line in first.stderr)
        orphans = psutil.Process(first.pid).children()
        first.kill()
    assert json.loads((folder / "figures.json").read_bytes())["runs"] == 4
    report = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert (report["broken"], report["done"], report["endings"]) == ([], True, {"complete": 8})
    assert report["faults in all"] == 5
    assert report["runs in the store"] == 12  # with those of the piece that was cut short
    _, alive = psutil.wait_procs(orphans, timeout=1)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def test_memory_may_grow_while_caches_warm_up_and_not_after():
    def life(runs, megabytes_a_run):
        return [(n, 160 + min(n, 3000) / 30 + n * megabytes_a_run) for n in range(250, runs, 250)]

    assert judge_memory([life(10_001, 0)], is_done=True)[1] == []
    assert "grew by 5.0 MB" in judge_memory([life(10_001, 0.005)], is_done=True)[1][0]
    assert "is not shown" in judge_memory([life(2501, 0)] * 4, is_done=True)[1][0]
