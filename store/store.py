"""Reads and writes the store. Every method blocks, so async callers use a thread."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar, TypeVarTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from council.schemas.base import TextHash
from council.schemas.errors import CouncilError
from council.schemas.events import BaseEvent, Event
from council.store import tables
from council.store.cipher import Cipher, Damaged, KeyRefused
from council.store.database import POSTGRES_NOW, SQLITE_NOW, Database, also_lock, clock
from council.store.reader import Lease, MissingText, Reader, Removal, event_place, was_removed
from council.store.statements import Statement
from council.store.unlocking import unlock

__all__ = ["LESSONS", "Lease", "MissingText", "Reader", "Removal", "Store", "Writer"]

T = TypeVar("T")
Args = TypeVarTuple("Args")
_GENERATION = Statement("SELECT generation FROM store_identity")
_NEW_LEASE = (
    "INSERT INTO leases (run_id, attempt_id, owner, provider, beat, chars, renewed_at) "
    "VALUES (:run_id, :attempt_id, :owner, :provider, 0, 0, {})"
)
_TAKE_LEASE = Statement(_NEW_LEASE.format(SQLITE_NOW), on_postgres=_NEW_LEASE.format(POSTGRES_NOW))
_END_LEASE = Statement("DELETE FROM leases WHERE run_id = :run_id AND attempt_id = :attempt_id")
_ADD_EVENT = Statement(
    "INSERT INTO events (run_id, id, kind, body) VALUES (:run_id, :id, :kind, :body) "
    "ON CONFLICT (run_id, id) DO NOTHING"
)
_ADD_TEXT = Statement("INSERT INTO texts (hash, body) VALUES (:hash, :body) ON CONFLICT DO NOTHING")
_MEND_TEXT = Statement("UPDATE texts SET body = :body WHERE hash = :hash")
_ADD_USE = Statement(
    "INSERT INTO text_uses (run_id, hash) VALUES (:run_id, :hash) ON CONFLICT DO NOTHING"
)
_TEXTS_LOCK = "texts"

_WATCHED_SECONDS = 5
LESSONS = ("ledger-recorded", "finding-decided", "precedent-recorded", "precedent-forgotten")
"""The kinds of event that stand without their run, and so may still be added to a pruned one."""


class Writer(Reader):
    """One transaction, which no other writer of the same run overlaps."""

    def __init__(self, connection: Connection, cipher: Cipher, run_id: str) -> None:
        super().__init__(connection, cipher)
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
            raise was_removed(self.run_id, self.removed)
        also_lock(self.connection, _TEXTS_LOCK, shared=True)
        name_of, seal = self.cipher.name_of, self.cipher.seal
        bodies = {name_of(name): seal(t.encode(), tables.texts.name) for name, t in texts.items()}
        names = sorted(bodies)  # a fixed order, so that two runs cannot deadlock
        had = _ADD_TEXT.unchanged(self.connection, [{"hash": n, "body": bodies[n]} for n in names])
        for row in had:  # a copy that was there already may be damaged
            try:
                self.text(self.cipher.value_of(str(row["hash"])))
            except MissingText:
                _MEND_TEXT.run(self.connection, **row)
        _ADD_USE.run_each(self.connection, [{"run_id": self.run_id, "hash": n} for n in names])

    def use_texts(self, names: Iterable[TextHash]) -> None:
        """Keeps texts that other runs stored, for this run too."""
        also_lock(self.connection, _TEXTS_LOCK, shared=True)
        kept = sorted(map(self.cipher.name_of, names))
        if not (rows := [{"run_id": self.run_id, "hash": name} for name in kept]):
            return
        _ADD_USE.run_each(self.connection, rows)
        if name := self.lacking_text(self.run_id):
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
        row = {"run_id": self.run_id, "attempt_id": self.cipher.name_of(attempt_id), "owner": owner}
        _TAKE_LEASE.run(self.connection, **row, provider=provider)

    def end_lease(self, attempt_id: str) -> bool:
        """Says whether it was still held."""
        lease = {"run_id": self.run_id, "attempt_id": self.cipher.name_of(attempt_id)}
        return bool(_END_LEASE.run(self.connection, **lease))

    def _add(self, event: Event) -> bool:
        if self.removed and (self.removed == "deleted" or event.event not in LESSONS):
            raise was_removed(self.run_id, self.removed)
        name = self.cipher.event_name(event.id)
        body = self.cipher.seal_text(event.model_dump_json(), event_place(self.run_id, name))
        row = {"run_id": self.run_id, "id": name, "kind": event.event, "body": body}
        return bool(_ADD_EVENT.run(self.connection, **row))


@dataclass
class _Shared:
    """A transaction that several writes share. It begins with the first."""

    stack: ExitStack = field(default_factory=ExitStack)
    connection: Connection | None = None
    appended: list[list[Event]] = field(default_factory=list)


class _Threads(threading.local):
    shared: _Shared | None = None


class Store:
    def __init__(self, url: str, key: bytes | None = None) -> None:
        self.database = Database(url)
        self.listeners: list[Callable[[Sequence[Event]], None]] = []
        """Told of each event once, by the process that stored it. They must not block or raise."""
        self._threads = _Threads()
        self.is_local = self.database.is_sqlite
        """No other machine can be using it."""
        try:
            self.cipher = unlock(self.database, key)
            with self.database.read() as connection:
                self.id: str = connection.execute(select(tables.identity.c.id)).scalar_one()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Reader]:
        """Under an outdated key, things would look missing or damaged. So it asks afterwards."""
        with self.database.read() as connection:
            try:
                yield Reader(connection, self.cipher)
            except (CouncilError, Damaged):
                self._refuse_if_converted(connection)
                raise
            self._refuse_if_converted(connection)

    def look(self, query: Callable[[Reader, *Args], T], *args: *Args) -> T:
        """A read of its own, for one function that takes a reader."""
        with self.read() as reader:
            return query(reader, *args)

    @contextmanager
    def write(self, run_id: str) -> Iterator[Writer]:
        with self.transaction(f"run:{run_id}") as connection:
            yield (writer := Writer(connection, self.cipher, run_id))
            if writer.appended and writer.removed:  # whatever follows an event, it stays unlisted
                connection.execute(delete(tables.runs).where(tables.runs.c.run_id == run_id))
        if shared := self._threads.shared:
            shared.appended.append(writer.appended)
        else:
            self._tell(writer.appended)

    @contextmanager
    def transaction(self, lock: str) -> Iterator[Connection]:
        """For writes that belong to no run."""
        shared = self._threads.shared
        if shared and shared.connection:
            yield shared.connection
            return
        with ExitStack() as own:
            connection = (shared.stack if shared else own).enter_context(self.database.write(lock))
            self._refuse_if_converted(connection)
            if shared:
                shared.connection = connection
            yield connection

    @contextmanager
    def one_commit(self) -> Iterator[None]:
        """On SQLite, makes one transaction of this thread's writes. Let any error out of it."""
        shared = self._threads.shared = _Shared()
        try:
            with shared.stack:
                yield
        finally:
            self._threads.shared = None
        for events in shared.appended:
            self._tell(events)

    def _tell(self, events: Sequence[Event]) -> None:
        for listener in self.listeners if events else ():
            listener(events)

    def _refuse_if_converted(self, connection: Connection) -> None:
        if _GENERATION.value(connection) != self.cipher.generation:
            raise KeyRefused.changed() from None

    def events(self, run_id: str | None, *kinds: type[BaseEvent]) -> list[Event]:
        return self.look(Reader.events, run_id, *kinds)

    def event(self, run_id: str, *id_parts: str | int) -> Event | None:
        return self.look(Reader.event, run_id, *id_parts)

    def text(self, name: TextHash) -> str:
        with self.database.read() as connection, suppress(MissingText):
            return Reader(connection, self.cipher).text(name)  # its hash proves the key
        return self.look(Reader.text, name)

    def put_texts(self, run_id: str, texts: Mapping[TextHash, str]) -> None:
        with self.write(run_id) as writer:
            writer.put_texts(texts)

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
        cipher = self.cipher
        progress = [{**row, "attempt": cipher.name_of(row["attempt"])} for row in progress]
        for row in (row for row in progress if "text" in row):
            row["text"] = cipher.seal_text(row["text"], tables.leases.name)
        with self.transaction(f"leases:{owner}") as connection:
            for _, rows in groupby(sorted(progress, key=len), len):  # a batch has one set of keys
                connection.execute(renew.values(renewed_at=clock(connection)), list(rows))
            is_watched = column.watched_until > clock(connection)
            held = select(column.run_id, column.attempt_id, is_watched).where(column.owner == owner)
            kept = connection.execute(held).all()
        return {(run, cipher.value_of(attempt)): bool(on) for run, attempt, on in kept}

    def watch(self, run_id: str, attempt_id: str) -> None:
        """Has the worker put this call's reply so far in its lease, for the next few seconds."""
        column = tables.leases.c
        lease = update(tables.leases).where(
            column.run_id == run_id, column.attempt_id == self.cipher.name_of(attempt_id)
        )
        with self.transaction(f"watch:{run_id}") as connection:
            connection.execute(lease.values(watched_until=clock(connection) + _WATCHED_SECONDS))

    def close(self) -> None:
        self.database.close()
