"""A real worker's JSON log, and a planted key that its provider echoes in every way it can."""

import asyncio
import json
import logging
import os
import signal

from council.clients.scripted.server import Raw
from council.worker.logs import JsonLines
from council.worker.temporal import connect_to_engine
from tests.support.otlp import otlp_fixture  # noqa: F401
from tests.support.panel import QUOTES, refusal, usual

KEY = "sk-planted-0f3c9a71d2b84e65"


def sent_key(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def echo_in_stream(request, finish="stop"):
    """Split between two chunks, and as the model's name."""
    key = sent_key(request)
    pieces = [(f"Your key is {key[:9]}", None), (f"{key[9:]}.\n\n{usual(request)}", finish)]
    chunks = [
        {"model": key, "choices": [{"delta": {"content": text}, "finish_reason": reason}]}
        for text, reason in pieces
    ]
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return Raw(body=body.encode(), headers={"content-type": "text/event-stream"})


async def history(address, run_id):
    handle = (await connect_to_engine(address)).get_workflow_handle(run_id)
    return b"".join([event.SerializeToString() async for event in handle.fetch_history_events()])


def test_a_planted_key_is_nowhere_and_log_lines_lead_to_spans(lone_world, otlp):
    world = lone_world
    world.panel.always("ada", "*", echo_in_stream)
    world.panel.once("bob", "review", lambda r: refusal(429, sent_key(r), {"retry-after": "0"}))
    world.panel.once("cyd", "judge", lambda r: echo_in_stream(r, finish=sent_key(r)))
    world.panel.always("cyd", "judge", lambda r: refusal(401, f"{sent_key(r)}? {QUOTES[0]}"))
    address = world.cli("engine", "start", "--json").json["address"]
    world.provide(key_env="P_KEY")
    world.set(TEMPORAL_ADDRESS=address, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true")
    log = world.path / "worker.log"
    with log.open("w") as stderr:
        malformed = {"OTEL_EXPORTER_OTLP_HEADERS": "Bearer header-secret"}
        worker = world.spawn("worker", env=os.environ | {"P_KEY": KEY} | malformed, stderr=stderr)
    result = world.review()
    worker.send_signal(signal.SIGTERM)
    assert (result.code, world.finish(worker).code) == (2, 0)
    assert {sent_key(request) for request in world.calls()} == {KEY}

    run_id = result.json["runId"]
    echoed = {
        "history": asyncio.run(history(address, run_id)),
        "store": b"".join(path.read_bytes() for path in world.path.glob("store.db*")),
        "folder": b"".join(p.read_bytes() for p in result.folder.rglob("*") if p.is_file()),
        "telemetry": b"".join(otlp.bodies),
        "output": (result.out + result.err).encode(),
    }
    assert [place for place, held in echoed.items() if b"[masked]" not in held] == []
    files = {str(path): path.read_bytes() for path in world.path.rglob("*") if path.is_file()}
    assert [place for place, held in (echoed | files).items() if KEY[9:].encode() in held] == []

    text = log.read_text()
    assert not [said for said in [*QUOTES, "Risky.", "header-secret"] if said in text]
    lines = [json.loads(line) for line in text.splitlines()]
    assert any("A header is not name=value" in line["message"] for line in lines)
    events = [line for line in lines if line["logger"] == "council.events"]
    spans = {(span.trace, span.id): span for span in otlp.spans}
    for line in events:
        span = spans[line["trace_id"], line["span_id"]]
        place = (span["council.run.id"], span["council.stage"], span["council.seat"])
        assert (line["run_id"], line.get("stage"), line.get("seat")) == place
    receipts = [line for line in events if line["message"] == "attempt-terminal"]
    assert len(receipts) == len(world.calls())
    warned = [line for line in receipts if line["level"] == "warning"]
    assert [(line["seat"], line["fault"], line.get("http_status")) for line in warned] == [
        ("p/bob", "rate-limit", 429),
        ("p/cyd", "bad-stream", None),
        ("p/cyd", "auth", 401),
    ]
    assert (events[-1]["message"], events[-1]["status"]) == ("run-terminal", "degraded")


def test_an_error_is_one_masked_line_without_the_data_that_it_quotes():
    try:
        raise ValueError(f"bad {KEY}\ninput_value='the material'")
    except ValueError as error:
        caught = (ValueError, error, error.__traceback__)
    record = logging.LogRecord("temporalio", logging.ERROR, "", 0, "a\n%s", (KEY,), caught)
    record.temporal_workflow = {"workflow_id": "abc"}
    (text,) = JsonLines(lambda text: text.replace(KEY, "*")).format(record).splitlines()
    line = json.loads(text)
    assert (line["message"], line["error"], line["run_id"]) == ("a\n*", "ValueError: bad *", "abc")
    assert "material" not in text and __file__ in line["stack"][0]
