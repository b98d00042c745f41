"""A property for what must be opened only once, though several threads ask for it at a time."""

from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import Any, TypeVar

T = TypeVar("T")


def opened_once(opening: Callable[[Any], T]) -> "cached_property[T]":
    """Since Python 3.12, `cached_property` alone lets each waiting thread make its own value."""
    lock = RLock()

    def locked(owner: Any) -> T:
        with lock:
            if opening.__name__ not in vars(owner):
                vars(owner)[opening.__name__] = opening(owner)
            value: T = vars(owner)[opening.__name__]
            return value

    return cached_property(locked)
