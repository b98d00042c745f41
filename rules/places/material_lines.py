"""All the lines of the material in one list, to be found by file, by number or by their words."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import accumulate, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from council.rules.places.diff_headers import Patch
from council.rules.places.diffs import Line, rows_of
from council.rules.places.locations import Span
from council.rules.places.quotes import Form, squeeze, without_signs
from council.rules.places.text_index import TextIndex
from council.schemas.requests import ASIDE, Material

NEW_NUMBER, OLD_NUMBER = attrgetter("new_number"), attrgetter("old_number")
_MOST_MATCHES = 200


class Section(NamedTuple):
    """Lines that follow on from each other: a plain file, a patch, or the text between patches."""

    file: str
    lines: range
    patch: Patch | None
    is_frame: bool
    """It only tells of the change, as a diff's header, a commit's message or an aside does."""


class Match(NamedTuple):
    """Its first and last line, by their index."""

    first: int
    last: int
    whole: bool


class MaterialLines:
    def __init__(self, material: Material) -> None:
        self.lines: list[Line] = []
        self.sections: list[Section] = []
        self.diffs: dict[str, list[Line | None]] = {}
        """The rows of each text that holds a diff."""
        for file in material.files:
            self._add_file(file.name, file.text)
        self.of_file: dict[str, list[Section]] = defaultdict(list)
        for section in self.sections:
            self.of_file[section.file].append(section)
        self.signs = "".join([line.side or " " for line in self.lines])
        self._starts = [section.lines.start for section in self.sections]
        self.view = cache(self._view)

    def _add_file(self, name: str, text: str) -> None:
        rows = list(rows_of(name, text.removesuffix("\n")))
        is_diff = None in rows
        if is_diff:
            self.diffs[name] = rows
        for patch, group in groupby(filter(None, rows), lambda x: x.hunk and x.hunk.patch):
            lines = list(group)
            self._add(lines, patch, is_frame=name.startswith(ASIDE) or (is_diff and not patch))
            if patch:  # a hunk's header can be quoted too, though it is on no line
                hunks = dict.fromkeys(line.hunk for line in lines)
                self._add([Line(patch.path, 0, h.header) for h in hunks if h], None, is_frame=True)

    def _add(self, lines: list[Line], patch: Patch | None, *, is_frame: bool) -> None:
        indexes = range(len(self.lines), len(self.lines) + len(lines))
        self.sections.append(Section(lines[0].file, indexes, patch, is_frame))
        self.lines += lines

    def section_at(self, index: int) -> Section:
        return self.sections[bisect_right(self._starts, index) - 1]

    def numbered(self, section: Section, span: Span, *, old: bool) -> range:
        """Its lines that have these numbers on one side, and the other side's among them."""
        key = OLD_NUMBER if old else NEW_NUMBER
        start, stop = section.lines.start, section.lines.stop
        start = bisect_left(self.lines, span.first, start, stop, key=key)
        return range(start, bisect_right(self.lines, span.last, start, stop, key=key))

    def _view(self, form: Form) -> "View":
        lines, signs = self.lines, self.signs
        if form == "new":
            kept = [at for at, sign in enumerate(signs) if sign != "-"]
        elif form == "bare":
            return View(self, list(range(len(lines))), [without_signs(x.text) for x in lines])
        elif form == "signed":
            kept = [at for section in self.sections if section.patch for at in section.lines]
            return View(self, kept, [lines[at].text for at in kept])
        else:
            cut = (s.lines for s in self.sections if "-" in signs[s.lines.start : s.lines.stop])
            kept = [at for indexes in cut for at in indexes if signs[at] != "+"]
        return View(self, kept, [lines[at].content for at in kept])


class View:
    """Some of the lines, squeezed and run together."""

    def __init__(self, material: MaterialLines, indexes: list[int], texts: list[str]) -> None:
        pieces = list(map(squeeze, texts))
        self._material, self._indexes = material, indexes
        self._offsets = [0, *accumulate(map(len, pieces))]
        self._text = TextIndex("".join(pieces))

    def matches(self, fragments: tuple[str, ...], within: range) -> tuple[list[Match], bool]:
        """Those that start within these lines, and whether that is all of them. Of too many, it
        gives the first, and the first that are a whole line."""
        found = list(islice(self._scan(fragments, within), _MOST_MATCHES))
        if len(found) < _MOST_MATCHES:
            return found, True
        return found + list(self._whole_lines("".join(fragments), within)), False

    def _scan(self, fragments: tuple[str, ...], within: range) -> Iterator[Match]:
        offsets, at, stop = self._offsets, self._offset(within.start), self._offset(within.stop)
        while at < stop and (at := self._text.find(fragments[0], at, stop)) >= 0:
            first, end = bisect_right(offsets, at) - 1, at + len(fragments[0])
            limit = self._offset(self._material.section_at(self._indexes[first]).lines.stop)
            for fragment in fragments[1:]:
                found = self._text.find(fragment, end, limit) if end < limit else -1
                end = found + len(fragment) if found >= 0 else limit + 1
            if end > limit:  # nor would a later start fit into this section
                at = limit
                continue
            last = bisect_left(offsets, end) - 1
            whole = at == offsets[first] and end == offsets[last + 1]
            yield Match(self._indexes[first], self._indexes[last], whole)
            at = offsets[first + 1]

    def _whole_lines(self, text: str, within: range) -> Iterator[Match]:
        for sign in "+- ":
            indexes = self._by_text.get((text, sign), [])
            at = bisect_left(indexes, within.start)
            yield from (Match(n, n, True) for n in indexes[at : at + 1] if n in within)

    @cached_property
    def _by_text(self) -> dict[tuple[str, str], list[int]]:
        found = defaultdict(list)
        for index, start, end in zip(self._indexes, self._offsets, self._offsets[1:], strict=False):
            found[self._text.text[start:end], self._material.signs[index]].append(index)
        return found

    def _offset(self, index: int) -> int:
        return self._offsets[bisect_left(self._indexes, index)]
