"""A git change as material: one diff, and the context that a diff cannot show."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from council.inputs import submodules
from council.inputs.commit_log import add_messages, note_stale_base
from council.inputs.decoding import Decoder, with_gits_lines
from council.inputs.files import MAX_DOCUMENT_BYTES, is_document, unreadable
from council.inputs.git import (
    ABSENT,
    LINK,
    PARTIAL_CLONE,
    SUBMODULE,
    Blobs,
    MissingObject,
    Repository,
    Span,
    Version,
)
from council.inputs.hunks import Pair, compare
from council.inputs.ignoring import is_lock_file, is_run_folder
from council.inputs.patches import ChangedFile, changed_file, is_notebook, patch_of
from council.inputs.reading import Cause, Reading, too_much
from council.inputs.sources import (
    MAX_TEXT_FILE_BYTES,
    GitChange,
    legible,
    name_of_change,
    too_large,
)
from council.inputs.texts import checked
from council.inputs.withheld import Withheld
from council.inputs.workflow_env import add_workflow_env, is_workflow
from council.schemas.errors import CouncilError

_MAX_COMPARED_CHARS = 256 * 2**20


def read_change(change: GitChange, reading: Reading) -> None:
    change = understood(change)
    repository, name = Repository(change.repo), name_of_change(change)
    since = len(reading.omissions)
    span = repository.span(change)
    if span.in_work_tree:
        submodules.name_edits(repository, reading)
    changed = list(_changed_files(repository, span, reading))
    if not changed and len(reading.omissions) == since:
        raise CouncilError("BAD_INPUT", f"There are no {name}.", _instead(change))
    if not changed:
        raise reading.nothing_in(f"the {name}", since)
    compared = zip(changed, compare([file.pair for file in changed]), strict=True)
    patches = {file.pair.path: patch_of(file, hunks, reading) for file, hunks in compared}
    sizes = {path: len(patch.encode()) for path, patch in patches.items()}
    if sum(sizes.values()) > reading.limit:
        raise too_much(f"The diff of the {name}", sizes, reading.limit)
    reading.add(checked(name, "".join(patches.values()), reading.limit))
    if change.base is not None:
        add_messages(repository, span, reading)
        note_stale_base(repository, span, change.base, reading)
    for pair in (file.pair for file in changed):
        if pair.new and is_workflow(pair.path):
            add_workflow_env(pair.path, pair.new, reading)


def understood(change: GitChange) -> GitChange:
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


def _changed_files(repository: Repository, span: Span, reading: Reading) -> Iterator[ChangedFile]:
    if not (entries := repository.entries(span)):
        return
    holds_run = cache(lambda folder: is_run_folder(repository.top / folder))
    withheld, sizes, total = Withheld(repository, span, entries), {}, 0
    with repository.blobs() as blobs:
        for entry in entries:
            path, name = PurePosixPath(entry.new.path), legible(entry.new.path)
            run = next(filter(holds_run, path.parents[:-1]), None) if entry.untracked else None
            if run:
                reading.omit(f"{legible(str(run))}/", Cause.SKIPPED, "an earlier council run")
            elif cause := reading.narrows_out(entry.new.path, entry.old.path):
                reading.omit(name, cause)
            elif name.endswith("/"):
                reading.omit(name, Cause.SKIPPED, "another repository")
            elif why := withheld.why(entry, blobs):
                if why[0] is not Cause.FILTERED or not withheld.is_untouched(entry):
                    reading.omit(name, *why)
            elif entry.conflicted:
                reading.omit(name, Cause.UNREADABLE, "has an unresolved conflict")
            elif is_lock_file(path):
                reading.omit(name, Cause.LOCK)
            else:
                try:
                    old = _text(entry.old, name, repository, blobs, reading.decoder)
                    new = _text(entry.new, name, repository, blobs, reading.decoder)
                    pair = Pair(name, old, new, withheld.base[entry.new.path].language)
                    file = changed_file(entry, pair, reading)
                except CouncilError as error:
                    reading.omit_refused(name, error)
                    continue
                except MissingObject as error:  # it may be any code, which no review may pass over
                    message = f"Cannot read {name}: {error}."
                    raise CouncilError("BAD_INPUT", message, PARTIAL_CLONE) from None
                if file:
                    sizes[name] = len(file.pair.old) + len(file.pair.new)
                    if (total := total + sizes[name]) > _MAX_COMPARED_CHARS:
                        raise too_much("The text of the changed files", sizes, _MAX_COMPARED_CHARS)
                    yield file


def _text(
    version: Version, name: str, repository: Repository, blobs: Blobs, decoder: Decoder
) -> str:
    if version.mode == ABSENT:
        return ""
    if version.mode == SUBMODULE:
        inner = None if version.blob else Repository.at(repository.top / version.path)
        commit = version.blob or (inner and inner.resolve("HEAD"))
        return f"Subproject commit {commit or '(none is checked out)'}\n"
    top, limit = repository.top, MAX_DOCUMENT_BYTES if is_notebook(name) else MAX_TEXT_FILE_BYTES
    if version.blob:
        data = blobs.read(version.blob, limit + 1)
    else:
        data = _on_disk(top / version.path, version.mode, name, limit + 1)
    if is_document(data):
        raise CouncilError("BAD_INPUT", f"{name} is a document or archive.", "Name it outright.")
    if len(data) > limit:
        raise too_large(name)
    return with_gits_lines(decoder.decode(data, name))


def _on_disk(path: Path, mode: str, name: str, limit: int) -> bytes:
    try:
        if mode == LINK and path.is_symlink():
            return os.fsencode(path.readlink())
        if not path.is_file():
            raise OSError("not a regular file")
        with path.open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise unreadable(name, error) from None
