"""Follows an earlier round's finding to where its code stands now."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from council.rules.change.delta import Delta
from council.rules.places.quotes import squeeze
from council.rules.review.fixes import placed, usable_fix
from council.rules.review.parts import WholeMaterial
from council.schemas.tally import Fix, Grounding, RaisedFinding

_MOST_FILES_SEARCHED = 50


class Followed(NamedTuple):
    place: Grounding | None
    fix: Fix | None
    has_changed: bool
    """Its own lines are not what they were. To have moved is no change."""


class Follower:
    def __init__(self, then: WholeMaterial, now: WholeMaterial, delta: Delta) -> None:
        self._then, self._now, self._delta = then, now, delta
        self._changed = set(delta.changed)
        self._lines = lru_cache(64)(WholeMaterial.lines_of)
        self._grounder = lru_cache(8)(now.grounder)
        self._numbers = lru_cache(32)(self._numbers_of)

    def follow(self, finding: RaisedFinding) -> Followed:
        place, fix = finding.grounding, finding.fix
        if not (place and place.file):
            return Followed(place, fix, False)
        file = place.final_file or place.file
        path = self._delta.paths.get(file, file)
        if path not in self._now.pieces and path not in self._changed:
            return Followed(place, fix, False)  # it lies outside the change
        if place.outside or place.side == "old" or not place.line or place.final_line == 0:
            return self._by_quote(finding, place, path)
        first = place.final_line or place.line
        numbers = range(first, first + (place.end_line or place.line) - place.line + 1)
        then, now = self._lines(self._then, file), self._lines(self._now, path)
        text, line = [then.get(n, "") for n in numbers], self._numbers(file, path).get(first)
        if line and [now.get(line + n, "") for n in range(len(text))] == text:
            return self._at(finding, path, line, len(text))
        if path not in self._changed:  # its hunk only shows less around the edits than it did
            return Followed(place.model_copy(update={"file": path, "final_file": None}), fix, False)
        searched = (path, *sorted(self._changed - {path})[:_MOST_FILES_SEARCHED])
        moved = self._grounder(searched).ground("\n".join(text), f"{path}:{line or first}")
        if moved.found and moved.file and moved.line and not moved.side:
            there = self._lines(self._now, moved.file)
            was_there = squeeze("".join(self._lines(self._then, moved.file).values()))
            lines = [there.get(moved.line + n, "").rstrip() for n in range(len(text))]
            copies = was_there.count(squeeze("".join(text))) - (moved.file == file)
            if lines == [line.rstrip() for line in text] and copies <= 0:
                return self._at(finding, moved.file, moved.line, len(text))
        quoted = self._grounder((path,)).ground(finding.quote or "", f"{path}:{line or first}")
        if quoted.found and not quoted.side and abs((quoted.line or 0) - (line or 0)) <= len(text):
            return Followed(quoted, None, True)
        return Followed(Grounding(found=False, file=path, line=line, end_line=line), None, True)

    def _at(self, finding: RaisedFinding, path: str, line: int, height: int) -> Followed:
        assert finding.grounding
        found, lines = finding.grounding.found, self._lines(self._now, path)
        place = Grounding(found=found, file=path, line=line, end_line=line + height - 1)
        fix = usable_fix(finding)
        fits = fix and fix.before == [lines.get(line + n) for n in range(height)]
        return Followed(place, placed(fix, path, line, lines) if fix and fits else None, False)

    def _by_quote(self, finding: RaisedFinding, place: Grounding, path: str) -> Followed:
        kept = place.model_copy(update={"file": path})
        if not (finding.quote and place.found):
            return Followed(kept, None, path not in self._now.pieces)
        where = f"{path}:{place.line or 1}" + " (old)" * bool(place.side)
        now = self._grounder((path,)).ground(finding.quote, where)
        if now.found and now.side == place.side:
            return Followed(now, finding.fix, False)
        if not now.found and (
            place.outside
            or path not in self._changed
            # One that a push removed was placed in that round's own diff, and in no whole change.
            or not self._then.grounder([place.file or path]).ground(finding.quote, where).found
        ):
            return Followed(kept, finding.fix, False)
        return Followed(Grounding(found=False, file=path), None, True)

    def _numbers_of(self, file: str, path: str) -> dict[int, int]:
        """From a line's number then to its number now, or to that of what stands in its place."""
        then, now = self._lines(self._then, file), self._lines(self._now, path)
        old, new, numbers = list(then), list(now), dict[int, int]()
        blocks = SequenceMatcher(None, list(then.values()), list(now.values())).get_opcodes()
        for _, a, b, c, d in blocks if new else ():
            last = min(max(c, d - 1), len(new) - 1)
            numbers |= {old[at]: new[min(c + at - a, last)] for at in range(a, b)}
        return numbers
