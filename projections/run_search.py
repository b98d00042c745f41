"""The words by which a run is found, kept in the list's `title` column.

They are folded here, since SQLite knows the case of ASCII letters only.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from sqlalchemy import ColumnElement, select, update

from council.projections.text_search import without_case_or_accents
from council.rules.text.printable import one_line
from council.schemas.events import RunStarted, RunTerminal
from council.schemas.requests import Material, Request
from council.store import tables
from council.store.cipher import Damaged
from council.store.store import MissingText, Reader, Store

_runs = tables.runs.c
_FOLDED = "\n"  # opens the column, in which the first release kept the bare title
_HEADING = re.compile(r"^(?:#{1,6} +(.+)|(\S.*)\n[=~-]{3,}\r?$)", re.MULTILINE)
_MOST_HEADINGS = 100
_HEADING_CHARS = 200
_MOST_CHARS = 20_000


def search_text(reader: Reader, request: Request, verdict: str | None) -> str:
    """Its id, tag, kind, verdict, subject and question, and its files' names and headings."""
    spec = request.spec
    parts = [request.run_id, request.tag, spec.protocol, getattr(spec, "intent", None), verdict]
    with suppress(MissingText):
        parts.append(reader.text(request.title))
        material = Material.model_validate_json(reader.text(request.material))
        parts.append((material.prompt or "")[: _MOST_CHARS // 4])
        parts += [file.name for file in material.files]
        parts += [heading for file in material.files for heading in _headings(file.text)]
    return _FOLDED + _folded(" ".join(filter(None, parts))[:_MOST_CHARS])


def finder(store: Store, search: str) -> Callable[[str], bool] | None:
    """Says whether a row's `title` has each word, which may be a part of a longer one."""
    if not (words := _folded(search).split()):
        return None
    index_older_runs(store)

    def holds_words(title: str) -> bool:
        with suppress(Damaged):
            title = store.cipher.open_text(title, tables.runs.name)
            return all(word in title for word in words)
        return False

    return holds_words


def holds_in_tag(reader: Reader, part: str) -> ColumnElement[bool]:
    tags = reader.connection.scalars(select(_runs.tag).where(_runs.tag.is_not(None)).distinct())
    value_of = reader.cipher.value_of
    return _runs.tag.in_([tag for tag in tags if _folded(part) in _folded(value_of(tag))])


def _folded(text: str) -> str:
    return without_case_or_accents(one_line(text))


def _headings(text: str) -> list[str]:
    """With the first line, which is the heading of a text that has no markup."""
    marked = (found[1] or found[2] for found in islice(_HEADING.finditer(text), _MOST_HEADINGS))
    return [line[:_HEADING_CHARS] for line in (text.lstrip().partition("\n")[0], *marked)]


def index_older_runs(store: Store) -> None:
    if store.cipher.generation:
        return  # it was done before the store was encrypted
    is_older = ~_runs.title.startswith(_FOLDED)
    with store.read() as reader:
        older = reader.connection.scalars(select(_runs.run_id).where(is_older)).all()
    for run_id in older:
        with store.write(run_id) as writer:
            events = writer.events(run_id, RunStarted, RunTerminal)
            verdict = next((e.verdict for e in events if isinstance(e, RunTerminal)), None)
            for start in (event for event in events if isinstance(event, RunStarted)):
                row = update(tables.runs).where(_runs.run_id == run_id)
                text = search_text(writer, start.request, verdict)
                writer.connection.execute(row.values(title=text))
