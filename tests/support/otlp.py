"""An OTLP receiver on loopback, over HTTP or gRPC, that keeps what it is sent."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(attributes):
    def value(held):
        found = getattr(held, held.WhichOneof("value"))
        return list(map(value, found.values)) if held.HasField("array_value") else found

    return {each.key: value(each.value) for each in attributes}


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    start: float
    end: float
    failed: bool
    attributes: dict
    events: list
    resource: dict

    def __getitem__(self, name):
        return self.attributes.get(name)


class Receiver:
    def __init__(self):
        self.url = ""
        self.bodies, self.headers, self.spans = [], [], []
        self.refuses = lambda path: False
        self._latest = {}

    def take(self, path, headers, body):
        self.bodies.append(body)
        self.headers.append({name.lower(): value for name, value in headers})
        if "metrics" in path:
            for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
                sender = plain(group.resource.attributes)["service.instance.id"]
                self._latest[sender] = [m for scope in group.scope_metrics for m in scope.metrics]
            return
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [
                Span(
                    span.name,
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    span.start_time_unix_nano / 1e9,
                    span.end_time_unix_nano / 1e9,
                    span.status.code == span.status.STATUS_CODE_ERROR,
                    plain(span.attributes),
                    [(event.name, plain(event.attributes)) for event in span.events],
                    plain(group.resource.attributes),
                )
                for scope in group.scope_spans
                for span in scope.spans
            ]

    def named(self, start):
        return [span for span in self.spans if span.name.startswith(start)]

    def parent(self, span):
        (found,) = (each for each in self.spans if each.id == span.parent)
        return found

    @property
    def metrics(self):
        return [metric for sent in self._latest.values() for metric in sent]

    def total(self, name, **labels):
        """Over every sender: a counter's value, or the number of a histogram's samples."""
        metrics = [metric for metric in self.metrics if metric.name == name]
        assert metrics, f"{name} was never sent"
        return sum(
            point.count if metric.HasField("histogram") else point.as_int or point.as_double
            for metric in metrics
            for point in points(metric)
            if labels.items() <= plain(point.attributes).items()
        )


def points(metric):
    return getattr(metric, metric.WhichOneof("data")).data_points


@contextmanager
def http_receiver():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if not (is_refused := receiver.refuses(self.path)):
                receiver.take(self.path, self.headers.items(), body)
            self.send_response(401 if is_refused else 200)
            self.send_header("content-length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()


@contextmanager
def grpc_receiver():
    import grpc

    receiver = Receiver()

    class Handler(grpc.GenericRpcHandler):
        def service(self, call):
            def export(body, _):
                receiver.take(call.method, call.invocation_metadata, body)
                return b""

            return grpc.unary_unary_rpc_method_handler(export)

    with ThreadPoolExecutor(2) as pool:
        server = grpc.server(pool, [Handler()])
        receiver.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield receiver
        finally:
            server.stop(0).wait()


@pytest.fixture(name="otlp")
def otlp_fixture(world):
    with http_receiver() as receiver:
        world.set(OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
        yield receiver
