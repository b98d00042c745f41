import json
import signal
import socket
import stat

import httpx
import pytest

from council.clients.api.workspace_address import claim
from council.schemas.errors import CouncilError


async def test_the_token_moves_into_a_cookie_that_other_ports_cannot_ask_for(site):
    async with httpx.AsyncClient(trust_env=False) as stranger:
        for url in (site.origin, site.root, f"{site.root}static/workspace.js", f"{site.link}x"):
            refused = await stranger.get(url)
            assert (refused.status_code, "location" in refused.headers) == (401, False)
        assert (await stranger.get(site.origin, params={"token": "é"})).status_code == 401
        admitted = await stranger.get(f"{site.link}&search=x")
    path = site.root.removeprefix(site.origin)
    assert admitted.headers["location"] == f"{path}?search=x"
    cookie = admitted.headers["set-cookie"].split("; ")
    assert cookie[0].startswith(f"council-{site.origin.rpartition(':')[2]}=")
    assert {"HttpOnly", f"Path={path[:-1]}"} <= set(cookie) and len(path) > 16


async def test_other_hosts_and_origins_are_refused_even_with_the_cookie(site):
    run = await site.review()
    assert (await site.http.get(site.root, headers={"host": "other.test"})).status_code == 403
    form = {"finding": "f1", "decision": "accepted"}
    for headers in ({}, {"origin": "null"}, {"origin": f"{site.origin}0"}):
        sent = await site.http.post(site.url(run, "/do/triage"), data=form, headers=headers)
        assert sent.status_code == 403
    assert (await site.http.get(site.url(run, "/do/abort"))).status_code == 405
    assert not (await run.view()).state.decisions
    assert (await site.post(run, "triage", **form)).status_code == 200


async def test_every_answer_carries_the_policy(site):
    urls = [site.root, f"{site.root}runs/none", f"{site.root}static/x", site.origin]
    answers = [await site.http.get(url) for url in urls]
    assert [answer.status_code for answer in answers] == [200, 404, 404, 401]
    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_the_address_is_kept_privately_and_comes_back(tmp_path):
    record = tmp_path / "workspace" / "store.json"
    with claim(record, None) as (first, listener), claim(record, None) as second:
        assert listener.getsockname() == ("127.0.0.1", first.port)
        assert second == (first, None)
    assert stat.S_IMODE(record.stat().st_mode) == 0o600
    with claim(record, None) as (again, listener):
        assert again == first and listener


def test_a_token_that_others_may_have_seen_is_replaced(tmp_path):
    record = tmp_path / "store.json"
    with claim(record, None) as (first, _):
        pass
    with socket.create_server(("127.0.0.1", first.port)):
        with pytest.raises(CouncilError, match="Cannot listen"), claim(record, first.port):
            pass
        with claim(record, None) as (moved, _):
            assert moved.port != first.port and moved.token != first.token
    record.chmod(0o644)
    with claim(record, None) as (renewed, _):
        assert renewed.token != moved.token
    record.write_text("{")
    with claim(record, None) as (_, listener):
        assert listener


def test_the_commands_serve_share_and_stop(world):
    run_id = world.review().json["runId"]
    assert world.cli("ui", "--port", "70000", "--json").json["error"]["code"] == "BAD_ARGS"
    assert world.cli("watch", "nothing", "--ui", "--json").json["error"]["code"] == "NOT_FOUND"
    server = world.spawn("ui", "--json")
    first = json.loads(server.stdout.readline())
    second = world.cli("watch", "--ui", "--json").json
    assert (first["alreadyRunning"], second["alreadyRunning"]) == (False, True)
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        page = client.get(second["url"])
        assert page.url.path.endswith(run_id) and "Fix these first" in page.text
        with client.stream("GET", page.url, headers={"accept": "text/event-stream"}) as stream:
            server.send_signal(signal.SIGTERM)
            assert stream.read().startswith(b"retry:")  # an open page does not hold it up
    assert world.finish(server).code == 143
