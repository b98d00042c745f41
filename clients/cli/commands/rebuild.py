from typing import TYPE_CHECKING

from council.clients.cli.flags import Folder, RunId
from council.clients.cli.output import Json, emit, say
from council.rules.text.printable import plural
from council.schemas.errors import Exit

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.schemas.runs import Written


def command(
    run: RunId = "last",
    /,
    *,
    out_dir: Folder | None = None,
    from_history: bool = False,
    json: Json = False,
) -> int:
    """Write a run's folder again from the store, with no model call.

    Example: council rebuild last --out-dir audit

    Parameters
    ----------
    out_dir
        Write here, and not in the run's own folder.
    from_history
        First restore the workflow's events from Temporal's history.
    """
    from council.clients.cli.council import with_council
    from council.projections.folder import shortfall

    async def rebuild(council: "Council") -> "Written":
        found, restored = (
            await council.restore(run) if from_history else (await council.attach(run), 0)
        )
        return (await found.rebuild(out_dir)).model_copy(update={"restored_events": restored})

    written = with_council(rebuild)
    lack = shortfall(written)
    if json:
        emit(written)
    else:
        if lack:
            say(f"Lost: {lack}", "bold red")
        if from_history:
            say(f"Restored {plural(written.restored_events, 'event')} from Temporal's history.")
        say(f"Wrote {plural(len(written.files), 'file')} in {written.folder}")
    return Exit.DEGRADED if lack else Exit.COMPLETE
