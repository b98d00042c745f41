"""A git change as material: one diff, and the context that a diff cannot show."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from council.clients.inputs.files import is_document, unreadable
from council.clients.inputs.git import ABSENT, LINK, SUBMODULE, Blobs, Entry, Repository, Version
from council.clients.inputs.hunks import Pair, compare
from council.clients.inputs.ignoring import is_lock_file, is_run_folder
from council.clients.inputs.reading import Cause, Reading
from council.clients.inputs.sources import (
    MAX_TEXT_FILE_BYTES,
    GitChange,
    legible,
    name_of_change,
    too_large,
)
from council.clients.inputs.texts import checked
from council.clients.inputs.workflow_env import add_workflow_env, is_workflow
from council.rules.decoding import decode_text
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES

_MAX_COMPARED_CHARS = 256 * 2**20


def read_change(change: GitChange, reading: Reading) -> None:
    change = _understood(change)
    repository, name, since = Repository(change.repo), name_of_change(change), reading.omitted
    entries = repository.entries(change)
    if not entries:
        raise CouncilError("BAD_INPUT", f"There are no {name}.", _instead(change))
    changed = list(_texts(repository, entries, reading))
    if not changed:
        raise reading.nothing_in(f"the {name}", since)
    hunks = compare([pair for _, pair in changed])
    patches = [_patch(entry, body) for (entry, _), body in zip(changed, hunks, strict=True)]
    if sum(len(patch.encode()) for patch in patches) > MAX_MATERIAL_BYTES:
        raise too_large(f"The diff of the {name}")
    reading.add(checked(name, "".join(patches)))
    for _, pair in changed:
        if pair.new and is_workflow(pair.path):
            add_workflow_env(pair.path, pair.new, reading)


def _understood(change: GitChange) -> GitChange:
    if change.base and change.head is None and ".." in change.base:
        base, _, head = change.base.replace("...", "..").partition("..")
        change = replace(change, base=base or "HEAD", head=head or "HEAD")
    if change.head is not None and (change.staged or change.base is None):
        raise CouncilError(
            "BAD_ARGS",
            "A change that ends at a commit needs a base, and cannot be staged.",
            "Give two commits, as in `--diff main...topic`, without --staged.",
        )
    return change


def _instead(change: GitChange) -> str:
    if change.staged:
        return "Stage some with `git add`, or use --diff."
    return "Name an earlier base, as in `--diff main` or `--diff HEAD~1`."


def _texts(
    repository: Repository, entries: list[Entry], reading: Reading
) -> Iterator[tuple[Entry, Pair]]:
    holds_run = cache(lambda folder: is_run_folder(repository.top / folder))
    total = 0
    with repository.blobs() as blobs:
        for entry in entries:
            path, name = PurePosixPath(entry.new.path), legible(entry.new.path)
            run = next(filter(holds_run, path.parents[:-1]), None) if entry.untracked else None
            if run:
                reading.omit(f"{legible(str(run))}/", Cause.SKIPPED, "an earlier council run")
            elif name.endswith("/"):
                reading.omit(name, Cause.SKIPPED, "another repository")
            elif entry.conflicted:
                reading.omit(name, Cause.UNREADABLE, "has an unresolved conflict")
            elif is_lock_file(path):
                reading.omit(name, Cause.LOCK)
            else:
                try:
                    old = _text(entry.old, name, repository.top, blobs)
                    new = _text(entry.new, name, repository.top, blobs)
                except CouncilError as error:
                    reading.omit_refused(name, error)
                    continue
                if (total := total + len(old) + len(new)) > _MAX_COMPARED_CHARS:
                    raise too_large("The text of the changed files", _MAX_COMPARED_CHARS)
                yield entry, Pair(name, old, new)


def _text(version: Version, name: str, top: Path, blobs: Blobs) -> str:
    if version.mode == ABSENT:
        return ""
    if version.mode == SUBMODULE:
        return f"Subproject commit {version.blob or '(another one, not yet staged)'}\n"
    try:
        if version.blob:
            data = blobs.read(version.blob, MAX_TEXT_FILE_BYTES + 1)
        elif version.mode == LINK and (top / version.path).is_symlink():
            data = os.fsencode((top / version.path).readlink())
        elif (top / version.path).is_file():
            with (top / version.path).open("rb") as file:
                data = file.read(MAX_TEXT_FILE_BYTES + 1)
        else:
            raise OSError("not a regular file")
    except OSError as error:
        raise unreadable(name, error) from None
    if is_document(data):
        raise CouncilError("BAD_INPUT", f"{name} is a document or archive.", "Name it outright.")
    if len(data) > MAX_TEXT_FILE_BYTES:
        raise too_large(name)
    text = decode_text(data, name)
    if len(text.encode()) > MAX_MATERIAL_BYTES:
        raise too_large(name)
    return text


def _patch(entry: Entry, hunks: str) -> str:
    old, new = entry.old, entry.new
    before, after = f"a/{legible(old.path)}", f"b/{legible(new.path)}"
    lines = [f"diff --git {before} {after}"]
    if old.mode == ABSENT:
        lines.append(f"new file mode {new.mode}")
        before = "/dev/null"
    elif new.mode == ABSENT:
        lines.append(f"deleted file mode {old.mode}")
        after = "/dev/null"
    elif old.mode != new.mode:
        lines += [f"old mode {old.mode}", f"new mode {new.mode}"]
    if old.path != new.path:
        lines += [f"rename from {legible(old.path)}", f"rename to {legible(new.path)}"]
    if hunks:
        lines += [f"--- {before}", f"+++ {after}"]
    elif len(lines) == 1:
        lines.append("The text is the same: only its line ends, encoding or tracking changed.")
    return "\n".join([*lines, hunks])
