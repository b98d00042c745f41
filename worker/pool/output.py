"""The pool's log. Only the parent writes it, since long lines of two writers would interleave."""

import asyncio
import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from council.worker.log_stream import STREAM, log_line

_CHUNK_BYTES = 1 << 16
_CHUNKS_IN_A_PIPE = 16


def write(line: dict[str, Any]) -> None:
    STREAM.write(json.dumps(line) + "\n")


def log(level: str, message: str, **fields: Any) -> None:
    """Of the parent itself, which is process 0."""
    write(log_line(level, message, "council.pool") | fields | {"process": 0, "pid": os.getpid()})


def as_object(line: str) -> dict[str, Any]:
    """Empty unless the line is a JSON object."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(line), dict):
            return value
    return {}


class LineReader:
    """Hands on each line of a pipe once it is whole, however long it is."""

    def __init__(self, pipe: IO[bytes], take: Callable[[str], None]) -> None:
        self._pipe, self._take = pipe, take
        self._rest = b""
        os.set_blocking(pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(pipe, self._read)

    def close(self) -> None:
        """Takes what is left, but waits for no end: a writer's own children may hold the pipe."""
        for _ in range(_CHUNKS_IN_A_PIPE):
            self._read()
        self._hand_on(self._rest)
        asyncio.get_running_loop().remove_reader(self._pipe)
        self._pipe.close()

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if not (chunk := os.read(self._pipe.fileno(), _CHUNK_BYTES)):
                asyncio.get_running_loop().remove_reader(self._pipe)
            *lines, self._rest = (self._rest + chunk).split(b"\n")
            for line in lines:
                self._hand_on(line)

    def _hand_on(self, line: bytes) -> None:
        if line.strip():
            self._take(line.decode(errors="replace"))
