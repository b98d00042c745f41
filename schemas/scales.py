"""Every closed vocabulary, defined once. Contracts, prompts and reports derive from these."""

from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["blocker", "major", "minor", "nit"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

Tier = Literal["Confirmed", "Contested", "Singleton", "Disputed"]
TIERS: tuple[Tier, ...] = get_args(Tier)

Vote = Literal["agree", "dispute", "neutral"]
VOTES: tuple[Vote, ...] = get_args(Vote)
FixVote = Literal["sound", "unsound"]
Recheck = Literal["fixed", "open", "unsure"]
RECHECKS: tuple[Recheck, ...] = get_args(Recheck)
Progress = Literal["new", "open", "fixed", "dismissed"]
"""What has become of a finding, in a later round."""

Decision = Literal["accepted", "denied", "modified", "deferred"]
Conformance = Literal["clean", "repaired", "unstructured"]

Intent = Literal["review", "task"]
ReviewVerdict = Literal["Ship it", "Fix these first", "Fundamental rethink"]
TaskVerdict = Literal["Converged", "Split", "Insufficient"]
OverallVerdict = ReviewVerdict | TaskVerdict


@dataclass(frozen=True)
class Scale:
    """What a chair may close on, best first, and the word that opens its closing line."""

    keyword: str
    values: tuple[OverallVerdict, ...]


SCALES: dict[Intent, Scale] = {
    "review": Scale("VERDICT", get_args(ReviewVerdict)),
    "task": Scale("ANSWER", get_args(TaskVerdict)),
}
