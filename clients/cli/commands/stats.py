from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from council.clients.cli.flags import File
from council.clients.cli.output import Json, emit, note, say, table
from council.rules.money.spend import format_dollars
from council.rules.text.printable import format_seconds, plural

if TYPE_CHECKING:
    from council.clients.api.council import Council
    from council.schemas.ledger import Stats

_EMPTY = """The ledger is empty. Its rows come from:
  every review that `council run` tallies (not the demo, tasks or runs with --lenses),
  `council tally INPUT`, and `council stats --import LEDGER.jsonl`."""
_KEY = """Rank: 0 is always first and 1 always last. Cred: mean place among peers.
Confirmed, Disputed: shares of its findings. Precision: share accepted in `council triage`.
Weight: what its vote counts for in `support`. * marks fewer than three runs."""


def command(
    *,
    ledger: Annotated[File | None, Parameter(name="--import", metavar="LEDGER.jsonl")] = None,
    json: Json = False,
) -> None:
    """Show how each model has done, over every run in the ledger.

    Example: council stats --import council-ledger.jsonl

    Parameters
    ----------
    ledger
        First take in an amicus ledger. Importing it twice changes nothing.
    """
    from council.clients.cli.council import with_council

    async def work(council: "Council") -> "Stats":
        if ledger:
            changed, skipped = await council.import_ledger(ledger)
            for why in skipped[:5]:
                note(f"Skipped: {why}", style="yellow")
            note(f"Imported {plural(changed, 'run')}; skipped {plural(len(skipped), 'line')}.")
        return await council.stats()

    stats = with_council(work)
    if json:
        return emit(stats)
    if not stats.models:
        return say(_EMPTY)
    share, number = "{:.0%}".format, "{:.2f}".format
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "Rank": ("avg_normalised_rank", number),
        "Cred": ("avg_street_cred_peers_only", number),
        "Confirmed": ("lifetime_confirm_rate", share),
        "Disputed": ("lifetime_fact_error_rate", share),
        "Precision": ("precision", share),
        "Repairs": ("repair_rate", share),
        "First token": ("median_ttft_ms", lambda ms: format_seconds(ms / 1000)),
        "$/accepted": ("cost_per_accepted", format_dollars),
        "Weight": ("weight", number),
    }
    table(
        ["Model", "Runs", *columns],
        [
            [row.model, f"{row.runs}{'*' * row.low_n}"]
            + [
                "-" if (v := getattr(row, name)) is None else show(v)
                for name, show in columns.values()
            ]
            for row in stats.models
        ],
    )
    return say(f"\n{_KEY}", style="dim")
