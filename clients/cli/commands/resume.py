from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import OutputFlags, RunId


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
    from council.clients.cli.attend import attend_run

    return attend_run(
        run, lambda found: found.resume(detach=flags.detach, max_cost=max_cost), flags
    )
