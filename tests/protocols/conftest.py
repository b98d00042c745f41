import re
import shutil
import subprocess
import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest

from council.rules.protocols import load
from tests.support.panel import fenced, usual

EXAMPLE = Path(__file__).parents[2] / "examples" / "delphi"
FIRST = {"ada": 10, "bob": 20, "cyd": 90}


def round_of(request):
    return 1 + ("Your last estimate" in request.prompt)


def estimate(request):
    """They differ at first, and all move to the median."""
    if "Estimate the number" not in request.prompt:
        return usual(request)
    seen = sorted(map(float, re.findall(r'name="[^"]+">\n(\d+):', request.prompt)))
    value = seen[len(seen) // 2] if seen else FIRST.get(request.model, 30)
    return fenced({"value": value, "reason": "I counted."})


class Site:
    """A folder of packages that this process and its children import from."""

    def __init__(self, path, built):
        self.path, self._built = path, built

    def install(self, *edits):
        """The example, with each (old, new) replaced in its source."""
        shutil.copytree(self._built, self.path, dirs_exist_ok=True)
        source = (module := self.path / "council_delphi.py").read_text()
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        module.write_text(source)
        self.forget()

    def uninstall(self):
        for each in self.path.iterdir():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
        self.forget()

    def forget(self):
        shutil.rmtree(self.path / "__pycache__", ignore_errors=True)
        sys.modules.pop("council_delphi", None)
        load.cache_clear()
        invalidate_caches()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    target = tmp_path_factory.mktemp("delphi")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", *offline, "--target", target, EXAMPLE], check=True)
    return target


@pytest.fixture
def packages(world, built, monkeypatch):
    site = Site(world.path / "site", built)
    site.install()
    world.set(PYTHONPATH=site.path)
    monkeypatch.syspath_prepend(site.path)
    world.panel.usual = estimate
    yield site
    site.forget()
