from typing import TYPE_CHECKING

from council.clients.cli.flags import RunId, Showing
from council.clients.cli.output import emit, say

if TYPE_CHECKING:
    from council.clients.api.run import Run


def command(run: RunId = "last", /, *, showing: Showing = Showing(), ui: bool = False) -> int:
    """Follow a run, and exit as it does. With --json, print each event on a line.

    Watching never resumes a paused run, and Ctrl-C never pauses a running one.

    Example: council watch last --plain

    Parameters
    ----------
    ui
        Follow it in the web workspace, which is served until Ctrl-C.
    """
    if ui:
        from council.clients.cli.commands.ui import command as open_workspace

        open_workspace(run, json=showing.json)
        return 0

    from council.clients.cli.attend import conclude, show_progress
    from council.clients.cli.council import with_run
    from council.clients.cli.summary import exit_code

    async def watch(found: "Run") -> int:
        if (await found.view()).state.gate:
            await found.status()  # which finds out if it was terminated at its gate
        if not showing.json:
            await show_progress(found, say, live=not showing.plain)
            return await conclude(found, showing, resume=False)
        async for event in found.events():
            emit(event, compact=True)
        return exit_code(found, (await found.result(resume=False)).exit_code)

    return with_run(run, watch)
