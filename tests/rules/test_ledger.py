from math import log

import pytest

from council.rules.scoring.ledger import ledger_rows, outcome_of
from council.rules.scoring.model_stats import best_chair, stats
from council.rules.scoring.weights import learn_weights
from council.schemas.errors import CouncilError
from council.schemas.ledger import LedgerRow, Outcome
from tests.support.tallies import call, counted, finding, vote

RANKINGS = [
    {"judge": "a", "order": ["b", "c"]},
    {"judge": "b", "order": ["a", "c"]},
    {"judge": "c", "order": ["a", "b"]},
]
CALLS = [
    call("a", resolvedModel="v/a", conformance="repaired", ttftMs=100),
    call("a", "repair", 0.25, resolvedModel="v/a", ttftMs=900),
    call("a", "judge", 0.25, resolvedModel="v/a", conformance="clean", ttftMs=200),
    call("a", "chair", 9, resolvedModel="v/a", wasChair=True, conformance="unstructured"),
    call("b", cost=None),
    call("d", "chair", wasChair=True),
]


def run(**more):
    findings = [finding("A1"), finding("A2", severity="nit"), finding("B1", "b")]
    votes = [vote("A1", "a"), vote("A1", "b"), vote("A1", "c", "neutral"), vote("B1", "a")]
    votes += [vote("A2", judge, "dispute") for judge in "bc"]
    return counted(findings, votes, **{"rankings": RANKINGS, "runStats": CALLS, **more})


def test_a_row_for_each_model_on_the_bench():
    a, b, c = ledger_rows(run())
    assert (a.resolved_model, a.role, a.was_chair, a.conformance) == (
        "v/a",
        "seat",
        True,
        "repaired",
    )
    assert (a.findings_raised, a.confirm_rate, a.fact_error_rate) == (2, 0.5, 0.5)
    assert a.by_severity == {"blocker": 0, "major": 1, "minor": 0, "nit": 1}
    assert [row.normalised_rank for row in (a, b, c)] == [0, 0.5, 1]
    assert [row.cost for row in (a, b, c)] == [1, None, None]
    assert c.confirm_rate is None


def test_an_unjudged_run_has_no_rates_and_task_or_lens_runs_no_rows():
    a, *_ = ledger_rows(run(rankings=RANKINGS[1:2]))
    assert (a.confirm_rate, a.street_cred_peers_only, a.normalised_rank) == (None, None, None)
    assert ledger_rows(run(meta={"intent": "task"})) == []
    assert ledger_rows(run(runStats=[call("a", "lens:security")])) == []


@pytest.mark.parametrize(
    ("second", "expected"), [("v/one", [(1.5, 1, 1)]), ("v/two", [(1, 1, 0.5), (2, 0, 0.5)])]
)
def test_twins_share_a_row_unless_they_resolve_apart(second, expected):
    seats = [{"id": f"m#{n}", "alias": "m", "position": n} for n in (1, 2)]
    count = counted(
        [finding("B1", "m", raiserSeat="m#2")],
        models="mm",
        meta={"seats": seats},
        rankings=[{"judge": j, "order": ["m", "m"], "orderSeats": ["m#1", "m#2"]} for j in "xy"],
        runStats=[
            call("m", seat="m#1", resolvedModel="v/one"),
            call("m", seat="m#2", resolvedModel=second),
        ],
    )
    rows = ledger_rows(count)
    assert [(r.street_cred_peers_only, r.findings_raised, r.cost) for r in rows] == expected


def test_outcomes_hold_the_peers_who_took_a_side():
    count = run(rankings=[])
    outcome = outcome_of(count, "A1", "modified")
    assert (outcome.accepted, outcome.raiser) == (True, "a")
    assert [(cast.judge, cast.vote) for cast in outcome.votes] == [("b", "agree")]
    assert not outcome_of(count, "A1", "denied").accepted
    assert outcome_of(count, "A1", "deferred") is None
    with pytest.raises(CouncilError, match="no finding 'Z9'"):
        outcome_of(count, "Z9", "accepted")


def test_weights_are_smoothed_log_odds_floored_at_zero():
    votes = [{"judge": "sharp", "vote": "dispute"}, {"judge": "flatterer", "vote": "agree"}]
    outcomes = [
        Outcome(run_id="r", finding_id=str(n), accepted=n == 0, votes=votes) for n in range(6)
    ]
    assert learn_weights(outcomes) == {"flatterer": 0, "sharp": pytest.approx(log(3), abs=1e-6)}
    assert learn_weights([]) == {}


def test_stats_join_decisions_and_leave_the_unknown_null():
    count = run()
    decisions = {"A1": "accepted", "A2": "denied", "B1": "accepted"}
    outcomes = [outcome_of(count, id, decision) for id, decision in decisions.items()]
    untriaged = ledger_rows(run(meta={"runId": "r2"}))
    b, c, a = stats(ledger_rows(count) + untriaged, outcomes).models
    assert (a.model, a.runs, a.low_n, a.legacy) == ("v/a", 2, True, False)
    assert (a.precision, a.cost_per_accepted, a.repair_rate, a.median_ttft_ms) == (0.5, 1, 0.5, 200)
    assert (b.precision, b.cost_per_accepted, b.median_ttft_ms) == (1, None, None)
    assert b.weight == pytest.approx(log(3), abs=1e-6)
    assert (c.precision, c.repair_rate) == (None, None)


def test_decisions_count_without_a_ledger_row():
    (a,) = stats([], [outcome_of(run(), "A1", "accepted")]).models
    assert (a.model, a.runs, a.precision, a.cost_per_accepted) == ("a", 0, 1, None)


def test_imported_rows_give_unweighted_means():
    rows = [
        LedgerRow(model="old", resolved_model="v/m", confirm_rate=1, findings_raised=9),
        LedgerRow(model="old", resolved_model="v/m", conformance="repaired"),
        LedgerRow(model="new", resolved_model="v/m", confirm_rate=0, conformance="clean"),
    ]
    (model,) = stats(rows, []).models
    assert (model.runs, model.low_n, model.aliases) == (3, False, ["new", "old"])
    assert (model.lifetime_confirm_rate, model.repair_rate) == (0.5, 0.5)
    assert model.conformance == {"repaired": 1, "clean": 1}


def test_the_best_chair_is_ranked_for_its_bench_size_and_off_the_bench():
    rows = [
        LedgerRow(model="small-pond", street_cred_peers_only=1.5, normalised_rank=0.5),
        LedgerRow(model="big", resolved_model="v/b", street_cred_peers_only=2, normalised_rank=0.1),
        LedgerRow(model="imported", street_cred_peers_only=1),
        LedgerRow(model="a-file", role="claude", normalised_rank=0),
        LedgerRow(model="unranked"),
    ]
    assert best_chair(rows, []) == "big"
    assert best_chair(rows, ["v/b"]) == "small-pond"
    assert best_chair(rows, ["big", "small-pond"]) == "imported"
    assert best_chair(rows, ["big", "small-pond", "imported"]) is None
