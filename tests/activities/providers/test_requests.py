import pytest

from council.activities.providers.backend import Progress
from tests.activities.providers.kit import KEY, MODELS, SCHEMA, call


@pytest.mark.parametrize(("wire", "model"), MODELS.items())
async def test_each_wire_carries_the_prompt_cap_and_schema_and_no_sampling(bench, wire, model):
    await bench.ask(model, reply_schema=SCHEMA)
    sent = bench.sent
    assert (sent.wire, sent.model, sent.prompt) == (wire, model.split("/")[1], "Shared. Yours.")
    assert (sent.max_tokens, sent.schema) == (16000, SCHEMA)
    assert not any(name in str(sent.body) for name in ("temperature", "top_p", "topP", "top_k"))
    assert KEY not in sent.path


async def test_openai(bench):
    await bench.ask("openai/gpt-4o")
    assert bench.sent.headers["authorization"] == f"Bearer {KEY}"
    assert bench.sent.body == {
        "model": "gpt-4o",
        "messages": [{"role": "user", "content": "Shared. Yours."}],
        "stream": True,
        "max_completion_tokens": 16000,
        "stream_options": {"include_usage": True},
    }


@pytest.mark.parametrize(
    ("model", "mark"),
    [
        ("openai/gpt-5.6-sol", {"prompt_cache_breakpoint": {"mode": "explicit"}}),
        ("openai/gpt-6", {"prompt_cache_breakpoint": {"mode": "explicit"}}),
        ("anthropic/claude", {"cache_control": {"type": "ephemeral"}}),
        ("openrouter/anthropic/claude", {"cache_control": {"type": "ephemeral"}}),
    ],
)
async def test_the_prefix_is_marked_for_caching(bench, model, mark):
    await bench.ask(model)
    assert bench.sent.body["messages"][0]["content"] == [
        {"type": "text", "text": "Shared. ", **mark},
        {"type": "text", "text": "Yours."},
    ]
    await bench.ask(model, without={"cache marks"})
    assert "cache" not in str(bench.sent.body)
    assert bench.sent.prompt == "Shared. Yours."


@pytest.mark.parametrize("model", ["openai/gpt-5.6-sol", "openrouter/openai/gpt-6"])
async def test_calls_with_one_opening_share_a_cache_key(bench, server, model):
    for prefix, tail in (("Same. ", "A"), ("Same. ", "B"), ("Other. ", "A")):
        await bench.ask(model, prefix=prefix, tail=tail)
    first, second, other = (request.body["prompt_cache_key"] for request in server.requests)
    assert first == second != other
    assert len(first) <= 64  # OpenAI's limit


@pytest.mark.parametrize(("prefix", "tail"), [("", "Tail"), ("Prefix", ""), ("Prefix", "\n")])
async def test_anthropic_gets_no_blank_block(bench, prefix, tail):
    await bench.ask("anthropic/claude", prefix=prefix, tail=tail)
    content = bench.sent.body["messages"][0]["content"]
    assert bench.sent.prompt == prefix + tail
    assert isinstance(content, str) or len(content) == 1


async def test_anthropic_gets_its_headers_and_a_closed_schema_without_bounds(bench):
    numbers = {"type": "array", "items": {"type": "integer", "minimum": 1}, "maxItems": 3}
    schema = {"type": "object", "properties": {"maximum": numbers}}
    await bench.ask("anthropic/claude", reply_schema=schema)
    assert bench.sent.headers["x-api-key"] == KEY
    assert bench.sent.headers["anthropic-version"] == "2026-10-21"
    assert bench.sent.schema == {
        "type": "object",
        "properties": {"maximum": {"type": "array", "items": {"type": "integer"}}},
        "additionalProperties": False,
    }


async def test_gemini_streams_sse_and_prefers_the_google_key(bench):
    bench.configure({"GEMINI_API_KEY": "the-other-key-1"})
    await bench.ask("gemini/models/pro", reply_schema=SCHEMA)
    assert bench.sent.path == "/v1beta/models/pro:streamGenerateContent?alt=sse"
    assert bench.sent.headers["x-goog-api-key"] == KEY
    assert bench.sent.body["generationConfig"]["responseMimeType"] == "application/json"
    bench.configure({"GEMINI_API_KEY": "the-other-key-1", "GOOGLE_API_KEY": ""})
    await bench.ask("google/a?b#c")
    assert (bench.sent.model, bench.sent.headers["x-goog-api-key"]) == ("a?b#c", "the-other-key-1")


async def test_openrouter_neither_compresses_nor_ignores_the_schema(bench):
    await bench.ask("qwen/qwen3", reply_schema=SCHEMA)
    body = bench.sent.body
    assert body["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert (body["provider"], body["max_tokens"]) == ({"require_parameters": True}, 16000)


async def test_deepseek_gets_json_mode_only_when_the_prompt_mentions_json(bench):
    await bench.ask("deepseek/deepseek-chat", reply_schema=SCHEMA, tail="Reply in JSON.")
    assert bench.sent.path == "/chat/completions"
    assert bench.sent.body["response_format"] == {"type": "json_object"}
    await bench.ask("deepseek/deepseek-chat", reply_schema=SCHEMA)
    assert "response_format" not in bench.sent.body


async def test_an_added_provider_can_turn_structured_output_off(bench):
    gateway = bench.configure(structured_output=False)
    assert not (await gateway.route("local/m")).always_structured
    await bench.ask("local/m", reply_schema=SCHEMA)
    assert (bench.sent.schema, bench.sent.body["max_tokens"]) == (None, 16000)
    assert "authorization" not in bench.sent.headers


async def test_the_cap_never_exceeds_what_the_model_can_write(bench, server):
    server.models = {"claude": {"max_tokens": 4096}}
    await bench.gateway.call(*call(await bench.gateway.route("anthropic/claude")), Progress())
    assert bench.sent.max_tokens == 4096


@pytest.mark.parametrize(
    ("wire", "suffix"),
    [("openai", suffix) for suffix in ("", "/v1", "/v1/", "/v1/chat/completions", "/v1?v=1")]
    + [("responses", suffix) for suffix in ("", "/v1", "/v1/responses")]
    + [("anthropic", suffix) for suffix in ("", "/", "/v1", "/v1/messages")]
    + [("gemini", suffix) for suffix in ("", "/v1beta")],
)
async def test_a_base_url_works_with_or_without_its_version(bench, server, wire, suffix):
    bench.configure(url=server.url + suffix, wire=wire)
    assert (await bench.ask("local/m")).text == "Fine."
    assert [model.id for model in await bench.gateway.models("local")] == ["m"]


async def test_the_largest_material_arrives_whole(bench):
    prefix = "é" * (4 * 2**20)
    assert (await bench.ask("local/m", prefix=prefix)).text == "Fine."
    assert bench.sent.prompt == prefix + "Yours."


@pytest.mark.parametrize("field", ["context_window", "max_context_length", "context_length"])
async def test_a_lists_context_is_read_under_each_name(bench, server, field):
    server.models = {"m": {field: 131_072}}
    for model in ("deepseek/m", "local/m"):
        assert (await bench.gateway.route(model)).context == 131_072
