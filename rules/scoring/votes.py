"""Decides whose vote counts, for the tally, the verdict and the ledger alike."""

from collections import Counter
from collections.abc import Iterable
from string import digits

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.scales import SEVERITIES, TIERS
from council.schemas.tally import JudgedFinding, JudgeVote, RaisedFinding


def is_peer(vote: JudgeVote, finding: RaisedFinding) -> bool:
    """A twin is a peer, but only seat ids can tell it from the raiser."""
    if vote.seat and finding.raiser_seat:
        return vote.seat != finding.raiser_seat
    return vote.judge != finding.raiser if finding.raiser else bool(vote.judge)


def judge_of(vote: JudgeVote) -> str | None:
    return vote.seat or vote.judge


def raiser_of(finding: RaisedFinding) -> str | None:
    return finding.raiser_seat or finding.raiser


def is_withdrawn(finding: RaisedFinding) -> bool:
    return finding.debate is not None and finding.debate.action == "withdrawn"


def is_fixed(finding: RaisedFinding) -> bool:
    return bool(finding.earlier and finding.earlier.fixed)


def is_closed(finding: RaisedFinding) -> bool:
    """The council itself has done with it, so it needs no decision."""
    return is_withdrawn(finding) or is_fixed(finding)


def severity_order(finding: RaisedFinding) -> int:
    """A severity that we do not know comes last."""
    return next((i for i, s in enumerate(SEVERITIES) if s == finding.severity), len(SEVERITIES))


def tier_order(finding: JudgedFinding) -> int:
    return TIERS.index(finding.tier)


def id_order(finding: RaisedFinding) -> tuple[str, int, str]:
    """A2 comes before A10."""
    return finding.id.rstrip(digits), len(finding.id), finding.id


def require_unique_ids(findings: Iterable[RaisedFinding]) -> None:
    for finding_id, count in Counter(finding.id for finding in findings).items():
        if count > 1:
            raise CouncilError(
                "BAD_INPUT",
                f"findings: {count} findings have the id {one_line(finding_id, 60)!r}.",
                "Give each finding an id of its own, so that votes and decisions can name it.",
            )
