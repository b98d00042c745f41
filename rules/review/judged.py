"""Shows the chair a finding with its votes."""

from council.rules.repository.citations import show_citations
from council.rules.review.dossier import show_finding
from council.rules.review.fixes import fix_votes, usable_fix
from council.rules.scoring.exchanges import exchange, took_part
from council.schemas.tally import TalliedFinding


def show_claim(finding: TalliedFinding) -> str:
    return f"{finding.id} [{finding.severity}] {finding.claim} ({finding.tier})"


def show_judged(finding: TalliedFinding, *, agreeing: bool = True) -> str:
    basis, seen = finding.basis, [citation.place for citation in finding.citations or ()]
    lines = [
        show_finding(finding),
        f"  Tier: {finding.tier} ({basis.a} agree, {basis.d} dispute, {basis.n} neutral)",
    ]
    if usable_fix(finding):
        lines.append(f"  Votes on its fix: {fix_votes(finding)}")
    for vote in finding.adjudications:
        if not took_part(vote, finding) and (agreeing or vote.verdict != "agree"):
            lines += [f"  A judge ({vote.verdict}): {vote.reason}"] * bool(vote.reason)
            # A place that several cite is shown once.
            cited = [c for c in vote.citations or () if c.problem or c.place not in seen]
            seen += [citation.place for citation in cited]
            lines += show_citations(cited, "That judge's evidence")
    if finding.checked_evidence:
        lines.append(f"  Checked evidence {finding.checked_evidence}.")
    if finding.duplicate_of:
        lines.append(f"  The judges take it for the same point as {finding.duplicate_of}.")
    for turn in exchange(finding):
        lines.append(f"  In debate, {turn.kind.lower()} ({turn.stance}): {turn.text}".rstrip(": "))
        lines += show_citations(turn.citations, "Its evidence")
    return "\n".join(lines)
