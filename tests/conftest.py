import pytest
from hypothesis import settings

from council.clients.scripted.server import ScriptedServer
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.panel import Panel
from tests.support.world import MODELS, World

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", deadline=None, max_examples=1500, database=None)
settings.load_profile("seeded")


def _stop_engine(home):
    EmbeddedEngine(Settings.load({"COUNCIL_HOME": str(home)})).stop(force=True)


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """Tests share an engine, as a user's runs do. Each has a store and a config of its own."""
    home = tmp_path_factory.mktemp("home")
    yield home
    _stop_engine(home)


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
