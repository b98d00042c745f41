"""Durable, blind councils of language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from council.clients.api.chat import Chat
    from council.clients.api.council import Council
    from council.clients.api.run import Run
    from council.clients.orders import Ask, Decide, Fanout, NewChat, PluginOrder, Review, StressTest
    from council.inputs.material import GitChange
    from council.schemas.errors import CouncilError
    from council.schemas.requests import File, Options
    from council.schemas.verdict import DecisionEntry

__all__ = [
    "Ask",
    "Chat",
    "Council",
    "CouncilError",
    "Decide",
    "DecisionEntry",
    "Fanout",
    "File",
    "GitChange",
    "NewChat",
    "Options",
    "PluginOrder",
    "Review",
    "Run",
    "StressTest",
]

_HOMES = {
    **dict.fromkeys(
        ["Ask", "Decide", "Fanout", "NewChat", "PluginOrder", "Review", "StressTest"],
        "clients.orders",
    ),
    **dict.fromkeys(["File", "Options"], "schemas.requests"),
    "Chat": "clients.api.chat",
    "Council": "clients.api.council",
    "CouncilError": "schemas.errors",
    "DecisionEntry": "schemas.verdict",
    "GitChange": "inputs.material",
    "Run": "clients.api.run",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `council --help` loads none of this."""
    if name not in _HOMES:
        raise AttributeError(f"module 'council' has no attribute '{name}'")
    return getattr(import_module(f"council.{_HOMES[name]}"), name)
