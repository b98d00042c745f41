"""The commits of a repository, as changes to review."""

import subprocess
from pathlib import Path

from council.inputs.material import GitChange


def commits(repo: Path, count: int, skip: int = 0) -> list[str]:
    """The newest commits that have exactly one parent, after the first `skip`."""
    options = ["--min-parents=1", "--max-parents=1", f"--max-count={count}", f"--skip={skip}"]
    command = ["git", "-C", str(repo), "rev-list", *options, "HEAD", "--"]
    return subprocess.check_output(command, text=True).split()


def change_of(repo: Path, commit: str) -> GitChange:
    """What `--diff COMMIT^...COMMIT` reads."""
    return GitChange(base=f"{commit}^", head=commit, repo=repo)
