"""Outlines a whole change in a bounded number of bytes: by file if they fit, else by folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from council.rules.change.pieces import Piece
from council.rules.text.printable import plural, some


def outline(pieces: Sequence[Piece], parts: Mapping[str, Sequence[int]], size: int) -> str:
    """`parts` gives, by path, the numbers of those that a file is in."""
    counted = [(piece.path, *_counts(piece)) for piece in pieces]
    lines: list[str] = []
    for depth in range(max((path.count("/") for path, *_ in counted), default=0) + 1, 0, -1):
        lines = _lines(counted, parts, depth, by_file=True)
        if _size(lines) > size:
            lines = _lines(counted, parts, depth, by_file=False)
        if _size(lines) <= size:
            return "\n".join(lines)
    shown = lines[: len(lines) * size // _size(lines)] if lines else []
    return "\n".join([*shown, f"… and {plural(len(lines) - len(shown), 'more folder')}"])


def _counts(piece: Piece) -> tuple[int, int]:
    text = piece.text
    if not piece.diff:
        return text.count("\n"), 0
    return text.count("\n+") - text.count("\n+++ "), text.count("\n-") - text.count("\n--- ")


def _lines(
    counted: list[tuple[str, int, int]],
    parts: Mapping[str, Sequence[int]],
    depth: int,
    by_file: bool,
) -> list[str]:
    groups = defaultdict(list)
    for row in sorted(counted):
        names = row[0].split("/")
        is_own = by_file and len(names) <= depth
        groups[row[0] if is_own else f"{'/'.join(names[:-1][:depth]) or '.'}/"].append(row)
    lines = []
    for name, rows in groups.items():
        paths, added, removed = zip(*rows, strict=True)
        numbers = sorted({number for path in paths for number in parts.get(path, ())})
        facts = [plural(len({*paths}), "file")] * name.endswith("/")
        facts += [f"+{sum(added)} -{sum(removed)}"]
        facts += [f"part {some(list(map(str, numbers)), 4)}"] * bool(numbers)
        lines.append(f"{name} ({'; '.join(facts)})")
    return lines


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)
