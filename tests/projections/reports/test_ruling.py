"""What the chair wants fixed, and whether the findings bear its verdict out."""

import json
import re

import pytest

from council.clients.github.outcome import GateOutcome
from council.projections.reports.points import points
from council.projections.reports.review import render_html, render_markdown
from council.projections.reports.review_view import ReviewReport
from council.rules.review.contracts import RULING
from council.rules.scoring.standing import gravest_first, grouped, must_fix
from council.schemas.runs import RunDocument
from tests.support.tallies import counted, finding, ruled, vote

FIX, SHIP, RETHINK = "Fix these first", "Ship it", "Fundamental rethink"
WITHDRAWN = {"debate": {"action": "withdrawn"}}


def judged(*found, verdict=FIX, named=(), merged=(), decisions=(), disputed=(), votes=()):
    """Each finding is Confirmed unless it is `disputed`."""
    cast = [
        vote(f["id"], judge, "dispute" if f["id"] in disputed else "agree")
        for f in found
        for judge in "xy"
    ]
    chair = {
        "model": "d",
        "verdict": verdict,
        "mustFix": named,
        "duplicates": [{"id": one, "duplicateOf": other} for one, other in merged],
    }
    return ruled(counted(found, votes or cast), decisions, chair=chair)


def denied(*ids):
    return [{"id": id, "decision": "denied"} for id in ids]


def names(groups):
    return [group.name for group in groups]


def listed(verdict):
    """The must-fix ids of both reports and of what marks lines, which must be the same."""
    text = render_markdown(verdict).partition("## Must fix")[2].partition("\n## ")[0]
    page = render_html(verdict).partition('id="must-fix"')[2].partition("</section>")[0]
    ids = re.findall(r"^- \*\*(\w+)", text, re.MULTILINE)
    assert re.findall(r'class="id"[^>]*>(\w+)', page) == ids
    assert [p.finding.id for p in points(verdict, bool) if p.must_fix] == ids
    return ids


THREE = [finding("A1"), finding("B1", "b"), finding("B2", "b", "blocker")]


@pytest.mark.parametrize(
    ("how", "ids"),
    [
        ({"named": ["A1", "B1", "B2", "A1", "Z9"]}, ["B2", "A1", "B1"]),
        ({"named": ["A1", "B1"], "merged": [("B1", "A1")]}, ["A1"]),
        ({"named": ["B1"], "merged": [("A1", "B1")]}, ["A1"]),
        ({"named": ["A1"], "merged": [("A1", "B1"), ("B1", "B2"), ("B2", "A1")]}, ["B2"]),
        ({"named": ["A1", "B2"], "decisions": denied("B2")}, ["A1"]),
        ({"named": ["A1"], "merged": [("B1", "A1")], "decisions": denied("A1")}, ["B1"]),
        ({"named": ["A1"], "merged": [("B1", "A1")], "decisions": denied("A1", "B1")}, []),
        (
            {"named": ["A1", "B1"], "votes": [vote("B1", "x", duplicateOf="A1"), vote("A1", "x")]},
            ["A1"],
        ),
        (
            {
                "named": ["A1", "B1"],
                "decisions": [{"id": "A1", "decision": "accepted", "duplicateOf": "B1"}],
            },
            ["B1"],
        ),
    ],
)
def test_must_fix_lists_each_standing_point_once(how, ids):
    assert listed(judged(*THREE, **how)) == ids


def test_a_withdrawn_finding_need_not_be_fixed():
    verdict = judged(finding("A1", **WITHDRAWN), finding("A2"), named=["A1", "A2"])
    assert names(must_fix(verdict)) == listed(verdict) == ["A2"]


def test_the_chair_adds_to_the_judges_merges():
    votes = [vote("B1", "x", duplicateOf="A1"), vote("A1", "x"), vote("B2", "x")]
    assert names(grouped(judged(*THREE, votes=votes))) == ["B2", "A1+B1"]
    assert names(grouped(judged(*THREE, votes=votes, merged=[("B2", "B1")]))) == ["B2+A1+B1"]


@pytest.mark.parametrize(("votes", "lead"), [(["agree", "dispute"], "B1"), (["dispute"] * 2, "A1")])
def test_a_blocker_hides_behind_a_nit_only_if_the_judges_rejected_it(votes, lead):
    found = [finding("A1", severity="nit"), finding("B1", severity="blocker")]
    cast = [vote("A1", "x"), vote("A1", "y"), *map(vote, ["B1"] * 2, "xy", votes)]
    verdict = judged(*found, votes=cast, merged=[("B1", "A1")], named=["A1"])
    assert listed(verdict) == [lead]


def test_a_short_list_opens_with_the_gravest_that_stands():
    found = [*THREE, finding("A2", severity="blocker"), finding("A3", severity="nit")]
    verdict = judged(*found, named=["B1", "A3"], decisions=denied("A2"))
    assert names(gravest_first(verdict)) == ["B2", "B1", "A1", "A3", "A2"]


@pytest.mark.parametrize(
    ("given", "pairs"),
    [
        ([{"id": "b1", "duplicate_of": "A1"}], [("B1", "A1")]),
        ([["A1", "B1", "B2"]], [("B1", "A1"), ("B2", "A1")]),
        ({"B1": "A1"}, [("A1", "B1")]),
        ([{"id": "A1", "duplicateOf": "A1"}, {"id": "A1", "duplicateOf": "Z9"}, {}, "A1", 7], []),
        ([{"id": "a repeat's id", "duplicateOf": "A1"}], []),
        ("none", []),
        (None, []),
    ],
)
def test_a_merge_in_any_form_never_costs_the_ruling(given, pairs):
    terms = {"known": ["A1", "B1", "B2"], "verdicts": [FIX]}
    ruling = RULING.read(json.dumps({"duplicates": given, "verdict": FIX}), terms).value
    assert [(mark.id, mark.duplicate_of) for mark in ruling.duplicates] == pairs


NITS = [finding(f"A{n}", severity="nit") for n in range(1, 7)]
BLOCKER = finding("A1", severity="blocker")


@pytest.mark.parametrize(
    ("found", "how", "level"),
    [
        (NITS, {"disputed": [nit["id"] for nit in NITS]}, "alarm"),
        (NITS, {}, "alarm"),
        ([], {}, "alarm"),
        (NITS, {"verdict": RETHINK}, "alarm"),
        (NITS, {"named": ["A1"], "disputed": ["A1"]}, "alarm"),
        ([BLOCKER], {"named": ["A1"], "decisions": denied("A1")}, "alarm"),
        ([BLOCKER | WITHDRAWN], {"named": ["A1"]}, "alarm"),
        ([BLOCKER], {"verdict": SHIP}, "alarm"),
        (NITS, {"verdict": SHIP, "named": ["A1"]}, "alarm"),
        ([BLOCKER], {}, "note"),
        ([BLOCKER], {"verdict": RETHINK}, None),
        ([BLOCKER], {"named": ["A1"]}, None),
        (NITS, {"named": ["A1"]}, None),
        (NITS, {"verdict": SHIP}, None),
        (
            [BLOCKER],
            {
                "named": ["A1"],
                "disputed": ["A1"],
                "decisions": [{"id": "A1", "decision": "accepted"}],
            },
            None,
        ),
    ],
)
def test_a_verdict_that_its_findings_do_not_bear_out_is_flagged_and_never_green(found, how, level):
    verdict = judged(*(f | {"claim": "Wrong."} for f in found), **how)
    view = ReviewReport(verdict)
    assert [notice.level for notice in view.notices] == ([level] if level else [])
    for report in (render_markdown(verdict), render_html(verdict)):
        assert all(notice.what in report for notice in view.notices)
    assert (view.tone == "good") == (verdict.overall_verdict == SHIP and not level)
    run = RunDocument.model_construct(status="complete", verdict=verdict.overall_verdict)
    if (outcome := GateOutcome("rethink", run, verdict)).passed:
        assert outcome.conclusion == ("neutral" if level == "alarm" else "success")


@pytest.mark.parametrize("status", ["complete", "degraded", "failed", "waiting", "discarded"])
def test_a_run_with_no_verdict_looks_bad(status):
    assert ReviewReport(ruled(counted(), status=status)).tone == "bad"
