"""Takes the patches that the globs leave out from a saved diff. Any other file stays whole."""

import re

from council.inputs.reading import Cause, Reading
from council.rules.change.pieces import patches_of
from council.schemas.requests import File

# After a summary or a log line of any form. A document that quotes a patch has a fence first.
_FENCE_OR_PATCH = re.compile(r"(?m)^(?:```|~~~|(diff --git ))")
_HEADER = re.compile(r"(?m)^diff --git ")


def narrowed(file: File, reading: Reading, *, in_folder: bool = False) -> File | None:
    """None if nothing is left. In a folder, --include has already chosen among the files."""
    if not reading.is_narrowed:
        return file
    first = None if in_folder else _FENCE_OR_PATCH.search(file.text)
    patches = patches_of(file, is_diff=bool(first and first[1]))
    kept, texts = 0, []
    for patch in patches:
        cause = reading.narrows_out(patch.path, patch.old_path or patch.path)
        if cause is Cause.EXCLUDED or (cause and not in_folder):
            reading.omit(patch.path, cause)
            header = _HEADER.search(patch.text)
            texts.append(patch.text[: header.start()] if header else "")  # a commit's message
        else:
            kept += 1
            texts.append(patch.text)
    if kept == len(patches):
        return file
    return File(name=file.name, text="".join(texts)) if kept else None
