"""The files of a change that its repository's attributes keep from the council.

The base decides, so that a change cannot hide itself. A filter that the change itself brings
counts only where it is at work, since then the file on disk is not what git would publish.
"""

import os
import re
from collections.abc import Sequence
from functools import cache, partial
from posixpath import basename

from council.inputs import attributes
from council.inputs.git import ABSENT, LINK, SUBMODULE, Blobs, Entry, Repository, Span
from council.inputs.reading import Cause
from council.inputs.sources import MAX_TEXT_FILE_BYTES

# What the two common filters store. Being common, they are the ones that a stranger could name.
_STORED_BY = {
    "lfs": re.compile(rb"version https://git-lfs\S++\n(?>(?:oid|size|ext-\S++) \S++\n)++"),
    "git-crypt": re.compile(rb"\0GITCRYPT\0.*+", re.DOTALL),
}
_STAT = re.compile(r"mtime: (\d+):(\d+)\n.*?size: (\d+)", re.DOTALL)


class Withheld:
    def __init__(self, repository: Repository, span: Span, entries: Sequence[Entry]) -> None:
        self._repository, self._span = repository, span
        paths = {version.path for entry in entries for version in (entry.old, entry.new)}
        self.base = attributes.in_commit(repository, paths, span.base)
        self._start = self.base
        if span.start != span.base:
            self._start = attributes.in_commit(repository, paths, span.start)
        self._end = attributes.at_end(repository, paths, span)
        self._indexed = cache(partial(repository.output, "ls-files", "--debug", "--"))
        self._gone_from_filter = {
            entry.old: name
            for entry in entries
            if entry.new.mode == ABSENT and (name := self._start[entry.old.path].filter)
        }

    def why(self, entry: Entry, blobs: Blobs) -> tuple[Cause, str] | None:
        old, new = entry.old.path, entry.new.path
        if {entry.old.mode, entry.new.mode} <= {ABSENT, LINK, SUBMODULE}:
            return None
        if name := self.base[new].filter or self._start[new].filter:
            return Cause.FILTERED, name
        name = self._end[new].filter or self._start[old].filter or self._moved_from_filter(entry)
        if name and self._is_at_work(name, entry, blobs):
            return Cause.FILTERED, name
        if self.base[new].generated and self.base[old].generated:
            return Cause.GENERATED, self.base[new].generated
        return None

    def is_untouched(self, entry: Entry) -> bool:
        """With its filter off, git takes a file that it is unsure of for changed."""
        if not self._span.in_work_tree or entry.old != self._repository.index.get(entry.new.path):
            return False
        return self._is_as_indexed(entry.new.path, entry.new.path)

    def _is_as_indexed(self, path: str, indexed: str) -> bool:
        """Whether a file has the time and size that the index holds for `indexed`."""
        try:
            stat = os.lstat(self._repository.top / path)
        except OSError:
            return False
        now = (*divmod(stat.st_mtime_ns, 10**9), stat.st_size)
        then = _STAT.search(self._indexed(indexed))
        return then is not None and tuple(map(int, then.groups())) == now

    def _moved_from_filter(self, entry: Entry) -> str:
        """After `git mv` the index holds what the filter made. A plain move leaves less to go by:
        the file keeps its name, or its time and size."""
        if not (self._span.in_work_tree and entry.old.mode == ABSENT and self._gone_from_filter):
            return ""
        path = entry.new.path
        staged = self._repository.index.get(path)
        for gone, name in self._gone_from_filter.items():
            if (
                (staged and staged.blob == gone.blob)
                or basename(path) == basename(gone.path)
                or self._is_as_indexed(path, gone.path)
            ):
                return name
        return ""

    def _is_at_work(self, name: str, entry: Entry, blobs: Blobs) -> bool:
        path = entry.new.path
        version = self._repository.index.get(path) if self._span.in_work_tree else entry.new
        if not version or not version.blob:
            return True
        try:
            stored = blobs.read(version.blob, MAX_TEXT_FILE_BYTES)
            if self._span.in_work_tree:
                with (self._repository.top / path).open("rb") as file:
                    on_disk = file.read(MAX_TEXT_FILE_BYTES)
                if on_disk.replace(b"\r\n", b"\n") != stored.replace(b"\r\n", b"\n"):
                    return True
        except OSError:
            return True
        if any(form.fullmatch(stored) for form in _STORED_BY.values()):
            return True
        unknown = name not in _STORED_BY and name in self._repository.filters
        return unknown and not self._span.in_work_tree
