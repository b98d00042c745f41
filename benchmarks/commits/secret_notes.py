"""How often the secret scan speaks up on real commits."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.commits.history import change_of, commits
from council.clients.orders.base import Intake
from council.schemas.errors import CouncilError


class Flagged(NamedTuple):
    read: int
    """Commits that had text to review."""
    noted: dict[str, str]
    """The suspected-secret note of each commit that got one."""
    refused: dict[str, str]

    @property
    def share(self) -> float:
        return (len(self.noted) + len(self.refused)) / max(self.read, 1)


def secret_notes(repo: Path, count: int, skip: int = 0) -> Flagged:
    """Every note and refusal counts, true or false, so the share is an upper bound."""
    read, noted, refused = 0, {}, {}
    for commit in commits(repo, count, skip):
        intake = Intake("refuse")
        try:
            intake.files(change_of(repo, commit))
        except CouncilError as error:
            if error.code != "SECRET_FOUND":
                continue  # nothing to review, such as a change to a lock file alone
            refused[commit] = error.message
        read += 1
        if note := next((n for n in intake.notes if n.channel == "secret-suspected"), None):
            noted[commit] = note.what
    return Flagged(read, noted, refused)
