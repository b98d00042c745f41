"""Reads and safely rewrites the files that a user also edits: config.toml and the keys."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from council.inputs.decoding import decode_text
from council.schemas.errors import CouncilError
from council.store.atomic import replacing

_LOCK_SECONDS = 30


@contextmanager
def explaining_write(path: Path | str, hint: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}."
        raise CouncilError("CANNOT_WRITE", message, hint) from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Excludes other commands that edit `path`, and explains a failure to write."""
    from filelock import FileLock, Timeout

    with explaining_write(path, "Make its folder writable, or set COUNCIL_HOME to one that is."):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(f"{path}.lock", timeout=_LOCK_SECONDS):
                yield
        except Timeout:
            message = f"Another command is editing {path}."
            raise CouncilError("CANNOT_WRITE", message, "Try again when it has ended.") from None


def replace_text(path: Path, text: str, *, private: bool = False) -> None:
    """A new or `private` file is for its owner alone. Another keeps its mode."""
    path = Path(os.path.realpath(path))  # a link into the user's dotfiles stays a link
    with replacing(path, mode=0o600, edit=not private) as draft:
        draft.write_text(text, encoding="utf-8")


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise CouncilError(
            "BAD_CONFIG",
            f"Cannot read {path}: {error.strerror}.",
            "Make it a readable file, or set COUNCIL_HOME to another folder.",
        ) from None
    except CouncilError as error:
        raise CouncilError("BAD_CONFIG", error.message, error.hint) from None
