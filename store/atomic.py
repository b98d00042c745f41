"""Replacing a file so that nobody ever reads half of it."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_TURN_SECONDS = 5


@contextmanager
def replacing(
    path: Path, *, mode: int = 0o666, edit: bool = False, sync: bool = True
) -> Iterator[Path]:
    """Yields an empty draft, which takes the place of `path` unless the block raises.

    The draft has `mode`, less the umask. An `edit` keeps the mode and owner of the file that is
    there. A link is replaced, not followed: resolve `path` to keep it.
    """
    before = path.stat() if edit and path.exists() else None
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    draft.touch(0o600 if before else mode, exist_ok=False)
    try:
        yield draft
        if sync:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if before:
            with suppress(AttributeError, OSError):  # not on Windows, and not everyone may
                os.chown(draft, before.st_uid, before.st_gid)
            draft.chmod(stat.S_IMODE(before.st_mode))
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Among a folder's writers, where the system can lock one. A suspended one loses its turn."""
    from filelock import lock_descriptor

    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, opened := os.open(folder, os.O_RDONLY))
            deadline = time.monotonic() + _TURN_SECONDS
            while not lock_descriptor(opened, blocking=False) and time.monotonic() < deadline:
                time.sleep(0.01)
        yield
