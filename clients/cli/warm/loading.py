"""Loads what commands need, and tells when the code on disk is no longer what was loaded."""

import gc
import os
import pkgutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import council

_FOLDERS = ("clients", "protocols", "worker", "activities", "projections", "store", "inputs")
_LEFT_OUT = (
    *("council.clients.mcp", "council.clients.workspace", "council.clients.temporal"),
    *("council.store.migrations", "council.worker.telemetry"),  # OpenTelemetry reads its variables
    *("council.clients.api.background", "council.clients.cli.warm"),
    *("council.activities.providers.agents.tool_server", "council.clients.cli.commands.mcp"),
)
_LIBRARIES = (
    "httpcore",
    "h11",
    "anyio._backends._asyncio",
    "sqlalchemy.dialects.sqlite",
    "certifi",
    "encodings.utf_8_sig",
    "importlib.readers",
)
_CLOCK_TICK_NS = 20_000_000  # files' times come from a coarse clock


def load() -> None:
    """It must start no thread, and read no setting: each command has its own."""
    from council.clients.cli.main import skip_optional_imports

    gc.disable()
    skip_optional_imports()
    for folder in _FOLDERS:
        _import_all(f"council.{folder}")
    for name in _LIBRARIES:
        import_module(name)
    rehearse()
    if sys.modules.get("grpc", True) is None:
        del sys.modules["grpc"]  # a command may export traces with it
    gc.freeze()
    gc.enable()


def rehearse() -> None:
    """Does once what is slow only the first time."""
    from council.clients.cli.main import build_app
    from council.rules import protocols
    from council.rules.entry_points import is_built_in, protocol_entry_points
    from council.worker.temporal import release
    from council.worker.warming import chores

    for chore in chores():
        chore()
    release()
    for name, entry in protocol_entry_points().items():
        for contract in protocols.load(name).contracts if is_built_in(entry) else ():
            contract.schema({})
    build_app(["run"]).parse_args(["run"])


def _import_all(name: str) -> None:
    if not name.startswith(_LEFT_OUT):
        for inner in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
            _import_all(f"{name}.{inner.name}")


class Loaded:
    """The files behind this process. An upgrade, a new plug-in or an edit changes one."""

    def __init__(self, began_ns: int) -> None:
        self._paths = sorted(set(_paths()))
        self._marks = self._read()
        changes = (mark[1] for mark in self._marks if mark)
        self._was_torn = any(began_ns - _CLOCK_TICK_NS < at <= time.time_ns() for at in changes)

    def is_stale(self) -> bool:
        return self._was_torn or self._read() != self._marks

    def _read(self) -> list[tuple[int, int] | None]:
        return [_mark(path) for path in self._paths]


def _mark(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        about = os.stat(path)  # noqa: PTH116 (Path would double the time)
        return about.st_ino, about.st_ctime_ns  # unlike the time of writing, it cannot be set
    return None


def _paths() -> Iterator[str]:
    yield from (sys.executable, *sys.path)
    yield from filter(None, (vars(m).get("__file__") for m in list(sys.modules.values()) if m))
    yield from (str(file) for entry in sys.path for file in Path(entry).glob("*.pth"))
    for folder, inner, names in os.walk(council.__path__[0], followlinks=True):
        inner[:] = set(inner) - {"__pycache__", "examples", "json"}
        yield from (f"{folder}/{name}" for name in names)  # prompts and templates too
