"""A change to a notebook, as a change to its cells at the lines that they have in the file."""

from dataclasses import dataclass, field

from council.inputs.hunks import HUNK


@dataclass
class _Hunk:
    lines: list[str] = field(default_factory=list)
    old: list[int] = field(default_factory=list)
    new: list[int] = field(default_factory=list)


def renumber(hunks: str, old_rows: list[int], new_rows: list[int]) -> str:
    """A hunk is split wherever the file has lines between its own, as from cell to cell."""
    parts: list[_Hunk] = []
    old = new = 0
    for line in hunks.split("\n")[:-1]:
        if header := HUNK.match(line):
            old, new = (max(int(header[side]) - 1, 0) for side in ("old", "new"))
            parts.append(_Hunk())
            continue
        was, now = old_rows[old : old + (line[0] != "+")], new_rows[new : new + (line[0] != "-")]
        old, new = old + len(was), new + len(now)
        sides = ((parts[-1].old, was), (parts[-1].new, now))
        if any(before and row and before[-1] + 1 != row[0] for before, row in sides):
            parts.append(_Hunk())
        parts[-1].lines.append(line)
        parts[-1].old += was
        parts[-1].new += now
    text, old, new = [], 0, 0
    for part in parts:
        old_start, new_start = (part.old or [old])[0], (part.new or [new])[0]
        text += [f"@@ -{old_start},{len(part.old)} +{new_start},{len(part.new)} @@", *part.lines]
        old, new = (part.old or [old])[-1], (part.new or [new])[-1]
    return "".join(f"{line}\n" for line in text)
