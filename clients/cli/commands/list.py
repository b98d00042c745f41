from typing import Annotated

from cyclopts import Parameter, validators

from council.clients.cli.output import Json, emit, say, table
from council.rules.money.spend import format_spend
from council.rules.text.printable import one_line, plural
from council.schemas.runs import RunList, RunStatus, RunSummary


def command(
    *,
    limit: Annotated[
        int, Parameter(metavar="N", validator=validators.Number(gte=1, lt=2**31))
    ] = 20,
    search: Annotated[str | None, Parameter(metavar="WORDS")] = None,
    status: RunStatus | None = None,
    tag: str | None = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    json: Json = False,
) -> None:
    """List runs, newest first.

    Example: council list --limit 5

    Parameters
    ----------
    limit
        How many to show (20).
    search
        Only runs whose subject, headings, kind, verdict, tag or id hold each of these words.
    status
        Only runs in this state.
    tag
        Only runs with this tag.
    every
        Show all of them.
    """
    from council.clients.cli.council import with_council

    most = None if every else limit
    runs = with_council(lambda council: council.runs(most, search=search, status=status, tag=tag))
    if json:
        return emit(RunList(runs=runs))
    if not runs:
        narrowed = search or status or tag
        return say("No run matches." if narrowed else "There are no runs yet. Try `council demo`.")
    table(
        ["Run", "Started", "Status", "Verdict", "Cost", "Subject"],
        [
            [
                run.run_id,
                run.created_at.astimezone().strftime("%Y-%m-%d %H:%M"),
                _status(run),
                run.verdict or "",
                "scripted" if run.scripted else format_spend(run.usage),
                one_line(run.title, 60) + (f" [{run.tag}]" if run.tag else ""),
            ]
            for run in runs
        ],
    )
    for run in runs:
        if run.stuck:
            say(f"{run.run_id}: {one_line(run.stuck.message)} {run.stuck.hint}")
    return None


def _status(run: RunSummary) -> str:
    marks = {
        plural(run.losses, "loss"): run.losses,
        "held up": run.stuck,
        "awaits a verdict": run.awaited,
        "retried": run.retried_by,
    }
    told = ", ".join(mark for mark, applies in marks.items() if applies)
    return f"{run.status} ({told})" if told else run.status
