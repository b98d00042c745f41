from collections import Counter
from typing import Annotated

from cyclopts import Parameter

from council.clients.cli.flags import Path, file_not_run
from council.clients.cli.output import Json, emit, note, say, table
from council.rules.text.printable import plural
from council.schemas.scales import TIERS, VOTES


def command(
    file: Annotated[Path, Parameter(name="INPUT")],
    /,
    *,
    no_ledger: bool = False,
    json: Json = False,
) -> None:
    """Count the votes in a tally-input.json. With --json, print the tally that `verdict` takes.

    Example: council tally tally-input.json --json > tally.json

    Parameters
    ----------
    no_ledger
        Keep the result out of the ledger.
    """
    from council.clients.cli.council import with_council
    from council.rules.scoring.votes import raiser_of

    file = file_not_run(file, "tally.json")
    tally = with_council(lambda council: council.tally(file, keep=not no_ledger))
    words = (vote.verdict for finding in tally.findings for vote in finding.adjudications)
    if odd := Counter(word for word in words if word not in VOTES):
        named = ", ".join(repr(word) for word in list(odd)[:5])
        note(
            f"Not counted: {plural(odd.total(), 'vote')} of {named}. A vote is {', '.join(VOTES)}.",
            "yellow",
        )
    if json:
        return emit(tally)
    say(
        f"Run {tally.meta.run_id}: " + ", ".join(f"{tally.tier_counts[t]} {t}" for t in TIERS),
        "bold",
    )
    table(
        ["Finding", "Severity", "Raiser", "Tier", "Agree", "Dispute", "Neutral", "Support"],
        [
            [
                *(f.id, f.severity or "", raiser_of(f) or "", f.tier),
                *(f.basis.a, f.basis.d, f.basis.n, f"{f.support or 0:+.2f}"),
            ]
            for f in tally.findings
        ],
    )
    say()
    return table(
        ["Seat", "Mean rank by peers (1 is best)"],
        [
            [row.seat or row.model, "" if row.peers_only is None else f"{row.peers_only:.2f}"]
            for row in tally.street_cred
        ],
    )
