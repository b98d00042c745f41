from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import Folder, RunId, split
from council.clients.cli.output import Json, emit, note, say
from council.rules.text.printable import plural
from council.schemas.errors import CouncilError

_STYLES = {"+": "green", "-": "red"}


def command(
    run: RunId,
    /,
    *ids: str,
    folder: Annotated[Folder | None, Parameter(name="--in")] = None,
    dry_run: bool = False,
    json: Json = False,
) -> None:
    """Write a review's fixes into the reviewed files: all of them, or none. Nothing is committed.

    Example: council apply last A1 B2 --dry-run

    Parameters
    ----------
    ids
        The findings. By default, those that a person has accepted.
    folder
        Another copy of the reviewed tree.
    dry_run
        Show the changes, and write nothing.
    """
    from council.clients.cli.council import with_review

    named = split([name.replace("+", ",") for name in ids])  # duplicates are shown as A1+B2
    if folder == "" or (ids and not named):
        raise CouncilError("BAD_ARGS", "An argument is empty.", "Give it, or leave it out.")
    applied = with_review(run, lambda found: found.apply(named, folder=folder, dry_run=dry_run))
    if json:
        return emit(applied)
    for fix in applied.fixes:
        state = "is there already" if fix.was_there else f"judges: {fix.votes}"
        say(f"{'+'.join(fix.ids)} {fix.path}:{fix.line} ({state})", "bold")
        for row in fix.diff.split("\n") if not fix.was_there else ():
            say(row, _STYLES.get(row[:1]))
    for name, why in applied.passed_over.items():
        note(f"{name} is accepted, but {why}.", "yellow")
    count = plural(sum(not fix.was_there for fix in applied.fixes), "change")
    return say(f"Would make {count}." if dry_run else f"Made {count}. Nothing is committed.")
