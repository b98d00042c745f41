import subprocess
import sys

from sqlalchemy import create_engine

from council.worker.config.settings import Settings


def test_a_home_holds_everything_but_the_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = Settings.load({"COUNCIL_HOME": "home"})
    assert settings.data_dir == tmp_path / "home"
    assert settings.config_path.parent == settings.engine_dir.parent == settings.data_dir
    assert settings.cache_dir == Settings.load({}).cache_dir
    assert settings.config().providers == {}
    assert not settings.data_dir.exists()


def test_blank_variables_are_unset():
    blank = Settings.load({"COUNCIL_HOME": "", "TEMPORAL_ADDRESS": " ", "COUNCIL_TASK_QUEUE": ""})
    assert blank.data_dir == Settings.load({}).data_dir
    assert (blank.temporal_address, blank.task_queue) == (None, "council")


def test_the_store_url_survives_odd_paths(tmp_path):
    home = tmp_path / "my café? 100%41 #@"
    home.mkdir()
    engine = create_engine(Settings.load({"COUNCIL_HOME": str(home)}).store_url)
    engine.connect().close()
    engine.dispose()
    assert (home / "store.db").exists()


def test_secrets_stay_out_of_repr_and_the_environment_is_a_snapshot():
    env = {"OPENAI_API_KEY": "hush", "COUNCIL_STORE_URL": "postgresql://u:hush@db/c"}
    settings = Settings.load(env)
    env.clear()
    assert "hush" not in repr(settings)
    assert settings.env["OPENAI_API_KEY"] == "hush"
    assert settings.store_url == "postgresql://u:hush@db/c"


def test_settings_and_engine_status_load_nothing_heavy(tmp_path):
    code = f"""
import sys
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
settings = Settings.load({{"COUNCIL_HOME": {str(tmp_path)!r}}})
settings.config(), EmbeddedEngine(settings).status()
print(sorted({{"temporalio", "sqlalchemy", "tomlkit", "rattler"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
