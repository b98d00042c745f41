"""What was spent on each day: a read model that whoever reads it first brings up to date.

So no run pays for it, and it also takes in what an earlier release's workers write. Each run's
share is kept too, to be taken out again when the run changes or is deleted.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, Select, delete, func, insert, select, update

from council.projections.bills import Item, Line, bills, merged
from council.store import tables
from council.store.database import also_lock
from council.store.store import Reader, Store, Writer

_LOCK = "sums"
_STRIDE = 20_000  # events in one transaction
_events, _shares, _days = tables.events.c, tables.run_sums.c, tables.day_sums.c
_UNTIL = select(tables.identity.c.summed_until)


def catch_up(store: Store) -> None:
    with store.read() as reader:
        newest = reader.connection.scalar(select(func.max(_events.seq))) or 0
        if newest <= reader.connection.execute(_UNTIL).scalar_one():
            return
    settled = store.database.last_settled_seq()
    while True:
        with store.read() as reader:  # outside the write, which holds runs up on SQLite
            if (start := reader.connection.execute(_UNTIL).scalar_one()) >= settled:
                return
            end = min(start + _STRIDE, settled)
            changed = select(_events.run_id).where(_events.seq > start, _events.seq <= end)
            run_ids = list(reader.connection.scalars(changed.distinct()))
            lines = bills(reader, run_ids)
        with store.transaction(_LOCK) as connection:
            if connection.execute(_UNTIL).scalar_one() == start:  # or another was quicker
                removals = tables.removals.c
                deleted = select(removals.run_id).where(removals.how == "deleted")
                gone = set(connection.scalars(deleted.where(removals.run_id.in_(run_ids))))
                kept = [line for line in lines if line[0].run not in gone]
                _replace(Reader(connection, store.cipher), run_ids, kept)
                connection.execute(update(tables.identity).values(summed_until=end))


def take_out(writer: Writer) -> None:
    """For a run that is being deleted."""
    also_lock(writer.connection, _LOCK)
    try:
        _replace(writer, [writer.run_id], [])
    except ValueError:
        forget(writer.connection)


def forget(connection: Connection) -> None:
    """The next reader works them out again."""
    also_lock(connection, _LOCK)
    connection.execute(delete(tables.run_sums))
    connection.execute(delete(tables.day_sums))
    connection.execute(update(tables.identity).values(summed_until=0))


def from_day(reader: Reader, first: str, *, by_run: bool) -> list[Line]:
    """Without `by_run`, the lines name no run and no tag. Raises ValueError if one is damaged."""
    column = _shares if by_run else _days
    return _read(reader, select(column.body).where(column.day >= first))


def runs_of_day(reader: Reader, day: str) -> list[str]:
    return list(reader.connection.scalars(select(_shares.run_id).where(_shares.day == day)))


def _replace(reader: Reader, run_ids: Sequence[str], lines: list[Line]) -> None:
    execute, of_runs = reader.connection.execute, _shares.run_id.in_(run_ids)
    before = _read(reader, select(_shares.body).where(of_runs))
    changes = [*lines, *((item, [-figure for figure in figures]) for item, figures in before)]
    of_days = _days.day.in_({item.day for item, _ in changes})
    days = _read(reader, select(_days.body).where(of_days))
    days = merged([*days, *((item._replace(run="", tag=""), figures) for item, figures in changes)])
    execute(delete(tables.run_sums).where(of_runs))
    execute(delete(tables.day_sums).where(of_days))
    if lines:
        execute(insert(tables.run_sums), _rows(reader, lines))
    if days:
        execute(insert(tables.day_sums), _rows(reader, days))


def _rows(reader: Reader, lines: Iterable[Line]) -> list[dict[str, str]]:
    grouped: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for line in lines:
        grouped[line[0].run, line[0].day].append(line)
    return [
        {"day": day, "body": reader.cipher.seal_text(json.dumps(own), _LOCK)}
        | ({"run_id": run} if run else {})
        for (run, day), own in grouped.items()
    ]


def _read(reader: Reader, query: Select[str]) -> list[Line]:
    bodies = (reader.cipher.open_text(body, _LOCK) for body in reader.connection.scalars(query))
    return [(Item(*item), figures) for body in bodies for item, figures in json.loads(body)]
