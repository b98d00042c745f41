"""What a report says of a later round, and of who reviewed each file."""

from collections import Counter

from council.rules.scoring.standing import grouped
from council.schemas.scales import Progress
from council.schemas.verdict import Coverage, Verdict

PROGRESS: dict[Progress, str] = {
    "fixed": "fixed",
    "open": "still open",
    "dismissed": "dismissed",
    "new": "new",
}


def progress_summary(verdict: Verdict) -> str:
    """Such as `Round 2: 3 fixed, 1 still open, 0 dismissed, 2 new`, with duplicates as one."""
    if not (verdict.run and verdict.run.round):
        return ""
    counts = Counter(group.lead.progress for group in grouped(verdict))
    said = ", ".join(f"{counts[progress]} {word}" for progress, word in PROGRESS.items())
    return f"Round {verdict.run.round.number}: {said}"


class CoverageRow:
    def __init__(self, row: Coverage, has_rounds: bool) -> None:
        names = [f"round {row.round}"] * has_rounds + [f"part {row.part}"] * bool(row.part)
        self.when = ", ".join(names).capitalize()
        self.files, self.reviewers, self.judges = row.files, row.reviewers, row.judges
        self.state = "lost" if row.lost else "whole" if row.whole else "incomplete"
