"""The material in sheets of a size that a browser shows at once, with findings at their lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from council.projections.reports.review_findings import Entry
from council.rules.places.diffs import Line
from council.rules.places.locations import Span
from council.rules.places.material_lines import MaterialLines, Section
from council.rules.places.quotes import squeeze, without_signs
from council.rules.places.series import Series
from council.schemas.requests import File, Material

_SHEET_LINES = 1500
_SHEET_CHARS = 300_000


@dataclass
class Row:
    line: Line
    is_frame: bool = False
    """It is a diff's own text, such as a header."""
    quoted: bool = False
    entries: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class LineBlock:
    """One file's rows, or as many of them as fit on a sheet."""

    file: str
    rows: list[Row]
    part: int = 1

    @property
    def title(self) -> str:
        return f"{self.file}, part {self.part}" if self.part > 1 else self.file

    @property
    def signs(self) -> Counter[str]:
        return Counter(row.line.side for row in self.rows)

    @property
    def entries(self) -> list[Entry]:
        return [entry for row in self.rows for entry in row.entries]


@dataclass(frozen=True)
class MaterialPage:
    name: str
    blocks: list[LineBlock]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block.rows]

    @property
    def entries(self) -> list[Entry]:
        return [entry for block in self.blocks for entry in block.entries]


class _Text:
    """One of the material's texts, which as a diff may show many files."""

    def __init__(self, file: File) -> None:
        self.name = file.name
        text = file.text.replace("\r\n", "\n")
        self._lines = MaterialLines(Material(files=[File(name=file.name, text=text)]))
        self._series = Series(self._lines)
        self._rows = [Row(line) for line in self._lines.lines]

    def rows_at(self, entry: Entry) -> Iterator[tuple[bool, list[Row]]]:
        """Several commits may show one line of a file. Each comes with whether it fits best."""
        if not ((place := entry.finding.grounding) and place.file and place.line):
            return
        span, old = Span(place.line, place.end_line or place.line), place.side == "old"
        for section in self._lines.of_file.get(place.file, ()):
            rows = [self._rows[at] for at in self._lines.numbered(section, span, old=old)]
            if rows := [row for row in rows if row.line.side != ("+" if old else "-")]:
                final = place.line if old else self._series.final_number(section, place.line)
                yield final == (place.line if place.final_line is None else place.final_line), rows

    def sheets(self) -> Iterator[MaterialPage]:
        """A file is split only if it is longer than a sheet."""
        packed: list[list[LineBlock]] = []
        lines, chars = _SHEET_LINES, 0
        for block in (part for whole in self._blocks() for part in _split(whole)):
            size = sum(len(row.line.text) for row in block.rows)
            if lines + len(block.rows) > _SHEET_LINES or chars + size > _SHEET_CHARS:
                packed.append([])
                lines = chars = 0
            packed[-1].append(block)
            lines, chars = lines + len(block.rows), chars + size
        for blocks in packed:
            ends = dict.fromkeys((blocks[0].title, blocks[-1].title))
            yield MaterialPage(" to ".join(ends) if packed[1:] else self.name, blocks)

    def _blocks(self) -> Iterator[LineBlock]:
        """A patch's header goes with it. Other text, such as a commit's message, stands alone."""
        frame: list[Row] = []
        for section in self._lines.sections:
            rows = self._rows[section.lines.start : section.lines.stop]
            if section.is_frame:
                for row in rows:
                    row.is_frame = True
                frame += [row for row in rows if row.line.number]
                continue
            start = _start_of_header(frame)
            if frame[:start]:
                yield LineBlock(self.name, frame[:start])
            yield LineBlock(section.file, [*frame[start:], *_with_hunk_headers(section, rows)])
            frame = []
        if frame:
            yield LineBlock(self.name, frame)


def sheets(material: Material, entries: Sequence[Entry]) -> tuple[list[MaterialPage], list[Entry]]:
    """And the findings that have no line."""
    texts, unplaced = [_Text(file) for file in material.files], []
    for entry in entries:
        found = [each for text in texts for each in text.rows_at(entry)]
        if found[1:]:
            found.sort(key=lambda each: (not _holds_quote(each[1], entry), not each[0]))
        if not found:
            unplaced.append(entry)
            continue
        _, rows = found[0]
        rows[-1].entries.append(entry)
        for row in rows:
            row.quoted = True
    return [sheet for text in texts for sheet in text.sheets()], unplaced


def _holds_quote(rows: list[Row], entry: Entry) -> bool:
    opening = (entry.finding.quote or "").strip().partition("\n")[0]
    return any(squeeze(without_signs(opening)) in squeeze(row.line.text) for row in rows)


def _start_of_header(frame: list[Row]) -> int:
    starts = [at for at, row in enumerate(frame) if row.line.text.startswith("diff ")]
    return starts[-1] if starts else max(len(frame) - 2, 0)


def _with_hunk_headers(section: Section, rows: list[Row]) -> Iterator[Row]:
    hunk = None
    for row in rows:
        if row.line.hunk is not hunk and (hunk := row.line.hunk):
            yield Row(Line(section.file, 0, hunk.header), is_frame=True)
        yield row


def _split(block: LineBlock) -> Iterator[LineBlock]:
    part, size = LineBlock(block.file, []), 0
    for row in block.rows:
        if len(part.rows) >= _SHEET_LINES or size >= _SHEET_CHARS:
            yield part
            part, size = LineBlock(block.file, [], part.part + 1), 0
        part.rows.append(row)
        size += len(row.line.text)
    yield part
