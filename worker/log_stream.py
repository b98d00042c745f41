"""A worker's stderr. A reader that stalls must not keep a paid reply from its receipt."""

import json
import os
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_STDERR = 2  # not sys.stderr, whose lock a blocked write would hold at exit
_MOST_LINES = 20_000
_LAST_WORDS_SECONDS = 2


def log_line(level: str, message: str, logger: str) -> dict[str, Any]:
    now = datetime.now(UTC).isoformat()
    return {"ts": now, "level": level, "logger": logger, "message": message}


class LogStream:
    """Writes from a thread of its own. If too many lines wait, it drops the oldest and says so."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)
        self._dropped = 0
        self._is_writing = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def write(self, line: str) -> None:
        with self._changed:
            self._dropped += len(self._lines) == self._lines.maxlen
            self._lines.append(line)
            self._changed.notify_all()
            if not self._thread:
                self._thread = threading.Thread(target=self._keep_writing, daemon=True)
                self._thread.start()

    def finish(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: not (self._lines or self._is_writing), _LAST_WORDS_SECONDS
            )

    def _keep_writing(self) -> None:
        while True:
            data = memoryview("".join(self._take()).encode())
            with suppress(OSError):
                while data:
                    try:
                        data = data[os.write(_STDERR, data) :]
                    except BlockingIOError:  # whoever made the pipe chose that
                        time.sleep(0.05)

    def _take(self) -> list[str]:
        with self._changed:
            self._is_writing = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._lines)
            lines, dropped = list(self._lines), self._dropped
            self._lines.clear()
            self._dropped, self._is_writing = 0, True
        if not dropped:
            return lines
        said = f"Nothing read this log for a while, so it lacks {dropped} of its lines."
        return [json.dumps(log_line("warning", said, "council.log")) + "\n", *lines]


STREAM = LogStream()
