"""How often a quote of a real change lands on its line."""

import random
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from benchmarks.commits.history import change_of, commits
from council.inputs.material import gather
from council.rules.places.diffs import numbered_lines
from council.rules.places.grounding import Grounder
from council.schemas.errors import CouncilError
from council.schemas.requests import Material

LINES_A_COMMIT = 40
SPELLINGS = (
    "{path}:{line}",
    "{path}:{line}:5",
    "{path}#L{line}-L{line}",
    "`{path}` (line {line})",
    "line {line} of {path}",
    "b/{path}:{line}",
    "./{path}, L{line}",
    "/home/me/work/{path}:{line}",
    "C:\\work\\{backslashed}:{line}",
)
LOCATIONS = {
    "file, line and side": tuple(spelling + "{side}" for spelling in SPELLINGS),
    "file and line": SPELLINGS,
    "base name and line": ("{name}:{line}",),
    "line alone": ("L{line}",),
    "two lines off": ("{path}:{near}",),
    "file alone": ("{path}",),
    "none": ("",),
}
KINDS = ("added", "removed", "repeated")


class Changed(NamedTuple):
    path: str
    number: int
    removed: bool
    text: str


class Figures(NamedTuple):
    lines: Counter[str]
    """By kind. A repeated line is also an added or a removed one."""
    tried: Counter[tuple[str, str]]
    """By location and kind."""
    misses: dict[tuple[str, str], list[str]]
    misnumbered: list[str]
    """Lines to which the product gave a number at which git's own file holds something else."""

    def share(self, location: str, kind: str) -> float:
        return 1 - len(self.misses[location, kind]) / max(self.tried[location, kind], 1)


def git(repo: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", str(repo), *arguments], capture_output=True, check=False)
    return done.stdout.decode(errors="replace")


def squeezed(text: str) -> str:
    return "".join(text.split())


def sampled(material: Material, seed: str) -> Iterator[tuple[Changed, bool]]:
    """Changed lines that are not blank, and whether the material shows each more than once."""
    shown = [x for file in material.files for x in numbered_lines(file.name, file.text) if x.hunk]
    copies = Counter(squeezed(line.content) for line in shown)
    changed = [line for line in shown if line.side and line.content.strip()]
    for line in random.Random(seed).sample(changed, min(len(changed), LINES_A_COMMIT)):
        chosen = Changed(line.file, line.number, line.side == "-", line.content.strip())
        yield chosen, copies[squeezed(chosen.text)] > 1


class Files:
    """Git's own text of a commit's files, against which each sampled number is checked."""

    def __init__(self, repo: Path, commit: str) -> None:
        self._repo, self._commit = repo, commit
        self._texts: dict[str, list[str]] = {}
        renames = git(repo, "diff", "-M", "--diff-filter=R", "--name-status", "-z", f"{commit}^!")
        self._old = {new: old for old, new in re.findall("R\\d+\0([^\0]+)\0([^\0]+)\0", renames)}

    def holds(self, line: Changed) -> bool:
        before = f"{self._commit}^:{self._old.get(line.path, line.path)}"
        name = before if line.removed else f"{self._commit}:{line.path}"
        if name not in self._texts:
            self._texts[name] = git(self._repo, "cat-file", "blob", name).split("\n")
        return [x.strip() for x in self._texts[name][line.number - 1 : line.number]] == [line.text]


def spelled(spelling: str, line: Changed) -> str:
    return spelling.format(
        path=line.path,
        name=PurePosixPath(line.path).name,
        backslashed=line.path.replace("/", "\\"),
        line=line.number,
        near=line.number + 2,
        side=" (removed)" * line.removed,
    )


def grounding(repo: Path, count: int, skip: int = 0) -> Figures:
    """A place is right only if its file, side and line all are."""
    figures = Figures(Counter(), Counter(), defaultdict(list), [])
    for commit in commits(repo, count, skip):
        try:
            material = gather(change_of(repo, commit)).material
        except CouncilError:
            continue  # nothing to review, such as a change to a lock file alone
        grounder, files = Grounder(material), Files(repo, commit)
        for line, repeated in sampled(material, commit):
            kinds = [KINDS[line.removed], *["repeated"] * repeated]
            figures.lines.update(kinds)
            if not (true := files.holds(line)):
                figures.misnumbered.append(f"{commit[:10]} {line}")
            for row, spellings in LOCATIONS.items():
                for location in (spelled(spelling, line) for spelling in spellings):
                    place = grounder.ground(line.text, location)
                    got = place.file, place.line, place.side == "old"
                    figures.tried.update((row, kind) for kind in kinds)
                    for kind in () if true and place.found and got == line[:3] else kinds:
                        figures.misses[row, kind].append(f"{commit[:10]} {line} {location}: {got}")
    return figures
