"""Bounds what a long-lived process remembers."""

from typing import Any


def keep_newest(remembered: dict[Any, Any], count: int) -> None:
    """Other threads may be changing it too."""
    for oldest in list(remembered)[:-count]:
        remembered.pop(oldest, None)
