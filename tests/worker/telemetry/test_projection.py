"""Orders of events that are hard to bring about, and the standard variables."""

import os
from contextlib import closing, contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from council.rules.calls.receipts import CANCELLED
from council.schemas import events as e
from council.schemas.approval import Approval
from council.schemas.usage import Usage
from council.store.store import Store
from council.worker.telemetry.attach import attach_telemetry
from council.worker.telemetry.follower import stop_following
from council.worker.telemetry.run_trace import Caller, read_traceparent
from tests.support.otlp import grpc_receiver, http_receiver
from tests.support.trails import Story


@pytest.fixture
def otlp(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    with http_receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        yield receiver


@pytest.fixture
def process(tmp_path, monkeypatch, otlp):
    """One process's use of the store, with these OTEL_ variables."""

    @contextmanager
    def opened(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        with closing(Store(f"sqlite:///{tmp_path}/store.db")) as store:
            attach_telemetry(store)
            try:
                yield store
            finally:
                stop_following(store)

    return opened


def test_spans_take_their_times_from_events_and_a_replay_adds_none(process, otlp):
    for _ in range(2):
        with process() as store:
            story = Story(store)
            story.tell(*story.whole())
            story.tell(story.event(e.ArtifactStored, name="tally", text="hash"))
    took = sorted((span.end - span.start, span.name) for span in otlp.spans)
    assert took == [(1, "chat ada"), (3, "leg ada"), (5, "stage first"), (8, "run review")]
    assert otlp.total("council.runs") == 1


@pytest.mark.parametrize("billed", [True, False])
def test_a_written_off_call_that_reports_after_all_counts_once(process, otlp, billed):
    with process() as store:
        story = Story(store)
        story.tell(*story.opening())
        story.tell(story.receipt(fault=CANCELLED, usage=Usage(), duration_ms=None, ttft_ms=None))
        story.tell(*story.closing())
        story.tell(story.receipt() if billed else story.receipt(fault=CANCELLED, usage=Usage()))
    (call,) = otlp.named("chat")
    assert otlp.total("council.attempts") == otlp.total("council.unknown_costs") == 1
    late = [(otlp.parent(span), span["council.cost.usd"]) for span in otlp.named("late")]
    assert late == [(call, 0.5)] * billed
    assert not billed or otlp.total("council.cost.usd") == 0.5


def test_a_terminated_run_leaves_no_orphans(process, otlp):
    with process() as store:
        story = Story(store)
        story.tell(*story.opening(), story.receipt())
        leg, stage, run = story.closing("aborted")
        story.tell(run, leg, stage)
    (call,) = otlp.named("chat")
    above = [otlp.parent(call), otlp.parent(otlp.parent(call))]
    assert ([span["council.status"] for span in above], len(otlp.spans)) == (["unfinished"] * 2, 4)


def test_a_second_round_is_a_span_of_its_own_but_no_new_label(process, otlp):
    with process() as store:
        story = Story(store)
        answer = Approval(round=1, answer="request-changes", by="me", note="hash")
        story.tell(*story.opening(), story.receipt())
        *first, end = story.closing()
        again = {"stage": "first.2", "wave_id": "w"}
        story.tell(*first, story.event(e.ApprovalAnswered, approval=answer))
        story.tell(story.event(e.StageStarted, **again))
        story.tell(story.event(e.StageTerminal, **again, status="complete"), end)
    assert len(otlp.named("stage")) == otlp.total("council.stage.duration", stage="first") == 2
    assert otlp.named("run")[0].events == [("council.approval", {"council.answer": answer.answer})]


def test_a_run_restored_from_history_is_not_reported_again(process, otlp):
    with process() as store:
        story = Story(store)
        story.write(*story.opening()[:-1], *story.closing())
    assert otlp.bodies == []


@pytest.mark.parametrize(
    ("flags", "sampler", "spans"),
    [("00", "parentbased_always_on", 0), ("00", "always_on", 4), ("01", "always_off", 0)],
)
def test_the_callers_choice_not_to_sample_spares_no_metric(process, otlp, flags, sampler, spans):
    with process(TRACES_SAMPLER=sampler) as store:
        story = Story(store, traceparent=f"00-{'ab' * 16}-{'cd' * 8}-{flags}")
        story.tell(*story.whole())
    assert (len(otlp.spans), otlp.total("council.runs")) == (spans, 1)


def test_a_ratio_keeps_or_drops_each_run_whole(process, otlp):
    ids = [f"{'00' * 8}{low * 8}" for low in ("11", "ee")]
    with process(TRACES_SAMPLER="traceidratio", TRACES_SAMPLER_ARG="0.5") as store:
        for name in ids:
            story = Story(store, name, f"00-{name}-{'cd' * 8}-01")
            story.tell(*story.whole())
    assert [span.trace for span in otlp.spans] == ids[:1] * 4


def test_grpc_with_headers_and_a_resource(process):
    pytest.importorskip("opentelemetry.exporter.otlp.proto.grpc")
    with (
        grpc_receiver() as receiver,
        process(
            EXPORTER_OTLP_PROTOCOL="grpc",
            EXPORTER_OTLP_ENDPOINT=receiver.url,
            EXPORTER_OTLP_HEADERS="x-team=blue",
            SERVICE_NAME="reviews",
            RESOURCE_ATTRIBUTES="zone=north",
        ) as store,
    ):
        story = Story(store)
        story.tell(*story.whole())
    resource = receiver.spans[0].resource
    assert (len(receiver.spans), receiver.total("council.runs")) == (4, 1)
    assert (resource["service.name"], resource["zone"]) == ("reviews", "north")
    assert {headers["x-team"] for headers in receiver.headers} == {"blue"}
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@pytest.mark.parametrize(
    ("variables", "spans", "metrics", "said"),
    [
        ({"SDK_DISABLED": "TRUE"}, False, False, ""),
        ({"TRACES_EXPORTER": "none"}, False, True, ""),
        ({"METRICS_EXPORTER": "none"}, True, False, ""),
        ({"TRACES_EXPORTER": "otlp, console"}, True, True, '"name": "run review"'),
        ({"TRACES_EXPORTER": "pigeon"}, False, True, "'pigeon', which is unknown"),
        ({"EXPORTER_OTLP_METRICS_PROTOCOL": "http/json"}, True, False, "use http/protobuf or grpc"),
        ({"METRIC_EXPORT_INTERVAL": "-1"}, False, False, "Telemetry is off"),
    ],
)
def test_variables(process, otlp, capsys, caplog, variables, spans, metrics, said):
    with process(**variables) as store:
        story = Story(store)
        story.tell(*story.whole())
    out, err = capsys.readouterr()
    assert (bool(otlp.spans), bool(otlp.metrics), out) == (spans, metrics, "")
    assert said in err + caplog.text if said else not err + caplog.text


def field(size):
    return st.sampled_from(["0" * size, "f" * size, "1" * size, "A" * size, "1" * (size + 1)])


@given(st.tuples(field(2), field(32), field(16), field(2)), st.sampled_from(["", "-x", "x"]))
def test_traceparents_are_read_as_the_sdk_reads_them(fields, more):
    for header in (f"{'-'.join(fields)}{more}", f"00-{'1' * 32}-{fields[2]}-01{more}"):
        context = TraceContextTextMapPropagator().extract({"traceparent": header})
        theirs = trace.get_current_span(context).get_span_context()
        caller = Caller(theirs.trace_id, theirs.span_id, theirs.trace_flags)
        assert read_traceparent(header) == (caller if theirs.is_valid else None)
