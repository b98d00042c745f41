"""Stored keys: a .env file beside config.toml. Errors name the line, never what is on it."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from council.schemas.errors import CouncilError
from council.worker.config.user_files import read_text, replace_text, writing

if TYPE_CHECKING:
    from dotenv.parser import Binding


def read_keys(path: Path) -> dict[str, str]:
    """Values are taken as they stand, since a key may hold a `$`."""
    return {line.key: line.value for line in _lines(path) if line.key and line.value}


def store_key(path: Path, variable: str, key: str) -> None:
    quoted = key.replace("\\", "\\\\").replace("'", "\\'")
    with writing(path):
        replace_text(path, f"{_without(path, {variable})}{variable}='{quoted}'\n", private=True)


def remove_keys(path: Path, variables: set[str]) -> bool:
    """Returns whether any of them was stored."""
    with writing(path):
        stored = any(line.key in variables for line in _lines(path))
        if stored:
            replace_text(path, _without(path, variables), private=True)
    return stored


def _without(path: Path, variables: set[str]) -> str:
    text = "".join(line.original.string for line in _lines(path) if line.key not in variables)
    return text.rstrip("\n") + "\n" if text.strip() else ""


def _lines(path: Path) -> list["Binding"]:
    text = read_text(path)
    if not text:
        return []
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    for line in lines:
        if line.error or (line.key and (line.value is None or not line.key.isidentifier())):
            written = line.original.string
            number = line.original.line + written[: -len(written.lstrip())].count("\n")
            raise CouncilError(
                "BAD_CONFIG",
                f"Line {number} of {path} is not NAME=value.",
                "Correct that line, or move the file away to start afresh. It was not changed.",
            )
    return lines
