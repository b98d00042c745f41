"""A run and all its retries share their receipts."""

import asyncio
from datetime import datetime, timedelta

import pytest

from council import Council, CouncilError
from council.activities import receipts
from council.clients.api import requests
from council.clients.scripted.server import Answer
from council.projections import pruning
from tests.support.holding import held
from tests.support.panel import refusal, stage_of, usual
from tests.support.world import BENCH, wait_for
from tests.workflows.test_money import PRICES

NO = refusal(401, "no")
SILENT = Answer("", reasoning="Hm.", cut=True)
JUNK = Answer("Nonsense.", duration=0.3)
TIGHT = "--fallback", "p/bob=p/dee", "--max-cost", 0.6
FIRST = 6
"""The calls of the run that is retried."""


@pytest.fixture
def r1(world):
    """A run that lost a seat, so that its retry needs a review, three ballots and a ruling."""
    world.panel.once("cyd", "review", NO)
    result = world.review("--run-id", world.name())
    assert (result.code, len(world.calls())) == (2, FIRST)
    return result.json["runId"]


def test_a_second_retry_of_the_original_reuses_the_first_ones_replies(world, r1):
    world.panel.once("chief", "chair", NO)
    first = world.cli("retry", r1, "--json")
    assert (first.lost, len(world.calls())) == (["chair-failed"], FIRST + 5)
    second = world.cli("retry", r1, "--json")
    assert (second.code, len(world.calls())) == (0, FIRST + 6)
    retries = [first.json["runId"], second.json["runId"]]
    assert world.cli("status", r1, "--json").json["retriedBy"] == retries
    assert retries[1] in world.cli("status", r1).out
    assert (world.cli("retry", retries[0]).code, len(world.calls())) == (0, FIRST + 6)


def retry_twice_at_once(world, r1):
    gate = held(world, "cyd", "review")
    both = [world.spawn("retry", r1, "--json") for _ in range(2)]
    started = "SELECT 1 FROM events WHERE id = 'leg:stage1:p/cyd:start'"
    wait_for(lambda: len(world.sql(started)) == 3 and len(world.calls()) > FIRST, 90)
    gate.set()
    return [world.finish(process) for process in both]


def test_two_retries_at_once_make_each_call_once(world, r1):
    results = retry_twice_at_once(world, r1)
    assert ([result.code for result in results], len(world.calls())) == ([0, 0], FIRST + 5)
    assert sum(result.json["usage"]["calls"] for result in results) == 5


@pytest.mark.parametrize(
    ("ballot", "calls"),
    [(SILENT, 1), (JUNK, 3)],
    ids=["no answer", "unreadable"],
)
def test_they_share_a_billed_failure_too_and_a_later_retry_asks_again(world, r1, ballot, calls):
    world.panel.usual = with_bobs(ballot)
    results = retry_twice_at_once(world, r1)
    assert [result.code for result in results] == [2, 2]
    assert len(world.calls()) == FIRST + 4 + calls
    world.panel.usual = usual
    assert world.cli("retry", r1).code == 0


def with_bobs(ballot):
    def reply(sent):
        is_his = sent.model == "bob" and stage_of(sent) in ("judge", "judge-repair")
        return ballot if is_his else usual(sent)

    return reply


def price_dee(world, price):
    world.provide(**PRICES)
    world.add_config("[prices]", f'"p/dee" = {{ input = {price}, output = {5 * price} }}')


def killed_retry(world, r1, *flags):
    held(world, "cyd", "review")
    before, process = len(world.calls()), world.spawn("retry", r1, *flags)
    wait_for(lambda: len(world.calls()) > before)
    process.kill()
    world.finish(process)
    return world.cli("list", "--json").json["runs"][0]["runId"]


def test_a_good_reply_is_taken_before_an_unusable_one(world, r1):
    world.set(COUNCIL_TAKEOVER_SECONDS=2)
    paused = killed_retry(world, r1)
    for replies, code in (with_bobs(JUNK), 2), (usual, 0):
        world.panel.usual = replies
        assert world.cli("retry", r1).code == code
    calls = len(world.calls())
    assert (world.cli("resume", paused).code, len(world.calls())) == (0, calls)


def test_a_failure_that_is_taken_over_does_not_pass_to_a_later_retry(world, r1):
    world.set(COUNCIL_TAKEOVER_SECONDS=2)
    older = killed_retry(world, r1)
    world.panel.usual = with_bobs(SILENT)
    # A stand-in gives cyd's very review, so the ballots are the same, and cyd is still to be asked.
    world.panel.once("cyd", "review", NO)
    world.panel.once("dee", "review", lambda sent: usual(world.calls("cyd", "review")[-1]))
    assert world.cli("retry", r1, "--fallback", "p/cyd=p/dee").code == 2
    world.panel.usual = usual
    later = killed_retry(world, r1)
    assert [world.cli("resume", run).code for run in (older, later)] == [2, 0]


def test_an_unusable_reply_does_not_pass_on_from_a_retry_that_has_only_copied_it(world, r1):
    world.panel.usual = with_bobs(JUNK)
    retry_twice_at_once(world, r1)
    copies = "SELECT run_id FROM events WHERE id LIKE 'attempt:stage2:p/bob:0:%' AND body LIKE ?"
    ((copier,),) = world.sql(copies, '%"reused"%')
    world.sql("DELETE FROM events WHERE run_id = ? AND id = 'leg:stage2:p/bob:end'", copier)
    world.panel.usual = usual
    assert world.cli("retry", r1).code == 0


def test_a_failure_is_shared_though_its_stand_in_was_refused(world, r1):
    world.set(COUNCIL_TAKEOVER_SECONDS=2)
    world.panel.usual = with_bobs(SILENT)
    world.panel.always("dee", "*", NO)
    stand_in = "--fallback", "p/bob=p/dee"
    paused = killed_retry(world, r1, *stand_in)
    world.cli("retry", r1, *stand_in)
    calls = len(world.calls("bob"))
    assert (world.cli("resume", paused).code, len(world.calls("bob"))) == (2, calls)


@pytest.mark.parametrize(
    ("price", "ballot", "flags", "outcome"),
    [
        (3000, Answer("", reasoning="Hm."), TIGHT, ("COST_EXCEEDED", 0)),
        (0, Answer("", output_tokens=40000), (), ("complete", 1)),
    ],
    ids=["it refused the stand-in", "it refused a try"],
)
def test_only_tries_that_ran_out_are_shared_under_a_ceiling(world, price, ballot, flags, outcome):
    price_dee(world, price)
    world.set(COUNCIL_TAKEOVER_SECONDS=2)
    world.panel.once("cyd", "review", NO)
    paused = killed_retry(world, r1 := world.review().json["runId"], *flags)
    world.panel.usual = with_bobs(ballot)
    world.cli("retry", r1, *TIGHT)
    world.panel.usual, calls = usual, len(world.calls("bob"))
    said = world.cli("resume", paused, "--json").json
    ending = said["error"]["code"] if said.get("error") else said["status"]
    assert (ending, len(world.calls("bob")) - calls) == outcome


@pytest.mark.parametrize(("price", "code"), [(1, 2), (3000, 1)], ids=["provider", "ceiling"])
def test_an_unusable_reply_is_asked_for_again_if_its_stand_in_was_refused(world, price, code):
    price_dee(world, price)
    world.panel.usual = with_bobs(JUNK)
    world.panel.always("dee", "*", NO)
    assert world.review(*TIGHT).code == code
    world.panel.usual = usual
    assert world.cli("retry", "last").code == 0


@pytest.mark.parametrize("ruling", [NO, JUNK], ids=["refused", "unreadable"])
def test_a_retry_asks_its_chair_if_it_cannot_seat_the_spare_that_ruled(world, ruling):
    world.set(Q_KEY="key-0123456789abcdef")
    world.add_config("[providers.q]", f'url = "{world.server.url}/v1"', 'key_env = "Q_KEY"')
    world.review(bench=["--models", "q/dee,p/ada,p/bob", "--chair", "p/chief"])  # for the ledger
    world.panel.once("cyd", "review", NO)
    r1 = world.review().json["runId"]
    world.panel.always("chief", "*", ruling)
    assert world.cli("retry", r1, "--json").file("verdict.json")["chair"] == "q/dee"
    world.panel.reset()
    world.unset("Q_KEY")
    calls = len(world.calls())
    assert (world.cli("retry", r1).code, len(world.calls())) == (0, calls + 1)


@pytest.mark.parametrize("ballot", [SILENT, JUNK], ids=["no answer", "unreadable"])
def test_a_siblings_stand_in_serves_only_the_retries_that_name_it(world, r1, ballot):
    world.panel.usual = with_bobs(ballot)
    again = "retry", r1, "--fallback", "p/bob=p/dee"
    assert world.cli(*again).code == 0
    world.panel.usual, calls = usual, len(world.calls())
    assert (world.cli(*again).code, len(world.calls())) == (0, calls)
    assert (world.cli("retry", r1).code, world.calls()[calls].model) == (0, "bob")


@pytest.mark.parametrize(
    ("module", "hours"), [(requests, -1), (receipts, 1)], ids=["client", "worker"]
)
def test_a_later_retry_asks_again_though_a_clock_is_off(world, r1, monkeypatch, module, hours):
    class Off(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(hours=hours)

    monkeypatch.setattr(module, "datetime", Off)
    for replies, code in (with_bobs(SILENT), 2), (usual, 0):
        world.panel.usual = replies
        assert world.cli("retry", r1).code == code


def test_a_retry_goes_on_when_the_one_that_it_waits_for_is_killed(world, r1):
    killed = killed_retry(world, r1)
    second = world.cli("retry", r1, "--json")
    assert (second.code, len(world.calls())) == (0, FIRST + 6)
    assert "may bill both" in second.loss("call-cut-off")["effect"]
    assert (world.cli("resume", killed).code, len(world.calls())) == (0, FIRST + 6)


def test_the_same_material_alone_makes_no_family(world, r1):
    world.panel.once("cyd", "review", NO)
    world.review("--run-id", f"{r1}1")
    world.cli("retry", r1)
    before = len(world.calls("cyd", "review"))
    world.cli("retry", f"{r1}1")
    assert len(world.calls("cyd", "review")) == before + 1
    assert len(world.cli("status", r1, "--json").json["retriedBy"]) == 1


def test_a_stand_ins_ruling_is_reused_when_it_is_made_the_chair(world):
    world.panel.once("chief", "chair", NO)
    world.review("--fallback-chair", "p/spare")
    assert (world.cli("retry", "--chair", "p/spare").code, len(world.calls("spare"))) == (0, 1)


def test_a_prune_that_lands_while_a_retry_starts_refuses_the_retry(world, r1, monkeypatch):
    def pruned_meanwhile(session, *args, **more):
        submission = from_run(session, *args, **more)
        pruning.remove(session.store, r1, "pruned")
        return submission

    from_run = requests.from_run
    monkeypatch.setattr(requests, "from_run", pruned_meanwhile)
    refused = world.cli("retry", r1, "--json")
    assert (refused.code, len(world.calls())) == (1, FIRST)
    assert "pruned" in refused.json["error"]["message"]
    assert world.cli("list", "--json").json["runs"] == []


def test_every_relative_of_an_unfinished_retry_is_spared(world, r1, monkeypatch):
    world.panel.once("chief", "chair", NO)
    sibling = world.cli("retry", r1, "--json").json["runId"]
    gate, calls = held(world, "chief", "chair"), len(world.calls())
    process = world.spawn("retry", r1)
    wait_for(lambda: len(world.calls()) > calls)
    monkeypatch.setattr(pruning, "needed", lambda store: {})  # as if it had looked too early
    pruned = world.cli("prune", "--older-than", "0s", "--json").json
    assert (pruned["runs"], r1 in [run["runId"] for run in pruned["spared"]]) == ([], True)
    assert "still needed" in world.cli("delete", sibling).err
    gate.set()
    assert (world.finish(process).code, len(world.calls())) == (0, calls + 1)


def test_a_damaged_reply_is_paid_for_again_with_a_note(world, r1):
    world.sql("UPDATE texts SET body = x'00' WHERE CAST(body AS TEXT) LIKE '%```%Point 1 of ada%'")
    result = world.cli("retry", r1, "--json")
    assert (result.code, result.loss("reply-not-reused")["kind"]) == (0, "info")
    assert len(world.calls("ada", "review")) == 2


def test_reused_findings_keep_their_decisions(world, r1):
    def decided(run):
        findings = world.cli("read", run, "verdict.json").json["findings"]
        return {f["claim"]: f["decision"] for f in findings if f["decision"]}

    ids = {f["claim"]: f["id"] for f in world.cli("read", r1, "verdict.json").json["findings"]}
    expected = {"Point 1 of ada.": "accepted", "Point 2 of bob.": "denied"}
    world.triage(r1, **{ids[claim]: word for claim, word in expected.items()})
    retry = world.cli("retry", r1, "--json")
    assert decided(r1) == decided(retry.json["runId"]) == expected
    assert "denied" in retry.file("report.md").lower()


def test_a_waiting_run_with_no_ruling_advises_a_retry_that_works(world):
    world.panel.once("chief", "chair", NO)
    r1 = world.name()
    draft = world.cli("run", "plan.md", *BENCH, "--require-approval", "--run-id", r1)
    assert (draft.code, f"council retry {r1}" in draft.err, "--as approve" in draft.err) == (
        4,
        True,
        False,
    )
    again = world.cli("retry", r1, "--json")
    assert (again.code, again.lost, len(world.calls())) == (4, [], 8)
    assert world.cli("status", r1, "--json").json["status"] == "aborted"
    assert "council approve" in world.cli("retry", again.json["runId"]).err


async def test_a_request_for_changes_that_is_left_to_the_background_is_one_call(world):
    args = ("run", "plan.md", *BENCH, "--require-approval")
    await asyncio.to_thread(lambda: world.finish(world.spawn(*args)))
    gate = held(world, "chief", "chair")
    async with Council() as api:
        run = await api.attach("last")
        both = [run.approve("request-changes", "Be brief.", detach=True) for _ in range(2)]
        answers = await asyncio.gather(*both, return_exceptions=True)
        assert [type(answer) for answer in answers] == [type(None), CouncilError]
        while len(world.calls("chief")) < 2:
            assert (await run.status()).status != "paused"
        gate.set()
        draft = await run.result(resume=False)
    assert (draft.status, draft.degrades, len(world.calls("chief"))) == ("waiting", [], 2)


def test_two_commands_that_answer_one_draft_at_once_pay_for_one_redraft(world):
    world.review("--require-approval")
    answer = ("approve", "last", "--as", "request-changes", "--note", "Be brief.", "--draft", 1)
    both = [world.spawn(*answer) for _ in range(2)]
    assert sorted(world.finish(process).code for process in both) == [1, 4]
    assert len(world.calls("chief")) == 2
