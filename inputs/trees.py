"""Lists the files of a repository or a folder for a snapshot, and says why others are left out."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from council.inputs import attributes
from council.inputs.folders import walk
from council.inputs.git import ABSENT, LINK, SUBMODULE, Repository, Span, Version
from council.inputs.ignoring import is_run_folder
from council.inputs.reading import Cause, Reading
from council.inputs.sources import GitChange, legible
from council.inputs.withheld import Withheld
from council.rules.repository.globs import Globs
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_SNAPSHOT_FILE_BYTES, MAX_SNAPSHOT_FILES

NARROW_IT = "Name a folder with --repo FOLDER, or leave parts out with --exclude GLOB."
KEYS = "may hold keys"
_KEY_FILES = [
    *("*.env", "*.env{.,_,-}*", ".envrc", ".dev.vars", "*.tfvars*", "*.tfstate*"),
    *(
        "*.{pem,key,p8,p12,pfx,jks,keystore,ppk,kdbx}{,.bak,.old,.orig,~}",
        "id_{rsa,dsa,ecdsa,ed25519}*",
    ),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials"),
    *("credentials", "credentials.json", "kubeconfig", "secrets.{yml,yaml,toml,json}"),
]
_KEY_FOLDERS = [".envs", ".kube", ".ssh", ".aws", ".gnupg", ".docker/config.json"]
_FILTERED = "stored by git through a filter"


class Member(NamedTuple):
    path: str
    size: int
    blob: str | None = None
    """None for what is read from the work tree."""


@dataclass
class Tree:
    top: Path
    exclude: Globs
    repository: Repository | None = None
    files: list[Member] = field(default_factory=list)
    before: dict[str, Member | None] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    """From new path to old."""
    left_out: dict[str, str] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._key_files, self._key_folders = Globs(_KEY_FILES), Globs(_KEY_FOLDERS, anywhere=True)

    def why_not(self, member: Member) -> str | None:
        name = member.path.rpartition("/")[2].lower()
        if self._key_files.match(name) or self._key_folders.match(member.path):
            return KEYS
        if self.exclude.match(member.path):
            return "excluded"
        return "over 1 MB" if member.size > MAX_SNAPSHOT_FILE_BYTES else None

    def add(self, member: Member, why: str | None = None) -> None:
        if why := why or self.why_not(member):
            self.left_out[member.path] = why
        elif len(self.files) < MAX_SNAPSHOT_FILES:
            self.files.append(member)
        else:
            message = f"{legible(str(self.top))} has over {MAX_SNAPSHOT_FILES:,} files to read."
            raise CouncilError("BAD_INPUT", message, NARROW_IT)


def of_folder(folder: Path, exclude: Globs) -> Tree:
    """For a folder that is in no repository."""
    tree, reading = Tree(folder, exclude), Reading(exclude=exclude)
    paths = [real for _, real in islice(walk(folder, reading), 2 * MAX_SNAPSHOT_FILES)]
    marks = attributes.of_files(paths, folder) if len(paths) < 2 * MAX_SNAPSHOT_FILES else {}
    for path in paths:
        member, why = _on_disk(folder, path.relative_to(folder).as_posix())
        tree.add(member, _FILTERED if path in marks and marks[path].filter else why)
    for name, cause, detail in reading.omissions:
        below = Path(name).absolute().relative_to(legible(str(folder))).as_posix()
        tree.left_out[below + "/" * name.endswith("/")] = detail or cause.value[0].lower()
    return tree


def of_repository(folder: Path, change: GitChange | None, exclude: Globs) -> Tree:
    """The files under `folder` as the change leaves them: by default, those of the work tree."""
    repository = Repository(folder)
    tree, span = Tree(repository.top, exclude, repository), repository.span(change or GitChange())
    scope = folder.relative_to(repository.top).as_posix()
    found = _in_work_tree(tree, scope) if span.in_work_tree else _in_git(repository, span, scope)
    entries = [e for e in repository.entries(span) if _is_under(e.new.path, scope)]
    paths = {member.path for member, _ in found} | {entry.old.path for entry in entries}
    filtered = _filtered(repository, span, paths)
    if entries:  # a file that was moved away from its filter still is not what git publishes
        withheld = Withheld(repository, span, entries)
        with repository.blobs() as blobs:
            causes = {entry.new.path: withheld.why(entry, blobs) for entry in entries}
        filtered |= {path for path, why in causes.items() if why and why[0] is Cause.FILTERED}
    # A rename does not bring a file in.
    barred = {entry.new.path: tree.why_not(Member(entry.old.path, 0)) for entry in entries}
    for member, why in found:
        why = why or barred.get(member.path)
        tree.add(member, why or (_FILTERED if member.path in filtered else None))
    tree.changed = set(barred) if change else set()
    for entry in entries if change else ():
        old, new = entry.old, entry.new.path
        if new in tree.left_out or (entry.untracked and not _is_listed(tree, new)):
            continue
        tree.before.setdefault(new, None)
        if old.mode != ABSENT:
            member = Member(old.path, 0, old.blob)
            why = _special(old) or tree.why_not(member) or (_FILTERED * (old.path in filtered))
            tree.before[old.path] = None if why or not _is_under(old.path, scope) else member
            tree.renamed |= {new: old.path} if new != old.path else {}
    return tree


def _is_listed(tree: Tree, path: str) -> bool:
    return not any(f"{folder}/" in tree.left_out for folder in PurePosixPath(path).parents)


def _is_under(path: str, scope: str) -> bool:
    return scope == "." or path.startswith(f"{scope}/")


def _filtered(repository: Repository, span: Span, paths: set[str]) -> set[str]:
    """By the attributes of either end of the change."""
    marks = (
        attributes.in_commit(repository, paths, span.start),
        attributes.at_end(repository, paths, span),
    )
    return {path for found in marks for path, mark in found.items() if mark.filter}


def _in_work_tree(tree: Tree, scope: str) -> list[tuple[Member, str | None]]:
    assert tree.repository
    listing = tree.repository.output
    ignored = listing("ls-files", "-zoi", "--exclude-standard", "--directory", "--", scope)
    tree.left_out |= dict.fromkeys(ignored.split("\0")[:-1], "ignored by git")
    rows = listing("ls-files", "-zcot", "--exclude-standard", "--", scope).split("\0")[:-1]
    paths = [row[2:] for row in rows]
    sparse = {row[2:] for row in rows if row.startswith("S ")}
    runs = [path.removesuffix("run.json") for path in paths if path.endswith("/run.json")]
    runs = [folder for folder in runs if is_run_folder(tree.top / folder)]
    tree.left_out |= dict.fromkeys(runs, "an earlier council run")
    is_real: Callable[[str], bool] = cache(lambda at: (tree.top / at).resolve() == tree.top / at)
    found, skipped = [], tuple(runs)
    for path in dict.fromkeys(paths):
        if not path.startswith(skipped) and is_real(path.rpartition("/")[0]):
            member, why = _on_disk(tree.top, path)
            if member.size >= 0 or path in sparse:
                found.append((member, why if member.size >= 0 else "not checked out"))
    return found


def _on_disk(top: Path, path: str) -> tuple[Member, str | None]:
    """A file that has been deleted gets a size below zero."""
    try:
        status = os.lstat(f"{top}/{path}")
    except OSError as error:
        is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
        return Member(path, -is_gone), error.strerror
    if stat.S_ISREG(status.st_mode):
        return Member(path, status.st_size), None
    if stat.S_ISDIR(status.st_mode):
        return Member(path.rstrip("/") + "/", 0), "another repository"
    return Member(path, 0), "a link" if stat.S_ISLNK(status.st_mode) else "not a regular file"


def _in_git(repository: Repository, span: Span, scope: str) -> list[tuple[Member, str | None]]:
    """The files of a commit, or of the index."""
    if span.head:
        versions = list(repository.files_in(span.head, scope).values())
    else:
        versions = [each for each in repository.index.values() if _is_under(each.path, scope)]
    blobs = "".join(f"{version.blob}\n" for version in versions)
    sizes = repository.output("cat-file", "--batch-check=%(objectsize)", given=blobs).splitlines()
    return [
        (
            Member(
                version.path + "/" * (version.mode == SUBMODULE),
                int(size) if size.isdigit() else 0,
                version.blob,
            ),
            _special(version),
        )
        for version, size in zip(versions, sizes, strict=True)
    ]


def _special(version: Version) -> str | None:
    return {LINK: "a link", SUBMODULE: "another repository"}.get(version.mode)
