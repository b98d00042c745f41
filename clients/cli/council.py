"""Calls the async API from a command."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from council.clients.api.council import Council
from council.clients.api.run import Run
from council.clients.cli.output import confirm, note, show_warnings
from council.clients.hosting.process import run_to_end

T = TypeVar("T")
Notify = Callable[[str], None]


def with_council(work: Callable[[Council], Awaitable[T]], notify: Notify = note) -> T:
    async def main() -> T:
        async with Council(notify=notify, confirm=confirm) as council:
            return await work(council)

    show_warnings()
    return run_to_end(main())


def with_run(name: str, work: Callable[[Run], Awaitable[T]], notify: Notify = note) -> T:
    async def attached(council: Council) -> T:
        return await work(await council.attach(name))

    return with_council(attached, notify)
