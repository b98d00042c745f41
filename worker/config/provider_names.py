"""Which provider a name in config.toml stands for."""

from collections.abc import Mapping

from council.activities.providers.hosted import HOSTED, vendor_of
from council.activities.providers.local import usual_servers
from council.rules.calls.agents import AGENTS
from council.schemas.config import Config, ProviderLimits


def is_provider(name: str, config: Config, env: Mapping[str, str]) -> bool:
    return _as_routed(name, config) in {*HOSTED, *AGENTS, *usual_servers(env), *config.providers}


def limits_of(config: Config) -> dict[str, ProviderLimits]:
    """Under the names that routes use. Two spellings are merged, and the first outranks."""
    merged: dict[str, ProviderLimits] = {}
    for name, limits in config.limits.items():
        first = merged.get(routed := _as_routed(name, config), limits)
        merged[routed] = limits.model_copy(update=first.model_dump(exclude_none=True))
    return merged


def _as_routed(name: str, config: Config) -> str:
    return next((own for own in (name, name.lower()) if own in config.providers), vendor_of(name))
