"""Launches and stops the Temporal server. Callers hold the folder's control lock."""

import random
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

from council.worker.engine import processes
from council.worker.engine.folder import HOST, EngineFolder, State
from council.worker.locks import try_lock

# Below the ports that systems give to outgoing connections, which could take ours in a restart.
_PORTS = range(20_000, 32_000)
_PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL")
_TUNING = (
    "system.enableActivityEagerExecution=true",
    "system.enableEagerWorkflowStart=true",
    "history.transferProcessorMaxPollRPS=1000",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    # Each run has a queue of its own, whose metrics the server would keep and report for ever.
    "metrics.breakdownByTaskQueue=false",
)
NEW_NAMESPACE_REFRESH_SECONDS = 0.1


def launch(
    folder: EngineFolder, state: State, binary: Path, env: Mapping[str, str], *, may_move: bool
) -> bool:
    """False while an earlier server has yet to go, or the port is taken and may not change."""
    processes.end(processes.all_servers(folder))
    if (lock := try_lock(folder.server_lock)) is None:
        return False
    with lock:
        if state.port is None or not _is_free(state.port):
            if state.port and not may_move:
                return False
            state.port = free_port(other_than=state.ui_port)
        if state.ui_port and not _is_free(state.ui_port):
            state.ui_port = free_port(other_than=state.port)
        if folder.unfinished.exists() or not folder.database.exists():
            # Temporal never completes a half-made schema. No run can be in it yet.
            folder.unfinished.touch()
            for suffix in ("", "-wal", "-shm", "-journal"):
                Path(f"{folder.database}{suffix}").unlink(missing_ok=True)
        folder.rotate_log(above=0)
        state.pid, state.ready = None, False
        folder.write(state)
        state.pid = processes.spawn([str(binary), *_arguments(folder, state)], folder, env, lock)
        folder.write(state)
    return True


def shut_down(folder: EngineFolder, state: State) -> None:
    # Written first, so that nobody takes a server on its way out for a working one.
    state.pid, state.ready, state.pinned, state.ui_port = None, False, False, None
    folder.write(state)
    processes.end(processes.all_servers(folder))


def _arguments(folder: EngineFolder, state: State) -> list[str]:
    # The database's name is relative because Temporal puts it in a URL without escaping it.
    arguments = ["server", "start-dev", "--db-filename", folder.database.name]
    arguments += ["--ip", HOST, "--port", str(state.port), "--log-level", "error"]
    arguments += ["--env-file", "none.yaml"]  # not the user's own presets for `temporal`
    arguments += ["--ui-port", str(state.ui_port)] if state.ui_port else ["--headless"]
    tuning = list(_TUNING)
    if folder.unfinished.exists():
        tuning.append(f'system.namespaceCacheRefreshInterval="{NEW_NAMESPACE_REFRESH_SECONDS}s"')
    for pragma in _PRAGMAS:
        arguments += ["--sqlite-pragma", pragma]
    for value in tuning:
        arguments += ["--dynamic-config-value", value]
    return arguments


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        if sys.platform != "win32":  # as the server does: closed connections are no obstacle
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_port(other_than: int | None = None) -> int:
    for port in random.SystemRandom().sample(_PORTS, 200):
        if port != other_than and _is_free(port):
            return port
    raise OSError(f"no port is free on {HOST}")
