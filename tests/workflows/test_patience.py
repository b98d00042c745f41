"""A provider's passing trouble is waited out."""

import socket
from contextlib import ExitStack

import pytest

from council.clients.scripted.server import ScriptedServer
from tests.support.panel import refusal, usual
from tests.support.world import BENCH, MODELS, wait_for

NOW = {"retry-after": "0"}
DOWN = refusal(503, "We are down.", NOW)


def test_an_outage_longer_than_the_usual_tries_loses_no_ballot_and_every_view_says_so(world):
    world.panel.always("*", "judge", DOWN)
    process = world.spawn("run", "plan.md", *BENCH, "--out-dir", "out", "--json")
    wait_for(lambda: len(world.calls(stage="judge")) >= 3 * 4)
    stuck = wait_for(lambda: world.cli("status", "--json").json.get("stuck"))
    assert (stuck["code"], "We are down" in stuck["message"]) == ("PROVIDER_FAILED", True)
    wait_for(lambda: "Waiting for p" in world.cli("status").out)  # not while a try is in flight
    manifest = world.path / "out" / "run.json"
    wait_for(lambda: manifest.exists() and "Waiting for p" in manifest.read_text())
    world.panel.always("*", "judge", usual)
    result = world.finish(process)
    assert (result.code, result.lost, result.json.get("stuck")) == (0, [], None)
    assert result.json["usage"]["unknownCalls"] == 0


def test_a_server_that_refuses_connections_for_a_while_is_waited_for(world):
    def refused():
        return world.sql('SELECT 1 FROM events WHERE body LIKE \'%"kind":"connection"%\'')

    with ExitStack() as serving:
        server = serving.enter_context(ScriptedServer(world.panel, models=MODELS))
        (world.home / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"')
        assert world.review("--require-approval").code == 4
    port = int(server.url.rpartition(":")[2])
    with socket.socket() as keeper:  # bound, so that the port stays ours, and not listening
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", port))
        process = world.spawn("approve", "last", "--as", "request-changes", "--note", "Be brief.")
        wait_for(lambda: len(refused()) >= 4)
    with ScriptedServer(world.panel, models=MODELS, port=port):
        assert world.finish(process).code == 4
    assert world.cli("status", "--json").lost == []


def test_a_retry_waits_for_a_server_that_only_its_original_has_reached(world):
    world.panel.once("chief", "chair", refusal(401, "No."))
    with ScriptedServer(world.panel, models=MODELS) as server:
        (world.home / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"')
        assert world.review().lost == ["chair-failed"]
    with socket.socket() as keeper:
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", int(server.url.rpartition(":")[2])))
        retry = world.cli("retry", "--patience", 0.05, "--json")
    assert "still so after" in retry.loss("chair-failed")["why"]


def test_patience_runs_out_and_the_loss_says_how_long_it_lasted(world):
    world.panel.always("chief", "*", DOWN)
    result = world.review("--patience", 0.05)
    assert (result.lost, len(world.calls("chief")) > 4) == (["chair-failed"], True)
    assert "still so after 3" in result.loss("chair-failed")["why"]


def test_a_seat_with_a_stand_in_gives_up_as_soon_as_ever(world):
    world.panel.always("cyd", "*", DOWN)
    world.review("--fallback", "p/cyd=p/spare")
    assert (len(world.calls("cyd")), len(world.calls("spare"))) == (4, 2)


def test_a_server_that_was_never_reached_is_not_waited_for(world):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.add_config("[providers.q]", f'url = "http://127.0.0.1:{closed.getsockname()[1]}/v1"')
        bench = ["--models", "p/ada,p/bob,q/cyd", "--chair", "p/chief", "--no-validate-model"]
        result = world.review(bench=bench)
    (lost,) = (leg for leg in result.json["legs"] if leg["status"] == "lost")
    assert (result.lost, len(lost["attempts"])) == (["dead-leg"], 4)


@pytest.mark.parametrize("minutes", ["-1", "nan"])
def test_a_patience_out_of_range_is_refused(world, minutes):
    assert "--patience" in world.review(f"--patience={minutes}").json["error"]["message"]
