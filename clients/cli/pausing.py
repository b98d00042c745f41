"""Stops a command that hosts a run, and says truly what that cost."""

import asyncio
import sys
from contextlib import suppress

from council.clients.api.run import Run
from council.clients.cli.output import note
from council.clients.hosting.hosts import resume_hint
from council.clients.hosting.process import Interrupted, until_next_signal, was_ctrl_c
from council.rules.text.printable import plural

_GIVING_UP_SECONDS = 2


async def wind_down(run: Run) -> None:
    """After a signal. A person's first Ctrl-C lets the calls in flight end."""
    calls = run.calls
    calls.allowed = False
    if calls.unstored:
        note(
            f"The store has not taken the replies of {plural(calls.unstored, 'finished call')}. "
            "Unless it does before this command ends, they are paid for again.",
            "red",
        )
    if calls.busy and was_ctrl_c() and any(s and s.isatty() for s in (sys.stdin, sys.stderr)):
        with until_next_signal(), suppress(asyncio.CancelledError):
            note(
                f"Pausing after {plural(calls.busy, 'call')} in flight. "
                "Ctrl-C again stops now, and what is cut off may be billed twice.",
                "yellow",
            )
            await calls.finish_calls()
        calls.last_writes_seconds = _GIVING_UP_SECONDS


def parting(run: Run, stop: Interrupted) -> Interrupted:
    """What to say once the run's worker has stopped."""
    calls, hint = run.calls, resume_hint(run.id)
    where = run.deployment.WHEN_LEFT
    if run.is_at_rest:
        where, hint = "needs no more calls", f"See: council watch {run.id}"
    lost = "Nothing that finished is lost."
    if calls.unstored:
        lost = (
            f"The replies of {plural(calls.unstored, 'finished call')} could not be stored: "
            "they are lost, and going on pays for them again."
        )
    if calls.cut_off:
        lost += f" {plural(calls.cut_off, 'call')} in flight had to be cut off, and may be billed."
    return Interrupted(stop.signal_number, f"Run {run.id} {where}. {lost}", hint)
