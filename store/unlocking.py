"""Finds a store's cipher from the key that it is opened with, or refuses and changes nothing."""

from sqlalchemy import Connection, Table, literal, select, update

from council.store import tables
from council.store.cipher import KEY_VARIABLE, PLAIN, Cipher, Damaged, KeyRefused
from council.store.database import Database

_FIRST_WITH_KEYS = "0003"
_WAYS = f"{KEY_VARIABLE}, {KEY_VARIABLE}_FILE or {KEY_VARIABLE}_COMMAND"


def unlock(database: Database, key: bytes | None) -> Cipher:
    """An empty store that is given a key is encrypted from then on."""
    if key and database.revision and database.revision < _FIRST_WITH_KEYS:
        with database.read() as connection:  # before a migration shuts the earlier release out
            _refuse_if_plain(connection, database.where, has_keyring=False)
    database.migrate()
    with database.read() as connection:
        locked = connection.scalar(select(tables.identity.c.keyring))
    if not key and locked:
        message = f"The store at {database.where} is encrypted, and no key is set."
        raise KeyRefused(message, f"Give its key in {_WAYS}.")
    if not key:
        return PLAIN
    from council.store.encryption import Encryption

    if not locked:
        with database.read() as connection:  # first without holding anybody up
            _refuse_if_plain(connection, database.where)
        with database.write_alone() as connection:
            _refuse_if_plain(connection, database.where)
            first = update(tables.identity).where(tables.identity.c.keyring.is_(None))
            keyring = Encryption.after(PLAIN).locked(key)
            was_used = _has_rows(connection, tables.removals)
            connection.execute(first.values(generation=1, keyring=keyring, has_remnants=was_used))
            locked = connection.scalar(select(tables.identity.c.keyring))
    try:
        return Encryption.unlocked(locked or b"", key)
    except Damaged:
        raise KeyRefused(
            f"The key that is set is not the key of the store at {database.where}.",
            f"Check {_WAYS}. After `council store rotate`, only the new key opens it.",
        ) from None


def _refuse_if_plain(connection: Connection, where: str, *, has_keyring: bool = True) -> None:
    if has_keyring and connection.scalar(select(tables.identity.c.generation)):
        return  # another process was first
    if _has_rows(connection, tables.events) or _has_rows(connection, tables.texts):
        raise KeyRefused(
            f"A key is set, and the store at {where} is not encrypted.",
            f"Convert it with `council store encrypt`, or unset {KEY_VARIABLE}.",
        )


def _has_rows(connection: Connection, table: Table) -> bool:
    return bool(connection.scalar(select(literal(1)).select_from(table).limit(1)))
