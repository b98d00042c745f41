"""Turns telemetry on for a store, if the environment asks for it."""

import logging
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
