from typing import Annotated

from cyclopts import App, Parameter, validators

from council.clients.cli.council import with_council
from council.clients.cli.output import Json, emit, say, table
from council.rules.text.printable import one_line
from council.schemas.precedents import Precedents

command = App(name="precedents", help="List, show or forget remembered decisions.")
Name = Annotated[str, Parameter(name="RUN", help="The id of its run, a unique prefix, or `last`.")]


@command.command(name="list")
def list_(
    *,
    search: Annotated[str | None, Parameter(metavar="WORDS")] = None,
    limit: Annotated[int, Parameter(metavar="N", validator=validators.Number(gte=1))] = 20,
    json: Json = False,
) -> None:
    """List them, newest first or best match first.

    Example: council precedents list --search "session storage"
    """
    found = with_council(lambda council: council.precedents(limit, search=search))
    if json:
        emit(Precedents(precedents=found))
    elif found:
        rows = [
            [p.run_id, f"{p.decided_at:%Y-%m-%d}", p.confidence, one_line(p.question, 80)]
            for p in found
        ]
        table(["Run", "Decided", "Confidence", "Question"], rows)
    else:
        say("None. A decision becomes one when it is approved, or made with --remember.")


@command.command
def show(run: Name, /, *, json: Json = False) -> None:
    """Show one in full.

    Example: council precedents show last
    """
    found = with_council(lambda council: council.precedent(run))
    if json:
        emit(Precedents(precedents=[found]))
        return
    approved = f", approved by {found.approved_by}" if found.approved_by else ""
    for loss in found.losses:
        say(f"Degraded: {loss}", "bold red")
    say(found.question, "bold")
    say(f"{found.run_id}, {found.decided_at:%Y-%m-%d}, {found.confidence} confidence{approved}\n")
    say(found.recommendation)
    for name, text in (("Trade-off", found.main_trade_off), ("Open risk", found.open_risk)):
        if text:
            say(f"{name}: {text}")


@command.command
def forget(run: Name, /, *, json: Json = False) -> None:
    """Never use it again. Its run is kept; `council delete` removes that too.

    Example: council precedents forget 3fa9
    """
    found = with_council(lambda council: council.precedent(run, forget=True))
    if json:
        emit(Precedents(precedents=[found]))
    else:
        say(f"Forgot: {one_line(found.question, 100)}")
