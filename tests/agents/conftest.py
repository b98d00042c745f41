import json
import os

import pytest

from tests.support.agents import chatgpt_login, is_isolated
from tests.support.world import NO_AGENTS


@pytest.fixture
def subscriber(world, tmp_path_factory):
    """Has both CLIs on PATH, each signed in to a made-up plan that the scripted server serves."""
    assert is_isolated() and os.pathsep not in os.environ["PATH"], "Run test_real_programs.py."
    world.user = tmp_path_factory.mktemp("user")
    (world.user / ".codex").mkdir()
    (world.user / ".codex/auth.json").write_text(json.dumps(chatgpt_login()))
    for name in NO_AGENTS:
        world.unset(name)
    world.set(
        HOME=world.user,
        CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up",
        COUNCIL_CLAUDE_CODE_ENV_ANTHROPIC_BASE_URL=world.server.url,
        COUNCIL_CODEX_ENV_OPENAI_BASE_URL=f"{world.server.url}/v1",
        COUNCIL_CODEX_ENV_CHATGPT_BASE_URL=f"{world.server.url}/backend-api",
        COUNCIL_CODEX_ENV_CODEX_REFRESH_TOKEN_URL_OVERRIDE=f"{world.server.url}/no-issuer",
    )
    return world
