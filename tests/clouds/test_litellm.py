"""Opt-in: a council through a real LiteLLM proxy, which scripts/test-litellm installs."""

import json
import os
import subprocess
from contextlib import suppress

import httpx
import pytest

from council.worker.engine.server import free_port
from tests.support.clouds import KEY
from tests.support.panel import refusal
from tests.support.world import NO_CLOUD_LOGINS, wait_for

LITELLM = os.environ.get("COUNCIL_TEST_LITELLM")
MASTER_KEY = "sk-master-0123456789abcdef"
_BUNDLED = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
UPSTREAM = {
    "ada": "openai/gpt-4o",
    "bob": "anthropic/claude-sonnet-4-5",
    "cyd": "azure/gpt-4.1",
    "chief": "openai/gpt-5",
    "dee": "openai/unheard-of",
}


@pytest.fixture
def proxy(world):
    """It uses only the files that it came with, and its way to any other host is our server."""
    url = world.server.url
    models = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": url, "api_key": KEY}}
        for name, model in UPSTREAM.items()
    ]
    config = {"model_list": models, "router_settings": {"num_retries": 0}}
    (world.path / "litellm.yaml").write_text(json.dumps(config))
    env = {f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED.split()} | NO_CLOUD_LOGINS
    env |= {"HOME": str(world.path), "LITELLM_MASTER_KEY": MASTER_KEY, "LITELLM_MODE": "PRODUCTION"}
    env |= {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1", "PATH": os.defpath}
    port = free_port()
    command = [LITELLM, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]

    def is_up():
        assert process.poll() is None, (world.path / "litellm.log").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health/liveliness").is_success

    with (
        (world.path / "litellm.log").open("w") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for(is_up, 180)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.skipif(not LITELLM, reason="run scripts/test-litellm")
def test_a_council_through_litellm(world, proxy):
    world.set(LITELLM_PROXY_API_KEY=MASTER_KEY)
    assert world.cli("provider", "add", "p", "--preset", "litellm", "--url", proxy).code == 0
    listed = {m["id"]: m for m in world.cli("provider", "test", "p", "--json").json["models"]}
    facts = [listed["ada"][key] for key in ("context", "maxOutput", "seesPictures")]
    assert (facts, listed["ada"]["price"]["output"]) == ([128_000, 16_384, True], 10)
    assert (listed["dee"]["price"], "seesPictures" in listed["dee"]) == (None, False)

    result = world.review("--max-cost", 20)
    assert (result.code, result.lost, list(world.paid().values())) == (0, [], [1] * 7), result.err
    assert all(leg["usage"]["amount"] > 0 for leg in result.json["legs"])

    world.panel.always("gpt-4o", "review", refusal(400, "maximum context length is 9 tokens"))
    lost = world.review(bench=["--models", "p/ada,p/bob,p/cyd,p/dee", "--chair", "p/chief"])
    assert (lost.code, "maximum context length" in lost.out) == (2, True)
    assert lost.json["usage"]["unknownCalls"] == 2  # dee's, which are not free
    assert [seen.path for seen in world.server.seen if not seen.path.startswith("/")] == []
