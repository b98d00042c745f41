"""Reads a server's JSON, where any value may be missing or of the wrong type."""

import json
from typing import Any

_LARGEST = 10**12  # past any real count or price, and short of what a store cannot hold
_DEEPEST = 100  # pydantic reads back 200 levels, and a stored turn adds some


def _integer(digits: str) -> float:
    """orjson writes none of over 64 bits."""
    return int(digits) if abs(near := float(digits)) < 2**63 else near


_DECODER = json.JSONDecoder(strict=False, parse_int=_integer)


def parse(text: str) -> Any:
    """None if it is not JSON, or too deep to store. orjson would refuse half a surrogate pair."""
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return None if text.count("[") + text.count("{") > _DEEPEST and _is_deep(value) else value


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [x for each in holders for x in (each.values() if isinstance(each, dict) else each)]
    return bool(level)


def encodable(value: Any) -> Any:
    """A copy in which every text is `whole`."""
    return json.loads(dumps(value))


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
