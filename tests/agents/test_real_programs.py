"""Runs the `isolated_*.py` files beside this one, where no provider and no login can be reached."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from council.worker.config.settings import Settings
from council.worker.programs.finding import temporal_binary
from tests.support.agents import installed

HERE = Path(__file__).parent


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")
@pytest.mark.parametrize("name", sorted(path.name for path in HERE.glob("isolated_*.py")))
async def test_in_a_loopback_only_network(name, tmp_path):
    for folder in ("bin", "home"):
        (tmp_path / folder).mkdir()
    for program in [*installed().iterdir(), *map(shutil.which, ("node", "git", "sh"))]:
        (tmp_path / "bin" / Path(program).name).symlink_to(program)
    env = {
        "PATH": str(tmp_path / "bin"),
        "HOME": str(tmp_path / "home"),
        "COUNCIL_TEMPORAL_BIN": str(await temporal_binary(Settings.load(), print)),
    }
    inside = [sys.executable, "-m", "tests.support.agents", HERE / name, "-p", "no:cacheprovider"]
    inside += [f"--basetemp={tmp_path / 't'}", *shlex.split(os.getenv("COUNCIL_TEST_ISOLATED", ""))]
    done = subprocess.run([shutil.which("unshare"), "-rn", *inside], env=env, cwd=HERE.parents[1])
    assert done.returncode == 0, "See the output. These tests need `unshare -rn` to be allowed."
