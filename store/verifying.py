"""Reads every text and event of a store, and names those that are damaged or missing."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.store import Damage, StoreVerified
from council.store import tables
from council.store.cipher import Damaged
from council.store.converting import batches, has_remnants
from council.store.reader import Reader, read_event, sound_text
from council.store.store import Store

_uses = tables.text_uses.c


def verify(store: Store) -> StoreVerified:
    """It changes nothing, and runs may go on meanwhile."""
    damage: list[Damage] = []
    counts = {}
    with store.read() as reader:
        for table, check in (
            (tables.events, _check_event),
            (tables.texts, _check_text),
            (tables.runs, _check_run),
        ):
            counts[table] = 0
            for rows in batches(reader.connection, table):
                counts[table] += len(rows)
                damage += filter(None, (check(reader, row) for row in rows))
        damage += _missing_texts(reader)
    unfinished = (
        "The database's free space may still hold rows from before this key, since a conversion "
        "was cut short or its plain runs were deleted. `council store encrypt` clears it."
    )
    notes = [unfinished] * has_remnants(store)
    return StoreVerified(
        ok=not (damage or notes),
        store_id=store.id,
        encrypted=bool(store.cipher.generation),
        events=counts[tables.events],
        texts=counts[tables.texts],
        damage=damage,
        notes=notes,
    )


def _check_event(reader: Reader, row: Any) -> Damage | None:
    try:
        event = read_event.__wrapped__(reader.cipher, row.run_id, row.id, row.body)
    except CouncilError:
        why = "cannot be read"
    else:
        named = event.run_id, reader.event_name(event.id), event.event
        if named == (row.run_id, row.id, row.kind):
            return None
        why = "is not the one that its row names"
    return Damage(what=f"Event {row.seq} ({one_line(row.kind, 40)}) {why}.", runs=[row.run_id])


def _check_text(reader: Reader, row: Any) -> Damage | None:
    with suppress(Damaged):
        if sound_text(reader.cipher, reader.cipher.value_of(row.hash), row.body) is not None:
            return None
    return _of_text(reader, row.hash, "is damaged")


def _check_run(reader: Reader, row: Any) -> Damage | None:
    with suppress(Damaged):
        for text in filter(None, (row.title, row.summary)):
            reader.cipher.open_text(text, tables.runs.name)
        if row.tag:
            reader.cipher.value_of(row.tag)
        return None
    return Damage(what="A row of the list of runs is damaged.", runs=[row.run_id])


def _missing_texts(reader: Reader) -> Iterator[Damage]:
    is_stored = select(tables.texts.c.hash).where(tables.texts.c.hash == _uses.hash).exists()
    for name in reader.connection.scalars(select(_uses.hash).where(~is_stored).distinct()).all():
        yield _of_text(reader, name, "is missing")


def _of_text(reader: Reader, name: str, why: str) -> Damage:
    runs = sorted(reader.connection.scalars(select(_uses.run_id).where(_uses.hash == name)))
    with suppress(Damaged):
        name = reader.cipher.value_of(name)
    return Damage(what=f"Text {one_line(name[:12])} {why}.", runs=runs)
