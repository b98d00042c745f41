"""Which signals the OTEL_* variables ask for. Unless one does, OpenTelemetry is never imported.

They are read from the process's own environment, because that is where the SDK reads the rest.
"""

import os
from typing import Literal, get_args

Signal = Literal["traces", "metrics"]


def is_wanted() -> bool:
    return _setting("OTEL_SDK_DISABLED") != "true" and any(map(exporters, get_args(Signal)))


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
