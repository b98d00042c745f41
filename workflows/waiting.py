"""The one way in which a workflow's tasks wait for each other."""

import asyncio
from collections.abc import Callable

from temporalio import workflow


async def until(condition: Callable[[], bool]) -> None:
    """An abort cancels the main task alone, which winds the others up. Some modes of the SDK also
    raise in every wait that an abort overtakes, and that would lose the run's last events."""
    try:
        await workflow.wait_condition(condition)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) is None or task.cancelling():
            raise
