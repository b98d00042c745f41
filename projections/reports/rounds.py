"""What a report says of a later round, and of who reviewed each file."""

from collections import Counter
from dataclasses import dataclass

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


@dataclass(frozen=True)
class CoverageRow:
    when: str
    files: list[str]
    reviewers: list[str]
    judges: list[str]
    state: str


def coverage_rows(verdict: Verdict) -> list[CoverageRow]:
    def when(row: Coverage) -> str:
        names = [f"round {row.round}"] * bool(verdict.run and verdict.run.round)
        return ", ".join(names + [f"part {row.part}"] * bool(row.part)).capitalize()

    return [
        CoverageRow(
            when(row),
            row.files,
            row.reviewers,
            row.judges,
            "lost" if row.lost else "whole" if row.whole else "incomplete",
        )
        for row in (verdict.run.coverage if verdict.run else ())
    ]
