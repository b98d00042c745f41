"""Following a line through the later commits of a series, such as `git log -p` gives."""

from bisect import bisect_right
from itertools import pairwise

from council.rules.material_lines import OLD_NUMBER, MaterialLines, Section


class Series:
    def __init__(self, material: MaterialLines) -> None:
        self._lines = material.lines
        self._next: dict[Section, Section] = {}
        mailed = any(
            rows[0] and rows[0].text.startswith("From ") for rows in material.diffs.values()
        )
        for sections in material.of_file.values():
            pairs = list(pairwise(section for section in sections if section.patch))
            forward = {one: other for one, other in pairs if _leads_to(one, other)}
            backward = {other: one for one, other in pairs if _leads_to(other, one)}
            # A commit and its revert lead to each other. Only mails come oldest first.
            self._next |= forward if (len(forward), mailed) > (len(backward), False) else backward

    def is_superseded(self, section: Section) -> bool:
        return section in self._next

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


def _leads_to(one: Section, other: Section) -> bool:
    after, before = one.patch and one.patch.new_blob, other.patch and other.patch.old_blob
    return bool(after and before and (after.startswith(before) or before.startswith(after)))
