from council.clients.cli.commands.prune import report
from council.clients.cli.flags import RunId
from council.clients.cli.output import Json, emit


def command(run: RunId, /, *, json: Json = False) -> None:
    """Remove one ended run entirely, with its ledger rows, spend and precedent. Its folder stays.

    Example: council delete 3f9a1c07be
    """
    from council.clients.api.removal import delete
    from council.clients.cli.council import with_council

    removed = with_council(lambda council: delete(council.session, run))
    if json:
        emit(removed)
    else:
        report(f"Deleted run {removed.runs[0].run_id}", removed)
