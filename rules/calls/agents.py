"""Which model names and routes mean an agent CLI."""

from collections.abc import Container

from council.schemas.calls import Route

AGENTS = ("claude-code", "codex")


def names_agent(target: str, added: Container[str]) -> bool:
    """`target` is past any alias. A provider that the user added under the same name wins."""
    provider = target.partition("/")[0]
    return provider.lower() in AGENTS and not (provider in added or provider.lower() in added)


def is_agent(route: Route) -> bool:
    return route.hosted and route.provider in AGENTS


def takes_cap(route: Route) -> bool:
    return not (is_agent(route) and route.provider == "codex")
