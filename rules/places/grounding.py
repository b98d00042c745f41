"""Finds a place in the material from a quote and a location together, with no model call."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from council.rules.places.diffs import Line
from council.rules.places.locations import Lines, Location, LocationReader, Mention, Span
from council.rules.places.material_lines import Match, MaterialLines, Section
from council.rules.places.outline import Outline, Part
from council.rules.places.quotes import QuoteReading, readings
from council.rules.places.series import Series
from council.schemas.requests import Material
from council.schemas.tally import Grounding

_FAR = 20
"""Further from the given line than this, one match is as good as another."""
# What counts against a match that misses the given line, as so many lines further off.
_OFF_BY_FIT = (0, 3, _FAR)
_OFF_BY_SIDE = (0, 1.5, 8, 10)
_OFF_BY_FILE = 4
_MOST_PARTS = 50
_MOST_SECTIONS = 200
_LONG_LINE = 2000


class Hit(NamedTuple):
    match: Match
    section: Section
    span: Span
    sign: str
    """`+` if it holds an added line; else `-` if it holds a removed one."""
    fit: int
    """0 for whole lines, 1 for whole words, 2 for less."""
    signs: str
    """Those that were taken off the quote."""


@dataclass(frozen=True)
class Clues:
    """What a location says, in the terms of this material."""

    files: dict[str, int]
    lines: dict[str, list[Lines]]
    """By file, and under the empty name those that belong to none."""
    parts: list[list[Part]]
    removed: bool


class Grounder:
    def __init__(self, material: Material) -> None:
        self._material = lines = MaterialLines(material)
        renamed = [(s.patch.old_path, s.file) for s in lines.sections if s.patch]
        self._reader = LocationReader([*((file, file) for file in lines.of_file), *renamed])
        self._series = Series(lines)
        self._known: dict[tuple[str, str], Grounding] = {}

    def ground(self, quote: str, location: str = "") -> Grounding:
        """Where the quote stands that fits the location best. If it stands nowhere, the place
        that the location names, provided that the material has it."""
        if (quote, location) not in self._known:
            said = self._reader.read(location)
            mentions = [m for mention in said.mentions for m in self._in_changed_files(mention)]
            hit = self._find(quote, mentions, said) if quote.strip() else None
            place = hit and self._place(hit.section, hit.span, old=hit.sign == "-", found=True)
            self._known[quote, location] = place or self._locate(mentions, said)
        return self._known[quote, location]

    def lines_of(self, file: str) -> dict[int, Line]:
        """By number, those that the material shows of a file as it ends up."""
        return self._series.final_lines(self._material.of_file.get(file, ()))

    def _in_changed_files(self, mention: Mention) -> Iterator[Mention]:
        """`change.diff:57` means whichever line that row of the diff shows."""
        for rows in filter(None, map(self._material.diffs.get, mention.files)):
            for first, last in (lines.new for lines in mention.lines):
                if line := next((x for x in rows[first - 1 : last][:_FAR] if x and x.hunk), None):
                    new, old = (
                        Span(n, n + last - first) for n in (line.new_number, line.old_number)
                    )
                    yield Mention({line.file: 0}, [Lines(new, old)], mention.doubtful)
        yield mention

    def _find(self, quote: str, mentions: list[Mention], said: Location) -> Hit | None:
        """Looks near the given lines, in the named parts, in the named files, then anywhere."""
        clues, rounds = self._clues(mentions, said), readings(quote)
        named = [s for file in clues.files for s in self._material.of_file[file]]
        height = quote.count("\n")
        near = self._near(named, clues, height)
        if (hit := self._best(rounds, near, clues)[0]) and self._off(hit, clues) < _FAR:
            return hit
        parts = [range(part.start, part.end) for parts in clues.parts for part in parts]
        everywhere = [range(len(self._material.lines))]
        for scope in (parts * (not clues.lines), [section.lines for section in named], everywhere):
            hit, saw_all = self._best(rounds, scope, clues)
            if hit and not saw_all:
                closer = (
                    self._near(self._material.sections, clues, height) if "" in clues.lines else []
                )
                other = self._best(rounds, [*closer, *parts], clues)[0]
                return min(hit, other or hit, key=lambda each: self._rank(each, clues))
            if hit:
                return hit
        return None

    def _clues(self, mentions: list[Mention], said: Location) -> Clues:
        files: dict[str, int] = {}
        lines: dict[str, list[Lines]] = {}
        for mention in mentions:
            files = mention.files | files
            for file in (mention.files or [""]) if mention.lines else ():
                lines[file] = lines.get(file, []) + mention.lines
        return Clues(files, lines, self._parts(said, files), said.removed)

    def _parts(self, said: Location, files: dict[str, int]) -> list[list[Part]]:
        """For each function or section that the location names, where the named files have it."""
        if not any(map(str.isalpha, said.words)):
            return []
        scopes = [section.lines for file in files for section in self._material.of_file[file]]

        def within(parts: list[Part]) -> Iterator[Part]:
            for scope in scopes or [range(len(self._material.lines))]:
                start, stop = (bisect_left(parts, (at,)) for at in (scope.start, scope.stop))
                yield from parts[start : min(stop, start + _MOST_PARTS)]

        found = (islice(within(parts), _MOST_PARTS) for parts in self._outline.named_in(said.words))
        return list(filter(None, map(list, found)))

    @cached_property
    def _outline(self) -> Outline:
        stretches = [section.lines for section in self._material.sections if not section.is_frame]
        return Outline(self._material.lines, stretches)

    def _near(self, sections: Iterable[Section], clues: Clues, height: int) -> list[range]:
        windows = []
        for section in sections:
            for lines in clues.lines.get(section.file) or clues.lines.get("", []):
                for old in (False, True) if section.patch else (False,):
                    first, last = lines.old if old else lines.new
                    span = Span(first - _FAR - height, last + _FAR)
                    windows.append(self._material.numbered(section, span, old=old))
        return windows

    def _best(
        self, rounds: list[list[QuoteReading]], scope: list[range], clues: Clues
    ) -> tuple[Hit | None, bool]:
        """And whether every match was looked at."""
        scope = _joined(scope)
        for of_round in rounds if scope else ():
            hits, saw_all = list[Hit](), True
            for reading in of_round:
                for within in scope:
                    matches, ended = self._material.view(reading.form).matches(
                        reading.fragments, within
                    )
                    hits += filter(None, (self._hit(match, reading) for match in matches))
                    saw_all &= ended
            if hits:
                return min(hits, key=lambda hit: self._rank(hit, clues)), saw_all
        return None, True

    def _hit(self, match: Match, reading: QuoteReading) -> Hit | None:
        first, last = self._material.lines[match.first], self._material.lines[match.last]
        signs = self._material.signs[match.first : match.last + 1]
        added = "+" in signs and reading.form != "old"
        if removed := "-" in signs and reading.form != "new" and not added:
            span = Span(first.old_number, last.old_number)
        elif reading.form == "old":
            return None  # it is on the new side too
        else:
            span = Span(first.new_number, last.new_number - (last.side == "-"))
        fit = 0 if match.whole else 1 + _splits_a_word(reading.text, first.text, last.text)
        section, sign = self._material.section_at(match.first), "+" * added + "-" * removed
        return Hit(match, section, Span(span.first, max(span)), sign, fit, reading.signs)

    def _rank(self, hit: Hit, clues: Clues) -> tuple[float, ...]:
        """The least is the best."""
        given = self._given(hit, clues)
        distance = min(map(hit.span.distance, given), default=_FAR)
        inside = sum(
            any(p.start <= hit.match.first < p.end for p in parts) for parts in clues.parts
        )
        off = self._off(hit, clues)
        return (
            off > 0,
            -inside,
            off,
            hit.section.is_frame,
            clues.files.get(hit.section.file, 0),
            hit.fit,
            bool(hit.signs),
            _side(hit, clues),
            distance,
            min((abs(hit.span.first - span.first) for span in given), default=0),
            self._series.is_superseded(hit.section),
            hit.span.last - hit.span.first,
            hit.match.first,
        )

    def _given(self, hit: Hit, clues: Clues) -> list[Span]:
        """A line that names no file is never one of a frame."""
        loose = [] if hit.section.is_frame else clues.lines.get("", [])
        lines = clues.lines.get(hit.section.file) or loose
        return [each.old if hit.sign == "-" else each.new for each in lines if hit.span.first]

    def _off(self, hit: Hit, clues: Clues) -> float:
        """How far it is from the given line, with what else speaks against it."""
        if not (given := self._given(hit, clues)):
            return _FAR
        off: float = min(map(hit.span.distance, given))
        if off and hit.sign == "-":  # removed code may be cited by the line that follows it now
            now = self._material.lines[hit.match.first].new_number
            off = min(off, 1 + min(map(Span(now, now).distance, given)))
        if off:
            off += _OFF_BY_FIT[hit.fit] + _OFF_BY_SIDE[_side(hit, clues)]
        return min(_FAR, off + _OFF_BY_FILE * clues.files.get(hit.section.file, 0))

    def _locate(self, mentions: list[Mention], said: Location) -> Grounding:
        """Only a place that is beyond doubt: just one file that it may mean shows those lines."""
        everything = [s for s in self._material.sections[:_MOST_SECTIONS] if not s.is_frame]
        for mention in (mention for mention in mentions if not mention.doubtful):
            likeliest = {file: 0 for file, rank in mention.files.items() if not rank}
            choices = [self._material.of_file[file] for file in likeliest]
            if not choices and len(self._material.sections) <= _MOST_SECTIONS:
                choices = [
                    [s for s in everything if s.file == file]
                    for file in {s.file for s in everything}
                ]
            for lines in mention.lines:
                shown = filter(None, (self._at(each, lines, said.removed) for each in choices))
                if len(places := list(islice(shown, 2))) == 1:
                    return places[0]
            if not mention.lines and (likeliest or "()" in said.words):
                parts = [
                    p for parts in self._parts(said, likeliest)[-1:] for p in parts if p.defined
                ]
                kept = [p for p in parts if self._material.signs[p.start] != "-"] or parts
                if len(kept) == 1:
                    line = self._material.lines[kept[0].start]
                    section = self._material.section_at(kept[0].start)
                    span = Span(line.number, line.number)
                    return self._place(section, span, old=line.side == "-", found=False)
        return Grounding(found=False)

    def _at(self, sections: list[Section], lines: Lines, removed: bool) -> Grounding | None:
        for old in (removed, not removed):
            for section in sorted(sections, key=self._series.is_superseded):
                found = self._material.numbered(section, lines.old if old else lines.new, old=old)
                signs, others = self._material.signs[found.start : found.stop], "+ " if old else "-"
                first, last = len(signs) - len(signs.lstrip(others)), len(signs.rstrip(others)) - 1
                if first <= last and self._material.lines[found[first]].number:
                    span = Span(*(self._material.lines[found[at]].number for at in (first, last)))
                    return self._place(section, span, old=old, found=False)
        return None

    def _place(self, section: Section, span: Span, *, old: bool, found: bool) -> Grounding:
        final = span.first if old else self._series.final_number(section, span.first)
        renamed = self._series.final_file(section)
        return Grounding(
            found=found,
            file=section.file,
            line=span.first or None,
            end_line=span.last or None,
            side="old" if old else None,
            final_line=None if final == span.first else final,
            final_file=None if renamed == section.file else renamed,
        )


def _side(hit: Hit, clues: Clues) -> int:
    """Added lines come first, unless the finding says that it means removed ones."""
    if hit.section.is_frame:
        return 3
    order = ("-", "", "+") if clues.removed or hit.signs == "-" else ("+", "", "-")
    return order.index(hit.sign)


def _splits_a_word(quote: str, first: str, last: str) -> bool:
    """As `x = 1` does in `max = 10`."""
    words = quote.split()
    if max(len(first), len(last)) > _LONG_LINE:
        return False
    heads, tails = first.split(words[0])[:-1], last.split(words[-1])[1:]
    opens = not words[0][0].isalnum() or not heads or not all(_is_word(x[-1:]) for x in heads)
    closes = not words[-1][-1].isalnum() or not tails or not all(_is_word(x[:1]) for x in tails)
    return not (opens and closes)


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"


def _joined(ranges: list[range]) -> list[range]:
    joined: list[range] = []
    for each in sorted(filter(None, ranges), key=lambda each: each.start):
        if joined and each.start < joined[-1].stop:
            joined[-1] = range(joined[-1].start, max(each.stop, joined[-1].stop))
        else:
            joined.append(each)
    return joined
