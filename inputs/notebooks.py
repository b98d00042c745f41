"""A Jupyter notebook as its cells, without outputs or metadata."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from council.inputs.pictures import count_pictures, without_picture_data
from council.rules.text.printable import one_line, plural

_KEYS = {"cells", "worksheets", "metadata", "nbformat", "nbformat_minor"}
_SOURCE = re.compile(r'\s*"(?:source|input)"\s*:\s*\[\s*')
_SURROGATE = re.compile("[\x00\ud800-\udfff]")
_MAX_PADDING = 5000


class Cell(NamedTuple):
    kind: str
    lines: list[str]
    row: int | None
    """The line of the file above its first, if its lines are lines of the file too."""


class Notebook(NamedTuple):
    cells: list[Cell]
    missing: list[str]

    @property
    def lines(self) -> list[str]:
        """Cells are not numbered, or one new cell would change all that follow it."""
        return [line for cell in self.cells for line in (f"# %% [{cell.kind}]", *cell.lines)]

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    @property
    def rows(self) -> list[int] | None:
        """For each of `lines`, the line of the file that it stands for."""
        rows: list[int] = []
        for cell in self.cells:
            if cell.row is None:
                return None
            rows += range(cell.row, cell.row + len(cell.lines) + 1)
        return rows

    def in_place(self) -> str | None:
        """Each line at its number in the file, unless that takes very many blank ones."""
        if not (rows := self.rows) or rows[-1] - len(rows) > _MAX_PADDING:
            return None
        placed = dict(zip(rows, self.lines, strict=True))
        return "".join(f"{placed.get(row, '')}\n" for row in range(1, rows[-1] + 1))


def parse_notebook(text: str) -> Notebook | None:
    """None for anything else, also for a notebook that is damaged: that is read as text."""
    if not text.lstrip().startswith("{") or '"nbformat"' not in text:
        return None
    try:
        document = json.loads(text)
        if "nbformat" not in document:
            return None
        sheets = document.get("worksheets", [document])
        given = [cell for sheet in sheets for cell in sheet["cells"]]
        sources = ["".join(cell.get("source") or cell.get("input") or "") for cell in given]
        kinds = [one_line(cell["cell_type"], 20) for cell in given]
        outputs = sum(len(cell.get("outputs") or ()) for cell in given)
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return None
    cells, missing = [], Counter({"output": outputs, "unknown key": len(document.keys() - _KEYS)})
    rows = text.split("\n")
    openings = [at + 1 for at, row in enumerate(rows) if _SOURCE.fullmatch(row)][::-1]
    for kind, source in zip(kinds, sources, strict=True):
        if not source.strip():
            continue
        pieces = re.findall(r"[^\n]*\n|[^\n]+", source)
        while openings and not _stands_at(rows, openings[-1], pieces):
            openings.pop()
        source = _SURROGATE.sub("\ufffd", source).replace("\r\n", "\n").replace("\r", "\u240d")
        if kind == "markdown":
            missing["picture"] += count_pictures(source)
            source = without_picture_data(source)
        lines = source.removesuffix("\n").split("\n")
        cells.append(Cell(kind, lines, openings.pop() if openings else None))
    return Notebook(cells, [plural(count, what) for what, count in missing.items() if count])


def _stands_at(rows: list[str], at: int, pieces: list[str]) -> bool:
    with suppress(ValueError, RecursionError):
        found = rows[at : at + len(pieces)]
        return [json.loads(row.strip().removesuffix(",")) for row in found] == pieces
    return False
