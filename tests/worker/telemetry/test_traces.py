"""Whole runs, as a real OTLP receiver sees them."""

import json
import socket
import subprocess
import sys
import threading
from collections import Counter

from council.clients.scripted.server import Answer
from tests.support.chatting import chat
from tests.support.panel import QUOTES, refusal, usual
from tests.support.repository import shop
from tests.support.world import BENCH, wait_for

PARENTS = {"chat": "leg", "leg": "stage", "stage": "run"}


def kind(span):
    return span.name.split()[0]


def assert_one_whole_trace(otlp):
    assert len({span.trace for span in otlp.spans}) == 1
    assert len({span.id for span in otlp.spans}) == len(otlp.spans)
    (run,) = otlp.named("run")
    for span in otlp.spans:
        assert any(name.startswith("gen_ai.") for name in span.attributes) == (kind(span) == "chat")
        if span is not run:
            assert kind(otlp.parent(span)) == PARENTS[kind(span)]
            assert run.start <= span.start <= span.end <= run.end


def test_a_troubled_run_is_one_trace_whose_numbers_match_its_document(world, otlp):
    slow = {"first_token_delay": 0.1, "duration": 0.1, "cost": 0.25, "output_tokens": 77}
    world.panel.once("ada", "review", lambda request: Answer(usual(request), **slow))
    world.panel.once("bob", "review", refusal(429, "Slow down.", {"retry-after": "0"}))
    world.panel.once("bob", "judge", "No block here.")
    world.panel.always("cyd", "judge", refusal(401, f"I object to: {QUOTES[0]}"))
    result = world.review()
    usage = result.json["usage"]

    assert_one_whole_trace(otlp)
    (run,) = otlp.named("run")
    assert (run.parent, run["council.status"]) == ("", "degraded")
    assert run["council.run.id"] == result.json["runId"]
    assert sorted(loss["council.loss.what"] for _, loss in run.events) == sorted(
        loss["what"] for loss in result.json["degrades"]
    )
    calls = otlp.named("chat")
    assert len(calls) == len(world.calls()) == otlp.total("council.attempts") == 9
    assert sorted(span["error.type"] for span in calls if span.failed) == [
        "auth",
        "rate-limit",
    ]
    (ada,) = (span for span in otlp.named("chat ada") if span["council.cost.usd"])
    assert (
        ada.attributes.items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "p",
            "gen_ai.request.model": "ada",
            "gen_ai.response.model": "ada",
            "gen_ai.usage.output_tokens": 77,
            "council.cost.usd": 0.25,
            "council.seat": "p/ada",
        }.items()
    )
    assert ada["gen_ai.response.finish_reasons"] == ["stop"]
    assert 0.1 <= ada["gen_ai.response.time_to_first_chunk"] < ada.end - ada.start

    assert otlp.total("council.runs", status="degraded", protocol="review") == 1
    assert otlp.total("council.stage.duration") == len(otlp.named("stage"))
    assert otlp.total("council.time_to_first_token") == 7
    assert otlp.total("council.cost.usd") == run["council.run.cost_usd"] == usage["amount"] == 0.25
    assert otlp.total("council.tokens", type="input") == usage["tokens"]["input"]
    assert (otlp.total("council.retries"), otlp.total("council.repairs")) == (1, 1)
    assert otlp.total("council.losses", kind="degrade") == len(result.lost)
    sent = b"".join(otlp.bodies).decode(errors="replace")
    assert not [text for text in [*QUOTES, "Risky.", "No block", "Cache plan"] if text in sent]

    otlp.spans.clear()
    world.panel.reset()
    world.set(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true")
    assert world.cli("retry", "last").code == 0
    calls, reused = otlp.named("chat"), otlp.named("reuse")
    assert len(calls) == len(world.calls()) - 9 == otlp.total("council.attempts") - 9
    assert len(reused) == otlp.total("council.reused") > 0
    assert {span["council.reused_from"] for span in reused} == {result.json["runId"]}
    assert (otlp.total("council.cost.usd"), otlp.total("council.repairs")) == (0.25, 1)
    assert otlp.named("run")[0].trace != run.trace
    (chair,) = otlp.named("chat chief")
    (asked,), (said,) = (json.loads(chair[f"gen_ai.{x}.messages"]) for x in ("input", "output"))
    assert "".join(part["content"] for part in asked["parts"]) == world.calls("chief")[-1].prompt
    assert "Add an expiry." in said["parts"][0]["content"]


def test_a_run_keeps_one_trace_under_its_caller_across_a_workers_death(world, otlp):
    trace, caller = "ab" * 16, "cd" * 8
    world.set(TRACEPARENT=f"00-{trace}-{caller}-01")
    gate = threading.Event()
    world.panel.once("cyd", "judge", lambda request: Answer(usual(request), hold=gate))
    process = world.spawn("run", "plan.md", *BENCH)
    wait_for(lambda: world.calls("cyd", "judge") and len(otlp.named("leg")) == 5)
    process.kill()
    world.finish(process)
    world.unset("TRACEPARENT")
    assert world.cli("resume").code == 0

    assert_one_whole_trace(otlp)
    (run,) = otlp.named("run")
    assert (run.trace, run.parent, run["council.run.unknown_cost_calls"]) == (trace, caller, 1)
    assert len({span.resource["service.instance.id"] for span in otlp.spans}) == 2
    kinds = Counter(map(kind, otlp.spans))
    assert (kinds["leg"], kinds["chat"], len(world.calls())) == (7, 8, 8)
    (cut,) = (span for span in otlp.spans if span.failed)
    assert (cut["error.type"], cut["council.written_off"]) == ("interrupted", True)
    assert (cut["council.cost.source"], cut["council.cost.usd"]) == ("unknown", None)


def test_a_dead_collector_costs_a_warning(world):
    with socket.create_server(("127.0.0.1", 0)) as dead:  # it accepts, and never answers
        # Were anything to wait for the exporter, the command would outlast `finish`.
        endpoint = f"http://127.0.0.1:{dead.getsockname()[1]}"
        world.set(OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, OTEL_EXPORTER_OTLP_TIMEOUT=3600)
        result = world.finish(world.spawn("run", "plan.md", *BENCH, "--json"))
    assert (result.code, result.json["degrades"]) == (0, [])
    assert result.err.count("telemetry was not delivered") == 1 and "Traceback" not in result.err


def test_refused_metrics_cost_a_warning(world, otlp):
    otlp.refuses = lambda path: "metrics" in path
    assert "telemetry was not delivered" in world.review().err and otlp.spans


def test_refused_spans_cost_a_warning_though_later_ones_arrive(world, otlp):
    refused = threading.Event()
    otlp.refuses = lambda path: "traces" in path and not (refused.is_set() or refused.set())
    world.panel.once("chief", "chair", lambda request: Answer(usual(request), hold=refused))
    assert "telemetry was not delivered" in world.review().err and otlp.named("run")


def test_a_bad_setting_is_told_and_a_malformed_header_is_never_quoted(world, otlp):
    world.set(OTEL_TRACES_SAMPLER="ratio", OTEL_EXPORTER_OTLP_HEADERS="Authorization: Bearer hush")
    said = world.review().err
    assert "ratio" in said and "name=value" in said and "hush" not in said
    run_id = world.review("--detach").json["runId"]
    log = world.home / "hosts" / f"{run_id}.log"
    assert world.cli("watch", run_id).code == 0
    wait_for(lambda: "name=value" in log.read_text())
    assert "hush" not in log.read_text()


def test_nothing_is_imported_unless_asked_for(world):
    script = (
        "import os, sys; from council.clients.cli.main import run; code = run(sys.argv[1:]);"
        "print(code, [m for m in sys.modules if 'opentelemetry' in m], flush=True); os._exit(0)"
    )
    world.set(OTEL_SERVICE_NAME="a name alone asks for nothing")
    command = [sys.executable, "-c", script, "run", "plan.md", *BENCH]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.splitlines()[-1] == "0 []"


def test_each_tool_call_is_a_span_of_its_leg_that_quotes_nothing(world, otlp):
    shop(world.path)
    calls = [("search", {"pattern": "price_of"}), ("read_file", {"path": "nowhere.py"})]
    world.panel.once("ada", "answer", Answer("", calls=calls))
    assert world.cli("ask", "Why?", "--repo", "--model", "p/ada").code == 0
    spans = otlp.named("execute_tool")
    assert [(s["gen_ai.tool.name"], s.failed) for s in spans] == [
        ("search", False),
        ("read_file", True),
    ]
    assert [kind(otlp.parent(span)) for span in spans] == ["leg", "leg"]
    assert len({span.id for span in otlp.spans}) == len(otlp.spans)
    assert "price_of" not in str([span.attributes for span in otlp.spans])


def test_a_chats_turns_share_one_trace(world, otlp):
    name = chat(world, ["One?"], "--model", "p/ada", "--json").json["runId"]
    chat(world, ["Two?"], name)
    (run,) = otlp.named("run")
    assert [otlp.parent(span).id for span in otlp.named("stage")] == [run.id] * 2
    assert len({span.trace for span in otlp.spans}) == 1 and len(otlp.named("chat")) == 2
    world.panel.always("ada", "*", refusal(400, "No."))
    chat(world, ["Three?"], name)
    turns = [otlp.total("council.chat.turns", status=each) for each in ("complete", "failed")]
    assert turns == [2, 1] and "council.runs" not in {metric.name for metric in otlp.metrics}
