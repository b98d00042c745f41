from council.clients.cli.flags import RunId
from council.clients.cli.output import Json, emit, say


def command(run: RunId, /, *, json: Json = False) -> None:
    """End a run for good. What was paid for is kept, and `retry` reuses it.

    Example: council abort last
    """
    from council.clients.cli.council import with_run
    from council.rules.money.spend import format_spend

    document = with_run(run, lambda found: found.abort())
    if json:
        emit(document)
    elif document.protocol == "chat":
        say(f"Chat {document.run_id} has no reply under way now. It is kept.")
    elif document.status == "aborted":
        say(f"Run {document.run_id} is aborted. Cost: {format_spend(document.usage)}.")
        say(f"`council retry {document.run_id}` starts it again, and reuses what was paid for.")
    else:
        say(f"Run {document.run_id} had already ended: {document.status}.")
