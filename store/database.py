"""Connections, locks and migrations: all that differs between SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    create_engine,
    event,
    func,
    inspect,
    literal_column,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.store.atomic import replacing
from council.store.statements import Statement
from council.store.tables import REVISION, events, identity, metadata

_LOCK_SECONDS = 10
_URL_HINT = (
    "Set COUNCIL_STORE_URL to postgresql://user@host/database or sqlite:///path, or unset it."
)
_OUR_FAULTS = ("IntegrityError", "ProgrammingError", "DataError")  # as both drivers name them
# No permission; a table, schema or key that is gone, as in a restore; another program's table.
_NOT_OUR_FAULTS = ("42501", "42P01", "3F000", "42P10", "42P07")
# A worker that freezes or is cut off inside a transaction must not keep its locks for ever.
_LOCK = Statement(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), "
    "pg_advisory_xact_lock(hashtextextended(:name, 0))"
)
# Whoever gets a lock must see what was done under it.
_BEGIN = Statement("BEGIN IMMEDIATE", on_postgres="BEGIN ISOLATION LEVEL READ COMMITTED")
_COMMIT = Statement("COMMIT")
_SHARED_LOCK = Statement("SELECT pg_advisory_xact_lock_shared(hashtextextended(:name, 0))")
_SETTLING = "SET LOCAL lock_timeout = '500ms'", "LOCK TABLE events IN SHARE MODE"
SQLITE_NOW = "((julianday('now') - 2440587.5) * 86400)"
POSTGRES_NOW = "date_part('epoch', clock_timestamp())"
_SQLITE_CLOCK: ColumnElement[Any] = literal_column(SQLITE_NOW, Double())
_POSTGRES_CLOCK: ColumnElement[Any] = literal_column(POSTGRES_NOW, Double())
# Without these, a server that vanishes would hold a thread for hours. The URL can override them.
_CONNECTION = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "application_name": "durable-council",
    "client_encoding": "utf8",
}


class StoreUnavailable(CouncilError):
    def __init__(self, where: str, cause: object) -> None:
        super().__init__(
            "STORE_UNAVAILABLE",
            f"The store at {where} cannot be used: {one_line(str(cause), 300).rstrip('.')}.",
            "Check that it is reachable, writable and not full. No call starts until it is.",
        )


class Database:
    def __init__(self, url: str) -> None:
        parsed = _parsed(url)
        backend = parsed.get_backend_name()
        self.is_sqlite = backend == "sqlite"
        # SQLite's own waiting is a sleep loop, so our threads queue here first.
        self._writers = threading.Lock() if self.is_sqlite else nullcontext()
        self._idle: list[Connection] = []
        self._is_closed = False
        if self.is_sqlite and parsed.database:
            self.where = parsed.database
            with self._reporting(), _refusing_options():
                self._engine = _sqlite_engine(Path(parsed.database), url)
        elif backend in ("postgresql", "postgres"):
            port = f":{parsed.port}" if parsed.port else ""
            self.where = f"{parsed.host or 'localhost'}{port}/{parsed.database or ''}"
            with _refusing_options():
                self._engine = _postgres_engine(parsed.set(drivername="postgresql+psycopg"))
        else:
            raise CouncilError("BAD_CONFIG", "The store must be SQLite or PostgreSQL.", _URL_HINT)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._reporting():
            connection = self._take()
            try:
                yield connection
            except BaseException as error:
                if not self.is_sqlite and isinstance(error, DBAPIError | _driver_error(False)):
                    connection.invalidate()  # its session may stay read-only once the server is not
                connection.close()  # which rolls back
                raise
            else:
                self._give_back(connection)
            finally:
                if self._is_closed:  # the thread of a cancelled task can outlast its owner
                    self.close()

    @contextmanager
    def write(self, lock: str) -> Iterator[Connection]:
        """A transaction that excludes every other writer who names the same lock."""
        with self._writers, self.read() as connection:
            _BEGIN.run(connection)
            also_lock(connection, lock)
            yield connection
            _COMMIT.run(connection)

    @contextmanager
    def write_alone(self) -> Iterator[Connection]:
        """Excludes every other writer, since each begins by reading the store's identity."""
        with self.write("alone") as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(f"LOCK TABLE {identity.name}")
            yield connection

    def last_settled_seq(self) -> int:
        """A number up to which no event can still appear."""
        with self.read() if self.is_sqlite else self.write("settling") as connection:
            for statement in () if self.is_sqlite else _SETTLING:  # writers commit in any order
                connection.exec_driver_sql(statement)
            return connection.scalar(select(func.max(events.c.seq))) or 0

    def scrub(self) -> None:
        """Writes the files anew, without the rows that were replaced or deleted."""
        with self.read() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(metadata.tables)}")
                connection.exec_driver_sql("VACUUM FULL pg_statistic")  # it quotes common values
                return
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreUnavailable(self.where, "another process is reading it")

    def close(self) -> None:
        self._is_closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        self._engine.pool.dispose()  # the engine's own would orphan the connections in use

    def _take(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        with _refusing_options():
            connection = self._engine.connect()
        connection.begin()  # in name only, so that Alembic leaves committing to us
        return connection

    def _give_back(self, connection: Connection) -> None:
        """A trip to the pool costs more than most statements. Only a server's connection, which
        can die while idle, needs the pool's checks."""
        if self.is_sqlite:
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, _driver_error(self.is_sqlite)) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            is_ours = any(kind.__name__ in _OUR_FAULTS for kind in type(cause).__mro__)
            if is_ours and getattr(cause, "sqlstate", None) not in _NOT_OUR_FAULTS:
                raise  # a bug: waiting would not mend it
            raise StoreUnavailable(self.where, cause) from None
        except (OSError, PoolTimeout) as error:
            raise StoreUnavailable(self.where, error) from None

    @cached_property
    def revision(self) -> str | None:
        """As it was found. None for a database that is not a store yet."""
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return found

    def migrate(self) -> None:
        if self.revision == REVISION:
            return
        if self.revision and not (self.revision.isdigit() and len(self.revision) == len(REVISION)):
            message = f"The database at {self.where} is another program's."
            raise CouncilError("BAD_CONFIG", message, "Give COUNCIL_STORE_URL one of its own.")
        if self.revision and self.revision > REVISION:
            raise CouncilError(
                "STORE_UNAVAILABLE",
                f"The store at {self.where} was written by a newer release.",
                "Upgrade durable-council, or choose another store with COUNCIL_HOME or "
                "COUNCIL_STORE_URL.",
            )
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "council.store:migrations")
        with self.write("migrations") as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _parsed(url: str) -> URL:
    """It is never quoted, since a password may have slipped into any part."""
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)
        if parsed.get_backend_name() == "sqlite":
            is_file = not parsed.host and parsed.database != ":memory:"
            if is_file and parsed.get_driver_name() == "pysqlite":
                return parsed
        elif "@" not in (parsed.host or "") and "password=" not in (parsed.database or ""):
            return parsed
    hint = f"{_URL_HINT} In a password, write @ as %40."
    raise CouncilError("BAD_CONFIG", "The store's URL cannot be read.", hint)


@contextmanager
def _refusing_options() -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ProgrammingError, ValueError) as error:
        cause = one_line(str(getattr(error, "orig", error)), 200).rstrip(".")
        message = f"The store's URL has an option that is refused: {cause}."
        raise CouncilError("BAD_CONFIG", message, _URL_HINT) from None


def also_lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """One more lock until a write ends. SQLite has only one writer anyway."""
    if connection.dialect.name != "sqlite":
        (_SHARED_LOCK if shared else _LOCK).run(connection, name=name)


def clock(connection: Connection) -> ColumnElement[float]:
    """The database's time in seconds, which is the one clock that all workers share."""
    return _SQLITE_CLOCK if connection.dialect.name == "sqlite" else _POSTGRES_CLOCK


def _driver_error(is_sqlite: bool) -> type[Exception]:
    if is_sqlite:
        return sqlite3.Error
    import psycopg

    return psycopg.Error


def _sqlite_engine(path: Path, url: str) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not path.exists():
        _create(path)
    engine = create_engine(
        url, connect_args={"timeout": _LOCK_SECONDS, "isolation_level": None}, max_overflow=-1
    )

    @event.listens_for(engine, "connect")
    def durable(connection: Any, _: object) -> None:
        connection.execute("PRAGMA synchronous=FULL")  # a receipt must outlive a power cut

    return engine


def _create(path: Path) -> None:
    """Under a lock, because switching to WAL fails at once, not after a wait, if two try it."""
    from filelock import FileLock

    with FileLock(f"{path}.lock"):
        if not path.exists():
            with replacing(path, mode=0o600) as draft, closing(sqlite3.connect(draft)) as database:
                database.execute("PRAGMA journal_mode=WAL")


def _postgres_engine(url: URL) -> Engine:
    url = url.set(query={**_CONNECTION, **url.query})
    try:
        return create_engine(
            url,
            pool_pre_ping=True,
            pool_size=10,
            max_overflow=10,
            isolation_level="AUTOCOMMIT",  # a write begins by itself, and a read saves two trips
        )
    except ImportError:
        raise CouncilError(
            "BAD_CONFIG",
            "A PostgreSQL store needs the psycopg driver.",
            "Install durable-council with its `postgres` extra.",
        ) from None
