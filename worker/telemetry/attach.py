"""Turns telemetry on for a store, if the environment asks for it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from council.schemas.events import Event
from council.store.store import Store
from council.worker.telemetry.follower import Follower
from council.worker.telemetry.run_trace import RunTrace
from council.worker.telemetry.signals import is_wanted

if TYPE_CHECKING:
    from council.worker.telemetry.export import Export

log = logging.getLogger("council.telemetry")
_QUOTES_HEADERS = "opentelemetry.util.re"  # it would repeat a malformed header, secret and all


def attach_telemetry(store: Store) -> None:
    if is_wanted():
        export = _OnFirstEvent(store)
        store.listeners.append(Follower(store, export.take, export.close))


class _OnFirstEvent:
    """Spares a command that stores nothing, such as `list`, the SDK's imports and the flush."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _export(self) -> "Export | None":
        try:
            from council.worker.telemetry.export import Export

            with _complaints_as_ours():
                return Export(self._store)
        except Exception as error:
            log.warning("Telemetry is off: %s. Check the OTEL_* variables.", str(error).rstrip("."))
            return None

    def take(self, run_trace: RunTrace, event: Event) -> None:
        if self._export:
            self._export.take(run_trace, event)

    def close(self) -> None:
        if export := vars(self).get("_export"):
            export.close()


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_secret = record.name == _QUOTES_HEADERS
        said = "A header is not name=value, URL-encoded" if is_secret else record.getMessage()
        log.warning("Telemetry: %s. Check the OTEL_* variables.", said.rstrip("."))


@contextmanager
def _complaints_as_ours() -> Iterator[None]:
    """The SDK logs a bad setting as it starts. A command shows no library's log."""
    sdk, handler = logging.getLogger("opentelemetry"), _Complaints(logging.WARNING)
    propagates, sdk.propagate = sdk.propagate, False
    sdk.addHandler(handler)
    try:
        yield
    finally:
        sdk.removeHandler(handler)
        sdk.propagate = propagates
