"""Calls the async API from a command."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from council.clients.api.council import Council
from council.clients.api.run import Run
from council.clients.cli.output import confirm, note, show_warnings
from council.clients.hosting.process import run_to_end
from council.projections.run_list import LAST

T = TypeVar("T")
Notify = Callable[[str], None]


def with_council(work: Callable[[Council], Awaitable[T]], notify: Notify = note) -> T:
    async def main() -> T:
        async with Council(notify=notify, confirm=confirm) as council:
            return await work(council)

    show_warnings()
    return run_to_end(main())


def with_review(name: str, work: Callable[[Run], Awaitable[T]]) -> T:
    """Here `last` passes over chats, since people ask about findings before they act on them."""

    async def attached(council: Council) -> T:
        run = await council.attach(name)
        if name == LAST and run.request.spec.protocol == "chat":
            held = (each for each in await council.runs(None) if each.status != "refused")
            run = await council.attach(next((r.run_id for r in held if r.protocol != "chat"), name))
        return await work(run)

    return with_council(attached)


def with_run(name: str, work: Callable[[Run], Awaitable[T]], notify: Notify = note) -> T:
    async def attached(council: Council) -> T:
        return await work(await council.attach(name))

    return with_council(attached, notify)
