"""Which provider a name in config.toml stands for."""

from collections.abc import Mapping

from council.activities.providers.hosted import HOSTED, provider_named
from council.activities.providers.local import usual_servers
from council.rules.calls.agents import AGENTS
from council.schemas.config import Config, ProviderLimits


def is_provider(name: str, config: Config, env: Mapping[str, str]) -> bool:
    known = {*HOSTED, *AGENTS, *usual_servers(env), *config.providers}
    return provider_named(name, config.providers) in known


def limits_of(config: Config) -> dict[str, ProviderLimits]:
    """Under the names that routes use. Two spellings are merged, and the first outranks."""
    merged: dict[str, ProviderLimits] = {}
    for name, limits in config.limits.items():
        first = merged.get(routed := provider_named(name, config.providers), limits)
        merged[routed] = limits.model_copy(update=first.model_dump(exclude_none=True))
    return merged
