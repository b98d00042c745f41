"""Which models can see pictures."""

import re
from collections.abc import Collection

from council.rules.text.printable import some
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss

# These vendors' lists do not say, so the names have to.
_TEXT_ONLY = re.compile(
    r"gpt-3|gpt-4(-\d|$)|o[13]-mini|gpt-oss|claude-(2|instant)|gemini-1\.0"
    r"|deepseek-(?!.*(flash|vision|vl))"
)
_SEEING = re.compile(r"gpt-|o\d|claude-|gemini-|deepseek-")


def sees_by_name(model: str) -> bool | None:
    """`model` is its maker's own name for it."""
    return not _TEXT_ONLY.match(model) if _SEEING.match(model) else None


def sees(route: Route) -> bool | None:
    """None where nothing says."""
    if route.sees_pictures is None and route.hosted:
        return sees_by_name(route.model_id)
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
