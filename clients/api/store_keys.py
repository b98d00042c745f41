"""Encrypts a session's store, and changes its key. Either is safe to kill and to repeat."""

from contextlib import closing
from pathlib import Path

from council.clients.session import Session
from council.projections import daily_sums
from council.projections.run_search import index_older_runs
from council.schemas.errors import CouncilError
from council.schemas.events import RunStarted
from council.schemas.store import StoreConverted
from council.store.cipher import KEY_VARIABLE, KeyRefused
from council.store.converting import convert, remove_remnants
from council.store.store import Store
from council.worker.config.store_key import key_in_file
from council.worker.locks import is_locked

_READABLE = (
    "Run folders, backups, PostgreSQL's write-ahead log, and the histories that Temporal already "
    "holds are as readable as they were. See docs/encryption.md."
)
_OLD_BACKUPS = (
    f"Put the new key in {KEY_VARIABLE} for every client and worker. Earlier backups still need "
    "the old one."
)
_EMPTY = "It holds no run. If you expected some, keep the old key, and check COUNCIL_STORE_URL."


def encrypt(session: Session) -> StoreConverted:
    return _give_key(session, None, _key_of(session), _READABLE)


def rotate(session: Session, new_key_file: str | Path) -> StoreConverted:
    new_key = key_in_file(str(new_key_file), "The new key's file")
    if (key := _key_of(session)) == new_key:
        Store(session.settings.store_url, key).close()
        raise KeyRefused(
            "The new key is the one that the store has.",
            "`council store keygen FILE` makes another.",
        )
    return _give_key(session, key, new_key, _OLD_BACKUPS)


def _key_of(session: Session) -> bytes:
    if not session.store_key:
        raise KeyRefused(
            "No store key is set.",
            f"Put it in {KEY_VARIABLE}. `council store keygen` makes a first one.",
        )
    return session.store_key


def _refuse_if_hosting(session: Session) -> None:
    """A command that is suspended has let its leases lapse, and may still hold a paid reply."""
    for lock in sorted(session.hosts_dir.glob("*.lock")):
        if is_locked(lock):
            raise CouncilError(
                "BAD_ARGS",
                f"A process on this machine has run {lock.stem} open, so nothing was changed.",
                "Let it end, or pause it with Ctrl-C, and try again.",
            )


def _give_key(session: Session, old: bytes | None, new: bytes, note: str) -> StoreConverted:
    url = session.settings.store_url
    try:
        store, is_done = Store(url, old), False
    except KeyRefused as refusal:
        try:
            store, is_done = Store(url, new), True
        except KeyRefused as second:
            raise (refusal if old else second) from None
    with closing(store):
        if not is_done:
            _refuse_if_hosting(session)
            index_older_runs(store)
            convert(store, new, also=daily_sums.forget)
    with closing(Store(url, new)) as store:
        remove_remnants(store)
        notes = [note]
        with store.read() as reader:
            if old and not reader.seq_before_newest(RunStarted, 0):
                notes.append(_EMPTY)  # a mistyped address makes a new store
        return StoreConverted(
            store_id=store.id, changed=not is_done, generation=store.cipher.generation, notes=notes
        )
