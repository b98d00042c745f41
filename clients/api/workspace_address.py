"""The workspace's port and token. They are remembered, so that open pages outlive a restart."""

import hashlib
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from pydantic import Field

from council.clients.session import Session
from council.schemas.base import Model
from council.schemas.errors import CouncilError

HOST = "127.0.0.1"


class Address(Model):
    port: Annotated[int, Field(ge=1, le=65535)]
    token: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{32,}$", repr=False)]

    @property
    def root(self) -> str:
        """Browsers send a host's cookies to all of its ports. Ours is kept to this path, which
        a server on another port cannot guess."""
        return "/" + hashlib.sha256(self.token.encode()).hexdigest()[:16]

    def launch_url(self, path: str = "/") -> str:
        return f"http://{HOST}:{self.port}{path}?token={self.token}"


def record_of(session: Session) -> Path:
    """A workspace that still runs under an earlier key can show nothing, so it does not count."""
    store = session.store
    name = f"{store.id}-{store.cipher.generation}" if store.cipher.generation else store.id
    return session.settings.data_dir / "workspace" / f"{name}.json"


def link_to(session: Session, path: str) -> str | None:
    """While the workspace runs. It lacks the token, with which an agent could act as the user."""
    if not (known := _recall(record := record_of(session))):
        return None
    try:
        with (
            FileLock(record.with_suffix(".starting")),
            FileLock(record.with_suffix(".lock"), blocking=False),
        ):
            return None
    except Timeout:
        return f"http://{HOST}:{known.port}{known.root}{path}"


@contextmanager
def claim(record: Path, port: int | None) -> Iterator[tuple[Address, socket.socket | None]]:
    """The address, and its listening socket: none if a workspace already serves there."""
    if port is not None and not 0 <= port <= 65535:
        raise CouncilError("BAD_ARGS", f"{port} is not a port.", "Give one from 1 to 65535.")
    lock = FileLock(record.with_suffix(".lock"), blocking=False)
    with ExitStack() as held:
        held.callback(lock.release)
        try:
            # Whoever finds the lock taken must also find the record of the one that holds it.
            with FileLock(record.with_suffix(".starting")):
                with suppress(Timeout):
                    lock.acquire()
                known = _recall(record)
                if known and not lock.is_locked and port in (None, known.port):
                    address, listener = known, None
                else:
                    address, listener = _open(known, port)
                    held.enter_context(listener)
                if lock.is_locked:
                    _remember(record, address)
        except OSError as error:
            raise CouncilError(
                "CANNOT_WRITE",
                f"Cannot write in {record.parent}: {error.strerror}.",
                "Make it writable, or set COUNCIL_HOME to a folder that is.",
            ) from None
        yield address, listener


def _open(known: Address | None, port: int | None) -> tuple[Address, socket.socket]:
    if known and port in (None, known.port):
        with suppress(OSError):
            return known, socket.create_server((HOST, known.port))
    try:
        listener = socket.create_server((HOST, port or 0))
    except OSError as error:
        raise CouncilError(
            "BAD_ARGS",
            f"Cannot listen on port {port or 0}: {os.strerror(error.errno or 0)}.",
            "Give another with --port, or leave it out for a free one.",
        ) from None
    # Open pages may have shown the old token to whatever holds the old port now.
    return Address(port=listener.getsockname()[1], token=secrets.token_urlsafe(32)), listener


def _recall(record: Path) -> Address | None:
    with suppress(OSError, ValueError):
        if os.name != "posix" or not record.stat().st_mode & 0o077:  # else others have seen it
            return Address.model_validate_json(record.read_bytes())
    return None


def _remember(record: Path, address: Address) -> None:
    record.unlink(missing_ok=True)
    with open(record, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(address.model_dump_json())
