"""Splits a byte stream into server-sent events, in time linear in its length."""

from collections.abc import Iterator
from typing import NamedTuple

_BOM = b"\xef\xbb\xbf"


class Event(NamedTuple):
    name: str
    data: str


class Splitter:
    """Only CR and LF end a line: U+2028 may stand unescaped inside JSON.

    Lines that are no SSE field come out as an event named `bare`. That is how Gemini sends an
    error, and what an HTML page or an unstreamed reply looks like.
    """

    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._bare = bytearray()
        self._name = ""
        self._after_cr = False

    @property
    def held(self) -> int:
        """Bytes that wait for the end of their event."""
        return len(self._line) + len(self._data) + len(self._bare)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for piece in chunk.splitlines(keepends=True):
            ends_crlf = self._after_cr and piece == b"\n"
            self._after_cr = piece.endswith(b"\r")
            if ends_crlf:
                continue
            self._line += piece.rstrip(b"\r\n")
            if piece.endswith((b"\r", b"\n")):
                yield from self._end_line()

    def close(self) -> Iterator[Event]:
        """The last event need not be terminated."""
        yield from self._end_line()
        yield from self._end_event()
        yield from self._end_bare()

    def _end_line(self) -> Iterator[Event]:
        line = bytes(self._line).removeprefix(_BOM)
        self._line.clear()
        field, colon, value = line.partition(b":")
        if not line:
            yield from self._end_event()
        elif colon and field in (b"data", b"error"):
            yield from self._end_bare()
            if field == b"error":  # llama.cpp's 2025 builds
                yield from self._end_event()
                self._name = "error"
            self._data += value.removeprefix(b" ") + b"\n"
        elif colon and field == b"event":
            self._name = value.strip().decode(errors="replace")
        elif field not in (b"", b"id", b"retry"):
            self._bare += line + b"\n"

    def _end_event(self) -> Iterator[Event]:
        event = Event(self._name, self._data[:-1].decode(errors="replace"))
        self._name = ""
        self._data.clear()
        if event.data:
            yield event

    def _end_bare(self) -> Iterator[Event]:
        if self._bare:
            event = Event("bare", self._bare[:-1].decode(errors="replace"))
            self._bare.clear()
            yield event
