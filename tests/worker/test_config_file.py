from concurrent.futures import ThreadPoolExecutor

import pytest

from council.schemas.config import ProviderConfig
from council.schemas.errors import CouncilError
from council.worker.config.editing import add_provider, remove_provider
from council.worker.config.reading import read_config

URL = "http://box.test:8080/v1"
BOX = ProviderConfig(url=URL)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.toml"


def test_edits_keep_comments(path):
    path.write_text('# mine\n[providers.a]\n# attic\nurl = "http://a.test" # slow\ncontext = 9\n')
    assert add_provider(path, "b", ProviderConfig(url=URL, wire="gemini", input_price=0)) is False
    assert add_provider(path, "a", BOX) is True
    assert read_config(path).providers["a"] == BOX
    assert read_config(path).providers["b"].input_price == 0
    remove_provider(path, "b")
    assert list(read_config(path).providers) == ["a"]
    assert all(comment in path.read_text() for comment in ("# mine", "# attic", "# slow"))


@pytest.mark.parametrize(
    "text",
    [
        'providers = { a = { url = "http://a.test" } }',
        'providers.a.url = "http://a.test"',
        '[providers]\na = { url = "http://a.test" }',
        '\ufeff[providers.a]\r\nurl = "http://a.test"\r\n',
    ],
)
def test_every_spelling_of_a_table_can_be_edited(path, text):
    path.write_bytes(text.encode())
    add_provider(path, "b", BOX)
    assert read_config(path).providers == {"a": ProviderConfig(url="http://a.test"), "b": BOX}
    remove_provider(path, "a")
    assert read_config(path).providers == {"b": BOX}


def test_edits_at_once_lose_nothing(path):
    names = [f"p{n}" for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: add_provider(path, name, BOX), names))
    assert sorted(read_config(path).providers) == names


def test_a_linked_config_stays_a_link(path, tmp_path):
    (tmp_path / "dotfile").touch()
    path.symlink_to(tmp_path / "dotfile")
    add_provider(path, "a", BOX)
    assert path.is_symlink()
    assert URL in (tmp_path / "dotfile").read_text()


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("My Box", {}),
        ("a/b", {}),
        ("a", {"url": "box.test:8080"}),
        ("a", {"url": "http://box.test:port"}),
        ("a", {"url": "http://box.test/\n"}),
        ("a", {"url": "https://me:hush@box.test"}),
        ("a", {"url": "https://box.test/?key=hush"}),
        ("a", {"url": "https://box.test/#hush"}),
        ("a", {"key_env": "sk-hush"}),
        ("a", {"key_env": "gsk_hush123"}),
    ],
)
def test_bad_providers_are_refused_without_an_echo(path, name, fields):
    with pytest.raises(CouncilError) as caught:
        add_provider(path, name, ProviderConfig(**{"url": URL, **fields}))
    assert caught.value.code == "BAD_ARGS"
    assert "hush" not in str(caught.value)
    assert not path.exists()


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("# fine\n[providers", "line 2"),
        ("providers = 3", "providers:"),
        (f'[providers.a]\nurl = "{URL}"\napi_key = "hush"', "providers.a.api_key"),
        (f'[providers.a]\nurl = "{URL}"\nkey_env = "sk-hush"', "providers.a"),
        ("\0\0\0", "binary"),
    ],
)
def test_a_corrupt_config_is_named_and_never_replaced(path, text, place):
    path.write_text(text)
    for action in (read_config, lambda path: add_provider(path, "b", BOX)):
        with pytest.raises(CouncilError) as caught:
            action(path)
        assert caught.value.code == "BAD_CONFIG"
        assert str(path) in caught.value.message
        assert place in caught.value.message
        assert "hush" not in str(caught.value)
    assert path.read_text() == text


def test_a_faulty_provider_can_be_removed_once(path):
    path.write_text('[providers.a]\nurl = "nonsense"\n')
    remove_provider(path, "a")
    with pytest.raises(CouncilError) as caught:
        remove_provider(path, "a")
    assert caught.value.code == "NOT_FOUND"
