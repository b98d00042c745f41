"""A child's side of the pool: it reports its health on stdout, and ends when its parent does."""

import asyncio
import json
import math
import os
import signal
import sys
import threading
from contextlib import suppress

from council.worker.probes import Probed, ProbeResult

REPORT = "council-worker-report"
REPORT_SECONDS = 0.5
LAST_WRITES_SECONDS = 40
"""After the drain, for the last receipts and telemetry. Then a process is killed."""


class ParentLink:
    def __init__(self, drain_seconds: float) -> None:
        self._drain_seconds = drain_seconds
        self._health: Probed | None = None
        _leave_ctrl_c_to_the_parent()
        threading.Thread(target=self._end_with_the_parent, daemon=True).start()

    def attach(self) -> None:
        """Call it on the worker's own loop, so that a wedged worker stops reporting."""
        _leave_ctrl_c_to_the_parent()  # again, since running a command installs a handler
        self._keep_reporting()

    def report_on(self, health: Probed) -> None:
        self._health = health
        self._report()

    def _keep_reporting(self) -> None:
        self._report()
        asyncio.get_running_loop().call_later(REPORT_SECONDS, self._keep_reporting)

    def _report(self) -> None:
        readiness = self._health.readiness() if self._health else ProbeResult(False, "Starting.")
        line = json.dumps({"type": REPORT, "readiness": readiness})
        with suppress(OSError):  # the parent has just died
            os.write(sys.stdout.fileno(), f"{line}\n".encode())

    def _end_with_the_parent(self) -> None:
        """Only the parent holds the other end of stdin, which closes however the parent ends."""
        while os.read(sys.stdin.fileno(), 1):
            pass
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere, stream.fileno())
        signal.alarm(math.ceil(self._drain_seconds) + LAST_WRITES_SECONDS)  # ends it, even wedged
        os.kill(os.getpid(), signal.SIGTERM)


def _leave_ctrl_c_to_the_parent() -> None:
    """A terminal signals the whole group, and with the parent's SIGTERM one key would count twice.

    It is a handler because the programs that a worker starts would inherit SIG_IGN.
    """
    signal.signal(signal.SIGINT, lambda *_: None)
