"""Asks git which files a change touches, and for their two versions."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from council.inputs.sources import GitChange, name_of
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

ABSENT, LINK, SUBMODULE = "000000", "120000", "160000"
PARTIAL_CLONE = "This clone lacks some files. Run the same `git diff` once, which fetches them."
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_OVERRIDES = re.compile("GIT_(?:CONFIG|ATTR_SOURCE|[A-Z]+_PATHSPECS)")
# Nothing that a repository's settings name is ever run. Its filters are switched off by name.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
# A partial clone fetches what it lacks, and these would have it run a program to do so.
_FETCH_PROGRAM = re.compile(
    r"core\.(?:sshcommand|gitproxy|askpass|alternaterefscommand)|credential\.(?:.*\.)?helper"
    r"|remote\..*\.(?:uploadpack|vcs)|protocol\.(?:ext\.)?allow|gc\.recentobjectshook"
)
_FILTER = re.compile(r"filter\.(.*)\.(?:clean|smudge|process)")
# Every setting that bears on the list of files is fixed here.
_LIST_CHANGES = (
    *("-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", "--no-abbrev", "--no-color"),
    *("--no-ext-diff", "--no-textconv", "--find-renames", "-l1000", "--ignore-submodules=dirty"),
    f"-O{os.devnull}",
)


@dataclass(frozen=True)
class Version:
    path: str
    mode: str = ABSENT
    blob: str | None = None
    """None for what is read from the work tree."""


@dataclass(frozen=True)
class Entry:
    old: Version
    new: Version
    conflicted: bool = False
    untracked: bool = False


@dataclass(frozen=True)
class Span:
    """A change, with its names resolved."""

    start: str
    """The merge base, or before the first commit the empty tree."""
    base: str
    tip: str | None
    """The last commit in it."""
    head: str | None
    """The same, if it ends there."""
    staged: bool

    @property
    def in_work_tree(self) -> bool:
        return not (self.staged or self.head)


def top_of(folder: Path) -> Path | None:
    """The top of the repository that seems to hold it."""
    return next((up for up in (folder, *folder.parents) if os.path.lexists(up / ".git")), None)


def run_git(
    *arguments: str, folder: Path, env: Mapping[str, str], given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            [*_GIT, *arguments],
            cwd=folder,
            env={**env, "LC_ALL": "C"},
            input=given,
            capture_output=True,
        )
    except OSError as error:
        raise CouncilError(
            "BAD_ARGS",
            f"Cannot run git: {error.strerror}.",
            "Install git and put it on PATH, or give a saved diff as a file.",
        ) from None


def git_failed(result: subprocess.CompletedProcess[bytes]) -> CouncilError:
    said = one_line(result.stderr.decode(errors="replace"), 500)
    hint = "Check that `git status` works there."
    if "promisor" in said or "not allowed" in said:
        hint = PARTIAL_CLONE
    return CouncilError("BAD_INPUT", f"git failed: {said}", hint)


class Repository:
    def __init__(self, folder: Path | None, located: Mapping[str, str] | None = None) -> None:
        # In a hook these variables name the index being committed. A given folder outranks them.
        self._env = {
            name: value
            for name, value in os.environ.items()
            if (folder is None or name not in _LOCATION) and not _OVERRIDES.fullmatch(name)
        }
        self._env |= {**(located or {}), "GIT_LITERAL_PATHSPECS": "1", "COUNCIL_NOTHING": ""}
        self._options: list[str] = []
        self.top = Path(folder or Path.cwd())
        if not os.path.isdir(self.top):  # noqa: PTH112 (Path.is_dir raises on some names)
            raise CouncilError("BAD_ARGS", f"There is no folder {name_of(self.top)}.", "Check it.")
        found = self.run("rev-parse", "--show-cdup")
        if b"not a git repository" in found.stderr:
            raise CouncilError(
                "BAD_ARGS",
                f"{one_line(str(self.top.absolute()))} is not in a git repository.",
                "Run this inside one, or name the files to review.",
            )
        if found.returncode:
            raise git_failed(found)
        self.top = (self.top / os.fsdecode(found.stdout.rstrip(b"\n"))).resolve()
        self.filters = self._disarm()

    @classmethod
    def at(cls, folder: Path) -> "Repository | None":
        """The one whose top is that very folder."""
        if not os.path.lexists(folder / ".git"):
            return None
        found = cls(folder)
        return found if found.top == folder else None

    @classmethod
    def over(cls, folder: Path, scratch: Path) -> "Repository":
        """An empty one in `scratch`, whose work tree is `folder`."""
        env = {name: value for name, value in os.environ.items() if name not in _LOCATION}
        made = run_git("init", "--quiet", "--template=", folder=scratch, env=env)
        if made.returncode:
            raise git_failed(made)
        return cls(folder, {"GIT_DIR": str(scratch / ".git"), "GIT_WORK_TREE": str(folder)})

    def _disarm(self) -> set[str]:
        """Returns the filters that were set up."""
        fields = self.output("config", "--list", "--name-only", "--show-scope", "-z").split("\0")
        settings = list(zip(fields[::2], fields[1::2], strict=False))
        own = [key for scope, key in settings if scope in ("local", "worktree")]
        if any(map(_FETCH_PROGRAM.fullmatch, own)):
            self._env["GIT_ALLOW_PROTOCOL"] = "none"
        filters = {found[1] for _, key in settings if (found := _FILTER.fullmatch(key))}
        for name in sorted(filters):
            for key in (f"filter.{name}.{x}" for x in ("clean", "smudge", "process", "required")):
                # `-c` ends a key at its first equals sign.
                plain = "=" not in name
                self._options += (
                    ["-c", f"{key}="] if plain else [f"--config-env={key}=COUNCIL_NOTHING"]
                )
        return filters

    def span(self, change: GitChange) -> Span:
        head = self._commit(change.head) if change.head is not None else None
        tip = head or self.resolve("HEAD")
        if change.base is None:  # before the first commit, everything is new
            start = tip or self.output("hash-object", "-t", "tree", "--stdin").strip()
            return Span(start, start, tip, head, change.staged)
        base = self._commit(change.base)
        found = self.run("merge-base", base, tip or "HEAD")
        if found.returncode:
            raise CouncilError(
                "BAD_ARGS",
                f"{one_line(change.base, 100)} shares no history with the change.",
                "In a shallow clone run `git fetch --unshallow` first; else name another base.",
            )
        return Span(found.stdout.decode().strip(), base, tip, head, change.staged)

    def entries(self, span: Span) -> list[Entry]:
        ends = [*["--cached"] * span.staged, span.start, *filter(None, [span.head])]
        # On a copy, since git would store in the index what it made of files without their filters.
        with self.scratch_index(copied=span.in_work_tree or span.staged) as scratch:
            raw = scratch.output(*_LIST_CHANGES, *ends, "--")
        entries = {entry.new.path: entry for entry in _parse(raw)}
        if span.in_work_tree:
            for path, entry in entries.items():
                # Looking for renames, git gives files hashes that it has stored nowhere.
                if entry.new.mode != SUBMODULE and os.path.lexists(self.top / path):
                    entries[path] = replace(entry, new=replace(entry.new, blob=None))
            others = self.output("ls-files", "-z", "--others", "--exclude-standard")
            for path in filter(None, others.split("\0")):
                new = Version(path, self._mode(path))
                known = entries.get(path)  # taken out of the index, but still on disk
                entries[path] = (
                    replace(known, new=new) if known else Entry(Version(path), new, untracked=True)
                )
        return [entries[path] for path in sorted(entries)]

    @cached_property
    def index(self) -> dict[str, Version]:
        records = self.output("ls-files", "-z", "--stage").split("\0")[:-1]
        fields = (record.split("\t", 1) for record in records)
        return {path: Version(path, *about.split()[:2]) for about, path in fields}

    def files_in(self, commit: str, *paths: str) -> dict[str, Version]:
        records = self.output("ls-tree", "-rz", commit, "--", *paths).split("\0")[:-1]
        fields = (record.split("\t", 1) for record in records)
        return {path: Version(path, *about.split()[::2]) for about, path in fields}

    def submodules(self) -> list[str]:
        return [path for path, version in self.index.items() if version.mode == SUBMODULE]

    @contextmanager
    def scratch_index(self, *, copied: bool = False) -> Iterator["Repository"]:
        """The same repository, with an index that may be written: empty, or a copy of its own."""
        with TemporaryDirectory(prefix="council-index-") as folder:
            index, scratch = Path(folder) / "index", copy(self)
            if copied:
                own = self.top / self.output("rev-parse", "--git-path", "index").removesuffix("\n")
                if own.is_file():
                    shutil.copy2(own, index)  # its time tells git which files to look into
            scratch._env = self._env | {"GIT_INDEX_FILE": str(index)}
            scratch._options = [*self._options, "-c", "core.splitIndex=false"]
            yield scratch

    @contextmanager
    def blobs(self) -> Iterator["Blobs"]:
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        command = [*_GIT, *self._options, "cat-file", "--batch"]
        with subprocess.Popen(
            command, cwd=self.top, env=self._env, stdin=pipe, stdout=pipe, stderr=quiet
        ) as process:
            yield Blobs(process)

    def _mode(self, path: str) -> str:
        file = self.top / path
        if file.is_symlink():
            return LINK
        return "100755" if os.name == "posix" and os.access(file, os.X_OK) else "100644"

    def _commit(self, name: str) -> str:
        if commit := self.resolve(name):
            return commit
        raise CouncilError(
            "BAD_ARGS",
            f"'{one_line(name, 100)}' is not a branch, tag or commit in this repository.",
            "Check the name with `git branch --all`, or fetch it first.",
        )

    def resolve(self, name: str) -> str | None:
        """Only the hash that comes back is ever passed on, so no name can act as an option."""
        if not name or name.startswith("-") or "\0" in name:
            return None
        found = self.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.strip()
        return found.decode() if re.fullmatch(rb"[0-9a-f]{40,64}", found) else None

    def run(self, *arguments: str, given: str = "") -> subprocess.CompletedProcess[bytes]:
        options, data = self._options, os.fsencode(given)
        return run_git(*options, *arguments, folder=self.top, env=self._env, given=data)

    def output(self, *arguments: str, given: str = "") -> str:
        result = self.run(*arguments, given=given)
        if result.returncode:
            raise git_failed(result)
        return os.fsdecode(result.stdout)


class MissingObject(OSError):
    """As in a partial clone whose origin cannot be reached."""


@dataclass(frozen=True)
class Blobs:
    """One process serves every file, however many there are."""

    process: subprocess.Popen[bytes]

    def read(self, blob: str, limit: int) -> bytes:
        """The first `limit` bytes."""
        ask, answer = self.process.stdin, self.process.stdout
        assert ask and answer
        with suppress(BrokenPipeError):  # git ends at an object that it cannot fetch
            os.write(ask.fileno(), f"{blob}\n".encode())  # unbuffered, for that reason
        header = answer.readline().split()
        if len(header) != 3:
            raise MissingObject(f"the repository lacks the object {blob}")
        size = int(header[2])
        data = answer.read(min(size, limit))
        rest = size - len(data) + 1
        while rest and (piece := answer.read(min(rest, 2**20))):
            rest -= len(piece)
        return data


def _parse(raw: str) -> Iterator[Entry]:
    fields = iter(raw.split("\0")[:-1])
    for record in fields:
        old_mode, new_mode, old_blob, new_blob, status = record.removeprefix(":").split()
        old_path = next(fields)
        new_path = next(fields) if status[0] in "RC" else old_path
        yield Entry(
            Version(old_path, old_mode, old_blob),
            Version(new_path, new_mode, new_blob if new_blob.strip("0") else None),
            conflicted=status == "U",
        )
