import pytest

from benchmarks.chaos import chaos
from benchmarks.chaos_audit import check_calls
from benchmarks.chaos_fleet import CRASHES, OUTAGE, SUSPENSIONS
from benchmarks.chaos_provider import FAULTS, Call
from council.clients.scripted.server import Request


@pytest.mark.long
async def test_councils_survive_one_fault_of_every_kind(tmp_path):
    report = await chaos(
        tmp_path, 1, councils=6, crashes=1, provider_faults=1, concurrency=48, backstop=4, outage=10
    )
    assert report["broken"] == []
    assert report["endings"] == {"complete": 7, "degraded": 1}
    assert (report["retried twice at once"], report["gates answered twice at once"]) == (1, 2)
    assert report["faults"] == dict.fromkeys([*CRASHES, *SUSPENSIONS, OUTAGE, *FAULTS], 1)


def test_the_audit_tells_a_kill_from_a_broken_promise():
    request = Request("openai", "/", {"authorization": "Bearer w"}, 0, "m", "p", finished=True)
    calls = [Call(serial, 0, request, None, 1, at=10 * serial) for serial in (1, 2)]
    counts, faults = check_calls(calls, {2: 21}, unknown=1, killed={"w"}, frozen={})
    assert (counts["finished, but taken by a kill before the receipt"], faults) == (1, [])
    assert (
        "repeated" in check_calls(calls, {1: 11, 2: 21}, unknown=0, killed={"w"}, frozen={})[1][0]
    )
    assert "not killed" in check_calls(calls, {2: 21}, unknown=1, killed=set(), frozen={})[1][0]
    assert "no known cost" in check_calls(calls, {2: 21}, unknown=0, killed={"w"}, frozen={})[1][0]
    frozen = {"w": [(10.5, 25)]}
    assert check_calls(calls, {1: 26, 2: 21}, 0, set(), frozen)[1] == []
    assert "repeated" in check_calls(calls, {1: 10.2, 2: 21}, 0, set(), frozen)[1][0]
