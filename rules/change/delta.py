"""Works out what a change has gained or lost since an earlier state of it, from the two diffs.

The earlier edits are made again on today's base, as far as today's hunks show that, and the result
is compared with today's. So what a rebase or a merge brought in is on both sides, and no change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from operator import eq
from typing import NamedTuple

from council.rules.change.hunks import Hunk, hunks_of
from council.rules.change.pieces import Piece, by_path

_ANCHOR_LINES = 3
_CONTEXT_LINES = 10
_UNDONE_LINES = 60
_ALIKE = 0.5
"""The share of their lines that two files have in common, if one is the other renamed."""
_NEAR_LINES = 10
_SAME_SURROUNDINGS = 0.75
"""The share of the lines around it that an edit keeps, if it is the same one at another place."""
_MODE = re.compile(r"^(?:new (?:file )?mode (?!100644)|deleted file mode )\d+", re.MULTILINE)


@dataclass
class Delta:
    pieces: list[Piece] = field(default_factory=list)
    """The files that are new to the change, and patches from then to now of the others."""
    undone: dict[str, str] = field(default_factory=dict)
    """By path, the earlier edits that are gone: taken back, or merged into the base."""
    paths: dict[str, str] = field(default_factory=dict)
    """From the path that a file had then to the one that it has now."""

    @property
    def changed(self) -> list[str]:
        return list(dict.fromkeys([*(piece.path for piece in self.pieces), *self.undone]))


class _Edit(NamedTuple):
    line: int
    above: list[str]
    removed: list[str]
    added: list[str]
    below: list[str]
    around: list[str]

    @property
    def rows(self) -> list[str]:
        signed = (" ", self.above), ("-", self.removed), ("+", self.added), (" ", self.below)
        return [sign + line for sign, lines in signed for line in lines]


class _Bases:
    """The old sides of today's hunks, with an index, since each earlier edit is sought in all."""

    def __init__(self, hunks: list[Hunk]) -> None:
        self.lines = [hunk.old for hunk in hunks]
        self._places = defaultdict(list)
        self._by_number: dict[int, tuple[int, int]] = {}
        for index, base in enumerate(self.lines):
            for at, line in enumerate(base):
                self._places[line].append((index, at))
                self._by_number.setdefault(hunks[index].old_start + at, (index, at))

    def exactly_at(self, number: int, above: list[str], rest: list[str]) -> tuple[int, int] | None:
        if place := self._by_number.get(number):
            index, at = place
            if self.lines[index][max(at - len(above), 0) : at + len(rest)] == [*above, *rest]:
                return place
        return None

    def starts(self, wanted: list[str]) -> list[tuple[int, int]]:
        rarest = min(range(len(wanted)), key=lambda at: len(self._places[wanted[at]]))
        places = ((index, at - rarest) for index, at in self._places[wanted[rarest]])
        return [
            (index, at)
            for index, at in places
            if at >= 0 and self.lines[index][at : at + len(wanted)] == wanted
        ]


def delta_of(then: Sequence[Piece], now: Sequence[Piece], name: str) -> Delta:
    """`name` is that of the diff from then to now."""
    before, after = by_path(then), by_path(now)
    delta = Delta(paths=_followed(before, after))
    earlier = {new: before[old] for old, new in delta.paths.items()}
    for path, pieces in after.items():
        if path not in earlier or _pictures(pieces) != _pictures(earlier[path]):
            delta.pieces += pieces
        elif [piece.text for piece in pieces] != [piece.text for piece in earlier[path]] or (
            earlier[path][0].path != path
        ):
            hunks, undone = _compare(_hunks(earlier[path]), _hunks(pieces))
            if patch := _patch(earlier[path][-1], pieces[-1], hunks):
                delta.pieces.append(Piece(path, patch, name, earlier[path][0].path))
            delta.undone |= {path: _listed(undone)} if undone else {}
    for path in (path for path in before if path not in delta.paths):
        delta.undone[path] = _listed([e for hunk in _hunks(before[path]) for e in _edits(hunk)])
    return delta


def _pictures(pieces: Sequence[Piece]) -> list[str]:
    return [picture.hash for piece in pieces for picture in piece.pictures]


def _hunks(pieces: Sequence[Piece]) -> list[Hunk]:
    return [hunk for piece in pieces for hunk in hunks_of(piece)]


def _followed(before: dict[str, list[Piece]], after: dict[str, list[Piece]]) -> dict[str, str]:
    """By its path, else by its path in the base, else by its lines."""
    paths = {path: path for path in before if path in after}
    new = {path: pieces for path, pieces in after.items() if path not in paths}
    from_base = {pieces[0].old_path: path for path, pieces in new.items() if pieces[0].old_path}
    for path, pieces in before.items():
        found = from_base.get(path) or from_base.get(pieces[0].old_path or "")
        if path not in paths and found and new.pop(found, None):
            paths[path] = found
    gone = {path: _added(pieces) for path, pieces in before.items() if path not in paths}
    holders = defaultdict(list)
    lines = {path: _added(pieces) for path, pieces in new.items()} if gone else {}
    for path, added in lines.items():
        for line in added:
            holders[line].append(path)
    for path, had in gone.items():
        rarest = sorted(had & holders.keys(), key=lambda line: (len(holders[line]), line))[:5]
        shares = {
            other: len(had & lines[other]) / len(had | lines[other])
            for other in sorted({other for line in rarest for other in holders[line][:50]})
            if other in new
        }
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _ALIKE:
            paths[path] = best
            del new[best]
    return paths


def _added(pieces: Sequence[Piece]) -> set[str]:
    return {
        row for hunk in _hunks(pieces) for row in hunk.rows if row[0] == "+" and row[1:].strip()
    }


def _edits(hunk: Hunk) -> Iterator[_Edit]:
    old, at = hunk.old, 0
    for is_context, group in groupby(hunk.rows, lambda row: row[0] == " "):
        run = Hunk(0, 0, list(group))
        end = at + len(run.old)
        if not is_context:
            above, below = old[max(at - _ANCHOR_LINES, 0) : at], old[end : end + _ANCHOR_LINES]
            around = old[max(at - _CONTEXT_LINES, 0) : at] + old[end : end + _CONTEXT_LINES]
            yield _Edit(hunk.old_start + at, above, run.old, run.new, below, around)
        at = end


def _compare(then: list[Hunk], now: list[Hunk]) -> tuple[list[Hunk], list[_Edit]]:
    """The hunks from then to now, and the earlier edits that have no place in today's."""
    bases, unplaced = _Bases(now), []
    redone: list[list[tuple[int, _Edit]]] = [[] for _ in now]
    free, drift = (0, 0), 0
    for edit in (edit for hunk in then for edit in _edits(hunk)):
        expected = edit.line + drift
        if places := _places(edit, edit.removed, now, bases, expected, free):
            index, at = places[0]
            redone[index].append((at, edit))
            free = index, at + max(len(edit.removed), 1)
            drift = now[index].old_start + at - edit.line
        elif not (edit.added and _places(edit, edit.added, now, bases, expected)):  # in the base
            unplaced.append((expected, edit))
    hunks, grown = list[Hunk](), 0
    for hunk, base, edits in zip(now, bases.lines, redone, strict=True):
        earlier = list(base)
        for at, edit in reversed(edits):
            earlier[at : at + len(edit.removed)] = edit.added
        start = hunk.new_start - grown
        hunks += _between(earlier, hunk, start) if edits else [hunk._replace(old_start=start)]
        grown += len(hunk.new) - len(earlier)
    fresh = set(_additions(now, redone)) if unplaced else set()
    return hunks, [edit for line, edit in unplaced if not _is_shown(edit, line, fresh)]


def _additions(
    now: list[Hunk], redone: list[list[tuple[int, _Edit]]]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Where each edit that is new today stands, and what it adds."""
    for hunk, old in zip(now, redone, strict=True):
        taken = {hunk.old_start + at for at, _ in old}
        yield from ((new.line, tuple(new.added)) for new in _edits(hunk) if new.line not in taken)


def _is_shown(edit: _Edit, line: int, fresh: set[tuple[int, tuple[str, ...]]]) -> bool:
    """As after a conflict: a new edit nearby adds the same lines."""
    added, near = tuple(edit.added), range(line - _NEAR_LINES, line + _NEAR_LINES + 1)
    return bool(added) and any((at, added) in fresh for at in near)


def _places(
    edit: _Edit,
    lines: list[str],
    now: list[Hunk],
    bases: _Bases,
    expected: int,
    free: tuple[int, int] = (0, 0),
) -> list[tuple[int, int]]:
    """Where these lines stand between the edit's neighbours, or failing that beside some.
    The nearest to the `expected` line comes first."""
    if not (edit.above or lines or edit.below):  # it added a file
        empty = ((index, 0) for index, base in enumerate(bases.lines) if not base)
        return [place for place in empty if place >= free]
    # Most are where they are expected, which spares looking through a file of lookalikes.
    if (place := bases.exactly_at(expected, edit.above, [*lines, *edit.below])) and place >= free:
        return [place]

    def distance(place: tuple[int, int]) -> int:
        return abs(now[place[0]].old_start + place[1] - expected)

    def is_credible(place: tuple[int, int]) -> bool:
        """Far off, the same lines may be another function's."""
        if distance(place) <= _ANCHOR_LINES:
            return True
        index, at = place
        near = slice(max(at - 2 * _NEAR_LINES, 0), at + len(lines) + 2 * _NEAR_LINES)
        there = {*bases.lines[index][near]}
        return sum(line in there for line in edit.around) >= _SAME_SURROUNDINGS * len(edit.around)

    for above, below in (edit.above, edit.below), (edit.above, []), ([], edit.below), ([], []):
        wanted = [*above, *lines, *below]
        if (above, below) != (edit.above, edit.below) and not re.search(r"\w", "".join(wanted)):
            continue
        found = [(index, at + len(above)) for index, at in bases.starts(wanted)]
        if found and (above or below or len(found) == 1 or not (edit.above or edit.below)):
            return sorted((p for p in found if p >= free and is_credible(p)), key=distance)
    return []


def _between(earlier: list[str], hunk: Hunk, old_start: int) -> Iterator[Hunk]:
    # Without their common ends: in a long text, difflib matches no line that is frequent.
    head = _spare_lines(earlier, new := hunk.new)
    tail = _spare_lines(earlier[head:][::-1], new[head:][::-1])
    earlier, new = earlier[head : len(earlier) - tail], new[head : len(new) - tail]
    for group in SequenceMatcher(None, earlier, new).get_grouped_opcodes(_CONTEXT_LINES):
        rows = []
        for kind, a, b, c, d in group:
            rows += [(" " if kind == "equal" else "-") + line for line in earlier[a:b]]
            rows += [f"+{line}" for line in new[c:d] if kind != "equal"]
        yield Hunk(old_start + head + group[0][1], hunk.new_start + head + group[0][3], rows)


def _spare_lines(one: list[str], other: list[str]) -> int:
    """How many they start with alike, beyond what a hunk shows."""
    alike = takewhile(bool, map(eq, one, other))
    return max(sum(alike) - _CONTEXT_LINES, 0)


def _patch(then: Piece, now: Piece, hunks: list[Hunk]) -> str:
    was, is_ = (_MODE.findall(piece.text) if piece.diff else [] for piece in (then, now))
    facts = (is_ or ["new mode 100644"]) if was != is_ else []
    if then.path != now.path:
        facts += [f"rename from {then.path}", f"rename to {now.path}"]
    if hunks:
        facts += [f"--- a/{then.path}", f"+++ b/{now.path}"]
    header = "\n".join([f"diff --git a/{then.path} b/{now.path}", *facts, ""])
    return header + "".join(hunk.text for hunk in hunks) if facts else ""


def _listed(edits: list[_Edit]) -> str:
    rows = [row for edit in edits for row in (f"At line {edit.line}:", *edit.rows)]
    rest = [f"… and {len(rows) - _UNDONE_LINES:,} more lines"] * (len(rows) > _UNDONE_LINES)
    return "\n".join([*rows[:_UNDONE_LINES], *rest])
