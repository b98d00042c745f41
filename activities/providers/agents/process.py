"""Runs a program in an empty folder, under a keeper that ends its whole tree."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from council.schemas.limits import MAX_REPLY_BYTES

_KEEPER = Path(__file__).with_name("keeper.py")
_LAST_WORDS_BYTES = 16_384
_ENDING_SECONDS = 10


@dataclass(frozen=True)
class Ending:
    code: int
    errors: str
    """The end of its standard error."""


class LineTooLong(Exception):
    pass


@dataclass(frozen=True)
class Runner:
    program: str
    env: dict[str, str]
    scratch: Path
    """For one session's files. The program starts in an empty folder inside it."""

    async def run(
        self, arguments: Sequence[str], given: bytes, on_line: Callable[[bytes], None]
    ) -> Ending:
        """However it returns or raises, the program and all that it started have ended."""
        (empty := self.scratch / "empty").mkdir(exist_ok=True)
        theirs, ours = os.pipe()
        with os.fdopen(theirs, "rb") as watched, os.fdopen(ours, "wb") as lifeline:
            keeper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", _KEEPER, str(theirs), self.scratch),
                *(self.program, *arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=empty,
                env=self.env,
                pass_fds=[theirs],
                start_new_session=True,  # Ctrl-C is ours to handle, and lets calls finish
                limit=4 * MAX_REPLY_BYTES,
            )
            watched.close()
            assert keeper.stdin and keeper.stdout and keeper.stderr
            errors = asyncio.create_task(_tail(keeper.stderr))
            try:
                keeper.stdin.write(given)
                keeper.stdin.close()
                while line := await _line(keeper.stdout):
                    on_line(line)
                return Ending(await keeper.wait(), await asyncio.shield(errors))
            finally:
                lifeline.close()
                with suppress(TimeoutError):  # a daemon that got away may hold the pipes
                    async with asyncio.timeout(_ENDING_SECONDS):
                        await asyncio.gather(_tail(keeper.stdout), errors, keeper.wait())

    async def output(self, *arguments: str) -> tuple[bytes, Ending]:
        lines: list[bytes] = []
        ending = await self.run(arguments, b"", lines.append)
        return b"".join(lines), ending


async def _line(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readline()
    except ValueError:
        raise LineTooLong from None


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(_LAST_WORDS_BYTES):
        kept = (kept + chunk)[-_LAST_WORDS_BYTES:]
    return kept.decode(errors="replace")
