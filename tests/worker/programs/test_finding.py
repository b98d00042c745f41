import asyncio
from dataclasses import replace

import pytest

from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.programs import finding
from council.worker.programs.finding import temporal_binary


def program(path):
    path.parent.mkdir(exist_ok=True)
    path.touch(mode=0o755)
    return path


@pytest.fixture
def find(tmp_path):
    def find(**env):
        settings = replace(Settings.load(env), cache_dir=tmp_path / "cache")
        return temporal_binary(settings, lambda line: None)

    return find


@pytest.fixture
def downloads(monkeypatch):
    """Stands in for the network: `causes` scripts the failures, and `asked` records the sources."""

    async def download(_, source, staging, settings, notify):
        download.asked.append(source)
        await asyncio.sleep(0)
        if download.causes:
            return download.causes.pop(0)
        program(staging / "temporal")
        return None

    download.asked, download.causes = [], []
    monkeypatch.setattr(finding, "_download", download)
    return download


async def test_the_variable_comes_before_path(find, tmp_path):
    chosen, on_path = program(tmp_path / "mine"), program(tmp_path / "bin" / "temporal")
    assert await find(PATH=str(on_path.parent)) == on_path
    assert await find(PATH=str(on_path.parent), COUNCIL_TEMPORAL_BIN=str(chosen)) == chosen
    with pytest.raises(CouncilError, match="not an executable file"):
        await find(PATH=str(on_path.parent), COUNCIL_TEMPORAL_BIN=str(tmp_path / "missing"))


async def test_it_is_installed_once_and_never_taken_from_the_working_directory(
    find, downloads, tmp_path, monkeypatch
):
    monkeypatch.chdir(program(tmp_path / "tree" / "temporal").parent)
    first, second = await asyncio.gather(find(PATH=".:"), find())
    assert first == second
    assert first.is_relative_to(tmp_path / "cache")
    assert downloads.asked == ["conda-forge"]


async def test_failed_downloads_give_every_cause_and_can_be_retried(find, downloads, tmp_path):
    downloads.causes = ["no route", "status 503"]
    with pytest.raises(CouncilError, match=r"no route.*status 503"):
        await find()
    assert (await find()).exists()
    assert not list(tmp_path.rglob("partial-*"))
