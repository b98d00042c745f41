"""Says what has become of each finding in a later round."""

from collections.abc import Sequence

from council.rules.scoring.duplicates import connected, is_at_same_place
from council.rules.scoring.votes import is_fixed
from council.schemas.scales import Progress
from council.schemas.verdict import VerdictFinding


def with_progress(findings: Sequence[VerdictFinding]) -> list[VerdictFinding]:
    """A new finding that repeats an earlier one shares its fate, unless that was fixed."""
    links = [(finding.id, finding.duplicate_of) for finding in findings if finding.duplicate_of]
    changed = {}
    for group in connected(findings, links):
        earlier = [finding for finding in group if finding.earlier and not is_fixed(finding)]
        for finding in group:
            if denial := _denial_of(finding, earlier):
                same = {"decision", "note", "decided_by"}
                finding = finding.model_copy(update=denial.model_dump(include=same, by_alias=False))
            progress = _progress(finding, is_old=bool(earlier))
            changed[finding.id] = finding.model_copy(update={"progress": progress})
    return [changed[finding.id] for finding in findings]


def _denial_of(finding: VerdictFinding, earlier: list[VerdictFinding]) -> VerdictFinding | None:
    """The same point at another place is about code that nobody has ruled on."""
    if finding.earlier or finding.decision or any(e.decision != "denied" for e in earlier):
        return None
    return next((each for each in earlier if is_at_same_place(finding, each)), None)


def _progress(finding: VerdictFinding, *, is_old: bool) -> Progress:
    if is_fixed(finding):
        return "fixed"
    if finding.decision == "denied":
        return "dismissed"
    return "open" if is_old else "new"
