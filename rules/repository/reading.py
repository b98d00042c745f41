"""The tools that read a snapshot. Each is a pure function of it."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import re2
from pydantic import Field

from council.rules.places.diffs import rows_of
from council.rules.repository.files import Files
from council.rules.repository.globs import MOST_GLOB_CHARS, Globs, regex
from council.rules.repository.tools import Arguments, Result, clipped, within
from council.rules.text.printable import plural, some
from council.schemas.repository import Side

_READ_LINES = 400
_HITS = 100
_HITS_A_FILE = 15
_LISTED = 300
_PATTERN_CHARS = MOST_GLOB_CHARS


@dataclass(frozen=True)
class Bounds:
    room: int
    """In bytes."""
    is_overdue: Callable[[], bool] = lambda: False


class Reading(Arguments):
    @abstractmethod
    def run(self, files: Files, bounds: Bounds) -> Result:
        """Raises NoSuchFile."""


class ReadFile(Reading):
    """Read a file of the repository, with line numbers: up to 400 lines a call."""

    NAME = "read_file"

    path: str = Field(max_length=_PATTERN_CHARS)
    """From the repository's top."""
    start_line: int = 1
    end_line: int = 0
    """The last line to show. By default, as many as one call allows."""
    side: Side = "new"
    """`old` gives the file as it was before the change."""

    def describe(self) -> str:
        span = f":{self.start_line}-{self.end_line if self.end_line > 0 else ''}"
        return f"read {self.path}{span * (span != ':1-')}{' (old)' * (self.side == 'old')}"

    def run(self, files: Files, bounds: Bounds) -> Result:
        path = files.find(self.path, self.side)
        lines, start = files.lines(path, self.side), max(1, self.start_line)
        end = min(self.end_line if self.end_line > 0 else len(lines), len(lines))
        if start > end:
            why = f"Those lines are not there: the file has {plural(len(lines), 'line')}."
            return Result([], why if lines else "The file is empty.", failed=bool(lines))
        numbers = range(start, min(end, start + _READ_LINES - 1) + 1)
        shown = within((f"{n}: {clipped(lines[n - 1])}" for n in numbers), bounds.room)
        last = start + len(shown) - 1
        rest = f" Go on with start_line {last + 1}." * (last < end)
        heading = f"{path}{' (old)' * (self.side == 'old')}"
        return Result([heading, *shown], f"Lines {start} to {last} of {len(lines)}.{rest}")


class Search(Reading):
    """Find the lines of the repository that match a regular expression (RE2: no look-around or
    back-references). Gives up to 100, as `path:line: text`."""

    NAME = "search"

    pattern: str = Field(min_length=1, max_length=_PATTERN_CHARS)
    path: str = Field("", max_length=_PATTERN_CHARS)
    """Search only this file, folder or glob, such as `src`, or `*.py` at any depth."""
    context: int = 0
    """Lines to show on each side of a match, up to 10."""
    ignore_case: bool = False
    side: Side = "new"
    """`old` searches the repository as it was before the change."""

    def describe(self) -> str:
        return f"search {self.pattern}" + f" in {self.path}" * bool(self.path)

    def run(self, files: Files, bounds: Bounds) -> Result:
        pattern, remarks = self._compiled()
        paths = files.under(self.path, self.side)
        most = _HITS if len(paths) == 1 else _HITS_A_FILE
        blocks: list[str] = []
        unshown: list[str] = []
        room = bounds.room
        for count, (path, data) in enumerate(files.each(paths, self.side)):
            if bounds.is_overdue():
                remarks.append(f"It ran out of time after {count:,} of {len(paths):,} files.")
                break
            if not pattern.search(data):
                continue
            allowed = min(most, _HITS - len(blocks)) if room > 0 else 0
            hits = list(islice(_hits(pattern, data), allowed + 1))
            lines = data.removesuffix(b"\n").split(b"\n") if allowed else []
            shown = within(self._blocks(path, lines, hits[:allowed]), room)
            blocks, room = blocks + shown, room - sum(len(block.encode()) for block in shown)
            unshown += [path] * (len(shown) < len(hits))
        if not blocks:
            remarks.append(f"No line matches, in {plural(len(paths), 'file')}.")
        if unshown:
            blocks.append(f"(More matches in: {some(unshown, 20)})")
            remarks.append(f"Matches are left off in {plural(len(unshown), 'file')}. Narrow it.")
        return Result(blocks, " ".join(remarks))

    def _compiled(self) -> tuple[Any, list[str]]:
        flags = "(?mi)" if self.ignore_case else "(?m)"
        try:
            return regex(flags + self.pattern), []
        except re2.error as error:
            why = error.args[0].decode(errors="replace").partition(":")[0]
            literal = regex(flags + re2.escape(self.pattern))
            return literal, [f"That is no RE2 pattern ({why}), so it was taken as plain text."]

    def _blocks(self, path: str, lines: list[bytes], hits: list[tuple[int, int]]) -> Iterator[str]:
        margin, columns, shown = max(0, min(self.context, 10)), dict(hits), 0
        for hit, _ in hits:
            before, shown = shown, min(len(lines), hit + margin)
            first = max(before + 1, hit - margin)
            rows = (
                f"{path}:{n}{':' if n in columns else '-'} "
                + clipped(lines[n - 1].decode(), columns.get(n, 0))
                for n in range(first, shown + 1)
            )
            yield "\n".join([*["--"] * bool(margin and first > before + 1), *rows])


def _hits(pattern: Any, data: bytes) -> Iterator[tuple[int, int]]:
    """Yields the number of each line with a match, and the match's column."""
    at, number = 0, 1
    while at < len(data) and (found := pattern.search(data, at)):
        if found.start() == len(data) and data.endswith(b"\n"):
            return
        number += data.count(b"\n", at, found.start())
        start = data.rfind(b"\n", 0, found.start()) + 1
        yield number, len(data[start : found.start()].decode(errors="ignore"))
        at, number = data.find(b"\n", found.start()) + 1 or len(data), number + 1


class ListFiles(Reading):
    """List the repository's files. Where they are many, deeper folders are shown with counts."""

    NAME = "list_files"

    path: str = Field("", max_length=_PATTERN_CHARS)
    """A folder or a glob, such as `src/api` or `*_test.go`. By default, everything."""

    def describe(self) -> str:
        return f"list {self.path or 'all files'}"

    def run(self, files: Files, bounds: Bounds) -> Result:
        paths = lines = files.under(self.path)
        depth = max(path.count("/") for path in paths)
        while len(lines) > _LISTED and depth:
            if len(folded := _folded(paths, depth)) == 1:
                break
            lines, depth = folded, depth - 1
        shown = within(lines[:_LISTED], bounds.room)
        remark = f"{plural(len(paths), 'file')}."
        if rest := len(lines) - len(shown):
            remark += f" {rest:,} more entries are left off. Narrow it."
        scope = Globs([self.path]) if self.path.strip("./ ") else None
        out = [path for path in files.snapshot.left_out if not scope or scope.match(path)]
        shown += [f"(There, but left out of the snapshot: {some(out)})"] * bool(out)
        return Result(shown, remark)


def _folded(paths: list[str], depth: int) -> list[str]:
    """Each folder that is `depth` deep becomes one entry."""
    split = (path.split("/") for path in paths)
    counts = Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in split)
    return [f"{p} ({plural(n, 'file')})" if p.endswith("/") else p for p, n in counts.items()]


class ReadDiff(Reading):
    """With no path, list the files that the change touches. With one, show its diff, with each
    line's number: the new one, or for a removed line the old one."""

    NAME = "read_diff"

    path: str = Field("", max_length=_PATTERN_CHARS)
    start_line: int = 1
    """The row of the result to start at, for one that was too long."""

    def describe(self) -> str:
        return f"diff of {self.path}" if self.path else "list the change"

    def run(self, files: Files, bounds: Bounds) -> Result:
        snapshot = files.snapshot
        if not snapshot.has_change:
            return Result([], "This run has no git change. Any diff is in the material.")
        if self.path.strip("./ "):
            rows = self._rows(files)
        else:
            rows = [f"{path} ({_fate(files, path)})" for path in sorted(snapshot.diffs)]
        if not rows:
            return Result([], "The change touches no text there.")
        start = max(1, min(self.start_line, len(rows)))
        shown = within(rows[start - 1 :][:_READ_LINES], bounds.room)
        end = start + len(shown) - 1
        more = f"Rows {start} to {end} of {len(rows)}. Go on with start_line {end + 1}."
        return Result(shown, more * (end < len(rows)))

    def _rows(self, files: Files) -> list[str]:
        named = self.path.removeprefix("./")
        is_gone = named in files.snapshot.diffs and named not in files.on("new")
        path = files.find(self.path, "old" if is_gone else "new")
        if not (name := files.snapshot.diffs.get(path)) or not files.text(name):
            return []
        text = "--- a/file\n+++ b/file\n" + files.text(name).removesuffix("\n")
        rows = list(zip(text.split("\n"), rows_of(path, text), strict=True))[2:]
        return [
            f"{at.number}: {clipped(row)}" if at and at.hunk else clipped(row) for row, at in rows
        ]


def _fate(files: Files, path: str) -> str:
    if path not in files.on("new"):
        return "removed"
    if old := files.snapshot.renamed.get(path):
        return f"renamed from {old}"
    return "changed" if path in files.on("old") else "added"


READINGS: list[type[Reading]] = [ReadFile, Search, ListFiles, ReadDiff]
