"""Encrypts a store, or gives it a new key, in one transaction. A kill leaves it as it was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, func, select, tuple_, update

from council.rules.text.printable import plural
from council.schemas.errors import CouncilError
from council.store import tables
from council.store.cipher import Cipher, Damaged, KeyRefused
from council.store.database import clock
from council.store.encryption import Encryption
from council.store.presence import count_workers
from council.store.reader import event_place
from council.store.store import Store
from council.store.turns import LEASE_SECONDS

_BATCH = 200

Values = dict[str, Any]


def convert(store: Store, key: bytes, also: Callable[[Connection], None]) -> None:
    """`store` is of no use afterwards. What is damaged stays as it is, for `verify` to name."""
    rows = _Conversion(store.cipher, new := Encryption.after(store.cipher))
    with store.database.write_alone() as connection:
        if connection.scalar(select(tables.identity.c.generation)) != store.cipher.generation:
            raise KeyRefused.changed()
        _refuse_if_busy(connection)
        for table, change in (
            (tables.events, rows.event),
            (tables.texts, rows.text),
            (tables.runs, rows.run),
            (tables.leases, rows.lease),
        ):
            _rewrite(connection, table, change)
        if not store.cipher.generation:
            _rewrite(connection, tables.text_uses, rows.use)
        also(connection)
        keys = {"generation": new.generation, "keyring": new.locked(key), "has_remnants": True}
        connection.execute(update(tables.identity).values(keys))


def has_remnants(store: Store) -> bool:
    with store.read() as reader:
        return bool(reader.connection.scalar(select(tables.identity.c.has_remnants)))


def remove_remnants(store: Store) -> None:
    """The database keeps replaced rows in its free space until then."""
    if has_remnants(store):
        store.database.scrub()
        with store.transaction("remnants") as connection:
            connection.execute(update(tables.identity).values(has_remnants=False))


def batches(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    """By primary key, so that none is skipped while they are being changed."""
    keys = list(table.primary_key)
    first = select(table).order_by(*keys).limit(_BATCH)
    rows = connection.execute(first).all()
    while rows:
        yield rows
        last = [getattr(rows[-1], key.name) for key in keys]
        rows = connection.execute(first.where(tuple_(*keys) > tuple_(*last))).all()


def _refuse_if_busy(connection: Connection) -> None:
    """A process with the old key could not store the reply to a call that it has paid for."""
    is_live = tables.leases.c.renewed_at > clock(connection) - LEASE_SECONDS
    calls = connection.scalar(select(func.count()).where(is_live)) or 0
    workers = count_workers(connection)
    if calls or workers:
        users = plural(workers, "worker") if workers else f"{plural(calls, 'call')} in flight"
        raise CouncilError(
            "BAD_ARGS",
            f"The store is in use by {users}, so nothing was changed.",
            f"Stop the workers and pause any run, wait {LEASE_SECONDS} seconds, and try again. "
            "Unfinished runs go on afterwards.",
        )


def _rewrite(connection: Connection, table: Table, change: Callable[[Any], Values]) -> None:
    keys = list(table.primary_key)
    statement = update(table).where(*(key == bindparam(f"old_{key.name}") for key in keys))
    for rows in batches(connection, table):
        changed = []
        for row in rows:
            with suppress(Damaged):
                if values := change(row):
                    changed.append(values | {f"old_{k.name}": getattr(row, k.name) for k in keys})
        if changed:
            connection.execute(statement, changed)


class _Conversion:
    """Each method gives a row's new values. Names change only when a store is first encrypted."""

    def __init__(self, old: Cipher, new: Cipher) -> None:
        self._old, self._new = old, new
        self._is_first = not old.generation

    def event(self, row: Any) -> Values:
        name = self._new.event_name(row.id) if self._is_first else row.id
        body = self._old.open_text(_as_text(row.body), event_place(row.run_id, row.id))
        return {"id": name, "body": self._new.seal_text(body, event_place(row.run_id, name))}

    def text(self, row: Any) -> Values:
        if not (name := self._renamed(row.hash)):
            return {}
        body = row.body.encode() if isinstance(row.body, str) else row.body
        place = tables.texts.name
        return {"hash": name, "body": self._new.seal(self._old.open(body, place), place)}

    def use(self, row: Any) -> Values:
        return {"hash": name} if (name := self._renamed(row.hash)) else {}

    def run(self, row: Any) -> Values:
        def resealed(text: str) -> str:
            place = tables.runs.name
            return self._new.seal_text(self._old.open_text(_as_text(text), place), place)

        tag = row.tag and self._new.name_of(self._old.value_of(row.tag))
        return {
            "tag": tag,
            "title": resealed(row.title),
            "summary": row.summary and resealed(row.summary),
        }

    def lease(self, row: Any) -> Values:
        name = self._renamed(row.attempt_id)
        return {"attempt_id": name, "text": None} if name else {}

    def _renamed(self, name: str) -> str | None:
        """None for a row that its new name has brought round a second time."""
        if not self._is_first:
            return name
        with suppress(Damaged):
            self._new.value_of(name)
            return None
        return self._new.name_of(name)


def _as_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")
