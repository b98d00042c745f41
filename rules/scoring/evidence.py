"""Says whether checked evidence supports or refutes a finding. It changes no tier."""

from collections.abc import Sequence

from council.schemas.tally import Citation, EvidenceStance, JudgedFinding, JudgeVote, RaisedFinding

_ORDER: dict[EvidenceStance | None, int] = {"supports": 0, None: 1, "conflicts": 1, "refutes": 2}


def stance_of(finding: RaisedFinding, peers: Sequence[JudgeVote]) -> EvidenceStance | None:
    """A raiser's own citations do not outweigh a judge's, since that judge had seen them."""
    cited_for = {vote.verdict for vote in peers if _holds(vote.citations)}
    is_backed = "agree" in cited_for or _holds(finding.debate_citations)
    if "dispute" in cited_for:
        return "conflicts" if is_backed else "refutes"
    return "supports" if is_backed or _holds(finding.citations) else None


def evidence_order(finding: JudgedFinding) -> int:
    return _ORDER[finding.checked_evidence]


def evidence_mark(finding: JudgedFinding) -> str | None:
    return finding.checked_evidence and f"evidence {finding.checked_evidence}"


def _holds(citations: Sequence[Citation] | None) -> bool:
    return any(not citation.problem for citation in citations or ())
