"""One file of a change as its patch, less the parts of it that are not text to review."""

from typing import NamedTuple

from council.inputs.git import ABSENT, SUBMODULE, Entry
from council.inputs.hunks import Pair
from council.inputs.notebook_diffs import renumber
from council.inputs.notebooks import Notebook, parse_notebook
from council.inputs.pictures import (
    count_picture_data,
    count_pictures,
    may_hold_pictures,
    without_picture_data,
)
from council.inputs.reading import Cause, Reading
from council.inputs.sources import CELLS, legible, too_large
from council.rules.secrets.escapes import ESCAPE
from council.rules.text.printable import plural
from council.schemas.limits import MAX_MATERIAL_BYTES


class ChangedFile(NamedTuple):
    entry: Entry
    pair: Pair
    notebooks: tuple[Notebook, Notebook] | None = None


def is_notebook(name: str) -> bool:
    """By its name too, or any JSON file could pass for one and hide its content."""
    return name.lower().endswith(".ipynb")


def changed_file(entry: Entry, pair: Pair, reading: Reading) -> ChangedFile | None:
    """None if nothing in it is left to show."""
    notebooks = None
    if is_notebook(pair.path):
        old, new = (parse_notebook(x) if x else Notebook([], []) for x in (pair.old, pair.new))
        if old and new:
            in_place = entry.old.path == entry.new.path and entry.old.mode == entry.new.mode
            if old.lines == new.lines and pair.old != pair.new and in_place:
                reading.omit(pair.path, Cause.PART, "only its outputs or metadata changed")
                return None
            notebooks, pair = (old, new), pair._replace(old=old.text, new=new.text)
    if max(len(pair.old.encode()), len(pair.new.encode())) > MAX_MATERIAL_BYTES:
        raise too_large(pair.path)
    return ChangedFile(entry, pair, notebooks)


def patch_of(file: ChangedFile, hunks: str, reading: Reading) -> str:
    (entry, pair, notebooks), missing, suffix = file, [], ""
    if notebooks:
        old, new = (notebook.rows for notebook in notebooks)
        if old is None or new is None:
            suffix = CELLS
        else:
            hunks = renumber(hunks, old, new)
        missing += notebooks[1].missing
    elif may_hold_pictures(pair.path):
        added = count_pictures(pair.new, pair.path) - count_pictures(pair.old, pair.path)
        pictures = max(count_picture_data(hunks), added)
        missing += [plural(pictures, "picture")] if pictures else []
        hunks = without_picture_data(hunks)
    # Here they are the file's content, and not a terminal's colouring of it.
    missing += [plural(count, "terminal escape")] if (count := len(ESCAPE.findall(hunks))) else []
    if missing:
        reading.omit(pair.path, Cause.PART, ", ".join(missing))
    if entry.new.mode == SUBMODULE:
        reading.omit(f"{pair.path}/", Cause.SUBMODULE, "only the commit that it is at is shown")
    return _with_header(entry, hunks, suffix)


def _with_header(entry: Entry, hunks: str, suffix: str) -> str:
    old, new = entry.old, entry.new
    before, after = f"a/{legible(old.path)}{suffix}", f"b/{legible(new.path)}{suffix}"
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
