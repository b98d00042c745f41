import asyncio
import gc
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

from council.clients.scripted.server import ScriptedServer
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support import forking, loader, machine
from tests.support.browser import browser, page  # noqa: F401
from tests.support.fleet import Service, Worker
from tests.support.panel import Panel
from tests.support.postgres import shared_postgres
from tests.support.world import MODELS, NO_AGENTS, NO_CLOUD_LOGINS, World

os.environ.update(NO_CLOUD_LOGINS)  # google-auth reads its own as it is imported

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", deadline=None, max_examples=1500, database=None)
settings.load_profile("seeded")

os.environ.update(NO_AGENTS)  # no test may find one of the machine's own

_SLOW_FIXTURES = {"shared_home", "service", "page"}
_COMMON = pytest.StashKey[Path]()
"""The folder of the engine that all of pytest's processes share."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the slow tests.")


def pytest_configure(config):
    gc.set_threshold(50_000)
    if shared := getattr(config, "workerinput", None):
        config.stash[_COMMON] = Path(shared["common"])
        forking.share(shared["forking"])
        return
    machine.take_longer_turns()
    machine.keep_files_in_memory()
    common = config.stash[_COMMON] = Path(tempfile.mkdtemp(prefix="council-tests-"))
    (common / "engine").mkdir()
    loader.use_for_temporal(common)
    config.add_cleanup(lambda: shutil.rmtree(common))
    config.add_cleanup(lambda: _stop_engine(common))


@pytest.hookimpl(optionalhook=True)  # only xdist calls it
def pytest_configure_node(node):
    node.workerinput |= {"common": str(node.config.stash[_COMMON]), "forking": forking.address()}


def pytest_collection_modifyitems(config, items):
    """A test is slow if it is marked so, or needs an engine, a browser or a database server."""

    def is_slow(item):
        needs = _SLOW_FIXTURES & set(item.fixturenames) or "postgres" in item.name
        marks = {mark.name for mark in item.iter_markers()}
        return marks & {"slow", "long"} or (needs and "quick" not in marks)

    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]
    # The longest files go first, so that none is left to run alone at the end.
    long = {item.path for item in items if item.get_closest_marker("long")}
    slow = {item.path for item in items if is_slow(item)}
    items.sort(key=lambda item: (item.path not in long, item.path not in slow))


@pytest.fixture(scope="session", autouse=True)
def _spare_the_processor():
    # On Python 3.14, Hypothesis warns if its first example runs after the freeze.
    given(strategies.none())(lambda _: None)()
    gc.freeze()  # all that collection imported stays, so no search for garbage need pass over it
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess, "Popen", forking.Popen)
        yield


def _stop_engine(home):
    EmbeddedEngine(Settings.load({"COUNCIL_HOME": str(home)})).stop(force=True)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory, pytestconfig):
    """Tests share an engine, as a user's runs do. Each has a store and a config of its own."""
    home = tmp_path_factory.mktemp("home")
    (home / "engine").symlink_to(pytestconfig.stash[_COMMON] / "engine")
    return home


@pytest.fixture
def world(tmp_path, shared_home, monkeypatch, capfd):
    panel = Panel()
    with ScriptedServer(panel, models=MODELS) as server:
        world = World(tmp_path, shared_home, server, panel, monkeypatch, capfd)
        yield world
        world.close()


@pytest.fixture
def lone_world(world):
    """With an engine of its own, for tests that kill or stop it."""
    world.home = world.path / "home"
    world.set(COUNCIL_HOME=world.home)
    world.provide()
    yield world
    world.close()
    _stop_engine(world.home)


@pytest.fixture(scope="session")
def service(pytestconfig):
    service = Service(pytestconfig.stash[_COMMON])
    asyncio.run(service.start())
    return service


@pytest.fixture
def hire(world, service):
    """Starts a worker. Only workers know the provider and its key."""
    world.set(
        COUNCIL_HOME=world.path / "worker",
        TEMPORAL_ADDRESS=service.address,
        COUNCIL_TAKEOVER_SECONDS=4,
        COUNCIL_TASK_QUEUE=uuid.uuid4().hex,
        COUNCIL_STORE_URL=shared_postgres().database(),
    )
    world.provide(key_env="P_KEY")
    env, workers = {**os.environ, "P_KEY": "key-0123456789abcdef"}, []
    world.set(COUNCIL_HOME=world.path / "client")

    def hire(*flags, **variables):
        workers.append(Worker(env | variables, world.path / f"{len(workers)}.log", *flags))
        return workers[-1].started()

    yield hire
    for worker in workers:
        worker.stop()
