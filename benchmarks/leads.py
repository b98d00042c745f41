"""How often do the leads point at the line that a defect needs?

    python benchmarks/leads.py CASES.json CLONES [--show] [--forgotten N]

CASES is a list of {id, repo, base, head, needs: {file, line}}. CLONES holds each repository as
NAME, OWNER/NAME, OWNER+NAME or OWNER+NAME/repo. With --forgotten it also makes N cases of each
repository's newest commits, by taking one file's edit out. docs/repository.md gives the figures.
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from council.inputs import snapshots
from council.inputs.git import Repository
from council.inputs.hunks import HUNK
from council.inputs.material import GitChange, gather
from council.rules.repository.files import Files
from council.rules.repository.leads import leads
from council.schemas.repository import Snapshot

NEAR = 5
SOURCE = re.compile(r"(?!.*test).*\.(?:py|c|h|m|lua|ts|tsx|js|go|rs|java|rb)")


class Clone:
    def __init__(self, folder: Path) -> None:
        self.folder, self.git = folder, Repository(folder).output
        self._texts: dict[str, str] = {}
        self._earlier: Snapshot | None = None

    def leads(self, base: str, head: str, forgotten: str | None = None) -> list[str]:
        change = GitChange(base=base, head=head, repo=self.folder)
        material = gather(change, exclude=[f"/{forgotten}"] if forgotten else []).material
        taken = snapshots.take(
            self.folder, change, earlier=self._earlier, stored_text=self._texts.__getitem__
        )
        self._texts |= taken.texts
        self._earlier = snapshot = taken.snapshot
        if forgotten:
            files = snapshot.files | {forgotten: snapshot.before[forgotten]}
            snapshot = snapshot.model_copy(update={"files": files})
        return leads(material, Files(snapshot, lambda ns: (self._texts[n].encode() for n in ns)))

    def forgotten(self) -> Iterator[int | None]:
        """For commits that edit 2 to 6 source files, with the smallest edit left out."""
        for entry in self.git(
            "log", "--no-merges", "-2000", "--format=%x00%H", "--name-status", "--no-renames"
        ).split("\0")[1:]:
            head, *rows = entry.split("\n")
            paths = [row[2:] for row in rows if row[:2] == "M\t" and SOURCE.fullmatch(row[2:])]
            if 2 <= len(paths) <= 6 and len(rows) < 15:
                diffs = {p: self.git("diff", "-U0", f"{head}~", head, "--", p) for p in paths}
                path = min(paths, key=lambda each: len(diffs[each]))
                lines = [int(hunk["old"]) for hunk in HUNK.finditer(diffs[path])]
                yield rank_of(self.leads(f"{head}~", head, path), path, lines)


@contextmanager
def opened(clones: Path, repo: str) -> Iterator[Clone]:
    """Through a clone of our own, since theirs may be bare."""
    joined = repo.replace("/", "+")
    names = [f"{joined}/repo", joined, repo, repo.rpartition("/")[2]]
    if not (found := next((clones / name for name in names if (clones / name).is_dir()), None)):
        raise SystemExit(f"{clones} has no clone of {repo}.")
    with TemporaryDirectory(prefix="council-leads-") as folder:
        subprocess.run(["git", "clone", "-qns", found.resolve(), folder], check=True)
        yield Clone(Path(folder).resolve())


def rank_of(found: list[str], file: str, needed: list[int]) -> int | None:
    """Of the first lead within five lines of one that is needed."""
    for rank, lead in enumerate(found, 1):
        path, line = re.match(r"(.+?):(\d+):", lead).groups()
        if path == file and any(abs(int(line) - each) <= NEAR for each in needed):
            return rank
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--show", action="store_true", help="Print every lead.")
    parser.add_argument("--forgotten", type=int, default=0, metavar="N")
    given = parser.parse_args()
    cases, hits, made = json.loads(given.cases.read_text(encoding="utf-8")), 0, []
    for repo in dict.fromkeys(case["repo"] for case in cases):
        with opened(given.clones, repo) as clone:
            for case in (case for case in cases if case["repo"] == repo):
                found = clone.leads(case["base"], case["head"])
                rank = rank_of(found, case["needs"]["file"], [case["needs"]["line"]])
                hits += rank is not None
                print(f"{case['id']}: {f'lead {rank}' if rank else 'missed'}", flush=True)
                print(*(f"    {lead}\n" for lead in found if given.show), sep="", end="")
            made += islice(clone.forgotten(), given.forgotten)
    print(f"Cases: {hits} of {len(cases)}")
    if made:
        print(f"Forgotten edits: {sum(map(bool, made))} of {len(made)}")


if __name__ == "__main__":
    main()
