"""Where a retry sends what its run lacks, once the keys or the providers have changed."""

import pytest

from tests.support.panel import refusal
from tests.support.vendors import KEY, configure
from tests.support.world import MODELS


def lose_a_ballot(world, seat, model):
    world.set(OPENROUTER_API_KEY=KEY)
    world.panel.once(model, "judge", refusal(403, "No."))
    assert world.review(bench=["--models", f"{seat},p/bob", "--chair", "p/chief"]).code == 2


@pytest.mark.parametrize("has_relay", [False, True])
def test_your_own_servers_model_is_never_retried_elsewhere(world, vendors, monkeypatch, has_relay):
    monkeypatch.setattr(world.server, "models", [*MODELS, "gpt-5.5", "openai/gpt-5.5"])
    own = f'url = "{world.server.url}/v1"\n'
    configure(
        f"[providers.p]\n{own}[providers.openai]\n{own}"
        + f"[providers.openrouter]\n{own}" * has_relay
    )
    lose_a_ballot(world, "openai/gpt-5.5", "gpt-5.5")
    world.cli("provider", "remove", "openai")
    assert "your own openai" in world.cli("retry", "last").err and vendors.requests == []


def test_a_retry_says_that_a_model_has_another_provider(world, vendors):
    world.set(ANTHROPIC_API_KEY=KEY)
    lose_a_ballot(world, "sonnet", "claude-sonnet-5-5")
    world.unset("ANTHROPIC_API_KEY")
    retried = world.cli("retry", "last", "--json")
    assert retried.code == 0 and "another provider" in retried.loss("rerouted")["why"]
