from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.flags import OutputFlags, RunId

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.clients.api.run import Run


def command(
    run: RunId = "last",
    /,
    *,
    max_cost: Annotated[float | None, Parameter(metavar="USD")] = None,
    flags: OutputFlags = OutputFlags(),
) -> int:
    """Go on with a run after Ctrl-C or a crash. No finished call is made again.

    Example: council resume last

    Parameters
    ----------
    max_cost
        Raise the run's ceiling to this.
    """
    from council.clients.cli.attend import attend

    async def begin(council: "Council") -> "Run":
        found = await council.attach(run)
        await found.resume(detach=flags.detach, max_cost=max_cost)
        return found

    return attend(begin, flags)
