from dataclasses import replace

import pytest

from council.rules.scoring.evaluation import Outcome, defect_results, locate, mark, scores
from council.schemas.errors import CouncilError
from council.schemas.evaluation import DefectEntry
from council.schemas.requests import File
from council.schemas.tally import Citation, Debate, Grounding, JudgedFinding
from council.schemas.usage import Cost, Usage


def brief(*defects, lines=40):
    file = File(name="plan.md", text="".join(f"Line {n}.\n" for n in range(1, lines + 1)))
    entries = [DefectEntry(what="Bad.", anchors=[f"Line {n}." for n in at]) for at in defects]
    return locate(file, entries)


def at(line, last=None, file="plan.md", **more):
    place = Grounding(found=True, file=file, line=line, end_line=last or line)
    fields = {"id": "A1", "raiser": "ada", "severity": "major", "tier": "Confirmed"}
    return JudgedFinding(**fields | {"grounding": place} | more)


def dollars(amount):
    return [Usage(cost=Cost(amount=amount, source="reported"))]


@pytest.mark.parametrize(
    ("findings", "found", "false_alarms", "unplaced"),
    [
        ([at(5)], {0}, 0, 0),
        ([at(4), at(6)], set(), 2, 0),
        ([at(5, file="other.md")], set(), 1, 0),
        ([at(20), at(30), at(19, 21)], {1}, 0, 0),
        ([at(10), at(10), at(9, 11)], set(), 1, 0),
        ([at(5, severity="nit"), at(10, severity="nit")], set(), 0, 0),
        ([at(5, grounding=None), at(5, grounding=Grounding(found=False))], set(), 2, 2),
        ([at(1, 8)], {0}, 0, 0),
        ([at(1, 9)], set(), 1, 1),
        ([at(30, 32)], {1}, 0, 0),
        ([at(30, 32), at(30)], {1, 2}, 0, 0),
    ],
)
def test_how_findings_count(findings, found, false_alarms, unplaced):
    marks = mark(brief([5], [20, 30], [32]), findings)
    assert (marks.found, marks.false_alarms, marks.unplaced) == (found, false_alarms, unplaced)


def citing(line, last=None, found=True):
    place = Grounding(found=found, file="plan.md", line=line, end_line=last or line)
    return [Citation(cited="plan.md", place=place)]


_UNQUOTED = Grounding(found=False, file="plan.md", line=5)


@pytest.mark.parametrize(
    ("finding", "found", "false_alarms"),
    [
        (at(10, citations=citing(5)), {0}, 0),
        (at(20, citations=citing(5)), {1}, 0),
        (at(10, citations=citing(5, found=False)), set(), 1),
        (at(10, citations=citing(1, 9)), set(), 1),
        (at(5, grounding=_UNQUOTED), {0}, 0),
        (at(5, grounding=_UNQUOTED, quote="Made up."), set(), 1),
    ],
)
def test_in_a_change_a_checked_citation_or_a_bare_location_counts(finding, found, false_alarms):
    marks = mark(replace(brief([5], [20]), is_change=True), [finding])
    assert (marks.found, marks.false_alarms) == (found, false_alarms)


def test_a_quote_of_half_a_short_brief_finds_nothing():
    short = brief([2], lines=6)
    assert (mark(short, [at(1, 2)]).found, mark(short, [at(1, 3)]).found) == ({0}, set())


@pytest.mark.parametrize("anchors", [["Line 99."], ["Line 1"], ["Line 2.", "Line  2."]])
def test_an_anchor_must_name_one_line_of_its_own(anchors):
    with pytest.raises(CouncilError, match=r"times|share"):
        locate(brief().file, [DefectEntry(what="Bad.", anchors=[each]) for each in anchors])


def test_each_row_counts_its_own_findings_and_costs_over_the_briefs_that_it_has():
    findings = [
        at(5),
        at(10, tier="Disputed"),
        at(12, debate=Debate(action="withdrawn")),
        at(20, raiser="bob", tier="Singleton"),
    ]
    both = {"ada": dollars(1), "bob": dollars(2)}
    outcomes = [
        Outcome(brief([5], [20]), findings, both, dollars(10)),
        Outcome(brief(), [], {"ada": dollars(1)}),
        Outcome(brief(), [], both),
        Outcome(brief()),
    ]
    rows = [
        (s.seat or s.scope, s.briefs, s.recall, s.precision, s.clean_passed, s.usage.amount)
        for s in scores(outcomes, ["ada", "bob"])
    ]
    assert rows == [
        ("ada", 3, 0.5, 1 / 3, 2, 3),
        ("bob", 2, 0.5, 1, 1, 4),
        ("pooled", 2, 1, 0.5, 1, 6),
        ("survived", 1, 1, 1, 0, 13),
        ("confirmed", 1, 0.5, 1, 0, 13),
    ]
    assert [d.found_by for d in defect_results(outcomes[0])] == [["ada"], ["bob"]]
