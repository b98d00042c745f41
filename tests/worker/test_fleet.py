"""Real workers on a Temporal service and PostgreSQL, and a client that shares nothing else."""

import re
import signal
import socket
import threading

import pytest

from tests.support.holding import held
from tests.support.panel import refusal, usual
from tests.support.postgres import shared_postgres
from tests.support.tls import SERVER_NAME, tls_proxy, write_certificates
from tests.support.world import BENCH, wait_for


def test_a_client_with_no_keys_previews_runs_and_deletes_through_a_worker(world, hire):
    worker = hire()
    assert re.fullmatch(rf"durable-council/\S+ {worker.process.pid}@.+", worker.about["identity"])
    assert (world.review("--dry-run").code, world.calls()) == (0, [])
    result = world.review("--debate")
    assert (result.code, list(world.paid().values())) == (0, [1] * 7)
    assert "Add an expiry." in result.file("chair-output.md")
    assert not (world.path / "client" / "engine").exists()
    assert world.cli("delete", "last", "--json").json["runs"][0]["history"] == "deleted"

    world.set(COUNCIL_STORE_URL=f"sqlite:///{world.store}")
    assert world.review("--dry-run").json["error"]["code"] == "STORE_MISMATCH"
    refused = world.review()
    assert (refused.code, refused.json["error"]["code"]) == (1, "STORE_MISMATCH")
    assert len(world.calls()) == 7


def test_sigterm_lets_a_call_finish_and_moves_the_one_that_does_not(world, hire):
    first, in_time, _ = (
        hire("--drain", 3),
        held(world, "bob", "review"),
        held(world, "cyd", "review"),
    )
    client = world.spawn("run", "plan.md", *BENCH, "--json")
    wait_for(lambda: len(world.calls()) == 3)
    first.process.send_signal(signal.SIGTERM)
    wait_for(lambda: first.probe("/readyz") == (503, "Draining."))
    assert first.probe("/livez") == (200, "ok")
    in_time.set()
    hire()
    result = world.finish(client)
    assert (first.process.wait(30), result.code, result.lost) == (0, 0, [])
    assert [len(world.calls(model, "review")) for model in ("ada", "bob", "cyd")] == [1, 1, 2]
    assert result.loss("call-cut-off")["kind"] == "heal"


def test_a_client_is_warned_when_the_only_worker_has_just_died_and_goes_on_waiting(world, hire):
    worker = hire()
    assert world.review("--dry-run").code == 0  # so Temporal has seen it poll
    worker.stop()
    client = world.spawn("run", "plan.md", *BENCH)
    alarm = threading.Timer(100, client.kill)  # Temporal alone would take five minutes
    alarm.start()
    warned = any("No worker is serving" in line for line in iter(client.stderr.readline, ""))
    alarm.cancel()
    assert warned
    hire()
    assert world.finish(client).code == 0


@pytest.mark.long
def test_a_worker_without_the_key_hands_its_asks_back_and_status_says_why(world, hire):
    keyed = hire()
    assert world.review("--require-approval").code == 4
    keyed.stop()
    hire(P_KEY="")
    client = world.spawn("approve", "last", "--as", "request-changes", "--note", "Be brief.")

    def why():
        stuck = world.cli("status", "--json").json.get("stuck") or {}
        return stuck.get("code") == "MISSING_KEY" and stuck["message"]

    assert "P_KEY" in wait_for(why, 90)
    wait_for(lambda: "No worker is set up to call p." in world.cli("list").out)
    hire()
    assert world.finish(client).code == 4
    assert (world.cli("status", "--json").json["degrades"], len(world.calls())) == ([], 8)


@pytest.mark.parametrize("key", ["", "revoked-0123456789abcdef"])
def test_one_workers_missing_or_wrong_key_costs_no_seat(world, hire, key):
    def by_key(request):
        is_revoked = "revoked" in request.headers["authorization"]
        return refusal(401, "Bad key.") if is_revoked else usual(request)

    world.panel.usual = by_key
    for worker in (hire(P_KEY=key), hire()):
        wait_for(lambda worker=worker: worker.probe("/readyz")[0] == 200)
    assert [world.review().lost for _ in range(3)] == [[], [], []]


def test_a_key_that_every_worker_has_wrong_costs_the_seat(world, hire):
    world.panel.always("cyd", "*", refusal(401, "Bad key."))
    hire(), hire()
    assert (world.review().lost, len(world.calls("cyd")) <= 2) == (["dead-leg"], True)


def test_without_its_store_a_worker_is_alive_but_not_ready(hire):
    worker = hire()
    wait_for(lambda: worker.probe("/readyz") == (200, "ok"))
    shared_postgres().stop()
    try:
        wait_for(lambda: worker.probe("/readyz") == (503, "The store does not answer."))
        assert (worker.probe("/livez")[0], worker.probe("/")[0]) == (200, 404)
    finally:
        shared_postgres().start()
    wait_for(lambda: worker.probe("/readyz") == (200, "ok"))


def test_mutual_tls_and_an_api_key(world, hire, service):
    write_certificates(world.path)
    with tls_proxy(world.path, service.address) as (address, sent):
        trust = {
            "TEMPORAL_ADDRESS": address,
            "TEMPORAL_TLS_SERVER_NAME": SERVER_NAME,
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(world.path / "ca.pem"),
        }
        proof = {
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(world.path / "client.pem"),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(world.path / "client.key"),
            "TEMPORAL_API_KEY": "X" * 24,
        }
        worker = hire(**trust, **proof)
        # HTTP/2 may pack the header: X becomes 11111100, wherever the byte's edges fall.
        packed = {int(("11111100" * 2)[shift : shift + 8], 2) for shift in range(8)}
        assert any(bytes([byte]) * 23 in sent for byte in {ord("X"), *packed})
        assert world.review().code == 0
        worker.stop()
        assert "X" * 24 not in worker.log.read_text()
        world.set(**trust)
        assert world.cli("worker", "--json").json["error"]["code"] == "ENGINE_UNAVAILABLE"


def test_a_worker_that_cannot_start_says_why(world, hire):
    def refusal(*flags):
        result = world.cli("worker", "--json", *flags)
        assert result.code == 1
        return result.json["error"]["message"]

    assert "--drain" in refusal("--drain", "nan")
    assert "needs a port" in refusal("--health-host", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in refusal("--health-port", taken.getsockname()[1])
    world.set(TEMPORAL_NAMESPACE="misspelt")
    assert "no namespace 'misspelt'" in refusal()
    world.set(TEMPORAL_TLS_CLIENT_CERT_PATH="gone.pem", TEMPORAL_TLS_CLIENT_KEY_PATH="gone.key")
    assert "Cannot connect" in refusal()
    world.unset("TEMPORAL_ADDRESS")
    assert "TEMPORAL_ADDRESS is not set" in refusal()
