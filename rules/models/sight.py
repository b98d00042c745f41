"""Which models can see pictures."""

import re
from collections.abc import Collection

from council.rules.text.printable import some
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss

# These vendors' lists do not say, so the names have to.
_TEXT_ONLY = {
    "openai": re.compile(r"gpt-3|gpt-4(-\d|$)|o[13]-mini|gpt-oss"),
    "anthropic": re.compile(r"claude-(2|instant)"),
    "google": re.compile(r"gemini-1\.0"),
    "deepseek": re.compile(r"(?!.*(flash|vision))"),
}


def sees(route: Route) -> bool | None:
    """None where nothing says."""
    if route.sees_pictures is None and route.hosted and route.provider in _TEXT_ONLY:
        return not _TEXT_ONLY[route.provider].match(route.model_id)
    return route.sees_pictures


def check_sight(routes: Collection[Route]) -> list[Loss]:
    """Refuses a bench on which a model is known not to see."""
    if blind := [route.model for route in routes if sees(route) is False]:
        raise CouncilError(
            "BAD_MODEL",
            f"The material has pictures, which {some(blind, 30)} cannot see. Nothing was spent.",
            "Seat models that can, or leave the pictures out.",
        )
    unknown = [route.model for route in routes if sees(route) is None]
    note = Loss(
        kind="info",
        channel="sight-unknown",
        what=f"Nothing says whether {some(unknown, 30)} can see pictures",
        why="neither a model list nor the config does",
        effect="A model that refuses them loses its seat. A server may also drop them unsaid.",
        remedy="Say which with `council provider add --pictures` or `--no-pictures`.",
    )
    return [note] * bool(unknown)
