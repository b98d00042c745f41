import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.rules.scoring.votes import severity_order, tier_order
from council.schemas.errors import CouncilError
from council.schemas.tally import Tally
from tests.support.tallies import counted, finding, vote

TWINS = {
    "seats": [
        {"id": "m#1", "alias": "m", "position": 1},
        {"id": "m#2", "alias": "m", "position": 2},
        {"id": "x", "alias": "x", "position": 3},
    ]
}


@pytest.mark.parametrize(
    ("agree", "dispute", "tier", "confidence"),
    [
        (0, 0, "Singleton", "thin"),
        (1, 0, "Confirmed", "thin"),
        (2, 1, "Confirmed", "solid"),
        (5, 4, "Confirmed", "solid"),
        (0, 1, "Contested", "thin"),
        (1, 1, "Contested", "solid"),
        (3, 3, "Contested", "solid"),
        (0, 2, "Disputed", "solid"),
        (4, 5, "Disputed", "solid"),
    ],
)
def test_tiers(agree, dispute, tier, confidence):
    said = ["agree"] * agree + ["dispute"] * dispute + ["neutral", "maybe"]
    result = counted([finding("A1")], [vote("A1", f"j{i}", v) for i, v in enumerate(said)])
    (only,) = result.findings
    assert (only.tier, only.confidence, only.support) == (tier, confidence, agree - dispute)
    assert only.basis.model_dump() == {"a": agree, "d": dispute, "n": 1}


def test_a_twin_is_a_peer_and_its_backing_is_marked():
    votes = [vote("A1", "m", "dispute", seat="m#1"), vote("A1", "m", seat="m#2")]
    (only,) = counted([finding("A1", "m", raiserSeat="m#1")], votes, "mmx", TWINS).findings
    assert (only.tier, only.same_model_corroboration) == ("Confirmed", True)
    assert (len(only.adjudications), only.unattributed_peer_drops) == (2, None)


@pytest.mark.parametrize(
    ("raised", "cast", "agreed", "dropped"),
    [
        ({"raiser": "m"}, {"judge": "m"}, 0, None),
        ({"raiser": "m", "raiserSeat": "m#1"}, {"judge": "m"}, 0, 1),
        ({"raiser": "m"}, {"judge": "m", "seat": "m#2"}, 0, 1),
        ({"raiser": "m", "raiserSeat": "m#1"}, {"judge": "x"}, 1, None),
        ({"raiser": None}, {"judge": "m"}, 1, None),
        ({"raiser": None}, {"judge": None}, 0, 1),
    ],
)
def test_whose_vote_counts(raised, cast, agreed, dropped):
    (only,) = counted([finding("A1", **raised)], [vote("A1", **cast)]).findings
    assert (only.basis.a, only.unattributed_peer_drops) == (agreed, dropped)
    assert only.same_model_corroboration is None


def test_ties_share_places_and_an_omitted_review_is_not_punished():
    rankings = [{"judge": "a", "order": [["a", "b"], "c"]}, {"judge": "b", "order": ["c", "a"]}]
    result = counted(models="abcd", rankings=rankings)
    assert result.judged and not counted(rankings=rankings[:1]).judged
    assert [(c.with_self, c.peers_only, c.normalised_rank) for c in result.street_cred] == [
        (1.75, 2, 1),
        (1.5, 1.5, 0.25),
        (2, 2, 0.5),
        (None, None, None),
    ]


def test_twins_are_ranked_by_seat():
    rankings = [
        {"judge": "m", "seat": "m#1", "order": ["m", "x"], "orderSeats": ["m#2", None]},
        {"judge": "x", "order": [["m", "m"]], "orderSeats": [["m#1", "m#2"]]},
    ]
    first, second, other = counted(models="mmx", meta=TWINS, rankings=rankings).street_cred
    assert (first.seat, first.per_judge_rank) == ("m#1", {"x": 1.5})
    assert (second.peers_only, second.per_judge_rank) == (1.25, {"m#1": 1, "x": 1.5})
    assert (other.seat, other.peers_only) == (None, 2)


def test_a_ranking_of_one_review_has_no_normalised_rank():
    cred = counted(models="ab", rankings=[{"judge": "b", "order": ["a"]}]).street_cred[0]
    assert (cred.peers_only, cred.normalised_rank) == (1, None)


@pytest.mark.parametrize(
    ("weights", "support"),
    [
        ({"b": 0.25, "c": 2}, -1.75),
        ({"b": 3, "z": 1}, 1),  # c has no history, and counts as the average judge
        ({"b": 0}, -1),  # a newcomer outweighs a judge known to be no better than a coin
    ],
)
def test_weights_move_support_and_are_recorded(weights, support):
    votes = [vote("A1", "b"), vote("A1", "c", "dispute")]
    result = counted([finding("A1")], votes, weights=weights)
    assert (result.findings[0].support, result.weights) == (support, weights)


def test_a_bench_of_zero_weights_counts_equally():
    weights = {"b": 0, "c": 0, "elsewhere": 2}
    result = counted([finding("A1")], [vote("A1", "b"), vote("A1", "c")], weights=weights)
    assert result.findings[0].support == 2


def test_two_findings_with_one_id_are_refused():
    with pytest.raises(CouncilError, match="2 findings have the id 'A1'"):
        counted([finding("A1"), finding("A1", "b")])


def test_intent_is_written_only_for_a_task():
    assert "intent" not in counted(meta={"intent": "review"}).model_dump()["meta"]
    assert counted(meta={"intent": "task"}).model_dump()["meta"]["intent"] == "task"


SEATS = st.sampled_from("abcde")
IDS = ["A1", "A2", "A10", "B1"]
RAISED = st.tuples(
    *(st.builds(finding, st.just(i), SEATS, st.sampled_from(["blocker", "nit"])) for i in IDS)
)
VOTES = st.lists(
    st.builds(
        vote,
        st.sampled_from(IDS),
        SEATS,
        st.sampled_from(["agree", "dispute", "neutral", "?"]),
        duplicateOf=st.none() | st.sampled_from([*IDS, "Z9"]),
    ),
    min_size=6,
    max_size=20,
    unique_by=lambda v: (v["findingId"], v["judge"]),
)
WEIGHTS = st.dictionaries(SEATS, st.floats(0, 5))


def outcome(result):
    return {f.id: (f.tier, f.basis, f.support, f.duplicate_of) for f in result.findings}


@given(RAISED, VOTES, WEIGHTS, st.data())
def test_the_order_of_the_input_changes_nothing(raised, votes, weights, data):
    shuffled = (data.draw(st.permutations(items)) for items in (raised, votes))
    result = counted(raised, votes, weights=weights)
    assert outcome(counted(*shuffled, weights=weights)) == outcome(result)
    assert Tally.model_validate_json(result.model_dump_json()) == result


@given(RAISED, VOTES, WEIGHTS)
def test_only_peer_votes_decide_tiers(raised, votes, weights):
    raisers = {f["id"]: f["raiser"] for f in raised}
    bare = [v | {"duplicateOf": None} for v in votes if v["judge"] != raisers[v["findingId"]]]
    plain, full = counted(raised, bare), counted(raised, votes, weights=weights)
    assert [(f.tier, f.basis) for f in full.findings] == [(f.tier, f.basis) for f in plain.findings]
    assert full.tier_counts == plain.tier_counts
    assert sum(full.tier_counts.values()) == len(raised)


@given(RAISED, VOTES)
def test_a_duplicate_points_at_a_lead_and_hides_nothing_graver_or_better_founded(raised, votes):
    by_id = {f.id: f for f in counted(raised, votes).findings}
    for member in by_id.values():
        lead = by_id[member.duplicate_of or member.id]
        assert lead.duplicate_of is None
        if member.tier != "Disputed":
            assert lead.tier != "Disputed"
            assert (severity_order(lead), tier_order(lead)) <= (
                severity_order(member),
                tier_order(member),
            )


@given(st.permutations("abcde"), st.sets(st.integers(1, 4)))
def test_ties_keep_the_sum_of_places(order, cuts):
    edges = [0, *sorted(cuts), 5]
    slots = [order[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
    creds = counted(models="abcde", rankings=[{"judge": "z", "order": slots}]).street_cred
    assert sum(cred.peers_only for cred in creds) == 15
    assert sum(cred.normalised_rank for cred in creds) == 2.5
