"""`council worker --processes N`, through real processes."""

import json
import os
import signal
import threading
from contextlib import suppress

import psutil
import pytest

from council.clients.scripted.server import Answer
from council.worker.pool import child, supervisor
from tests.support.holding import held
from tests.support.otlp import http_receiver
from tests.support.panel import usual
from tests.support.schemas import conforming
from tests.support.world import BENCH, wait_for


def pids(worker):
    return [each["pid"] for each in worker.about["processes"]]


def logged(text, message=""):
    lines = map(json.loads, text.rpartition("\n")[0].splitlines())
    return [line for line in lines if line["message"].startswith(message)]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_a_killed_process_is_replaced_and_no_receipted_call_is_repeated(world, hire):
    with (world.path / "worker" / "config.toml").open("a") as config:
        config.write("\n[limits.p]\nconcurrency = 1\n")
    overlaps = []

    def alone(request):
        overlaps.extend(r for r in world.calls() if r is not request and not r.finished)
        return usual(request)

    world.panel.usual = alone
    worker = hire("--processes", 2)
    conforming(worker.about)
    wait_for(lambda: worker.probe("/readyz") == (200, "ok"))
    held(world, "chief", "chair")
    client = world.spawn("run", "plan.md", *BENCH, "--json")
    calls = wait_for(lambda: logged(worker.log.read_text(), "attempt-started")[6:])
    wait_for(lambda: world.calls("chief"))
    assert overlaps == []
    os.kill(calls[0]["pid"], signal.SIGKILL)
    wait_for(lambda: "1 of 2 processes are ready." in worker.probe("/readyz")[1])
    assert (worker.probe("/readyz")[0], worker.probe("/livez")[0]) == (200, 200)
    result = world.finish(client)
    assert (result.code, list(world.paid().values()), len(world.calls())) == (0, [1] * 7, 8)
    wait_for(lambda: worker.probe("/readyz") == (200, "ok"))

    serving = {line["pid"] for line in logged(worker.log.read_text(), "Serving the task queue")}
    assert len(serving) == 3
    worker.stop(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, serving)))


def test_one_ctrl_c_drains_every_process_and_each_has_its_own_metrics(world, hire):
    gate = threading.Event()
    world.panel.always("*", "review", lambda request: Answer(usual(request), hold=gate))
    with http_receiver() as otlp:
        worker = hire(
            *("--processes", 2),
            OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
            OTEL_RESOURCE_ATTRIBUTES="team=a, service.instance.id=pod",
        )
        world.spawn("run", "plan.md", *BENCH)
        wait_for(lambda: len(world.calls()) == 3)
        worker.process.send_signal(signal.SIGINT)
        wait_for(lambda: len(logged(worker.log.read_text(), "Draining")) == 2)
        for pid in pids(worker):  # a terminal's reaches them too, and at worst after the SIGTERM
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT)
        assert worker.probe("/readyz") == (503, "Draining.")
        gate.set()
        assert worker.process.wait(30) == 0
    assert otlp.total("council.attempts", outcome="answered") == 3
    senders = {span.resource["service.instance.id"][:6] for span in otlp.spans}
    assert senders and senders <= {"pod-1-", "pod-2-"}
    assert {line["process"] for line in logged(worker.log.read_text(), "Stopped.")} == {0, 1, 2}


def test_a_second_ctrl_c_ends_every_process_at_once(world, hire):
    held(world, "ada", "answer")
    worker = hire("--processes", 2, "--drain", 600)
    world.spawn("ask", "Well?", "--model", "p/ada")
    wait_for(world.calls)
    worker.process.send_signal(signal.SIGINT)
    wait_for(lambda: worker.probe("/readyz") == (503, "Draining."))
    assert worker.stop(signal.SIGINT) == 130
    assert not any(map(is_alive, pids(worker)))


def test_a_refusal_is_told_once(world, hire):
    assert world.cli("worker", "--processes", 0, "--json").json["error"]["code"] == "BAD_ARGS"
    world.set(TEMPORAL_NAMESPACE="misspelt")
    result = world.finish(world.spawn("worker", "--processes", 3))
    assert (result.code, result.err.count("no namespace 'misspelt'"), result.out) == (1, 1, "")


# It writes a long line in two halves and then half of one, says that it serves, and falls silent.
WEDGING = """
printf '{"ts": "", "level": "info", "logger": "x", "message": "%0100000d' 0 >&2; sleep 0.1
printf '"}\\nhalf a li' >&2
echo '{"type": "council-worker", "identity": "", "namespace": "", "queue": "", "storeId": "",' \\
     '"healthUrl": null}'
exec sleep 60
"""


@pytest.mark.slow
def test_wedged_processes_fail_both_probes_and_are_replaced_ever_more_slowly(monkeypatch, capfd):
    monkeypatch.setattr(child, "_PATIENCE_SECONDS", 0.25)
    monkeypatch.setattr(supervisor, "_WEDGED_SECONDS", 0.5)
    monkeypatch.setattr(supervisor, "_FIRST_DELAY_SECONDS", 0.1)
    pool, seen, delays = supervisor.Supervisor(["sh", "-c", WEDGING], 2, 0), set(), []

    def log(level, message, **fields):
        seen.add((pool.liveness().is_well, pool.readiness().is_well))
        if fields.get("replacing") == 1:
            delays.append(fields["delay_seconds"])
            if len(delays) == 2:
                signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(supervisor, "log", log)
    assert (pool.run(None, lambda _: None), delays) == ("drained", [0.1, 0.2])
    assert (False, False) in seen
    lines = {(line["process"], line["message"]) for line in logged(capfd.readouterr().err)}
    assert lines >= {(number, text) for number in (1, 2) for text in ("0" * 100_000, "half a li")}
