"""Short names for models, and families, which follow the newest model that a catalogue lists."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.providers import ModelInfo

GGUF = "gguf:"
"""Opens the name of a model file that a run serves itself."""

# Vendors have renamed their tiers, so a family may have several patterns.
BUILT_IN = {
    "sonnet": "anthropic/claude-sonnet-*",
    "claude": "anthropic/claude-sonnet-*",
    "opus": "anthropic/claude-opus-*",
    "haiku": "anthropic/claude-haiku-*",
    "fable": "anthropic/claude-fable-*",
    "gpt": "openai/gpt-*|gpt-*-sol",
    "gpt-mini": "openai/gpt-*-mini|gpt-*-luna",
    "astra": "openai/gpt-*-astra",
    "gemini": "google/gemini-*-flash|gemini-*-hydrogen",
    "gemini-pro": "google/gemini-*-pro|gemini-*-argon|gemini-*-carbon",
    "deepseek": "deepseek/deepseek-v*-pro|deepseek-v*|deepseek-reasoner",
    "deepseek-flash": "deepseek/deepseek-v*-flash|deepseek-flash|deepseek-chat",
    "grok": "x-ai/grok-*",
    "kimi": "moonshotai/kimi-k*",
    "glm": "z-ai/glm-*",
    "qwen": "qwen/qwen*-max",
    "mistral": "mistralai/mistral-medium-*",
    "minimax": "minimax/minimax-m*",
}

_VERSION = r"(\d{1,2})(?:[.-](\d{1,2}))?"
_EDITION = r"(-preview|-\d{8}|-\d{4}|:latest)?"


@dataclass(frozen=True)
class Family:
    """`provider/pattern|pattern`, where one `*` in a pattern stands for a version number."""

    provider: str
    patterns: tuple[str, ...]

    @classmethod
    def of(cls, target: str) -> "Family | None":
        provider, _, rest = target.partition("/")
        if "*" not in rest or target.startswith(GGUF):
            return None
        return cls(provider, tuple(rest.split("|")))

    def newest(self, models: Iterable[ModelInfo], prefix: str = "") -> ModelInfo | None:
        return next(iter(self.newest_first(models, prefix)), None)

    def newest_first(self, models: Iterable[ModelInfo], prefix: str = "") -> list[ModelInfo]:
        """`prefix` is what the list puts before each id, as OpenRouter's does the vendor."""
        shapes = [_shape(prefix, pattern) for pattern in self.patterns]
        members = [
            (model, found) for model in models for s in shapes if (found := s.fullmatch(model.id))
        ]
        dated = all(model.created for model, _ in members)

        def rank(member: tuple[ModelInfo, re.Match[str]]) -> tuple[float | str, ...]:
            model, (major, minor, edition) = member[0], member[1].groups()
            # Without dates the minor version is read as a decimal: Grok 4.20 came before 4.3.
            fraction = float(f"0.{minor or 0}")
            # -MMDD marks a later release under the same name; -YYYYMMDD, the same one again.
            release = int(edition[1:]) if re.fullmatch(r"-\d{4}", edition or "") else 0
            created = dated * (model.created or 0)
            return int(major or 0), created, fraction, release, not edition, model.id

        return [model for model, _ in sorted(members, key=rank, reverse=True)]


def _shape(prefix: str, pattern: str) -> re.Pattern[str]:
    before, star, after = pattern.partition("*")
    version = _VERSION if star else "()()"
    return re.compile(re.escape(prefix + before) + version + re.escape(after) + _EDITION)


def followed(name: str, aliases: Mapping[str, str]) -> str:
    """Where the user's aliases lead. A loop ends where it began."""
    seen = set()
    while name in aliases and name not in seen:
        seen.add(name)
        name = aliases[name]
    return name


def expand(name: str, aliases: Mapping[str, str]) -> str:
    """What `name` stands for: a model, a family or a file. The user's aliases come first."""
    name = followed(name, aliases)
    if "/" in name or name.startswith(GGUF):
        return name
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name in aliases:
        message = f"The alias {one_line(name, 80)} leads back to itself."
        raise CouncilError("BAD_MODEL", message, "Point it at a model with `council aliases set`.")
    near = get_close_matches(name.lower(), sorted({*aliases, *BUILT_IN}), 3, 0.7)
    raise CouncilError(
        "BAD_MODEL",
        f'"{one_line(name, 200)}" is not a model name or an alias.',
        (f"Did you mean {', '.join(near)}? " if near else "")
        + "Write it as provider/model; `council models` and `council aliases` show the choices.",
    )


def sources_of(names: Iterable[str], aliases: Mapping[str, str]) -> list[str]:
    """The `gguf:` files that `names` stand for, each once."""
    targets = (followed(name, aliases) for name in names)
    return list(dict.fromkeys(t.removeprefix(GGUF) for t in targets if t.startswith(GGUF)))
