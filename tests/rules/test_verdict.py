import pytest

from council.rules.scoring.standing import blockers, grouped, ordered
from council.rules.scoring.verdict import build_verdict, facts_of
from council.schemas.errors import CouncilError
from council.schemas.verdict import Verdict
from tests.support.tallies import call, counted, finding, leg, ruled, vote

LOSS = {"kind": "degrade", "channel": "dead-leg", "what": "w", "why": "y", "effect": "e"}


def confirmed(*findings):
    return counted(findings, [vote(f["id"], "c", reason="seen") for f in findings])


def test_decisions_merge_and_an_override_leaves_the_counts():
    count = confirmed(finding("A1", claim="c", rationale="r", quote="q"), finding("A2"))
    override = {"from": "Confirmed", "to": "Disputed", "reason": "checked"}
    verdict = ruled(count, [{"id": "A1", "decision": "denied", "tierOverride": override}])
    first, second = verdict.model_dump(mode="json")["findings"]
    assert (first["tier"], first["tierOverride"]) == ("Disputed", override)
    assert (first["claim"], first["rationale"], first["quote"]) == ("c", "r", "q")
    assert first["adjudications"] == [{"judge": "c", "verdict": "agree", "reason": "seen"}]
    assert (second["decision"], second["applied"], second["duplicateOf"]) == (None, False, None)
    assert verdict.tier_counts["Confirmed"] == 2


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"id": "Z9"}], r"decisions\[0\].id: run r1 has no finding 'Z9'"),
        ([{"id": "A1", "duplicateOf": "Z9"}], r"decisions\[0\].duplicateOf"),
        ([{"id": "A1"}, {"id": "A1"}], r"decisions\[1\].id: 'A1' is decided twice"),
    ],
)
def test_bad_decisions_are_refused(entries, message):
    with pytest.raises(CouncilError, match=message):
        ruled(confirmed(finding("A1")), [{"decision": "accepted", **entry} for entry in entries])


@pytest.mark.parametrize(("intent", "word"), [("task", "Ship it"), (None, "Converged")])
def test_the_scales_never_cross(intent, word):
    count = counted(meta={"intent": intent})
    with pytest.raises(CouncilError, match=word):
        ruled(count, chair={"model": "d", "verdict": word})
    with pytest.raises(ValueError, match="overallVerdict"):
        Verdict.model_validate(ruled(count).model_dump() | {"overallVerdict": word})


def test_the_census_counts_bench_rows_and_names_a_lost_critic():
    rows = [
        call("a", findingsUnverified=True),
        call("b", "critic", status="error"),
        call("c", status="timeout"),
        call("e", repairRefused={"code": "x"}),
        call("a", "repair"),
        call("d", "chair"),
    ]
    document = ruled(counted(runStats=rows)).model_dump()
    assert document["seatsReviewed"] == {"reviewed": 2, "unverified": 1, "refused": 1, "of": 4}
    loss = document["seatLoss"]
    assert (loss["criticRequested"], loss["criticSeated"]) == ("b", False)
    assert loss["deadBenchSeats"] == ["c"]
    assert not {"seatsReviewed", "seatLoss", "intent"} & ruled(counted()).model_dump().keys()


def test_facts_survive_the_file():
    count = counted(meta={"chair": "asked"})
    chair = {"model": "stand-in", "verdict": "Ship it"}
    verdict = ruled(count, chair=chair, degrades=[LOSS], legs=[leg("a", (0, 1, "answered"))])
    assert (verdict.chair, verdict.overall_verdict) == ("stand-in", "Ship it")
    read = Verdict.model_validate_json(verdict.model_dump_json())
    assert build_verdict(count, (), facts_of(read)) == verdict


def test_a_file_without_a_run_keeps_its_ruling_and_losses():
    count = counted(meta={"chair": "d"})
    assert facts_of(ruled(count)) is None
    extra = {"overallVerdict": "Ship it", "degrades": [LOSS]}
    facts = facts_of(Verdict.model_validate(ruled(count).model_dump() | extra))
    assert facts.status == "degraded"
    assert build_verdict(count, (), facts).model_dump().items() >= extra.items()


def test_only_standing_confirmed_blockers_block():
    count = confirmed(
        finding("A1", severity="blocker"),
        finding("A2", severity="blocker", debate={"action": "withdrawn"}),
        finding("A3", severity="blocker"),
        finding("A4"),
        finding("C1", "c", "blocker"),
    )
    assert [f.id for f in blockers(ruled(count, [{"id": "A3", "decision": "denied"}]))] == ["A1"]


def test_display_order_is_severity_support_tier_id():
    ids = {"A10": "major", "A2": "major", "A3": "odd", "A4": "blocker", "A5": "major"}
    votes = [vote("A3", "b"), vote("A5", "b"), vote("A6", "b"), vote("A6", "c", "dispute")]
    count = counted([finding(i, severity=s) for i, s in (ids | {"A6": "major"}).items()], votes)
    assert [f.id for f in ordered(ruled(count).findings)] == ["A4", "A5", "A6", "A2", "A10", "A3"]


@pytest.mark.parametrize(
    ("decisions", "lead"),
    [
        ([("A1", "accepted", "B1")], "B1"),
        ([("A1", "accepted", "B1"), ("B1", "accepted", "A1")], "A1"),
        ([("A1", "accepted", "B1"), ("B1", "denied", None)], "A1"),
    ],
)
def test_a_persons_marks_group_findings(decisions, lead):
    entries = [{"id": i, "decision": d, "duplicateOf": of} for i, d, of in decisions]
    (group,) = grouped(ruled(confirmed(finding("A1"), finding("B1", "b")), entries))
    assert (group.lead.id, sorted(group.raisers)) == (lead, ["a", "b"])
