import asyncio
import subprocess
import sys

import pytest

from council.activities.providers import catalogue, listing
from council.activities.providers.backend import Progress
from council.clients.scripted.server import Raw, ScriptedServer
from council.schemas.errors import CouncilError
from tests.activities.providers.kit import call, document, error


async def refusal(awaitable):
    with pytest.raises(CouncilError) as raised:
        await awaitable
    return raised.value


@pytest.mark.parametrize(
    ("model", "unset", "provider", "model_id"),
    [
        ("openai/gpt-5", "", "openai", "gpt-5"),
        ("openai/gpt-5", "OPENAI_API_KEY", "openrouter", "openai/gpt-5"),
        ("gemini/pro", "", "google", "pro"),
        ("gemini/pro", "GOOGLE_API_KEY", "openrouter", "google/pro"),
        ("x-ai/grok", "", "openrouter", "x-ai/grok"),
        ("openrouter/openai/gpt-5", "", "openrouter", "openai/gpt-5"),
        ("local/hf.co/a/b:Q4", "", "local", "hf.co/a/b:Q4"),
    ],
)
async def test_where_a_name_leads(bench, server, model, unset, provider, model_id):
    route = await bench.configure({unset: " "}).route(model, validate=False)
    assert (route.model, route.provider, route.model_id) == (model, provider, model_id)
    assert route.hosted == (provider != "local") != route.always_structured
    assert not server.listings


@pytest.mark.parametrize(
    ("name", "spelt"), [("openai", "openai"), ("openai", "OpenAI"), ("google", "gemini")]
)
async def test_an_added_name_wins_and_gets_no_vendor_key(bench, name, spelt):
    bench.configure(name=name)
    assert (await bench.ask(f"{spelt}/gpt-4o")).usage.cost.source == "free"
    assert "authorization" not in bench.sent.headers


@pytest.mark.parametrize("model", ["gpt-5", "", "/m", "local/", "local/a\nb"])
async def test_a_name_needs_a_provider_and_a_model(bench, model):
    problem = await refusal(bench.gateway.route(model))
    assert problem.code == "BAD_MODEL" and "provider/model" in problem.hint


@pytest.mark.parametrize(
    ("model", "env", "hint"),
    [
        ("openai/m", {"OPENAI_API_KEY": ""}, "OPENAI_API_KEY or OPENROUTER_API_KEY"),
        ("ollama/m", {}, "council provider add ollama"),
        ("openrouter/a/b", {}, "OPENROUTER_API_KEY"),
        ("local/m", {}, "MY_KEY"),
        ("local/m", {"MY_KEY": "sk-one\nsk-two"}, "MY_KEY"),
        ("local/m", {"MY_KEY": "sk-one…"}, "MY_KEY"),
    ],
)
async def test_a_missing_or_unusable_key_is_refused(bench, server, monkeypatch, model, env, hint):
    monkeypatch.setenv("MY_KEY", "not-given-to-the-gateway")
    gateway = bench.configure({"OPENROUTER_API_KEY": "", **env}, key_env="MY_KEY")
    problem = await refusal(gateway.route(model))
    assert problem.code == "MISSING_KEY" and hint in problem.hint
    assert "sk-one" not in str(problem) and not server.listings


@pytest.mark.parametrize("url", ["localhost", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x"])
async def test_a_bad_url_is_refused(bench, url):
    assert (await refusal(bench.configure(url=url).route("local/m"))).code == "BAD_CONFIG"


async def test_a_route_that_this_worker_cannot_serve_sends_nothing(bench, server):
    routes = [await bench.gateway.route(name) for name in ("openai/m", "local/m")]
    gateway = bench.configure({"OPENAI_API_KEY": ""}, name="openai")
    replies = [await gateway.call(*call(route), Progress()) for route in routes]
    assert [reply.fault.kind for reply in replies] == ["auth", "bad-request"]
    assert {reply.usage.cost.source for reply in replies} == {"unbilled"}
    assert not server.requests


async def test_a_model_that_is_not_listed_is_refused_with_near_matches(bench, server):
    server.models = ["gpt-4o", "whisper-1", "dall-e-3", "tts-1"]
    problem = await refusal(bench.gateway.route("openai/gpt4o"))
    assert problem.code == "BAD_MODEL" and "Did you mean openai/gpt-4o?" in problem.hint


@pytest.mark.parametrize(
    ("model", "listed", "extra", "accepted"),
    [
        ("local/llama3", "llama3:latest", {}, True),
        ("local/llama3", "llama3:8b", {}, False),
        ("local/short", "long", {"aliases": ["short"]}, True),
        ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5-20250929", {}, True),
        ("anthropic/claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", {}, True),
        ("anthropic/claude-opus-4-0", "claude-opus-4-20250514", {}, True),
        ("anthropic/claude-sonnet-4", "claude-sonnet-4-5-20250929", {}, False),
        ("anthropic/old", "old", {"lifecycle": "retired"}, False),
        ("google/models/pro", "pro", {}, True),
        ("google/embed", "embed", {"supportedGenerationMethods": ["embedContent"]}, False),
        ("qwen/qwen3:nitro", "qwen/qwen3", {}, True),
        ("qwen/qwen3:free", "qwen/qwen3", {}, False),
    ],
)
async def test_alias_forms(bench, server, model, listed, extra, accepted):
    server.models = {listed: extra}
    if accepted:
        route = await bench.gateway.route(model)
        assert model.endswith(route.model_id) and bench.gateway.unchecked(route) is None
    else:
        assert (await refusal(bench.gateway.route(model))).code == "BAD_MODEL"


@pytest.mark.parametrize(
    ("model", "extra", "limits"),
    [
        (
            "openrouter/m",
            {"context_length": 9, "top_provider": {"max_completion_tokens": 4}},
            (9, 4),
        ),
        ("anthropic/m", {"max_input_tokens": 9, "max_tokens": 4}, (9, 4)),
        ("google/m", {"inputTokenLimit": 9, "outputTokenLimit": 4}, (9, 4)),
        ("local/m", {"max_model_len": 9}, (9, None)),
        ("local/m", {"meta": {"n_ctx": 9, "n_ctx_train": 99}}, (9, None)),
        ("local/m", {"meta": {"n_ctx_train": 99}, "context_length": 0}, (None, None)),
        ("openai/gpt-4o", {}, (128000, None)),
    ],
)
async def test_limits_are_given_where_known(bench, server, model, extra, limits):
    server.models = {model.split("/")[1]: extra}
    route = await bench.gateway.route(model)
    assert (route.context, route.max_output) == limits


async def test_lm_studios_loaded_context_is_used_unless_one_is_configured(bench, server):
    loaded = {"loaded_instances": [{"id": "m", "config": {"context_length": 4096}}]}
    pages = {
        "/v1/models": {"data": [{"id": "m", "owned_by": "organization_owner"}]},
        "/api/v1/models": {"models": [loaded]},
    }
    server.models = lambda request: document(pages[request.path])
    assert (await bench.gateway.route("local/m")).context == 4096
    assert (await bench.configure(context=512).route("local/m")).context == 512


@pytest.mark.parametrize(
    ("provider", "key", "more", "second"),
    [
        ("openrouter", "data", {"links": {"next": "/v1/models?offset=1"}}, "?offset=1"),
        ("anthropic", "data", {"has_more": True, "last_id": "a"}, "?limit=1000&after_id=a"),
        ("google", "models", {"nextPageToken": "t"}, "?pageSize=1000&pageToken=t"),
    ],
)
async def test_lists_are_paged(bench, server, provider, key, more, second):
    first, last = {key: [{"name": "a"}], **more}, {key: [{"name": "b"}]}
    server.models = lambda request: document(last if request.path.endswith(second) else first)
    assert [model.id for model in await bench.gateway.models(provider)] == ["a", "b"]


async def test_a_next_link_to_another_origin_is_not_followed(bench, server):
    with ScriptedServer(server.script, ["m"]) as other:
        page = {"data": [{"id": "a"}], "links": {"next": f"{other.url}/v1/models"}}
        server.models = lambda _: document(page)
        route = await bench.gateway.route("openrouter/m")
        assert "another server" in bench.gateway.unchecked(route)
        assert not other.listings


@pytest.mark.parametrize("response", [error(401, "Expired"), error(403, "Expired")])
async def test_a_list_that_refuses_the_key_refuses_the_route(bench, server, response):
    server.models = lambda _: response
    for problem in (
        await refusal(bench.gateway.route("openai/m")),
        await refusal(bench.gateway.models("openai")),
    ):
        assert problem.code == "MISSING_KEY"
        assert "Expired" in problem.message and "OPENAI_API_KEY" in problem.hint


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (error(404), "404"),
        (error(500, "Melted"), "Melted"),
        (Raw(body=b"<p>Welcome</p>"), "HTML page: Welcome"),
        (document({"status": "ok"}), "not a model list"),
        (document({"data": [{"id": "a"}], "links": {"next": "/v1/models"}}), "do not end"),
        (Raw(abort=True), "closed"),
        (Raw(hang=True), "no answer within"),
    ],
)
async def test_a_list_that_cannot_be_had_does_not_refuse(
    bench, server, monkeypatch, response, cause
):
    if response.hang:
        monkeypatch.setattr(listing, "LIST_SECONDS", 0.1)
    server.models = lambda _: response
    assert cause in bench.gateway.unchecked(await bench.gateway.route("local/m"))
    assert (await refusal(bench.gateway.models("local"))).code == "PROVIDER_FAILED"
    monkeypatch.undo()
    server.models = ["m"]
    assert bench.gateway.unchecked(await bench.gateway.route("local/m")) is None


async def test_a_list_is_fetched_once_until_it_misses_or_ages(bench, server, monkeypatch):
    await asyncio.gather(*(bench.gateway.route("local/m") for _ in range(5)))
    await bench.gateway.route("local/m")
    assert len(server.listings) == 1
    server.models = ["m", "new"]
    await bench.gateway.route("local/new")
    assert len(server.listings) == 2
    monkeypatch.setattr(catalogue, "FRESH_SECONDS", 0)
    await bench.gateway.route("local/m")
    assert len(server.listings) == 3


async def test_one_caller_leaving_does_not_end_the_fetch_for_the_rest(bench):
    leaver, stayer = (asyncio.create_task(bench.gateway.route("local/m")) for _ in range(2))
    await asyncio.sleep(0)
    leaver.cancel()
    assert bench.gateway.unchecked(await stayer) is None


def test_the_light_modules_load_no_http_client_and_the_gateway_no_prices():
    code = """
import sys
from council.activities.providers import backend, hosted, local
assert "httpx" not in sys.modules
from council.activities.providers import gateway
assert "genai_prices" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
