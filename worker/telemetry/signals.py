"""Which signals the OTEL_* variables ask for. Unless one does, OpenTelemetry is never imported.

They are read from the process's own environment, because that is where the SDK reads the rest.
"""

import logging
import os
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from council.schemas.events import Event
from council.store.store import Store
from council.worker.telemetry.follower import follow
from council.worker.telemetry.run_trace import RunTrace

if TYPE_CHECKING:
    from council.worker.telemetry.export import Export

log = logging.getLogger("council.telemetry")
Signal = Literal["traces", "metrics"]


def attach_telemetry(store: Store) -> None:
    if _setting("OTEL_SDK_DISABLED") != "true" and (exporters("traces") or exporters("metrics")):
        follow(store, _OnFirstEvent(store))


def exporters(signal: Signal) -> list[str]:
    """Unlike the SDK's default, nothing goes to localhost unasked."""
    named = _setting(f"OTEL_{signal.upper()}_EXPORTER")
    named = named or ("otlp" if otlp_setting(signal, "ENDPOINT") else "")
    names = dict.fromkeys(name.strip() for name in named.split(","))
    return [name for name in names if name not in ("", "none")]


def otlp_setting(signal: Signal, name: str) -> str:
    own = _setting(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}")
    return own or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def captures_content() -> bool:
    chosen = _setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
    return chosen in ("true", "span_only", "span_and_event")


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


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
