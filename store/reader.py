"""Reads the store. What it returns is never encrypted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any, Literal, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection, Select, bindparam, select

from council.rules.text.printable import one_line
from council.schemas.base import TextHash
from council.schemas.errors import CouncilError
from council.schemas.events import BaseEvent, Event, event_adapter, event_id, kind_of
from council.store import tables
from council.store.cipher import Cipher, Damaged
from council.store.statements import Statement

_events = tables.events.c
EVENT_ROWS = select(_events.seq, _events.run_id, _events.id, _events.body)
"""What `Reader.bodies` takes."""

_ROWS = "SELECT seq, run_id, id, body FROM events"
_OF_RUN = f"{_ROWS} WHERE run_id = :run_id"
_EVENT = Statement(f"{_OF_RUN} AND id = :id")
_LACKING = Statement(
    "SELECT hash FROM text_uses WHERE run_id = :run_id "
    "AND NOT EXISTS (SELECT 1 FROM texts WHERE texts.hash = text_uses.hash) LIMIT 1"
)
_ANY_USE = Statement("SELECT hash FROM text_uses WHERE run_id = :run_id LIMIT 1")
# Unordered, so that the database looks through the index of ids and not through the events. A range
# needs ids to sort by their bytes, as in SQLite. `;` follows `:`.
_UNDER = Statement(
    f"{_OF_RUN} AND id >= :start AND id < :end",
    on_postgres=f"{_OF_RUN} AND starts_with(id, :start)",
)
# With a run, `kind || ''` keeps SQLite off the index that spans every run.
_LAST = Statement(f"{_OF_RUN} AND kind || '' = :kind ORDER BY seq DESC LIMIT 1")
_BEFORE_NEWEST = Statement(
    "SELECT seq FROM events WHERE kind = :kind ORDER BY seq DESC LIMIT 1 OFFSET :count"
)
_TEXT = Statement("SELECT body FROM texts WHERE hash = :hash")
_TEXTS = select(tables.texts).where(tables.texts.c.hash.in_(bindparam("hashes", expanding=True)))
_LEASES = Statement(
    "SELECT attempt_id, owner, beat, ttft_ms, chars, text FROM leases WHERE run_id = :run_id"
)
_REMOVAL = Statement("SELECT how FROM removals WHERE run_id = :run_id")

EventRows = Select[int, str, str, str]
Removal = Literal["pruned", "deleted"]
E = TypeVar("E", bound=BaseEvent)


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


class UnreadableEvent(CouncilError):
    def __init__(self, run_id: str, why: str) -> None:
        super().__init__(
            "STORE_MISMATCH",
            f"The store has an event that cannot be read, in run {one_line(run_id, 80)}: {why}",
            "If a newer release wrote it, upgrade durable-council. Otherwise it is damaged: see "
            "`council store verify`, and restore a backup or `council delete` that run.",
        )


@dataclass(frozen=True)
class Lease:
    owner: str
    beat: int
    ttft_ms: int | None
    chars: int
    text: str = ""
    """The reply so far, while somebody watches."""


class Reader:
    def __init__(self, connection: Connection, cipher: Cipher) -> None:
        self.connection = connection
        self.cipher = cipher

    def events(self, run_id: str | None, *kinds: type[BaseEvent]) -> list[Event]:
        """Of one run or of all, in the order they were stored."""
        return [event for _, event in self.events_after(run_id, 0, *kinds)]

    def events_after(
        self, run_id: str | None, seq: int, *kinds: type[BaseEvent]
    ) -> list[tuple[int, Event]]:
        """Only within a run do events become visible in the order of their numbers."""
        rows = _events_query(run_id is not None, kinds).rows(
            self.connection, run_id=run_id, seq=seq
        )
        return [(seq, read_event(self.cipher, run, name, body)) for seq, run, name, body in rows]

    def events_since(self, last: tuple[int, Event] | None) -> list[tuple[int, Event]] | None:
        """Those of its run that follow. None if the store no longer has it, as after a failover."""
        found = self.events_after(last[1].run_id, last[0] - 1) if last else []
        return found[1:] if found[:1] == [last] else None

    def event(self, run_id: str, *id_parts: str | int) -> Event | None:
        rows = _EVENT.rows(self.connection, run_id=run_id, id=self.event_name(*id_parts))
        return next(iter(self._parsed(rows)), None)

    def event_name(self, *id_parts: str | int) -> str:
        """What the `id` column holds."""
        return self.cipher.event_name(event_id(*id_parts))

    def events_under(self, run_id: str, *id_parts: str | int) -> list[Event]:
        """Those whose ids start with these parts, in the order they were stored."""
        start = self.event_name(*id_parts, "")
        rows = _UNDER.rows(self.connection, run_id=run_id, start=start, end=f"{start[:-1]};")
        return self._parsed(sorted(rows))

    def bodies(self, query: EventRows) -> Iterator[tuple[str, str]]:
        """The run and the JSON of each event that a query of `EVENT_ROWS` finds."""
        for _, run_id, name, body in self.connection.execute(query):
            yield run_id, _opened(self.cipher, run_id, name, body)

    def holding(self, query: EventRows, words: str, *, skip_damaged: bool = False) -> list[Event]:
        """Those whose JSON has these words, which spares validating them all. `skip_damaged` is
        for an answer that may be incomplete, so that one damaged run does not stop the others."""
        if not self.cipher.generation:
            query = query.where(_events.body.contains(words, autoescape=True))
        events = []
        for _, run_id, name, body in self.connection.execute(query):
            try:
                if words in (opened := _opened(self.cipher, run_id, name, body)):
                    events.append(_validated(run_id, opened))
            except UnreadableEvent:
                if not skip_damaged:
                    raise
        return events

    def mentions(self, run_id: str, kind: type[BaseEvent], words: str) -> bool:
        """Whether the JSON of any such event has these words."""
        query = EVENT_ROWS.where(_events.run_id == run_id, _events.kind + "" == kind_of(kind))
        return bool(self.holding(query, words))

    def newest(self, kind: type[BaseEvent], words: str, *, among: int) -> list[Event]:
        """Those of the latest such events whose JSON has these words, newest first."""
        since = self.seq_before_newest(kind, among)
        query = EVENT_ROWS.where(_events.kind == kind_of(kind), _events.seq > since)
        return self.holding(query.order_by(_events.seq.desc()), words)

    def seq_before_newest(self, kind: type[BaseEvent], count: int) -> int:
        return _BEFORE_NEWEST.value(self.connection, kind=kind_of(kind), count=count) or 0

    def text(self, name: TextHash) -> str:
        body = _TEXT.value(self.connection, hash=self.cipher.name_of(name))
        if body is None:
            raise MissingText(name)
        if (found := sound_text(self.cipher, name, body)) is None:
            raise MissingText(name, damaged=True)
        return found.decode()

    def texts(self, names: Sequence[TextHash]) -> dict[TextHash, bytes]:
        """Many at once, in UTF-8. Those that are missing or damaged are left out."""
        wanted = {self.cipher.name_of(name): name for name in names}
        rows = self.connection.execute(_TEXTS, {"hashes": list(wanted)})
        found = {wanted[kept]: sound_text(self.cipher, wanted[kept], body) for kept, body in rows}
        return {name: body for name, body in found.items() if body is not None}

    def names_of_texts(self, run_id: str) -> list[TextHash]:
        uses = tables.text_uses.c
        kept = self.connection.scalars(select(uses.hash).where(uses.run_id == run_id))
        return list(map(self.cipher.value_of, kept))

    def lacking_text(self, run_id: str) -> TextHash | None:
        """One that the run stored and that is gone. Only reading a text shows damage to it."""
        kept = _LACKING.value(self.connection, run_id=run_id)
        return self.cipher.value_of(kept) if kept else None

    def lacks_texts(self, run_id: str) -> bool:
        """Every run stores some, so one that has none on record has lost that record too."""
        return bool(self.lacking_text(run_id) or not _ANY_USE.value(self.connection, run_id=run_id))

    def last(self, run_id: str, kind: type[E]) -> E | None:
        found = self._parsed(_LAST.rows(self.connection, run_id=run_id, kind=kind_of(kind)))
        return next((event for event in found if isinstance(event, kind)), None)

    def leases(self, run_id: str) -> dict[str, Lease]:
        leases = {}
        for name, owner, beat, ttft_ms, chars, text in _LEASES.rows(self.connection, run_id=run_id):
            with suppress(Damaged):  # its call then counts as cut off
                text = self.cipher.open_text(text, tables.leases.name) if text else ""
                leases[self.cipher.value_of(name)] = Lease(owner, beat, ttft_ms, chars, text)
        return leases

    def removal(self, run_id: str) -> Removal | None:
        how: Removal | None = _REMOVAL.value(self.connection, run_id=run_id)
        return how

    def refuse_if_removed(self, run_id: str) -> None:
        if how := self.removal(one_line(run_id)):
            raise was_removed(run_id, how)

    def _parsed(self, rows: Iterable[Sequence[Any]]) -> list[Event]:
        return [read_event(self.cipher, run_id, name, body) for _, run_id, name, body in rows]


def event_place(run_id: str, name: str) -> str:
    return f"{tables.events.name} {run_id} {name}"


def sound_text(cipher: Cipher, name: TextHash, body: bytes | str) -> bytes | None:
    """None if it is damaged. SQLite gives back a str if something else has written one there."""
    with suppress(Damaged):
        data = cipher.open(body.encode() if isinstance(body, str) else body, tables.texts.name)
        return data if sha256(data).hexdigest() == name else None
    return None


def was_removed(run_id: str, how: Removal) -> CouncilError:
    return CouncilError(
        "NOT_FOUND",
        f"Run {one_line(run_id, 80)} was {how}.",
        "Only a backup of the store brings it back. A new run needs another id.",
    )


@lru_cache(maxsize=16_384)  # events never change, and each call of a run reads the ones before it
def read_event(cipher: Cipher, run_id: str, name: str, body: str) -> Event:
    return _validated(run_id, _opened(cipher, run_id, name, body))


def _opened(cipher: Cipher, run_id: str, name: str, body: str) -> str:
    try:
        return cipher.open_text(body, event_place(run_id, name))
    except Damaged:
        raise UnreadableEvent(run_id, "it is not what was encrypted") from None


def _validated(run_id: str, body: str) -> Event:
    try:
        return event_adapter().validate_json(body)
    except ValidationError as error:
        raise UnreadableEvent(run_id, error.errors()[0]["msg"][:80]) from None


@cache
def _events_query(of_one_run: bool, kinds: tuple[type[BaseEvent], ...]) -> Statement:
    among = ", ".join(f"'{kind_of(kind)}'" for kind in kinds)
    kind = "kind || ''" if of_one_run else "kind"
    conditions = [
        "seq > :seq",
        *["run_id = :run_id"] * of_one_run,
        *[f"{kind} IN ({among})"] * bool(kinds),
    ]
    return Statement(f"{_ROWS} WHERE {' AND '.join(conditions)} ORDER BY seq")
