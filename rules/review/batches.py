"""Splits the findings that a judge votes on into calls."""

from collections.abc import Sequence
from itertools import zip_longest

from council.rules.scoring.votes import severity_order
from council.schemas.dossier import Entry
from council.schemas.tally import RaisedFinding

VOTES_PER_CALL = 100
_MOST_SORTED = 1000


def batches(entries: Sequence[Entry], others: Sequence[Entry]) -> list[set[str]]:
    """The ids of the findings in `others`, which are those of `entries` that one judge votes on.

    The first batch has the gravest of every review, since the ranking is made with it.
    """
    by_gravity = (sorted(entry.findings, key=severity_order) for entry in others)
    theirs = [finding for row in zip_longest(*by_gravity) for finding in row if finding]
    first, rest = theirs[:VOTES_PER_CALL], theirs[VOTES_PER_CALL:]
    everyones = [finding for entry in entries for finding in entry.findings]
    # Findings on one place go together, so that a judge sees their duplicates. That gives every
    # judge prompts of its own, so a great many go review by review, in prompts that all share.
    order = sorted(rest, key=_place) if len(everyones) <= _MOST_SORTED else everyones
    due = {finding.id for finding in rest}
    later = (
        due & {finding.id for finding in order[at : at + VOTES_PER_CALL]}
        for at in range(0, len(order), VOTES_PER_CALL)
    )
    return [{finding.id for finding in first}, *filter(None, later)]


def _place(finding: RaisedFinding) -> tuple[str, int, str]:
    place = finding.grounding
    return (place and place.file) or "", (place and place.line) or 0, finding.location or ""
