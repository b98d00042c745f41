"""Prepares to host a run's worker, here or in the background."""

import subprocess
import sys
import threading
import time

from council.clients.session import Session
from council.projections.state import RunState
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.worker.config.store_key import handed_on


def resume_hint(run_id: str) -> str:
    return f"Go on with: council resume {run_id}"


def waiting_hint(state: RunState) -> str:
    run_id = state.request.run_id
    if state.has_empty_draft:
        return f"It has no result to approve. Ask the chair again: council retry {run_id}"
    return f"It is waiting: council approve {run_id} --as approve|request-changes|discard"


class Background:
    """A process that sees one run through, and outlives whoever started it."""

    def __init__(self, session: Session, run_id: str) -> None:
        from council.worker.config.user_files import explaining_write
        from council.worker.locks import try_lock

        self._run_id = run_id
        self._started = time.monotonic()
        self._log = session.host_file(run_id, ".log")
        with explaining_write(self._log, f"Make it writable. {resume_hint(run_id)}"):
            self._log.parent.mkdir(parents=True, exist_ok=True)
            self._log.touch()
        # The process inherits the lock, so the run never shows as paused while it starts.
        with try_lock(self._log) or self._log.open("ab") as output:
            output.truncate(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "council.clients.api.background", run_id],
                env=handed_on(session.settings.env, session.store_key),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        threading.Thread(target=self._process.wait, daemon=True).start()  # leaves no zombie

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    @property
    def failure(self) -> CouncilError | None:
        if not self._process.returncode:
            return None
        cause = one_line(self._log.read_text(errors="replace")[-600:]) if self._log.exists() else ""
        message = f"The background process ended early. {cause}"
        return CouncilError("ENGINE_UNAVAILABLE", message, resume_hint(self._run_id))
