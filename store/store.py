"""Reads and writes the store. Every method blocks, so async callers use a thread."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from itertools import groupby
from typing import Any, Literal, TypeVar

from pydantic import ValidationError
from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    bindparam,
    delete,
    func,
    insert,
    literal,
    select,
    text,
    update,
)

from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.base import TextHash
from council.schemas.errors import CouncilError
from council.schemas.events import BaseEvent, Event, event_adapter, event_id, kind_of
from council.store import tables
from council.store.database import Database, also_lock, clock

# What every call needs is built once: building a statement costs more than running it.
_TEXT = select(tables.texts.c.body).where(tables.texts.c.hash == bindparam("hash"))
_TEXTS = select(tables.texts).where(tables.texts.c.hash.in_(bindparam("hashes", expanding=True)))
_OF_RUN = tables.events.c.run_id == bindparam("run_id")
_EVENT = select(tables.events.c.body).where(_OF_RUN, tables.events.c.id == bindparam("id"))
# Unordered, so that the database looks through the index of ids and not through the events.
_UNDER = select(tables.events.c.seq, tables.events.c.body).where(
    _OF_RUN, func.substr(tables.events.c.id, 1, bindparam("length")) == bindparam("start")
)
# The same by its index, which needs ids to sort by their bytes. `;` follows `:`.
_IN_RANGE = select(tables.events.c.seq, tables.events.c.body).where(
    _OF_RUN, tables.events.c.id >= bindparam("start"), tables.events.c.id < bindparam("end")
)
_LEASES = select(tables.leases).where(tables.leases.c.run_id == bindparam("run_id"))
_REMOVAL = select(tables.removals.c.how).where(tables.removals.c.run_id == bindparam("run_id"))
_END_LEASE = delete(tables.leases).where(
    tables.leases.c.run_id == bindparam("run_id"),
    tables.leases.c.attempt_id == bindparam("attempt_id"),
)
# Both databases take this form, which SQLAlchemy offers only per dialect.
_ADD_EVENT = text(
    "INSERT INTO events (run_id, id, kind, body) VALUES (:run_id, :id, :kind, :body) "
    "ON CONFLICT (run_id, id) DO NOTHING"
)
_ADD_TEXT = text("INSERT INTO texts (hash, body) VALUES (:hash, :body) ON CONFLICT DO NOTHING")
_MEND_TEXT = text("UPDATE texts SET body = :body WHERE hash = :hash AND body != :body")
_ADD_USE = text(
    "INSERT INTO text_uses (run_id, hash) VALUES (:run_id, :hash) ON CONFLICT DO NOTHING"
)
_TEXTS_LOCK = "texts"

Removal = Literal["pruned", "deleted"]
E = TypeVar("E", bound=BaseEvent)
_WATCHED_SECONDS = 5
LESSONS = ("ledger-recorded", "finding-decided", "precedent-recorded", "precedent-forgotten")
"""The kinds of event that stand without their run, and so may still be added to a pruned one."""


class MissingText(CouncilError):
    """The store lacks a text, or with `damaged` has bytes that are no longer that text."""

    def __init__(self, name: TextHash, *, damaged: bool = False) -> None:
        super().__init__(
            "NOT_FOUND",
            f"The store's text {name[:12]} is damaged: it no longer matches its hash."
            if damaged
            else f"The store has no text {name[:12]}.",
            "Texts live only in the store; restore it from a backup.",
        )
        self.name = name
        self.damaged = damaged


@dataclass(frozen=True)
class Lease:
    owner: str
    beat: int
    ttft_ms: int | None
    chars: int
    text: str = ""
    """The reply so far, while somebody watches."""


class Reader:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def events(self, run_id: str | None, *kinds: type[BaseEvent]) -> list[Event]:
        """Of one run or of all, in the order they were stored."""
        return [event for _, event in self.events_after(run_id, 0, *kinds)]

    def events_after(
        self, run_id: str | None, seq: int, *kinds: type[BaseEvent]
    ) -> list[tuple[int, Event]]:
        """Only within a run do events become visible in the order of their numbers."""
        query, values = _events_query(run_id is not None, kinds), {"run_id": run_id, "seq": seq}
        rows = self.connection.execute(query, values).all()
        return [(seq, _read_event(body)) for seq, body in rows]

    def event(self, run_id: str, *id_parts: str | int) -> Event | None:
        body = self.connection.scalar(_EVENT, {"run_id": run_id, "id": event_id(*id_parts)})
        return None if body is None else _read_event(body)

    def events_under(self, run_id: str, *id_parts: str | int) -> list[Event]:
        """Those whose ids start with these parts, in the order they were stored."""
        start = event_id(*id_parts, "")
        values = {"run_id": run_id, "start": start, "length": len(start), "end": f"{start[:-1]};"}
        is_sqlite = self.connection.dialect.name == "sqlite"
        rows = sorted(
            map(tuple, self.connection.execute(_IN_RANGE if is_sqlite else _UNDER, values))
        )
        return [_read_event(body) for _, body in rows]

    def mentions(self, run_id: str, kind: type[BaseEvent], words: str) -> bool:
        """Whether the JSON of any such event has these words, which spares reading them all."""
        column = tables.events.c
        query = select(column.seq).where(column.run_id == run_id, column.kind == kind_of(kind))
        return bool(self.connection.scalar(query.where(column.body.contains(words)).limit(1)))

    def newest(self, kind: type[BaseEvent], words: str, *, among: int) -> list[Event]:
        """Those of the latest such events whose JSON has these words, newest first."""
        column = tables.events.c
        query = select(column.body).where(column.kind == kind_of(kind), column.body.contains(words))
        query = query.where(column.seq > self.seq_before_newest(kind, among))
        return list(map(_read_event, self.connection.scalars(query.order_by(column.seq.desc()))))

    def seq_before_newest(self, kind: type[BaseEvent], count: int) -> int:
        column = tables.events.c
        query = select(column.seq).where(column.kind == kind_of(kind)).order_by(column.seq.desc())
        return self.connection.scalar(query.offset(count).limit(1)) or 0

    def text(self, name: TextHash) -> str:
        body: bytes | str | None = self.connection.scalar(_TEXT, {"hash": name})
        if body is None:
            raise MissingText(name)
        # SQLite gives back a str if something else has written one there.
        found = body if isinstance(body, str) else body.decode(errors="replace")
        if text_hash(found) != name:
            raise MissingText(name, damaged=True)
        return found

    def texts(self, names: Sequence[TextHash]) -> dict[TextHash, bytes]:
        """Many at once, in UTF-8. Those that are missing or damaged are left out."""
        rows = self.connection.execute(_TEXTS, {"hashes": names})
        found = {name: body.encode() if isinstance(body, str) else body for name, body in rows}
        return {name: body for name, body in found.items() if sha256(body).hexdigest() == name}

    def names_of_texts(self, run_id: str) -> list[TextHash]:
        uses = tables.text_uses.c
        return list(self.connection.scalars(select(uses.hash).where(uses.run_id == run_id)))

    def last(self, run_id: str, kind: type[E]) -> E | None:
        column = tables.events.c
        query = select(column.body).where(
            column.run_id == run_id, column.kind + "" == kind_of(kind)
        )
        body = self.connection.scalar(query.order_by(column.seq.desc()).limit(1))
        return kind.model_validate_json(body) if body else None

    def leases(self, run_id: str) -> dict[str, Lease]:
        rows = self.connection.execute(_LEASES, {"run_id": run_id})
        return {
            row.attempt_id: Lease(row.owner, row.beat, row.ttft_ms, row.chars, row.text or "")
            for row in rows
        }

    def removal(self, run_id: str) -> Removal | None:
        how: Removal | None = self.connection.scalar(_REMOVAL, {"run_id": run_id})
        return how

    def refuse_if_removed(self, run_id: str) -> None:
        if how := self.removal(one_line(run_id)):
            raise _removed(run_id, how)


class Writer(Reader):
    """One transaction, which no other writer of the same run overlaps."""

    def __init__(self, connection: Connection, run_id: str) -> None:
        super().__init__(connection)
        self.run_id = run_id
        self.appended: list[Event] = []

    @cached_property
    def removed(self) -> Removal | None:
        return self.removal(self.run_id)

    def append(self, events: Iterable[Event]) -> list[Event]:
        """Returns those that were new."""
        fresh = [event for event in events if self._add(event)]
        self.appended += fresh
        return fresh

    def put_texts(self, texts: Mapping[TextHash, str]) -> None:
        if not texts:
            return
        if self.removed:
            raise _removed(self.run_id, self.removed)
        also_lock(self.connection, _TEXTS_LOCK, shared=True)
        names = sorted(texts)  # a fixed order, so that two runs cannot deadlock
        rows = [{"hash": name, "body": texts[name].encode()} for name in names]
        if self.connection.execute(_ADD_TEXT, rows).rowcount != len(rows):
            self.connection.execute(_MEND_TEXT, rows)  # a copy that was there may be damaged
        self.connection.execute(_ADD_USE, [{"run_id": self.run_id, "hash": n} for n in names])

    def use_texts(self, names: Iterable[TextHash]) -> None:
        """Keeps texts that other runs stored, for this run too."""
        also_lock(self.connection, _TEXTS_LOCK, shared=True)
        if not (rows := [{"run_id": self.run_id, "hash": name} for name in sorted(names)]):
            return
        self.connection.execute(_ADD_USE, rows)
        uses, texts = tables.text_uses.c, tables.texts.c
        is_stored = select(texts.hash).where(texts.hash == uses.hash).exists()
        lacking = select(uses.hash).where(uses.run_id == self.run_id, ~is_stored).limit(1)
        if name := self.connection.scalar(lacking):
            raise MissingText(name)

    def drop_texts(self) -> None:
        """Gives up the run's texts, and removes those that no other run uses."""
        # A run that is storing the same text has either committed its use, or has yet to look.
        also_lock(self.connection, _TEXTS_LOCK)
        uses, other = tables.text_uses, tables.text_uses.alias().c
        shared = select(other.hash).where(other.hash == uses.c.hash, other.run_id != self.run_id)
        unshared = select(uses.c.hash).where(uses.c.run_id == self.run_id, ~shared.exists())
        self.connection.execute(delete(tables.texts).where(tables.texts.c.hash.in_(unshared)))
        self.connection.execute(delete(uses).where(uses.c.run_id == self.run_id))

    def take_lease(self, attempt_id: str, owner: str, provider: str = "") -> None:
        row = {"run_id": self.run_id, "attempt_id": attempt_id, "owner": owner}
        self.connection.execute(_take_lease(clock(self.connection)), row | {"provider": provider})

    def end_lease(self, attempt_id: str) -> bool:
        """Says whether it was still held."""
        lease = {"run_id": self.run_id, "attempt_id": attempt_id}
        return bool(self.connection.execute(_END_LEASE, lease).rowcount)

    def _add(self, event: Event) -> bool:
        if self.removed and (self.removed == "deleted" or event.event not in LESSONS):
            raise _removed(self.run_id, self.removed)
        row = {"run_id": self.run_id, "id": event.id, "kind": event.event}
        return bool(
            self.connection.execute(_ADD_EVENT, row | {"body": event.model_dump_json()}).rowcount
        )


class Store:
    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.listeners: list[Callable[[Sequence[Event]], None]] = []
        """Told of each event once, by the process that stored it. They must not block or raise."""
        self.is_local = self._database.is_sqlite
        """No other machine can be using it."""
        with self._database.read() as connection:
            self.id: str = connection.execute(select(tables.identity.c.id)).scalar_one()

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._database.read() as connection:
            yield Reader(connection)

    @contextmanager
    def write(self, run_id: str) -> Iterator[Writer]:
        with self._database.write(f"run:{run_id}") as connection:
            yield (writer := Writer(connection, run_id))
            if writer.appended and writer.removed:  # whatever follows an event, it stays unlisted
                connection.execute(delete(tables.runs).where(tables.runs.c.run_id == run_id))
        for listener in self.listeners if writer.appended else ():
            listener(writer.appended)

    def transaction(self, lock: str) -> AbstractContextManager[Connection]:
        """For writes that belong to no run."""
        return self._database.write(lock)

    def events(self, run_id: str | None, *kinds: type[BaseEvent]) -> list[Event]:
        with self.read() as reader:
            return reader.events(run_id, *kinds)

    def text(self, name: TextHash) -> str:
        with self.read() as reader:
            return reader.text(name)

    def renew_leases(
        self, owner: str, progress: Sequence[dict[str, Any]]
    ) -> dict[tuple[str, str], bool]:
        """Renews all of a worker's leases at once. Returns those that it still holds, each with
        whether somebody watches its reply.

        Each item of `progress` has `run`, `attempt`, `ttft_ms` and `chars`, and may have `text`.
        """
        column = tables.leases.c
        renew = (
            update(tables.leases)
            .where(column.run_id == bindparam("run"), column.attempt_id == bindparam("attempt"))
            .values(beat=column.beat + 1)
        )
        with self._database.write(f"leases:{owner}") as connection:
            for _, rows in groupby(sorted(progress, key=len), len):  # a batch has one set of keys
                connection.execute(renew.values(renewed_at=clock(connection)), list(rows))
            is_watched = column.watched_until > clock(connection)
            held = select(column.run_id, column.attempt_id, is_watched).where(column.owner == owner)
            return {(run, attempt): bool(on) for run, attempt, on in connection.execute(held)}

    def watch(self, run_id: str, attempt_id: str) -> None:
        """Has the worker put this call's reply so far in its lease, for the next few seconds."""
        column = tables.leases.c
        lease = update(tables.leases).where(
            column.run_id == run_id, column.attempt_id == attempt_id
        )
        with self._database.write(f"watch:{run_id}") as connection:
            connection.execute(lease.values(watched_until=clock(connection) + _WATCHED_SECONDS))

    def close(self) -> None:
        self._database.close()


@cache
def _events_query(of_one_run: bool, kinds: tuple[type[BaseEvent], ...]) -> Executable:
    column = tables.events.c
    query = select(column.seq, column.body).where(column.seq > bindparam("seq"))
    if of_one_run:
        query = query.where(column.run_id == bindparam("run_id"))
    if kinds:
        # With a run, `kind || ''` keeps SQLite off the index that spans every run.
        kind = column.kind + "" if of_one_run else column.kind
        query = query.where(kind.in_([literal(kind_of(each)) for each in kinds]))
    return query.order_by(column.seq)


@cache
def _take_lease(now: ColumnElement[float]) -> Executable:
    return insert(tables.leases).values(beat=0, chars=0, renewed_at=now)


def _removed(run_id: str, how: Removal) -> CouncilError:
    return CouncilError(
        "NOT_FOUND",
        f"Run {one_line(run_id, 80)} was {how}.",
        "Only a backup of the store brings it back. A new run needs another id.",
    )


@lru_cache(maxsize=16_384)  # events never change, and each call of a run reads the ones before it
def _read_event(body: str) -> Event:
    try:
        return event_adapter().validate_json(body)
    except ValidationError as error:
        raise CouncilError(
            "STORE_MISMATCH",
            f"The store has an event that cannot be read: {error.errors()[0]['msg'][:80]}",
            "If a newer release wrote it, upgrade durable-council. Otherwise it is damaged: "
            "restore the store from a backup.",
        ) from None
