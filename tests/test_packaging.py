"""An installed copy, with no checkout in sight, holds a council."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from tests.support.world import BENCH

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a fresh repository, so that the test sees uncommitted changes too."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "all", "--no-gpg-sign"]):
        run(*git, *step, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_holds_a_council(world, repository, source):
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    offline, site = ["--no-deps", "--no-index", "--no-build-isolation"], world.path / "site"
    what = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", *offline, "-w", world.path, repository)
        (what,) = world.path.glob("*.whl")
    run(*pip, "install", *offline, *["--no-compile"] * (source == "git"), "--target", site, what)
    shutil.rmtree(repository)
    world.set(PYTHONPATH=site)
    assert str(site) in run(sys.executable, "-c", "import council; print(council.__file__)")
    run(sys.executable, "-c", "import council.protocols.review, council.temporal")
    trees = run("git", "ls-files", "examples/*repo/*", cwd=ROOT).splitlines()
    assert trees
    assert [path for path in trees if not (site / "council" / path).exists()] == []
    arguments = ["demo", "repo"] if source == "wheel" else ["run", "plan.md", *BENCH]
    assert "Verdict: Fix these first" in run(site / "bin" / "council", *arguments)


def test_every_pinned_package_installs_on_the_oldest_python():
    pins = re.findall(r"(?m)^([\w.-]+)==", (ROOT / "constraints.txt").read_text())
    needs = {
        each.name.lower(): each.metadata.get("Requires-Python", "") for each in distributions()
    }
    assert "pydantic" in needs.keys() & pins
    assert [pin for pin in pins if "3.11.0" not in SpecifierSet(needs.get(pin.lower(), ""))] == []
