"""Takes the patches that the globs leave out from a saved diff, or from a text that holds some."""

import re
from itertools import dropwhile

from council.inputs.reading import Cause, Reading
from council.rules.change.pieces import HEADER_ROW, patches_of
from council.rules.places.diffs import rows_of
from council.schemas.requests import File

_GIT_HEADER = re.compile(r"(?m)^diff --git ")
_HEADER = re.compile(r"(?m)^(?:diff -|--- .*\n\+\+\+ )")
_FENCE = re.compile(r"(?m)^(?:```|~~~)")


def narrowed(file: File, reading: Reading, *, in_folder: bool = False) -> File | None:
    """None if nothing is left. --include narrows only a saved diff that is named outright."""
    if not (reading.is_narrowed and (patches := patches_of(file, is_diff=_has_patch(file.text)))):
        return file
    is_diff = bool(patches_of(file)) or not _after(patches[-1].text)
    kept, texts = 0, []
    for patch in patches:
        cause = reading.narrows_out(patch.path, patch.old_path or patch.path)
        if cause is Cause.EXCLUDED or (cause and is_diff and not in_folder):
            reading.omit(patch.path, cause)
            texts += [_before(patch.text), "" if is_diff else _after(patch.text)]
        else:
            kept += 1
            texts.append(patch.text)
    if kept == len(patches):
        return file
    return File(name=file.name, text="".join(texts)) if kept or not is_diff else None


def _has_patch(text: str) -> bool:
    """Not a document that shows one in a code fence."""
    header = _GIT_HEADER.search(text)
    return bool(header and len(_FENCE.findall(text, 0, header.start())) % 2 == 0)


def _before(patch: str) -> str:
    """Such as a commit's message."""
    return patch[: header.start()] if (header := _HEADER.search(patch)) else ""


def _after(patch: str) -> str:
    """What follows its last hunk, and any rows that the hunk's header did not count."""
    patch = patch.removeprefix(_before(patch))
    in_hunks = (at for at, line in enumerate(rows_of("", patch)) if not line or line.hunk)
    rest = patch.split("\n")[max(in_hunks, default=0) + 1 :]
    return "\n".join(dropwhile(lambda row: row[:1] in "+- " or HEADER_ROW.match(row), rest))
