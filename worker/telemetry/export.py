"""Our own tracer and meter providers, so that a host application's globals are left alone."""

import logging
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from importlib.metadata import entry_points, version
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    MetricExportResult,
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from council.schemas.events import Event
from council.store.store import Store
from council.worker.telemetry.metrics import Metrics
from council.worker.telemetry.run_trace import RunTrace
from council.worker.telemetry.signals import Signal, captures_content, exporters, otlp_setting
from council.worker.telemetry.tracing import Tracing

log = logging.getLogger("council.telemetry")
_FLUSH_SECONDS = 2
_LAST_CHANCE_SECONDS = 0.2
_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_SPAN_DELAY_MS = 100  # a SIGKILL takes the spans that are waiting, and the SDK's default is 5 s
_SPANS_WITH_CONTENT = 16  # a batch of them stays under gRPC's 4 MB


class Export:
    def __init__(self, store: Store) -> None:
        resource, content = _resource(), captures_content()
        span_exporters, metric_exporters = list(_load("traces")), list(_load("metrics"))
        self._of_spans = [_Watch(each) for each in span_exporters]
        self._of_metrics = [_Watch(x) for x in metric_exporters if not isinstance(x, MetricReader)]
        readers = [
            each if isinstance(each, MetricReader) else PeriodicExportingMetricReader(each)
            for each in metric_exporters
        ]
        self._meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        self._metrics = Metrics(self._meters.get_meter("council"))
        self._tracing = Tracing(store, resource, content=content)
        delay = _unless_set("OTEL_BSP_SCHEDULE_DELAY", _SPAN_DELAY_MS)
        size = _unless_set("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", _SPANS_WITH_CONTENT)
        for exporter in span_exporters:
            self._tracing.provider.add_span_processor(
                BatchSpanProcessor(
                    exporter,
                    schedule_delay_millis=delay,
                    max_export_batch_size=size if content else None,
                )
            )

    def take(self, run_trace: RunTrace, event: Event) -> None:
        self._metrics.take(run_trace, event)
        if self._of_spans:
            self._tracing.take(run_trace, event)

    def close(self) -> None:
        """The SDK's own shutdown would wait out a dead collector's retries."""
        began = time.monotonic()
        shutdowns = (self._tracing.provider.shutdown, self._meters.shutdown)
        threads = [threading.Thread(target=each, daemon=True) for each in shutdowns]
        for thread in threads:
            thread.start()
        while any(thread.is_alive() for thread in threads) and not self._is_time_up(began):
            time.sleep(0.01)
        # Metrics are sums, so a later export makes up for one that failed.
        lost = [x.has_failed or x.unanswered for x in self._of_spans]
        lost += [x.unanswered for x in self._of_metrics]
        if any(lost) or any(thread.is_alive() for thread in threads):
            log.warning("Some telemetry was not delivered. Check the collector and OTEL_*.")

    def _is_time_up(self, began: float) -> bool:
        """A collector that has long been silent has used up its time already."""
        since = min([began, *(x.unanswered for x in self._of_spans if x.unanswered)])
        return time.monotonic() > max(since + _FLUSH_SECONDS, began + _LAST_CHANCE_SECONDS)


class _Watch:
    """On an exporter of either signal, since the SDK tells nobody how an export went."""

    def __init__(self, exporter: Any) -> None:
        self._export, exporter.export = exporter.export, self.export
        self.has_failed = False
        self.unanswered: float | None = None
        """Since when it has been trying without success."""

    def export(self, *batch: Any, **options: Any) -> Any:
        self.unanswered = self.unanswered or time.monotonic()
        result = self._export(*batch, **options)
        if result in (SpanExportResult.SUCCESS, MetricExportResult.SUCCESS):
            self.unanswered = None
        else:
            self.has_failed = True
        return result


def _load(signal: Signal) -> Iterator[Any]:
    """By the entry points that exporter packages register."""
    for name in exporters(signal):
        protocol = otlp_setting(signal, "PROTOCOL") or "http/protobuf"
        wanted = _OTLP.get(protocol, protocol) if name == "otlp" else name
        found = entry_points(group=f"opentelemetry_{signal}_exporter", name=wanted)
        if found:
            options = {"out": sys.stderr} if name == "console" else {}  # stdout is for results
            yield found[wanted].load()(**options)
        elif wanted == _OTLP["grpc"]:
            log.warning("No %s are sent by gRPC: install durable-council's `grpc` extra.", signal)
        else:
            choices = " or ".join(_OTLP if name == "otlp" else ["otlp", "console", "none"])
            log.warning("No %s are sent by %r, which is unknown: use %s.", signal, wanted, choices)


def _resource() -> Resource:
    defaults = {
        "service.name": "durable-council",
        "service.version": version("durable-council"),
        # Each set of counters needs a series of its own, even two in one process.
        "service.instance.id": str(uuid.uuid4()),
    }
    return Resource.create({**defaults, **OTELResourceDetector().detect().attributes})


def _unless_set(variable: str, default: int) -> int | None:
    return None if os.environ.get(variable, "").strip() else default
