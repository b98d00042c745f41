"""How often the secret scan speaks up on real commits: python benchmarks/secret_notes.py REPO..."""

import argparse
import subprocess
from pathlib import Path
from typing import NamedTuple

from council.clients.material import GitChange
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


def commits(repo: Path, count: int, skip: int = 0) -> list[str]:
    """The newest commits that have exactly one parent, after the first `skip`."""
    options = ["--min-parents=1", "--max-parents=1", f"--max-count={count}", f"--skip={skip}"]
    command = ["git", "-C", str(repo), "rev-list", *options, "HEAD", "--"]
    return subprocess.check_output(command, text=True).split()


def change_of(repo: Path, commit: str) -> GitChange:
    """What `--diff COMMIT^...COMMIT` reads."""
    return GitChange(base=f"{commit}^", head=commit, repo=repo)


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--skip", type=int, default=0, help="pass over this many of the newest")
    parser.add_argument("--show", action="store_true", help="print each note and refusal")
    given = parser.parse_args()
    for repo in given.repos:
        found = secret_notes(repo, given.commits, given.skip)
        counts = f"{len(found.noted)} noted and {len(found.refused)} refused of {found.read}"
        print(f"{repo}: {counts} commits ({found.share:.1%})")
        for commit, what in (found.noted | found.refused).items() if given.show else ():
            print(f"  {commit[:10]} {what}")


if __name__ == "__main__":
    main()
