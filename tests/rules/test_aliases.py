import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.activities.providers.local import LOCAL, is_nearby, usual_servers
from council.rules.models import presets
from council.rules.models.aliases import BUILT_IN, Family
from council.schemas.providers import ModelInfo


@pytest.mark.parametrize(
    ("alias", "newest", "others"),
    [
        ("sonnet", "claude-sonnet-4-5-20250929", "claude-sonnet-4-20250514 claude-3-7-sonnet"),
        ("opus", "claude-opus-5", "claude-opus-4-8 claude-opus-5-fast claude-opus-6:batch"),
        ("gpt", "gpt-6.2-sol", "gpt-5.5 gpt-6.2-sol-healthcare gpt-7-2027-01-01 gpt-4o gpt-7-pro"),
        ("gemini-pro", "gemini-3.1-pro", "gemini-3.1-pro-preview gemini-4-pro-image-preview"),
        ("gemini-pro", "gemini-4-carbon", "gemini-3.1-pro gemini-4-hydrogen"),
        ("deepseek", "deepseek-v4-pro-0813", "deepseek-v4-pro deepseek-v4-pro-0423"),
        ("deepseek", "deepseek-v4.1-pro", "deepseek-v4-pro-0813"),
        ("grok", "grok-4.3", "grok-4.20 grok-build-9.1"),
        ("deepseek-flash", "deepseek-v4-flash", "deepseek-chat deepseek-v4-flash-vision-exp"),
        ("deepseek-flash", "deepseek-chat", "deepseek-reasoner"),
    ],
)
def test_a_family_finds_its_newest_plain_member(alias, newest, others):
    family, models = Family.of(BUILT_IN[alias]), [ModelInfo(id=name) for name in others.split()]
    assert family.newest([*models, ModelInfo(id=newest)]).id == newest
    assert family.newest([ModelInfo(id=newest), *models]).id == newest


def test_release_dates_settle_minor_versions_only():
    dates = {"m-5.9": 1, "m-5.10": 2, "m-4.8": 3}
    models = [ModelInfo(id=name, created=at) for name, at in dates.items()]
    assert Family.of("v/m-*").newest(models).id == "m-5.10"


def test_presets_name_only_built_in_families():
    assert {name for names in presets.FAMILIES.values() for name in names.split()} <= set(BUILT_IN)


@given(st.lists(st.sampled_from("abcd"), min_size=1, max_size=8), st.integers(1, 5))
def test_a_picked_bench_is_varied_and_keeps_its_chair_off(vendors, seats):
    candidates = [presets.Candidate(f"{v}/{n}", v) for n, v in enumerate(vendors)]
    models, chair = presets.pick(candidates, seats, chair=True)
    assert min(seats, 2) <= len(models) <= seats
    assert {*models, chair} <= {candidate.name for candidate in candidates}
    assert (chair in models) == (len(candidates) == 1)
    if len(set(vendors)) > 1 and len(candidates) > 2:
        assert len({model[0] for model in models}) == len(models)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9", "http://127.0.0.1:9"),
        ("::1", "http://[::1]:11434"),
        ("box:9/", "http://box:9"),
        ("https://box.lan/ollama", "https://box.lan/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url):
    assert LOCAL["ollama"].url({"OLLAMA_HOST": host}) == url
    assert is_nearby(url)


def test_a_given_address_replaces_every_usual_one():
    servers = usual_servers({"LLAMACPP_BASE_URL": "http://box:9"})
    assert [url for name, url in servers.items() if "llamacpp" in name] == ["http://box:9"]
    assert not is_nearby("https://api.example.com/v1")
