"""The parent of a pool: starts its processes, replaces them, drains them and answers for them.

It does no work of its own, and opens neither Temporal nor the store.
"""

import asyncio
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Literal

from council.schemas.errors import CouncilError
from council.schemas.fleet import WorkerProcess, WorkerStarted
from council.worker.pool.child import Child
from council.worker.pool.output import log
from council.worker.pool.parent_link import LAST_WRITES_SECONDS
from council.worker.probes import OK, ProbeResult, probes

# Time is counted in ticks, so that a parent that was suspended blames no child for the silence.
_TICK_SECONDS = 0.1
_WEDGED_SECONDS = 60  # patient, because a kill makes the providers bill the calls in flight again
_WEDGED_AFTER_DRAIN_SECONDS = 10
_FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS = 1, 30
_STEADY_SECONDS = 60
Outcome = Literal["drained", "killed"]


@dataclass
class _Slot:
    number: int
    child: Child | None = None
    delay: float = 0
    """The latest back-off."""
    due_in: float = 0


class Supervisor:
    def __init__(self, command: Sequence[str], count: int, drain_seconds: float) -> None:
        self._command, self._drain_seconds = command, drain_seconds
        self._slots = [_Slot(number) for number in range(1, count + 1)]
        self._has_started = self._is_stopping = False
        self._outcome: Outcome = "drained"

    def run(
        self, listen: tuple[str, int] | None, announce: Callable[[WorkerStarted], None]
    ) -> Outcome:
        """Until a signal. Raises the first refusal of a process, if not all have served yet."""
        asyncio.run(self._run(listen, announce))
        return self._outcome

    def liveness(self) -> ProbeResult:
        """One process is enough: a restart of the whole would cut off its calls."""
        is_excused = self._is_stopping or not self._has_started
        if is_excused or any(child.is_serving() for child in self._children()):
            return OK
        return ProbeResult(False, "No process answers.")

    def readiness(self) -> ProbeResult:
        if self._is_stopping or not self._has_started:
            return ProbeResult(False, "Draining." if self._is_stopping else "Starting.")
        gone = ProbeResult(False, "It is being replaced.")
        results = {s.number: s.child.readiness() if s.child else gone for s in self._slots}
        wrong = [f"Process {n}: {text}" for n, (is_well, text) in results.items() if not is_well]
        ready = len(results) - len(wrong)
        text = " ".join([f"{ready} of {len(results)} processes are ready.", *wrong])
        return ProbeResult(ready > 0, text) if wrong else OK

    async def _run(
        self, listen: tuple[str, int] | None, announce: Callable[[WorkerStarted], None]
    ) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # A hang-up that nohup ignores stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        async with AsyncExitStack() as stack:
            url = await stack.enter_async_context(probes(self, *listen)) if listen else None
            stack.push_async_callback(self._drain)
            while not self._is_stopping:
                self._tend()
                if not self._has_started and (started := self._start_document(url)):
                    self._has_started = True
                    message = f"Serving with {len(self._slots)} processes."
                    log("info", message, **({"health_url": url} if url else {}))
                    announce(started)
                await self._tick()

    def _on_signal(self, number: int) -> None:
        if self._is_stopping and number == signal.SIGINT:
            self._outcome = "killed"
        self._is_stopping = True

    def _tend(self) -> None:
        for slot in self._slots:
            try:
                if (child := slot.child) is None:
                    slot.due_in -= _TICK_SECONDS
                    if slot.due_in <= 0:
                        slot.child = Child(self._command, slot.number)
                elif child.process.poll() is not None:
                    child.close()
                    slot.child = None
                    if child.served_seconds >= _STEADY_SECONDS:
                        slot.delay = 0
                    raise _why_it_ended(child)
                elif child.silent_seconds > _WEDGED_SECONDS:
                    _kill(child, f"has not answered for {_WEDGED_SECONDS} seconds")
            except CouncilError as error:
                if not self._has_started:
                    raise
                slot.delay = min(2 * slot.delay or _FIRST_DELAY_SECONDS, _LONGEST_DELAY_SECONDS)
                slot.due_in = slot.delay
                message = f"Replacing process {slot.number} in {slot.delay:g} s. {error}"
                log("error", message, replacing=slot.number, delay_seconds=slot.delay)

    async def _drain(self) -> None:
        self._is_stopping = True
        for each in self._children():
            each.process.terminate()
            each.process.send_signal(signal.SIGCONT)  # a suspended one cannot drain
        overdue = -self._drain_seconds
        while self._children():
            await self._tick()
            overdue += _TICK_SECONDS
            for slot in self._slots:
                if (child := slot.child) is None:
                    continue
                is_wedged = overdue > 0 and child.silent_seconds > _WEDGED_AFTER_DRAIN_SECONDS
                if child.process.poll() is not None:
                    child.close()
                    slot.child = None
                    if self._has_started and child.problem:
                        log("error", f"{child.ending()} {CouncilError.of(child.problem)}")
                elif self._outcome == "killed":
                    child.process.kill()
                elif is_wedged or overdue > LAST_WRITES_SECONDS:
                    _kill(child, "did not stop after the drain")
        if self._has_started:
            log("info", "Stopped.")

    async def _tick(self) -> None:
        await asyncio.sleep(_TICK_SECONDS)
        for child in self._children():
            child.age(_TICK_SECONDS)
        if os.getpid() == 1:
            self._reap()

    def _reap(self) -> None:
        """As a container's first process, it inherits whatever a dead worker had started."""
        own = {child.process.pid: child.process for child in self._children()}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if process := own.get(ended[0]):
                    process.returncode = os.waitstatus_to_exitcode(ended[1])

    def _children(self) -> list[Child]:
        return [slot.child for slot in self._slots if slot.child]

    def _start_document(self, url: str | None) -> WorkerStarted | None:
        serving = [(child, child.started) for child in self._children() if child.started]
        if len(serving) < len(self._slots):
            return None
        processes = [
            WorkerProcess(process=child.number, pid=child.process.pid, identity=started.identity)
            for child, started in serving
        ]
        return serving[0][1].model_copy(update={"health_url": url, "processes": processes})


def _why_it_ended(child: Child) -> CouncilError:
    if child.problem:
        return CouncilError.of(child.problem)
    hint = "If nobody stopped it, check its last log lines and the memory limit."
    return CouncilError("ENGINE_UNAVAILABLE", child.ending(), hint)


def _kill(child: Child, why: str) -> None:
    if not child.was_killed:
        log("error", f"Process {child.number} (pid {child.process.pid}) {why}, and is killed.")
        child.was_killed = True
        child.process.kill()
