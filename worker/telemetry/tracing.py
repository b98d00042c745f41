"""Puts finished spans through the SDK, with the ids and times that their events give them."""

from datetime import UTC, datetime, timedelta

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from council.schemas.events import Event
from council.store.store import Store
from council.worker.telemetry.run_trace import RunTrace
from council.worker.telemetry.spans import Attributes, Span, spans_of

_EPOCH = datetime.fromtimestamp(0, UTC)


class _GivenIds(IdGenerator):
    """Set just before each span starts. Only the follower's thread starts any."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Tracing:
    def __init__(self, store: Store, resource: Resource, *, content: bool) -> None:
        self._ids = _GivenIds()
        self._text = store.text if content else None
        self.provider = TracerProvider(
            resource=resource, id_generator=self._ids, shutdown_on_exit=False
        )
        self._tracer = self.provider.get_tracer("council")

    def take(self, run_trace: RunTrace, event: Event) -> None:
        # Every process decides alike, from the run's root, so a trace is kept or dropped whole.
        root = self.provider.sampler.should_sample(_above_run(run_trace), run_trace.trace_id, "run")
        if root.decision is Decision.RECORD_AND_SAMPLE:
            for span in spans_of(run_trace, event, self._text):
                self._emit(run_trace, span)

    def _emit(self, run_trace: RunTrace, span: Span) -> None:
        self._ids.trace_id, self._ids.span_id = run_trace.trace_id, run_trace.span_id(span.opening)
        above = _above_run(run_trace)
        if span.parent:
            above = _under(
                run_trace.trace_id, run_trace.span_id(span.parent), trace.TraceFlags.SAMPLED
            )
        attributes = {
            "council.run.id": run_trace.request.run_id,
            "council.protocol": run_trace.request.spec.protocol,
            "error.type": span.error,
            **span.attributes,
            **(span.private if self._text else {}),
        }
        made = self._tracer.start_span(
            span.name,
            above,
            trace.SpanKind.CLIENT if span.is_call else trace.SpanKind.INTERNAL,
            _present(attributes),
            start_time=_nanoseconds(span.opening.ts),
        )
        for name, when, details in span.events:
            made.add_event(name, _present(details), _nanoseconds(when))
        if span.error:
            made.set_status(trace.StatusCode.ERROR, span.error)
        made.end(_nanoseconds(max(span.end, span.opening.ts)))  # two machines' clocks may disagree


def _above_run(run_trace: RunTrace) -> Context:
    if caller := run_trace.caller:
        return _under(caller.trace_id, caller.span_id, caller.flags, remote=True)
    return Context()


def _under(trace_id: int, span_id: int, flags: int, *, remote: bool = False) -> Context:
    parent = trace.SpanContext(trace_id, span_id, remote, trace.TraceFlags(flags))
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _present(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1) * 1000
