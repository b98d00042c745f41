"""Builds what later stages will need, while a new worker waits for its first replies."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial

from pydantic import BaseModel

from council.rules import prompts
from council.schemas.base import Model, Section
from council.schemas.events import event_adapter

_LOOK_SECONDS = 0.05
_BUSY_SHARE = 0.2


async def warm_up() -> None:
    """It works only after a moment in which the process was idle, and so holds up no run."""
    left = chores()
    while True:
        before = time.process_time()
        await asyncio.sleep(_LOOK_SECONDS)
        if time.process_time() - before < _BUSY_SHARE * _LOOK_SECONDS:
            until = time.monotonic() + _LOOK_SECONDS
            while time.monotonic() < until:
                if (chore := next(left, None)) is None:
                    return
                chore()


def chores() -> Iterator[Callable[[], object]]:
    models: list[type[BaseModel]] = [*Model.__subclasses__(), *Section.__subclasses__()]
    for model in models:
        models += model.__subclasses__()
        yield partial(model.model_rebuild, raise_errors=False)
    for name in prompts.names():
        yield partial(prompts.template, name)
    yield event_adapter
    from council.projections.reports.engine import templates

    yield from templates()
