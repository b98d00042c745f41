from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.ages import ago_or_date
from council.clients.cli.output import Json, emit, say, table
from council.rules.money.spend import format_dollars, format_spend, unexplained_calls
from council.schemas.spend import GroupBy
from council.schemas.usage import Spend


def command(
    *,
    since: Annotated[str | None, Parameter(metavar="AGE")] = None,
    group_by: GroupBy = "model",
    model: Annotated[str | None, Parameter(metavar="NAME")] = None,
    failed: bool = False,
    json: Json = False,
) -> None:
    """Show what runs have cost, with reported, estimated and unknown costs kept apart.

    Example: council spend --since 7d --group-by day

    Parameters
    ----------
    since
        An age such as 12h, 7d or 4w, or a date.
    group_by
        What each row is (model). Days are in UTC.
    model
        Only models whose name holds this.
    failed
        Only the calls that gave no answer.
    """
    from council.clients.cli.council import with_council

    start = ago_or_date("--since", since) if since else None
    report = with_council(
        lambda c: c.spend(since=start, group_by=group_by, model=model, failed=failed)
    )
    if json:
        emit(report)
    elif not report.total.calls:
        say("No call is on record for that.")
    else:
        header = ["Calls", "Tokens in", "Tokens out", "Reported", "Estimated", "Unknown", "Total"]
        rows = [_row(group.key or "(none)", group) for group in report.groups]
        table([group_by.capitalize(), *header], [*rows, _row("Total", report.total)])


def _row(name: str, spend: Spend) -> list[object]:
    tokens = f"{spend.tokens.input:,}", f"{spend.tokens.output:,}"
    costs = [
        format_dollars(amount) if amount or not spend.unknown_calls else ""
        for amount in (spend.reported, spend.estimated)
    ]
    unknown = f"{count} of {spend.calls}" if (count := unexplained_calls(spend)) else ""
    return [name, spend.calls, *tokens, *costs, unknown, format_spend(spend)]
