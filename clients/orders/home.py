"""The repository that a review's material lies in: its base, its branch and its rules."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from council.clients.orders.base import Sources, listed
from council.inputs.changes import understood
from council.inputs.git import Repository, top_of
from council.inputs.sources import STDIN, GitChange, legible
from council.inputs.team import MOST_RULE_BYTES, rule_files
from council.rules.change.pieces import pieces_of
from council.rules.repository.globs import Globs
from council.rules.review.briefs import Rule
from council.rules.secrets import redact
from council.rules.text.printable import one_line, some
from council.schemas.losses import Loss
from council.schemas.requests import Material
from council.schemas.team import PathRule

_MOST_BYTES = 5 * MOST_RULE_BYTES


@dataclass(frozen=True)
class Home:
    top: Path | None
    change: GitChange | None
    paths: list[Path]

    @classmethod
    def of(cls, sources: Sources, repo: bool | str | Path | None) -> "Home":
        given = listed(sources)
        change = next((understood(s) for s in given if isinstance(s, GitChange)), None)
        named = [
            s for s in given if isinstance(s, str | Path) and s != STDIN and "\0" not in str(s)
        ]
        paths = [Path(os.path.realpath(path)) for path in named]
        starts = [Path(change.repo or ".")] if change else []
        starts += [Path(repo)] if isinstance(repo, str | Path) and "\0" not in str(repo) else []
        starts += [*paths, *[Path()] * (repo is True or STDIN in given)]
        return cls(top_of(Path(os.path.realpath(starts[0]))) if starts else None, change, paths)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.change.repo if self.change else self.top)

    @cached_property
    def base(self) -> str:
        """The commit that settings and rules are read from."""
        return self.repository.span(self.change or GitChange()).base

    @property
    def branch(self) -> str | None:
        """What tells this line of work from others. A bare commit is on none."""
        if not self.change:
            return "\n".join(sorted(legible(str(path)) for path in self.paths)) or None

        def said(*arguments: str) -> str:
            return self.repository.run(*arguments).stdout.decode(errors="replace").strip()

        head = self.change.head or "HEAD"
        ask = ("symbolic-ref", "-q") if head == "HEAD" else ("rev-parse", "--symbolic-full-name")
        if not (name := said(*ask, head)).startswith("refs/"):
            return None
        where = said("config", "--get", "remote.origin.url") or legible(str(self.repository.top))
        return f"{where}\n{name}\n{self.change.base is None}"

    def rules(
        self, material: Material, own: Sequence[PathRule], exclude: Sequence[str]
    ) -> tuple[list[Rule], list[Loss]]:
        """`own` are those of the settings. The rule files come after them."""
        paths = dict(self._in_repository(material))

        def under(globs: Globs) -> set[str]:
            return {shown for path, shown in paths.items() if globs.match(path)}

        rules = [
            Rule(
                f"for {one_line(', '.join(rule.paths), 200)}" if rule.paths else "for every file",
                redact(rule.text),
                under(Globs(rule.paths, anywhere=True)) if rule.paths else None,
            )
            for rule in own
        ]
        rules, read, unread = [rule for rule in rules if rule.paths != set()], [], []
        globs, seen, room = Globs(exclude, anywhere=True), set[tuple[str, str]](), _MOST_BYTES
        for path, text in rule_files(self.repository, self.base, paths, globs) if self.top else ():
            folder, name = path.rpartition("/")[0], redact(legible(path))
            if not isinstance(text, str):
                unread.append(text.message)
            elif len(text.encode()) > room:
                unread.append(f"{name} is past {_MOST_BYTES // 1000} KB of rules in all.")
            elif text.strip() and not {(folder, text), ("", text)} & seen:
                seen.add((folder, text))
                room -= len(text.encode())
                below = {shown for at, shown in paths.items() if at.startswith(f"{folder}/")}
                rules.append(Rule(name, redact(text), below if folder else None))
                read.append(name)
        return rules, list(_notes(read, unread))

    def _in_repository(self, material: Material) -> Iterator[tuple[str, str]]:
        """Each file's path from the repository's top, and its name in the material."""
        for piece in pieces_of(material):
            if piece.diff:
                yield piece.path, piece.path
                yield piece.old_path or piece.path, piece.path  # a move sheds no rule
            elif self.top and (path := Path(os.path.realpath(piece.path))).is_relative_to(self.top):
                yield path.relative_to(self.top).as_posix(), piece.path


def _notes(read: list[str], unread: list[str]) -> Iterator[Loss]:
    if read:
        yield Loss(
            kind="info",
            channel="team-rules",
            what=f"The council judges by {some(read)}",
            why="they are the team's rules, as the base commit has them",
            effect="They were sent with the material, with any token replaced.",
        )
    if unread:
        yield Loss(
            kind="info",
            channel="rules-omitted",
            what="Some of the team's rules were not sent",
            why=redact(some(unread)),
            effect="The council does not judge by them.",
            remedy="Mend them on the base branch, or move what reviewers need into REVIEW.md.",
        )
