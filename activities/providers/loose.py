"""Reads a server's JSON, where any value may be missing or of the wrong type."""

import json
from typing import Any

_LARGEST = 10**12  # past any real count or price, and short of what a store cannot hold


def parse(text: str) -> Any:
    """None if it is not JSON. The standard parser, as orjson refuses half a surrogate pair."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def dumps(value: Any) -> str:
    return whole(json.dumps(value, ensure_ascii=False))


def whole(text: str) -> str:
    """Joins the halves of surrogate pairs, which two deltas may each hold one of."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> float | None:
    """A finite number that is not negative, perhaps written as a string."""
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if 0 <= result < _LARGEST and not isinstance(value, bool) else None


def count(value: Any) -> int:
    return int(number(value) or 0)
