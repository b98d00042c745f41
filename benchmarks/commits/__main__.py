"""Grounding and secret notes on real commits.

    python -m benchmarks.commits REPO...

It exits 1 unless, in each repository, 99% of quotes with a file, line and side land on their line,
and the secret scan speaks up on under 3% of commits.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.commits.grounding import KINDS, LOCATIONS, grounding
from benchmarks.commits.secret_notes import secret_notes

LEAST_GROUNDED = 0.99
MOST_NOTED = 0.03


def measure(repo: Path, count: int, skip: int, show: bool) -> bool:
    """Prints a repository's figures, and says whether they reach the targets."""
    placed, flagged = grounding(repo, count, skip), secret_notes(repo, count, skip)
    counts = ", ".join(f"{placed.lines[kind]:,} {kind}" for kind in KINDS)
    print(f"{repo}: {counts}; {len(placed.misnumbered)} misnumbered")
    for row in LOCATIONS:
        print(f"  {row:20}", *(f"{kind} {placed.share(row, kind):7.2%} " for kind in KINDS))
    counts = f"{len(flagged.noted)} noted and {len(flagged.refused)} refused of {flagged.read}"
    print(f"  {'secret scan':20} {counts} commits ({flagged.share:.1%})")
    exact = next(iter(LOCATIONS))
    if show:
        missed = [miss for kind in KINDS[:2] for miss in placed.misses[exact, kind]]
        said = [f"{c[:10]} {what}" for c, what in (flagged.noted | flagged.refused).items()]
        for line in (*placed.misnumbered, *missed, *said):
            print(f"    {line}")
    grounded = min(placed.share(exact, kind) for kind in KINDS)
    return flagged.read > 0 and grounded >= LEAST_GROUNDED and flagged.share < MOST_NOTED


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--skip", type=int, default=0, help="pass over this many of the newest")
    parser.add_argument("--show", action="store_true", help="print each miss, note and refusal")
    given = parser.parse_args(arguments)
    reached = [measure(repo, given.commits, given.skip, given.show) for repo in given.repos]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
