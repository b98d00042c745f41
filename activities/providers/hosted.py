"""The built-in providers."""

from collections.abc import Container
from dataclasses import dataclass

from council.schemas.calls import Wire


@dataclass(frozen=True)
class Hosted:
    url: str
    wire: Wire
    url_env: str
    key_envs: tuple[str, ...]
    """The first that is set wins."""


HOSTED = {
    "openai": Hosted("https://api.openai.com/v1", "openai", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "anthropic": Hosted(
        "https://api.anthropic.com", "anthropic", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)
    ),
    "google": Hosted(
        "https://generativelanguage.googleapis.com",
        "gemini",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "deepseek": Hosted(
        "https://api.deepseek.com", "openai", "DEEPSEEK_BASE_URL", ("DEEPSEEK_API_KEY",)
    ),
    "openrouter": Hosted(
        "https://openrouter.ai/api/v1", "openai", "OPENROUTER_BASE_URL", ("OPENROUTER_API_KEY",)
    ),
}

ALIASES = {"gemini": "google"}

WORKSPACE_ENV = "ANTHROPIC_WORKSPACE_ID"
"""For an Anthropic key that belongs to a person or a service, and not to one workspace."""

RESOLD_AT_COST = ("openai", "anthropic", "google")
"""An open model, such as DeepSeek's, is listed on OpenRouter at another host's price."""


def vendor_of(name: str) -> str:
    """A provider's name in its usual spelling."""
    return ALIASES.get(name.lower(), name.lower())


def provider_named(name: str, servers: Container[str]) -> str:
    """The provider that a typed name stands for. One of the user's `servers` comes first."""
    return next((own for own in (name, name.lower()) if own in servers), vendor_of(name))
