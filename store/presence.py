"""Which workers live, and whom they can call. Temporal lists a dead one for minutes."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select

from council.store.database import clock
from council.store.store import Reader, Store
from council.store.tables import workers

SIGN_IN_SECONDS = 1
_ABSENT_SECONDS = 5
_LOCK = "workers"


def sign_in(store: Store, owner: str, queue: str, providers: Sequence[str] = ()) -> None:
    """One row says that the worker lives, and one more for each provider that it can call."""
    rows = [{"owner": owner, "queue": queue}]
    rows += [{"owner": _under(owner, name), "queue": _under(queue, name)} for name in providers]
    with store.transaction(_LOCK) as connection:
        now, own = clock(connection), workers.c.owner.in_([row["owner"] for row in rows])
        gone = workers.c.renewed_at < now - _ABSENT_SECONDS
        connection.execute(delete(workers).where(own | gone))
        connection.execute(insert(workers).values(renewed_at=now), rows)


def count_workers(connection: Connection) -> int:
    """Of every queue."""
    return sum("\n" not in queue for queue in _signed_in(connection))


def has_workers(reader: Reader, queue: str) -> bool:
    return queue in _signed_in(reader.connection)


def workers_by_provider(reader: Reader, queue: str) -> Counter[str]:
    """How many of a queue's living workers are set up for each provider."""
    start = _under(queue, "")
    names = _signed_in(reader.connection)
    return Counter(name[len(start) :] for name in names if name.startswith(start))


def _signed_in(connection: Connection) -> Sequence[str]:
    lately = workers.c.renewed_at >= clock(connection) - _ABSENT_SECONDS
    return connection.scalars(select(workers.c.queue).where(lately)).all()


def _under(name: str, provider: str) -> str:
    return f"{name}\n{provider}"
