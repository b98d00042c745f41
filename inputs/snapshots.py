"""Freezes the text of a repository, with its tokens redacted."""

import codecs
import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from council.inputs import trees
from council.inputs.decoding import Decoder, with_gits_lines
from council.inputs.files import is_document
from council.inputs.git import Blobs, top_of
from council.inputs.hunks import Pair, compare
from council.inputs.notebooks import parse_notebook
from council.inputs.patches import is_notebook
from council.inputs.sources import GitChange, legible
from council.inputs.trees import KEYS, NARROW_IT, Member, Tree
from council.rules.losses.reading_losses import snapshot_notes
from council.rules.repository.globs import Globs
from council.rules.secrets import plain_text, redact
from council.rules.secrets.credentials import is_plainly_clean
from council.rules.text.hashing import text_hash
from council.rules.text.printable import some
from council.schemas.base import TextHash
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_SNAPSHOT_BYTES, MAX_SNAPSHOT_FILE_BYTES
from council.schemas.losses import Loss
from council.schemas.repository import Snapshot, StoredFile

_SNIFFED_BYTES = 8000  # as git does
_BLOB_DIGITS = 20


@dataclass
class Taken:
    snapshot: Snapshot
    texts: dict[TextHash, str] = field(default_factory=dict)
    """Those that the earlier snapshot lacks."""
    notes: list[Loss] = field(default_factory=list)


class _LeftOut(Exception):
    pass


def take(
    folder: Path,
    change: GitChange | None,
    exclude: Sequence[str] = (),
    encoding: str | None = None,
    earlier: Snapshot | None = None,
    stored_text: Callable[[TextHash], str] = lambda _: "",
) -> Taken:
    """A file that `earlier` has is neither scanned nor stored again."""
    globs = Globs(exclude, anywhere=True)
    tree = (
        trees.of_repository(folder, change, globs)
        if top_of(folder)
        else trees.of_folder(folder, globs)
    )
    with ExitStack() as stack:
        blobs = stack.enter_context(tree.repository.blobs()) if tree.repository else None
        reader = _Reader(tree, blobs, Decoder(encoding), earlier)
        reader.check_size()
        files = {m.path: file for m in tree.files if (file := reader.read(m, tree.left_out))}
        before = {
            path: member and reader.read(member, {})
            for path, member in tree.before.items()
            if path not in tree.left_out
        }
    if not files:
        why = f" Left out: {redact(some(list(map(legible, tree.left_out))))}." * bool(tree.left_out)
        message = f"There is no text to read in {legible(str(folder))}.{why}"
        raise CouncilError("BAD_INPUT", message, "Name another folder with --repo FOLDER.")

    def text(file: StoredFile | None) -> str:
        if not file:
            return ""
        return reader.texts[file.text] if file.text in reader.texts else stored_text(file.text)

    moved = set(tree.renamed.values()) - files.keys()
    pairs = [
        Pair(path, text(before.get(tree.renamed.get(path, path))), text(files.get(path)))
        for path in before
        if path not in moved and (path in files or before[path])
    ]
    diffs = {
        pair.path: reader.keep(hunks)
        for pair, hunks in zip(pairs, compare(pairs) if pairs else [], strict=True)
    }
    names = _names({*files, *before, *tree.left_out})
    snapshot = Snapshot(
        files={names[path]: file for path, file in sorted(files.items())},
        before={names[path]: file for path, file in sorted(before.items())},
        diffs={names[path]: name for path, name in sorted(diffs.items())},
        left_out={names[path]: why for path, why in sorted(tree.left_out.items())},
        renamed={names[new]: names[old] for new, old in tree.renamed.items() if before.get(old)},
        folder=redact(legible(folder.relative_to(tree.top).as_posix()))
        if folder != tree.top
        else "",
        has_change=change is not None,
    )
    in_diff = [names[path] for path in sorted(tree.changed) if tree.left_out.get(path) == KEYS]
    unused = [g for g in exclude if not any(map(Globs([g], anywhere=True).match, tree.left_out))]
    return Taken(snapshot, reader.texts, list(snapshot_notes(snapshot, in_diff, unused)))


class _Reader:
    def __init__(
        self, tree: Tree, blobs: Blobs | None, decoder: Decoder, earlier: Snapshot | None
    ) -> None:
        self.texts: dict[TextHash, str] = {}
        self._tree, self._blobs, self._decoder = tree, blobs, decoder
        had = [*earlier.files.items(), *earlier.before.items()] if earlier else []
        self._known = {(file.blob, is_notebook(path)): file for path, file in had if file}

    def check_size(self) -> None:
        """Largest first, and by their first bytes alone, so that a refusal is quick."""
        files = self._tree.files
        text, rest = 0, sum(member.size for member in files)
        for member in sorted(files, key=lambda member: -member.size):
            if text + rest <= MAX_SNAPSHOT_BYTES:
                return
            rest -= member.size
            try:
                text += member.size * (not _is_binary(self._bytes(member, _SNIFFED_BYTES)))
            except _LeftOut:
                continue
            if text > MAX_SNAPSHOT_BYTES:
                limit = MAX_SNAPSHOT_BYTES / 2**30
                message = f"{legible(str(self._tree.top))} has over {limit:g} GB of text to read."
                raise CouncilError("BAD_INPUT", message, NARROW_IT)

    def read(self, member: Member, left_out: dict[str, str]) -> StoredFile | None:
        try:
            return self._stored(member)
        except _LeftOut as why:
            left_out[member.path] = str(why)
            return None

    def keep(self, text: str) -> TextHash:
        self.texts[name := text_hash(text)] = text
        return name

    def _stored(self, member: Member) -> StoredFile:
        is_cells = is_notebook(member.path)
        if member.blob and (known := self._known.get((member.blob[:_BLOB_DIGITS], is_cells))):
            return known
        data = self._bytes(member, MAX_SNAPSHOT_FILE_BYTES + 1)
        if len(data) > MAX_SNAPSHOT_FILE_BYTES:
            raise _LeftOut("over 1 MB")
        if _is_binary(data):
            raise _LeftOut("binary")
        blob = member.blob or hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
        key = blob[:_BLOB_DIGITS], is_cells
        if key not in self._known:
            try:
                text = with_gits_lines(self._decoder.decode(data, member.path))
            except CouncilError:
                raise _LeftOut("not readable as text") from None
            if is_cells and (notebook := parse_notebook(text)):
                text = notebook.in_place() or notebook.text
            clean = text if is_plainly_clean(text) else redact(text := plain_text(text))
            self._known[key] = StoredFile(self.keep(clean), key[0], clean != text)
        return self._known[key]

    def _bytes(self, member: Member, limit: int) -> bytes:
        try:
            if member.blob and self._blobs:
                return self._blobs.read(member.blob, limit)
            with open(f"{self._tree.top}/{member.path}", "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()[:limit] if member.size < limit else file.read(limit)
        except OSError as error:
            raise _LeftOut(error.strerror or "not in this clone") from None


def _is_binary(data: bytes) -> bool:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return is_document(data) or (b"\0" in data[:_SNIFFED_BYTES] and not is_wide)


def _names(paths: set[str]) -> dict[str, str]:
    """A path may hold a token too. One scan of them all shows whether any does."""
    names = {
        path: path if path.isascii() and path.isprintable() else legible(path) for path in paths
    }
    listed = "\n".join(names.values())
    return names if redact(listed) == listed else {p: redact(name) for p, name in names.items()}
