"""Talks to the Actions runner, which obeys commands that it finds in either output stream."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, TextIO

from council.rules.text.printable import one_line, printable

Kind = Literal["error", "warning", "notice"]
_A_STEP = 10  # annotations of each kind that GitHub shows
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def _inert(text: str) -> str:
    """The runner's older syntax counts anywhere in a line."""
    return printable(text).replace("##[", "## [")


class Runner(logging.Handler):
    def __init__(self, env: Mapping[str, str], stream: TextIO) -> None:
        super().__init__(logging.WARNING)
        self._env, self._stream = env, stream
        self._annotated = Counter[Kind]()

    def log(self, text: str) -> None:
        """One line that opens with our own word, so that it is never a `::` command."""
        self._print(f"council: {_inert(one_line(text))}")

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("council"):
            self.log(record.getMessage())

    def annotate(self, kind: Kind, message: str, **properties: str | int) -> bool:
        """False once GitHub would show no more of this kind."""
        self._annotated[kind] += 1
        if self._annotated[kind] > _A_STEP:
            return False
        pairs = (f"{k}={_inert(str(v)).translate(_PROPERTY)}" for k, v in properties.items())
        opening = f"{kind} {','.join(pairs)}".strip()
        self._print(f"::{opening}::{_inert(message).translate(_DATA)}")
        return True

    def summarise(self, markdown: str) -> None:
        self._append("GITHUB_STEP_SUMMARY", markdown)

    def set_outputs(self, **values: str | None) -> None:
        lines = (
            f"{name}={' '.join((value or '').splitlines())}\n" for name, value in values.items()
        )
        self._append("GITHUB_OUTPUT", "".join(lines))

    def _append(self, variable: str, text: str) -> None:
        if path := self._env.get(variable):
            with Path(path).open("a", encoding="utf-8", newline="\n") as file:
                file.write(text)

    def _print(self, line: str) -> None:
        with suppress(OSError):  # a log that nobody reads must not stop a run
            print(line, file=self._stream, flush=True)
