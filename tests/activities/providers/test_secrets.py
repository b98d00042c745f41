from base64 import b64encode

import httpx
import pytest

from council.activities.providers.connections import Connections
from council.clients.scripted.server import Answer, Raw, ScriptedServer
from tests.activities.providers.kit import KEY, MODELS, delta, error, sse


@pytest.mark.parametrize(
    "response",
    [
        Answer(f"Your key is {KEY}."),
        error(401, f"Incorrect key: {KEY}"),
        Raw(body=sse({"error": {"message": KEY}})),
        Raw(body=f"<p>{KEY}</p>".encode()),
        Raw(body=sse(delta(KEY, content="Yes") | {"model": KEY})),
    ],
)
async def test_an_echoed_key_is_masked(bench, response):
    stored = (await bench.ask(MODELS["openai"], response)).model_dump_json()
    assert KEY not in stored and "[masked]" in stored


async def test_a_key_is_masked_before_the_message_is_clipped(bench):
    for padding in range(560, 590, 5):
        fault = (await bench.ask("local/m", error(500, "x" * padding + KEY + "y" * 999))).fault
        assert "sk-" not in fault.message and len(fault.message) == 600


async def test_a_key_echoed_by_the_list_is_masked(bench, server):
    server.models = lambda _: error(500, KEY)
    assert bench.gateway.unchecked(await bench.gateway.route("openai/m")).endswith("[masked].")


@pytest.mark.parametrize("key", ["x", "ollama", "EMPTY", "lm-studio"])
async def test_a_placeholder_key_and_a_quoted_url_are_left_in_an_answer(bench, key):
    bench.configure({"MY_KEY": key}, key_env="MY_KEY")
    text = f"Fix {key} and postgres://admin:hunter2@db."
    assert (await bench.ask("local/m", Answer(text))).text == text


async def test_url_credentials_are_sent_and_never_shown(bench, server):
    url = server.url.replace("//", "//ann:open%20sesame@") + "/v1?api-key=query-secret"
    gateway = bench.configure({"OPENAI_API_KEY": ""}, url=url)
    login = b64encode(b"ann:open sesame").decode()
    fault = (await bench.ask("local/m", error(500, f"{login} open sesame query-secret"))).fault
    assert bench.sent.headers["authorization"] == f"Basic {login}"
    assert fault.message == "local answered 500: [masked] [masked] [masked]"
    assert gateway.mask("at https://a:b@c/d") == "at https://[masked]@c/d"
    shown = {info.name: tuple(dict(info).values())[1:6] for info in gateway.providers()}
    assert shown["local"] == (f"{server.url}/v1", "openai", False, None, False)
    assert shown["google"] == (server.url, "gemini", True, "GOOGLE_API_KEY", True)
    assert shown["openai"] == (server.url, "openai", True, "OPENAI_API_KEY", False)


async def test_loopback_bypasses_the_proxy(bench, server):
    with ScriptedServer(lambda _: Answer("From the proxy.")) as proxy:
        bench.configure({"HTTP_PROXY": proxy.url, "ALL_PROXY": proxy.url})
        assert (await bench.ask("local/m")).text == "Fine."


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://api.example", True),
        ("https://a.inside.example", False),
        ("http://api.example", False),
        ("https://localhost:1", False),
        ("https://[::1]:1", False),
    ],
)
def test_which_addresses_would_use_the_proxy(url, proxied):
    connections = Connections({"HTTPS_PROXY": "proxy.example:1", "no_proxy": "inside.example"})
    assert connections.proxy_for(httpx.URL(url)) == ("http://proxy.example:1" if proxied else None)


async def test_connections_are_reused_and_certificates_loaded_only_for_https(
    bench, server, monkeypatch
):
    made, loaded = [], []
    transport, context = httpx.AsyncHTTPTransport, httpx.create_ssl_context
    monkeypatch.setattr(httpx, "AsyncHTTPTransport", lambda **k: made.append(1) or transport(**k))
    monkeypatch.setattr(httpx, "create_ssl_context", lambda: loaded.append(1) or context())
    for _ in range(3):
        await bench.ask("local/m")
    assert (len(made), len(loaded)) == (1, 0)
    bench.configure(url=server.url.replace("http", "https"), input_price=1, output_price=1)
    for _ in range(2):  # the server speaks no TLS, so the handshake never ends
        reply = await bench.ask("local/m", backstop_seconds=0.1)
        assert (reply.fault.retryable, reply.usage.cost.source) == (True, "unbilled")
    assert len(loaded) == 1
