"""Prints all output. Everything passes through here, so no text can ever drive the terminal."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

from cyclopts import Parameter
from pydantic import BaseModel

from council.rules.text.printable import one_line, printable
from council.schemas.errors import CouncilError

if TYPE_CHECKING:
    from rich.console import Console

Json = Annotated[bool, Parameter(name="--json", help="Print a JSON document.")]


@cache
def console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def _write(stream: TextIO, text: str, style: str | None) -> None:
    if stream.isatty():
        console(stream).print(printable(text), style=style, soft_wrap=True)
    else:
        print(printable(text), file=stream, flush=True)


def say(text: str = "", style: str | None = None) -> None:
    with _printing():
        _write(sys.stdout, text, style)


def note(text: str, style: str | None = None) -> None:
    with suppress(OSError):  # progress that nobody can read must not stop a run
        _write(sys.stderr, text, style)


def emit(document: BaseModel, *, compact: bool = False) -> None:
    write_exactly(document.model_dump_json(indent=None if compact else 2) + "\n")


def write_exactly(text: str) -> None:
    """A document: UTF-8 and unchanged into a pipe, but made harmless for a terminal."""
    with _printing():
        sys.stdout.flush()
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
        sys.stdout.buffer.flush()


@contextmanager
def _printing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has had enough
    except OSError as error:
        hint = "Send it elsewhere. A run is still in the store: see `council list`."
        message = f"Cannot write the output: {error.strerror}."
        raise CouncilError("CANNOT_WRITE", message, hint) from None


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    for number, row in enumerate(cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), style=None if number else "bold")


class _Notices(logging.Handler):
    """Shows each of our warnings once, however often a retry repeats it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("council") and (line := record.getMessage()) not in self._seen:
            self._seen.add(line)
            note(line, style="yellow")


def show_warnings() -> None:
    logging.basicConfig(handlers=[_Notices()], force=True)


def write_file(path: str, content: str) -> None:
    from council.projections.folder import write_whole
    from council.worker.config.user_files import explaining_write

    with explaining_write(one_line(path), "Choose another file with -o."):
        if (target := Path(path)).exists() and not target.is_file():
            target.write_bytes(content.encode())  # such as /dev/stdout, which must not be replaced
        else:
            write_whole(target.resolve(), content)


def ask(question: str) -> str:
    print(printable(question), end="", file=sys.stderr, flush=True)  # stdout is for the result
    return one_line(input())


def confirm(question: str) -> bool:
    """No, unless a person at a terminal says yes."""
    with suppress(EOFError):
        if sys.stdin.isatty() and sys.stderr.isatty():
            return ask(f"{question} [y/N] ").lower() in ("y", "yes")
    return False
