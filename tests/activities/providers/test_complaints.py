import asyncio
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from council.activities.providers import exchange
from council.clients.scripted.server import Answer, Raw
from council.schemas.errors import CouncilError
from tests.activities.providers.kit import MODELS, SCHEMA, document, ended, error, negotiate, sse

OPENAI = MODELS["openai"]
DAILY = [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "2s"}]
MINUTELY = [{"violations": [{"quotaId": "RequestsPerMinute"}]}, {"retryDelay": "1.5s"}]
TOO_LARGE = "Request too large for m on tokens per min (TPM): Limit {}, Requested {}."
DATA_POLICY = "No endpoints found matching your data policy."
NO_WORKSPACE = "The anthropic-workspace-id header is required for this key."


@pytest.mark.parametrize(
    ("response", "kind", "retryable"),
    [
        *((error(status), "server", True) for status in (408, 409, 500, 502, 503, 529)),
        (error(429), "rate-limit", True),
        (error(429, "Check your plan and billing details", details=MINUTELY), "rate-limit", True),
        (error(429, details=DAILY), "rate-limit", False),
        (error(401), "auth", False),
        (error(403), "auth", False),
        (error(400, details=[{"reason": "API_KEY_INVALID"}]), "auth", False),
        (error(403, "Your input was flagged"), "blocked", False),
        (error(402), "billing", False),
        (error(402, "You can only afford 12"), "billing", False),
        (error(402, metadata={"reason": "in_flight_budget_exhausted"}), "rate-limit", True),
        (error(429, type="insufficient_quota"), "billing", False),
        (error(429, code="credit_balance_exhausted"), "billing", False),
        (error(429, code="project_spend_limit_exceeded"), "billing", False),
        (error(429, code="organization_usage_limit_exceeded"), "billing", False),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "billing", False),
        (error(400, "You have reached your specified API usage limits."), "billing", False),
        (error(429, "Quota exceeded for metric: requests, limit: 0, model: pro"), "billing", False),
        (error(429, "Quota exceeded for metric: requests, limit: 10"), "rate-limit", True),
        (error(429, "Your prepayment credits are depleted."), "billing", False),
        (error(429, "Your project has exceeded its monthly spending cap."), "billing", False),
        (error(429, "Rate limit exceeded: free-models-per-day."), "billing", False),
        (error(429, "Rate limit exceeded: free-models-per-min."), "rate-limit", True),
        (error(429, TOO_LARGE.format(30_000, 90_000)), "billing", False),
        (error(413, TOO_LARGE.format(6000, 90_000)), "billing", False),
        (error(429, "Rate limit reached (TPM): Limit 9, Used 8, Requested 2"), "rate-limit", True),
        (error(429, "Rate limit reached on requests per day (RPD)"), "rate-limit", False),
        (error(403, "Key limit exceeded."), "billing", False),
        (error(400, NO_WORKSPACE), "auth", False),
        (error(404, DATA_POLICY), "bad-request", False),
        (error(400, "prompt too long; exceeded max context length by 9"), "overflow", False),
        (error(500, "model requires more system memory than is available"), "server", False),
        (error(501), "bad-request", False),
        (error(404, "model: claude-2"), "unknown-model", False),
        (error(400, "a/b is not a valid model ID"), "unknown-model", False),
        (error(400, "Model Not Exist"), "unknown-model", False),
        (error(404), "bad-request", False),
        (error(413), "overflow", False),
        (error(400, "Your input exceeds the context window"), "overflow", False),
        (error(400, code="context_length_exceeded"), "overflow", False),
        (error(400, "The maximum context length is 8192 tokens"), "overflow", False),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), "overflow", False),
        (error(400, "The input token count (9) exceeds the maximum"), "overflow", False),
        (error(400, type="exceed_context_size_error"), "overflow", False),
        (error(500, "Context size has been exceeded."), "overflow", False),
        (document({"error": "It is greater than the context length"}, 400), "overflow", False),
        (error(500, headers={"x-should-retry": "false"}), "server", False),
        (error(418, headers={"x-should-retry": "true"}), "bad-request", True),
        (Raw(503, b"Half an err", abort=True), "server", True),
        (Raw(503, [b"x" * 50_000] * 3, hang=True), "server", True),
    ],
)
async def test_a_refusal_is_sorted_and_costs_nothing(bench, server, response, kind, retryable):
    reply = await bench.ask(OPENAI, response)
    fault = reply.fault
    assert (fault.kind, fault.retryable, fault.status) == (kind, retryable, response.status)
    assert (reply.text, reply.usage.cost.source, reply.usage.cost.amount) == ("", "unbilled", 0)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "words", "remedy"),
    [
        (error(401, "Bad\n\x1b[31mkey"), "401: Bad \ufffd[31mkey", "OPENAI_API_KEY"),
        (error(429, "No quota", code="insufficient_quota"), "429: No quota", "billing"),
        (error(502, "Upstream", metadata={"raw": "melted"}), "502: Upstream (melted)", "again"),
        (Raw(502, b"<h1>Bad Gateway</h1>"), "502: an HTML page: Bad Gateway", "again"),
        (error(404, DATA_POLICY), f"404: {DATA_POLICY}", "privacy settings"),
        (Raw(404), "404: no reason given", "OPENAI_BASE_URL"),
    ],
)
async def test_a_fault_quotes_the_provider_and_names_a_remedy(bench, response, words, remedy):
    fault = (await bench.ask(OPENAI, response)).fault
    assert fault.message == f"openai answered {words}"
    assert remedy in fault.remedy


@pytest.mark.parametrize(
    ("response", "seconds"),
    [
        (error(429, headers={"Retry-After": "3"}), 3),
        (error(429, headers={"Retry-After": "3", "retry-after-ms": "250"}), 0.25),
        (error(503, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}), 0),
        (error(429, details=MINUTELY), 1.5),
        *((error(429, headers={"Retry-After": bad}), None) for bad in ("soon", "nan", "-1", "inf")),
    ],
)
async def test_the_delay_is_read_in_every_form(bench, response, seconds):
    assert (await bench.ask(OPENAI, response)).fault.retry_after == seconds


async def test_a_date_becomes_a_delay(bench):
    when = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    fault = (await bench.ask(OPENAI, error(429, headers={"Retry-After": when}))).fault
    assert 3000 < fault.retry_after <= 3600


async def test_a_redirect_is_reported_and_not_followed(bench, server):
    elsewhere = f"{server.url}/v1/messages"
    fault = (await bench.ask(OPENAI, Raw(307, headers={"location": elsewhere}))).fault
    assert (fault.kind, len(server.requests)) == ("bad-request", 1)
    assert elsewhere in fault.message


async def test_a_server_that_is_down_costs_nothing(bench):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        bench.configure({"OPENAI_BASE_URL": url})
        reply = await bench.ask(OPENAI)
    assert (reply.fault.kind, reply.fault.retryable) == ("connection", True)
    assert reply.fault.message.endswith(f"{url}: connection refused")
    assert reply.usage.cost.source == "unbilled"


async def test_a_connection_reset_before_any_reply_passes_and_costs_nothing(bench):
    async def reset(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.transport.abort()

    async with await asyncio.start_server(reset, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        bench.configure({"OPENAI_BASE_URL": url})
        reply = await bench.ask(OPENAI)
    assert (reply.fault.kind, reply.fault.retryable) == ("connection", True)
    assert reply.usage.cost.source == "unbilled"


async def test_an_overload_that_opens_a_stream_passes_and_costs_nothing(bench):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 9}}}
    body = sse(start, {"type": "error", "error": {"type": "overloaded_error"}})
    reply = await bench.ask(MODELS["anthropic"], Raw(body=body))
    assert (reply.fault.kind, reply.fault.retryable) == ("server", True)
    assert reply.usage.cost.source == "unbilled"


@pytest.mark.parametrize(
    ("response", "source"),
    [(error(504), "unknown"), (Raw(abort=True), "unknown"), (error(503), "unbilled")],
)
async def test_a_late_failure_may_follow_billed_work(bench, monkeypatch, response, source):
    monkeypatch.setattr(exchange, "_PROMPTLY_SECONDS", 0)
    reply = await bench.ask(OPENAI, response)
    assert (reply.fault.retryable, reply.usage.cost.source) == (True, source)


async def test_a_key_that_needs_a_workspace(bench, server):
    def script(request):
        given = request.headers.get("anthropic-workspace-id") == "wrkspc_1"
        return Answer("Yes") if given else error(400, NO_WORKSPACE)

    server.script = server.models = script
    assert "ANTHROPIC_WORKSPACE_ID" in (await bench.ask(MODELS["anthropic"])).fault.remedy
    with pytest.raises(CouncilError) as refused:
        await bench.gateway.check_key("anthropic")
    assert (refused.value.code, "WORKSPACE" in refused.value.hint) == ("MISSING_KEY", True)

    bench.configure({"ANTHROPIC_WORKSPACE_ID": "wrkspc_1"}, wire="anthropic")
    assert (await bench.ask(MODELS["anthropic"])).text == "Yes"
    await bench.ask("local/m")
    assert "anthropic-workspace-id" not in bench.sent.headers


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("model", "field", "drop"),
    [
        ("local/m", "stream_options", "stream_options"),
        ("local/m", "response_format", "structured output"),
        ("local/m", "max_tokens", "max_tokens"),
        (OPENAI, "max_completion_tokens", "max_completion_tokens"),
        ("openai/gpt-5.6", "prompt_cache_breakpoint", "cache marks"),
        (MODELS["responses"], "json_schema", "structured output"),
        (MODELS["responses"], "reasoning.encrypted_content", "encrypted reasoning"),
        ("openai/gpt-6-pro", "prompt_cache_breakpoint", "cache marks"),
        ("qwen/qwen3", "plugins", "plugins"),
        ("anthropic/claude", "output_config", "structured output"),
        ("anthropic/claude", "cache_control", "cache marks"),
        ("google/pro", "responseJsonSchema", "structured output"),
        ("google/gemini-3.1-pro", "includeThoughts", "reasoning summaries"),
        ("anthropic/claude-opus-5", "thinking", "reasoning summaries"),
    ],
)
async def test_a_refused_parameter_is_dropped(bench, server, model, field, drop, named):
    refusal = error(400, f"Unsupported for this model: '{field}'" if named else "Bad request")
    server.script = lambda request: refusal if field in str(request.body) else Answer("Yes")
    dropped, reply = await negotiate(bench, model)
    assert (reply.text, bench.sent.max_tokens) == ("Yes", 16000)
    assert (dropped[0], dropped[-1]) == (drop if named else "structured output", drop)


@pytest.mark.parametrize("model", [*MODELS.values(), "local/m", "openrouter/anthropic/claude"])
@pytest.mark.parametrize(
    "words", ["No.", "max_tokens, max_completion_tokens, maxOutputTokens, max_output_tokens"]
)
@pytest.mark.parametrize("required", [True, False])
async def test_asking_again_ends_and_keeps_a_required_cap(bench, server, model, words, required):
    server.script = lambda _: error(422, words)
    _, reply = await negotiate(bench, model, cap_required=required)
    assert (reply.fault.kind, reply.fault.retryable) == ("bad-request", False)
    always_capped = all(request.max_tokens == 16000 for request in server.requests)
    assert always_capped == (required or bench.sent.wire == "anthropic")


async def test_an_organisation_that_may_not_stream_is_asked_unstreamed(bench, server):
    refusal = error(400, "Your organization must be verified to stream this model.", param="stream")
    choice = {"message": {"content": "Yes"}, "finish_reason": "stop"}
    whole = document({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}})
    server.script = lambda request: refusal if request.body["stream"] else whole
    dropped, reply = await negotiate(bench, OPENAI)
    assert (dropped, reply.text, reply.usage.cost.source) == (["streaming"], "Yes", "estimated")
    assert "stream_options" not in bench.sent.body


async def test_a_schema_that_could_not_be_enforced_is_dropped(bench, server):
    failed = ended("anthropic", "schema_enforcement_failed")
    server.script = lambda request: failed if request.schema else Answer("Yes")
    dropped, reply = await negotiate(bench, MODELS["anthropic"])
    assert (dropped, reply.text) == (["structured output"], "Yes")


async def test_google_is_never_left_to_store_the_material_on_a_guess(bench, server):
    server.script = lambda _: error(400, "Bad request")
    await negotiate(bench, MODELS["gemini"])
    assert {request.body.get("store") for request in server.requests} == {False}
    bench.configure(wire="gemini")
    refusal = error(400, 'Unknown name "store": Cannot find field.')
    server.script = lambda request: refusal if "store" in request.body else Answer("Yes")
    assert (await negotiate(bench, "local/m"))[0] == ["store"]


async def test_only_what_was_sent_and_objected_to_is_blamed(bench):
    assert (
        await bench.ask("local/m", error(400, "response_format"))
    ).fault.drop == "stream_options"
    echo = {"detail": [{"loc": ["stream_options"], "msg": "Extra", "input": "prompt is too long"}]}
    fault = (await bench.ask("local/m", document(echo, 422), reply_schema=SCHEMA)).fault
    assert fault.drop == "stream_options"


async def test_openrouter_without_an_upstream_for_the_schema(bench):
    refusal = error(404, "No endpoints found that can handle the requested parameters.")
    fault = (await bench.ask("qwen/qwen3", refusal, reply_schema=SCHEMA)).fault
    assert fault.drop == "structured output"


@pytest.mark.parametrize(
    ("status", "words", "cap"),
    [
        (402, "You requested up to 16000 tokens, but can only afford 2000.", 1800),
        (400, "max_tokens is too large: 16000. This model supports at most 4096 tokens", 4096),
        (400, "max_tokens: 16000 > 8192, which is the maximum allowed", 8192),
        (400, "the valid range of max_tokens is [1, 8192]", 8192),
        (400, "maxOutputTokens: the range is from 1 (inclusive) to 8193 (exclusive)", 8192),
        (400, "max_tokens is too large", 8000),
        (400, "maximum context length is 8192 tokens (192 of text input, 16000 in the", 8000),
        (400, "`max_tokens` exceed context limit: 190000 + 16000 > 200000", 10000),
        (400, "maximum context length is 8192 tokens (9000 in the messages, 16000 in", None),
        (402, "You can only afford 90000", None),
        (429, TOO_LARGE.format(10_000, 18_000), 8000),
        (413, TOO_LARGE.format(6000, 17_000), 5000),
    ],
)
async def test_a_cap_that_is_too_high_is_lowered(bench, status, words, cap):
    fault = (await bench.ask(OPENAI, error(status, words), cap_required=True)).fault
    assert (fault.kind == "parameter", fault.lower_cap, fault.drop) == (bool(cap), cap, None)


async def test_calls_that_overflow_a_shared_context_are_told_to_take_turns(bench):
    reply = await bench.ask("local/m", error(500, "Context size has been exceeded."))
    assert "concurrency = 1 under [limits.local]" in reply.fault.remedy
