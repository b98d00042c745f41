import pytest

from tests.support.tallies import counted, finding, vote

WITHDRAWN = {"action": "withdrawn"}


def leads(findings, votes):
    return {f.id: f.duplicate_of for f in counted(findings, votes).findings if f.duplicate_of}


@pytest.mark.parametrize(("judges", "merged"), [("c", True), ("cd", True), ("cde", False)])
def test_half_of_the_judges_of_both_must_mark_a_link(judges, merged):
    votes = [vote("A1", judge) for judge in [*judges, "saw-only-one"]]
    votes += [vote("B1", judge, duplicateOf="A1" if judge == "c" else None) for judge in judges]
    assert leads([finding("A1"), finding("B1", "b")], votes) == ({"B1": "A1"} if merged else {})


def test_marks_in_either_direction_add_up_but_one_judge_counts_once():
    findings = [finding("A1"), finding("B1", "b")]

    def marked(*marks):
        other = {"A1": "B1", "B1": "A1"}
        return [
            vote(id, judge, duplicateOf=other[id] if (id, judge) in marks else None)
            for id in other
            for judge in "cdef"
        ]

    assert leads(findings, marked(("A1", "c"), ("B1", "d"))) == {"B1": "A1"}
    assert leads(findings, marked(("A1", "c"), ("B1", "c"))) == {}


def test_a_long_cycle_is_one_group():
    ids = [f"A{n}" for n in range(2, 1500)]
    votes = [vote(id, "c", duplicateOf=ids[i - 1]) for i, id in enumerate(ids)]
    assert leads([finding(id) for id in ids], votes) == dict.fromkeys(ids[1:], "A2")


def test_a_mark_on_itself_or_on_nothing_is_ignored():
    votes = [vote("A1", "c", duplicateOf="A1"), vote("A2", "c", duplicateOf="Z9")]
    assert leads([finding("A1"), finding("A2")], votes) == {}


@pytest.mark.parametrize(
    ("first", "second", "said", "expected"),
    [
        ({"severity": "blocker"}, {}, ["dispute", "dispute"], {"A1": "B1"}),
        ({"severity": "blocker"}, {}, ["dispute"], {"B1": "A1"}),
        ({"severity": "nit"}, {}, ["agree"], {"A1": "B1"}),
        ({"severity": "blocker", "debate": WITHDRAWN}, {}, ["agree"], {"A1": "B1"}),
        ({"debate": WITHDRAWN}, {"debate": WITHDRAWN}, ["agree"], {}),
    ],
)
def test_the_strongest_standing_member_leads(first, second, said, expected):
    findings = [finding("A1", **first), finding("B1", "b", **second)]
    votes = [vote("A1", judge, word) for judge, word in zip("cd", said, strict=False)]
    assert leads(findings, [*votes, vote("B1", "c", duplicateOf="A1")]) == expected
