from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.ages import ago
from council.clients.cli.output import Json, emit, note, say
from council.rules.text.printable import plural
from council.schemas.fleet import Removed


def command(
    *,
    older_than: Annotated[str, Parameter(metavar="AGE")],
    dry_run: bool = False,
    json: Json = False,
) -> None:
    """Remove runs that ended long ago. The ledger, spend, precedents and run folders stay.

    Example: council prune --older-than 30d --dry-run

    Parameters
    ----------
    older_than
        A whole number and a unit: s, m (minutes), h, d or w.
    dry_run
        Show what would go, and remove nothing.
    """
    cutoff = ago("--older-than", older_than)
    from council.clients.api.removal import prune
    from council.clients.cli.council import with_council

    removed = with_council(lambda council: prune(council.session, cutoff, dry_run=dry_run))
    if json:
        return emit(removed)
    for run in removed.runs:
        say(run.run_id)
    for spared in removed.spared:
        note(f"Run {spared.run_id} stays: {spared.why}.")
    verb = "Would prune" if dry_run else "Pruned"
    return report(f"{verb} {plural(len(removed.runs), 'run')}", removed)


def report(what: str, removed: Removed) -> None:
    say(f"{what}, with {plural(removed.texts, 'text')} ({removed.text_bytes:,} bytes).")
    for line in removed.notes:
        note(line, style="yellow")
