"""One worker process, as its parent sees it."""

import os
import subprocess
import uuid
from collections.abc import Mapping, Sequence

from council.schemas.errors import CouncilError, ErrorDocument, Problem
from council.schemas.fleet import WorkerStarted
from council.worker.log_stream import log_line
from council.worker.pool.output import LineReader, as_object, write
from council.worker.pool.parent_link import REPORT
from council.worker.probes import ProbeResult

_PATIENCE_SECONDS = 5
_ATTRIBUTES, _INSTANCE = "OTEL_RESOURCE_ATTRIBUTES", "service.instance.id"


class Child:
    def __init__(self, command: Sequence[str], number: int) -> None:
        self.number = number
        self.started: WorkerStarted | None = None
        self.problem: Problem | None = None
        """What it gave as the reason for its end."""
        self.was_killed = False
        self.silent_seconds = 0.0
        self.served_seconds = 0.0
        self._readiness = ProbeResult(False, "Starting.")
        pipe, env = subprocess.PIPE, with_own_series(os.environ, number)
        try:
            # It stays in the parent's process group, so Ctrl-Z and a kill of the group reach it.
            self.process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise CouncilError(
                "ENGINE_UNAVAILABLE",
                f"Cannot start worker process {number}: {error.strerror}.",
                "Lower --processes, or raise the limits on processes, open files and memory.",
            ) from None
        assert self.process.stdout and self.process.stderr
        self._readers = [
            LineReader(self.process.stderr, self._relay),
            LineReader(self.process.stdout, self._hear),
        ]

    def age(self, seconds: float) -> None:
        self.silent_seconds += seconds
        self.served_seconds += seconds if self.is_serving() else 0

    def is_serving(self) -> bool:
        return self.started is not None and self.silent_seconds < _PATIENCE_SECONDS

    def readiness(self) -> ProbeResult:
        if self.started and not self.is_serving():
            return ProbeResult(False, "It does not answer.")
        return self._readiness

    def close(self) -> None:
        """Once it has ended. Its last words may still be in the pipes."""
        for reader in self._readers:
            reader.close()
        assert self.process.stdin
        self.process.stdin.close()

    def ending(self) -> str:
        code = self.process.returncode
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"Process {self.number} (pid {self.process.pid}) {how}."

    def _hear(self, line: str) -> None:
        said = as_object(line)
        if (kind := said.get("type")) == REPORT:
            self.silent_seconds, self._readiness = 0, ProbeResult(*said["readiness"])
        elif kind == "council-worker":
            self.started = WorkerStarted.model_validate_json(line)
        elif kind == "error":
            self.problem = ErrorDocument.model_validate_json(line).error
        else:
            self._relay(line)

    def _relay(self, line: str) -> None:
        """What is no log line, such as a crash's last words, becomes one."""
        said = as_object(line)
        if not {"ts", "level", "logger", "message"} <= said.keys():
            said = log_line("warning", line, "council.output")
        write(said | {"process": self.number, "pid": self.process.pid})


def with_own_series(env: Mapping[str, str], number: int) -> dict[str, str]:
    """Under one instance id, such as a pod's name, the processes' counters would overwrite each
    other, and a replacement's those of the process before it."""
    pairs = env.get(_ATTRIBUTES, "").split(",")
    suffix = f"-{number}-{uuid.uuid4().hex[:8]}"
    own = [p.rstrip() + suffix if p.partition("=")[0].strip() == _INSTANCE else p for p in pairs]
    return {**env, _ATTRIBUTES: ",".join(own)} if own != pairs else dict(env)
