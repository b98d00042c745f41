"""The embedded engine, as commands see it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from council.rules.text.printable import plural
from council.schemas.engine import EngineStatus
from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.engine import processes, server
from council.worker.engine.failures import explained, failed_start, unavailable
from council.worker.engine.folder import (
    CONTROL_SECONDS,
    HOST,
    POLL_SECONDS,
    EngineFolder,
    KeptLocked,
    State,
)
from council.worker.engine.supervisor import ensure_supervisor
from council.worker.locks import is_locked, try_lock
from council.worker.programs.finding import temporal_binary

_START_SECONDS = 60
_LAUNCHES = 3  # a launch can lose a race for a port, or be killed
_PORT_SECONDS = 0.5  # a killed server takes a moment to give its port back
_WATCH_SECONDS = 0.2
_SUPERVISOR_SECONDS = 3
_DYING_SECONDS = 5  # a killed server loses its name before its lock
_RESUME = "Nothing finished is lost: `council resume` goes on with a run."


class EmbeddedEngine:
    def __init__(self, settings: Settings, notify: Callable[[str], None] = lambda _: None) -> None:
        self._settings = settings
        self._notify = notify
        self._folder = EngineFolder(settings.engine_dir)

    @asynccontextmanager
    async def use(self) -> AsyncIterator[str]:
        """The address of a server that is kept running for the length of the block.

        If it is stopped by force or cannot be restarted, the block is cancelled and ends in a
        CouncilError, because clients and workers would otherwise wait for it for ever.
        """
        async with self._leased() as epoch:
            state = await self._serve(epoch)
            task = asyncio.current_task()
            assert task is not None
            watch = asyncio.create_task(self._watch(epoch, state, task))
            try:
                yield state.address
            except asyncio.CancelledError:
                if watch.done() and not watch.cancelled() and task.cancelling() <= 1:
                    raise watch.result() from None
                raise
            finally:
                if watch.done() and not watch.cancelled():
                    task.uncancel()
                watch.cancel()

    async def start(self, *, ui: bool = False) -> EngineStatus:
        """Starts the engine if need be, and keeps it running until `stop`."""
        async with self._leased() as epoch:
            if ui:
                async with self._control(epoch) as state:
                    self._ask_for_ui(state)
            await self._serve(epoch)
            async with self._control(epoch) as state:
                state.pinned = True
                self._folder.write(state)
        return self.status()

    def status(self) -> EngineStatus:
        folder = self._folder
        with explained(folder):
            if not folder.path.exists():
                return EngineStatus(running=False, log_path=str(folder.log))
            with folder.control() as state:
                users = folder.count_users(state)
                if not (state.ready and self._is_alive(state)):
                    return EngineStatus(running=False, users=users, log_path=str(folder.log))
        return EngineStatus(
            running=True,
            pid=state.pid,
            address=state.address,
            pinned=state.pinned,
            ui_url=f"http://{HOST}:{state.ui_port}" if state.ui_port else None,
            users=users,
            log_path=str(folder.log),
        )

    def stop(self, *, force: bool = False) -> EngineStatus:
        with explained(self._folder):
            if self._folder.path.exists():
                with self._folder.control() as state:
                    if (users := self._folder.count_users(state)) and not force:
                        raise unavailable(
                            f"The engine is in use by {plural(users, 'command')}.",
                            "Wait, or interrupt them with `council engine stop --force`.",
                        )
                    self._check_within_reach(state)
                    state.epoch += 1
                    server.shut_down(self._folder, state)
                # It writes to the folder as it leaves, and the caller may be about to remove that.
                deadline = time.monotonic() + _SUPERVISOR_SECONDS
                while is_locked(self._folder.supervisor_lock) and time.monotonic() < deadline:
                    time.sleep(POLL_SECONDS)
        return self.status()

    @asynccontextmanager
    async def _control(self, epoch: int | None = None) -> AsyncIterator[State]:
        """Never await inside: `status` and `stop` wait for this lock without yielding.

        With the `epoch` of a lease, it refuses if the engine has been stopped since.
        """
        deadline = time.monotonic() + CONTROL_SECONDS
        with explained(self._folder):
            while (lock := try_lock(self._folder.control_lock)) is None:
                if time.monotonic() > deadline:
                    raise KeptLocked
                await asyncio.sleep(POLL_SECONDS)
            with lock:
                state = self._folder.read()
                if epoch not in (None, state.epoch):
                    message = "The engine was stopped by `council engine stop --force`."
                    raise unavailable(message, _RESUME)
                yield state

    @asynccontextmanager
    async def _leased(self) -> AsyncIterator[int]:
        """Yields the epoch of its lease."""
        idle_seconds = _idle_seconds(self._settings)
        with explained(self._folder):
            self._folder.create()
        with ExitStack() as stack:
            async with self._control() as state:
                self._check_within_reach(state)
                if not self._is_alive(state) and not self._folder.count_users(state):
                    state.pinned, state.ui_port = False, None  # those ended with the last server
                state.idle_seconds = idle_seconds
                if state != self._folder.read():
                    self._folder.write(state)
                stack.enter_context(self._folder.lease(state))
            yield state.epoch

    def _is_alive(self, state: State) -> bool:
        return processes.server_with_pid(self._folder, state.pid) is not None

    def _check_within_reach(self, state: State) -> None:
        """A server that we cannot see would be taken for dead, and its supervisor would end it."""
        folder, deadline = self._folder, time.monotonic() + _DYING_SECONDS
        while not self._is_alive(state) and is_locked(folder.server_lock):
            if processes.all_servers(folder):
                return
            if time.monotonic() > deadline:
                raise unavailable(
                    f"The engine of {folder.path} runs in another container, sandbox or account.",
                    "Run this there, or set COUNCIL_HOME or TEMPORAL_ADDRESS.",
                )
            time.sleep(5 * POLL_SECONDS)

    def _ask_for_ui(self, state: State) -> None:
        if state.ui_port:
            return
        if others := self._folder.count_users(state) - 1:
            raise unavailable(
                f"The web UI needs a restart of the engine, in use by {plural(others, 'command')}.",
                "Try again when `council engine status` shows no users.",
            )
        server.shut_down(self._folder, state)
        state.ui_port = server.free_port(other_than=state.port)
        self._folder.write(state)

    async def _serve(self, epoch: int) -> State:
        """Every user takes whichever step is next, so none depends on another's staying alive."""
        binary: Path | None = None
        obstacle: str | None = "it never opened its port"
        launches, since = 0, time.monotonic()
        env, supervised = self._settings.env, False
        while True:
            async with self._control(epoch) as state:
                process = processes.server_with_pid(self._folder, state.pid)
                if (process or binary) and not supervised:  # before a launch, so none is orphaned
                    ensure_supervisor(self._folder, env)
                    supervised = True
                if process and state.ready:
                    return state
                waited = time.monotonic() - since
                if waited > _START_SECONDS:
                    server.shut_down(self._folder, state)
                    what = f"did not serve within {_START_SECONDS} seconds ({obstacle})"
                    raise failed_start(self._folder, what)
                if binary and not process:
                    if launches == _LAUNCHES:
                        raise failed_start(self._folder, "stopped as it started")
                    launches += server.launch(
                        self._folder, state, binary, env, may_move=waited > _PORT_SECONDS
                    )
            if not (process or binary):
                binary = await temporal_binary(self._settings, self._notify)
                since = time.monotonic()
                continue
            if process and state.port:
                # Loading the SDK takes about as long as the server's start, so the two overlap.
                from council.worker.engine import readiness

                if pid := processes.listener(process, state.port):
                    obstacle = await readiness.obstacle(state.address)
                    if obstacle is None:
                        await self._mark_ready(process.pid, pid)
                        continue
            await asyncio.sleep(2 * POLL_SECONDS)

    async def _mark_ready(self, launched: int, listening: int) -> None:
        async with self._control() as state:
            if state.pid == launched:
                self._folder.unfinished.unlink(missing_ok=True)
                state.pid, state.ready = listening, True
                self._folder.write(state)

    async def _watch(self, epoch: int, state: State, user: asyncio.Task[object]) -> CouncilError:
        """Ends only when the engine is lost for good, which it tells `user` by cancelling it."""
        address = state.address
        try:
            while state.address == address:
                await asyncio.sleep(_WATCH_SECONDS)
                # Without the control lock, which a suspended command would keep from the rest.
                with explained(self._folder):
                    well = self._is_alive(state) and is_locked(self._folder.supervisor_lock)
                if not well:
                    state = await self._serve(epoch)
            failure = unavailable(f"Another program took the engine's port, {address}.", _RESUME)
        except CouncilError as error:
            failure = error
        user.cancel()
        return failure


def _idle_seconds(settings: Settings) -> float:
    name = "COUNCIL_ENGINE_IDLE_SECONDS"
    try:
        seconds = float(settings.env.get(name, "").strip() or State.idle_seconds)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise CouncilError(
            "BAD_CONFIG", f"{name} is not a number of seconds.", "Set it to 0 or more, or unset it."
        )
    return seconds
