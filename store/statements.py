"""The statements that every call needs, run on the driver itself.

Through SQLAlchemy each took ten times as long, and a review has several hundred.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

Values = Mapping[str, object]


class Statement:
    def __init__(self, sql: str, *, on_postgres: str | None = None) -> None:
        """Its parameters are written `:name`."""
        self._forms = {
            "sqlite": sql,
            "postgresql": re.sub(r":(\w+)", r"%(\1)s", on_postgres or sql),
        }

    def rows(self, connection: Connection, **values: object) -> list[Any]:
        found: list[Any] = self._cursor(connection, values).fetchall()
        return found

    def value(self, connection: Connection, **values: object) -> Any:
        """The first of the first row, or None."""
        return next((row[0] for row in self.rows(connection, **values)), None)

    def run(self, connection: Connection, **values: object) -> int:
        """Returns how many rows it changed."""
        return int(self._cursor(connection, values).rowcount)

    def run_each(self, connection: Connection, rows: Sequence[Values]) -> int:
        if len(rows) == 1:
            return self.run(connection, **rows[0])
        cursor = connection.connection.cursor()
        cursor.executemany(self._forms[connection.dialect.name], rows)
        return cursor.rowcount

    def unchanged(self, connection: Connection, rows: Sequence[Values]) -> Sequence[Values]:
        """Runs it for each, and returns those for which it may have changed nothing."""
        if connection.dialect.name == "sqlite":
            return [row for row in rows if not self.run(connection, **row)]
        return [] if self.run_each(connection, rows) == len(rows) else rows  # in one trip

    def _cursor(self, connection: Connection, values: Values) -> Any:
        driver: Any = connection.connection.dbapi_connection
        try:
            return driver.execute(self._forms[connection.dialect.name], values)
        except Exception:
            if getattr(driver, "closed", False):  # or the pool logs its failure to roll back
                connection.invalidate()
            raise
