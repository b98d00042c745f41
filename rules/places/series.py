"""Follows a line through the later commits of a series, such as `git log -p` gives."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from council.rules.places.diff_headers import unquote
from council.rules.places.diffs import Line
from council.rules.places.material_lines import OLD_NUMBER, MaterialLines, Section


class _Rename(NamedTuple):
    at: int
    old: str
    new: str


class Series:
    def __init__(self, material: MaterialLines) -> None:
        self._lines = material.lines
        self._next: dict[Section, Section] = {}
        self._renames = list(_renames(material))
        mailed = any(
            rows[0] and rows[0].text.startswith("From ") for rows in material.diffs.values()
        )
        balance = 0
        for sections in _histories(material, self._renames):
            pairs = list(pairwise(section for section in sections if section.patch))
            forward = {one: other for one, other in pairs if _leads_to(one, other)}
            backward = {other: one for one, other in pairs if _leads_to(other, one)}
            # A commit and its revert lead to each other. Only mails come oldest first.
            self._next |= forward if (len(forward), mailed) > (len(backward), False) else backward
            balance += len(forward) - len(backward)
        self._direction = 1 if (balance, mailed) > (0, False) else -1

    def is_superseded(self, section: Section) -> bool:
        return section in self._next

    def final_lines(self, sections: Iterable[Section]) -> dict[int, Line]:
        last = (s.lines for s in sections if not (s.is_frame or self.is_superseded(s)))
        lines = (line for at in last for line in self._lines[at.start : at.stop])
        return {line.number: line for line in lines if line.side != "-"}

    def final_number(self, section: Section, number: int) -> int:
        """Its number after the last commit, or 0 if one removes it."""
        while number and section in self._next:
            section = self._next[section]
            start, stop = section.lines.start, section.lines.stop
            if (after := bisect_right(self._lines, number, start, stop, key=OLD_NUMBER)) > start:
                line = self._lines[after - 1]
                gone = line.side == "-" and line.number == number
                shift = line.new_number - line.old_number + (line.side == "+") - (line.side == "-")
                number = 0 if gone else number + shift
        return number

    def final_file(self, section: Section) -> str:
        """Its file's name after the last commit."""
        while section in self._next:
            section = self._next[section]
        name = section.file
        for rename in self._renames[:: self._direction] if section.patch else ():
            if rename.old == name and (rename.at - section.lines.start) * self._direction > 0:
                name = rename.new
        return name


def _renames(material: MaterialLines) -> Iterator[_Rename]:
    """From the headers, since a file that is only renamed has no hunk."""
    for section in material.sections:
        for at, after in pairwise(section.lines if section.is_frame else ()):
            old, new = material.lines[at].text, material.lines[after].text
            if old.startswith("rename from ") and new.startswith("rename to "):
                yield _Rename(at, *(unquote(text.split(" ", 2)[2]) for text in (old, new)))


def _histories(material: MaterialLines, renames: list[_Rename]) -> Iterable[list[Section]]:
    """The sections of each file, under all its names."""
    histories = dict(material.of_file)
    now_under: dict[str, str] = {}
    for _, *names in renames:
        for n, name in enumerate(names):
            while name in now_under:
                names[n] = name = now_under[name]
        if (old := names[0]) != (new := names[1]):
            now_under[old] = new
            both = [*histories.pop(old, []), *histories.get(new, [])]
            histories[new] = sorted(both, key=lambda section: section.lines.start)
    return histories.values()


def _leads_to(one: Section, other: Section) -> bool:
    after, before = one.patch and one.patch.new_blob, other.patch and other.patch.old_blob
    return bool(after and before and (after.startswith(before) or before.startswith(after)))
