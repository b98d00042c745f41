"""Works out a seat's effort, temperature, output cap and extra fields, from aliases and flags."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson

from council.rules.secrets import redact
from council.schemas.calls import ModelSettings, Route
from council.schemas.config import Alias
from council.schemas.errors import CouncilError
from council.schemas.requests import Options

CHAIR_WORD = "chair"
# The conversation, the receipts and the ceiling rest on these.
_OURS = {
    *("model", "models", "messages", "input", "contents", "stream", "tools", "tool_choice"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"),
    *("n", "candidateCount", "candidate_count"),
}


def of_aliases(
    names: Iterable[str], aliases: Mapping[str, str | Alias], targets: Mapping[str, str]
) -> dict[str, ModelSettings]:
    """For each name that the config defines as `targets` do. The nearer alias of a chain wins."""
    found = {}
    for name in names:
        values: dict[str, Any] = {}
        for alias in reversed(chain := list(_chain(name, aliases, targets))):
            values |= alias.model_dump(exclude={"model"}, exclude_defaults=True)
        if chain:
            found[name] = ModelSettings.model_validate(values)
    return found


def _chain(
    name: str, aliases: Mapping[str, str | Alias], targets: Mapping[str, str]
) -> Iterator[Alias]:
    seen = set()
    while name in aliases and name not in seen:
        seen.add(name)
        alias = Alias(model=given) if isinstance(given := aliases[name], str) else given
        if targets.get(name, alias.model) != alias.model:
            return
        yield alias
        name = alias.model


def check_body(name: str, body: Mapping[str, Any]) -> None:
    configs = (body.get(key) for key in ("generationConfig", "generation_config"))
    fields = {*body, *(key for inner in configs if isinstance(inner, dict) for key in inner)}
    if ours := sorted(fields & _OURS):
        raise CouncilError(
            "BAD_CONFIG",
            f"The alias {name} sets {ours[0]} in its body, which the council sets itself.",
            "Remove it. For an output cap, give the alias max_output_tokens.",
        )
    if redact(text := orjson.dumps(body).decode()) != text:
        message = f"The body of the alias {name} holds a secret, and a run records it."
        raise CouncilError("SECRET_FOUND", message, "Give it to the provider as a key or a header.")


def with_settings(route: Route, options: Options) -> Route:
    """Flags outrank the alias."""
    settings = options.alias_settings.get(route.model)
    route = route.model_copy(update={"settings": settings}) if settings else route
    return _with_effort(route, options.efforts.get(route.model) or options.effort)


def for_seat(route: Route, options: Options, *names: str) -> Route:
    """`names` are the seat's, the most particular first. A stand-in keeps the seat's effort."""
    return _with_effort(route, next(filter(None, map(options.efforts.get, names)), None))


def _with_effort(route: Route, effort: str | None) -> Route:
    if not effort:
        return route
    settings = (route.settings or ModelSettings()).model_copy(update={"effort": effort})
    return route.model_copy(update={"settings": settings})


def show_settings(settings: ModelSettings | None) -> str:
    said = settings.model_dump(by_alias=False) if settings else {}
    return ", ".join(
        f"{key} {', '.join(value) if isinstance(value, dict) else value}"
        for key, value in said.items()
    )
