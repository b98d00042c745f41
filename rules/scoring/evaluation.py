"""Scores findings against known defects, by where their quotes and citations stand."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import fsum

from council.rules.money.spend import total
from council.rules.places.grounding import Grounder
from council.rules.places.place import lacks_its_quote
from council.rules.scoring.votes import is_withdrawn, raiser_of
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.evaluation import DefectEntry, DefectResult, Scope, Score
from council.schemas.requests import File, Material
from council.schemas.runs import DryRun
from council.schemas.tally import Grounding, JudgedFinding
from council.schemas.usage import Usage

WIDEST_QUOTE = 8
"""In lines. A wider one would hit defects by luck."""
_HEADING = re.compile(r"^(@@ .*? @@).*", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Place:
    file: str
    first: int
    last: int
    removed: bool = False

    def touches(self, other: "Place") -> bool:
        beside = (self.file, self.removed) == (other.file, other.removed)
        return beside and self.first <= other.last and other.first <= self.last


@dataclass(frozen=True)
class Defect:
    what: str
    places: list[Place]


@dataclass(frozen=True)
class Brief:
    file: File
    defects: list[Defect]
    is_change: bool = False
    """Then `file` is its diff."""


@dataclass(frozen=True)
class Outcome:
    """What came of one brief. By default, nothing that can be scored."""

    brief: Brief
    findings: Sequence[JudgedFinding] = ()
    reviews: Mapping[str, Sequence[Usage]] = field(default_factory=dict)
    """The calls of each seat whose review arrived whole."""
    judging: Sequence[Usage] | None = None
    """The calls that judged, if every review and every ballot arrived."""


@dataclass(frozen=True)
class Marks:
    found: set[int]
    false_alarms: int
    unplaced: int


def locate(
    file: File, entries: Sequence[DefectEntry], repository: Mapping[str, str] | None = None
) -> Brief:
    """Places the defects. For a change, `repository` has the files that they name, by path."""
    is_change, defects = repository is not None, list[Defect]()
    # A hunk's heading repeats a line, which is no second place.
    shown = File(name=file.name, text=_HEADING.sub(r"\1", file.text)) if is_change else file

    def place_of(anchor: str, within: File) -> Place:
        """As findings' quotes are placed, so that the two agree on files and lines."""
        # Grounding ignores whitespace, so an anchor must be unique without it.
        count = "".join(within.text.split()).count("".join(anchor.split()))
        place = _place(Grounder(Material(files=[within])).ground(anchor))
        name = "the diff" if is_change and within is shown else within.name
        if count != 1 or not place:
            message = f"The anchor '{one_line(anchor, 60)}' is in {name} {count} times."
            raise CouncilError("BAD_INPUT", message, "Quote words that stand there exactly once.")
        if any(place.touches(taken) for defect in defects for taken in defect.places):
            message = f"Two defects of {name} share the line of '{one_line(anchor, 60)}'."
            raise CouncilError("BAD_INPUT", message, "Give each defect lines of its own.")
        return place

    for entry in entries:
        places = [place_of(anchor, shown) for anchor in entry.anchors]
        for path, text in (repository or {}).items():
            other = File(name=path, text=text)
            places += [place_of(anchor, other) for anchor in entry.elsewhere.get(path, ())]
        defects.append(Defect(entry.what, places))
    return Brief(file, defects, is_change)


def mark(brief: Brief, findings: Iterable[JudgedFinding]) -> Marks:
    """A finding earns at most one defect. Those on one defect, or on the same lines, count once."""
    below_half = (len(brief.file.text.splitlines()) - 1) // 2
    widest = max(1, min(WIDEST_QUOTE, below_half))
    pointed = [
        tuple(place for place in _places(brief, finding) if place.last - place.first < widest)
        for finding in findings
        if finding.severity != "nit"
    ]
    found, strays = set[int](), list[Place]()
    placed = set(filter(None, pointed))
    for places in sorted(placed, key=lambda at: (len(at), at[0].last - at[0].first, at)):
        touched = [
            n
            for place in places
            for n, defect in enumerate(brief.defects)
            if any(map(place.touches, defect.places))
        ]
        if touched:
            found.update([n for n in touched if n not in found][:1])
        elif not any(map(places[0].touches, strays)):
            strays.append(places[0])
    unplaced = pointed.count(())
    return Marks(found, len(strays) + unplaced, unplaced)


def shared_with(outcome: Outcome, other: Outcome) -> Outcome:
    """Keeps what can be scored in both, so that two benches are compared on the same briefs."""
    reviews = {seat: calls for seat, calls in outcome.reviews.items() if seat in other.reviews}
    return replace(
        outcome, reviews=reviews, judging=None if other.judging is None else outcome.judging
    )


def scores(outcomes: Sequence[Outcome], seats: Sequence[str]) -> list[Score]:
    together: list[Scope] = ["pooled", "survived", "confirmed"]
    return [
        *(_score(outcomes, "seat", [seat]) for seat in seats),
        *(_score(outcomes, scope, seats) for scope in together),
    ]


def defect_results(outcome: Outcome) -> list[DefectResult]:
    brief, seats = outcome.brief, list(outcome.reviews)
    found = {seat: mark(brief, _chosen(outcome, "seat", [seat])).found for seat in seats}
    survived = mark(brief, _chosen(outcome, "survived", seats)).found
    return [
        DefectResult(
            what=defect.what,
            found_by=[seat for seat in seats if n in found[seat]],
            survived=None if outcome.judging is None else n in survived,
        )
        for n, defect in enumerate(brief.defects)
    ]


def plan_total(plans: Sequence[DryRun], ceiling: float | None) -> DryRun:
    high = fsum(plan.cost_high for plan in plans)
    likely = fsum(plan.cost_likely or 0 for plan in plans)
    notes = (loss for plan in plans for loss in plan.degrades)
    sums = {
        "material_tokens": sum(plan.material_tokens for plan in plans),
        "stages": [stage for plan in plans for stage in plan.stages],
        "min_calls": sum(plan.min_calls for plan in plans),
        "max_calls": sum(plan.max_calls for plan in plans),
        "cost_low": fsum(plan.cost_low for plan in plans),
        "cost_high": min(high, ceiling or high),
        "cost_likely": min(likely, ceiling or likely)
        if all(p.cost_likely for p in plans)
        else None,
        "degrades": list(dict.fromkeys(loss for loss in notes if loss.channel != "snapshot")),
    }
    return plans[0].model_copy(update=sums)


def _score(outcomes: Sequence[Outcome], scope: Scope, seats: Sequence[str]) -> Score:
    judged = scope in ("survived", "confirmed")
    scored = [
        outcome
        for outcome in outcomes
        if set(seats) <= set(outcome.reviews) and not (judged and outcome.judging is None)
    ]
    marks = [mark(outcome.brief, _chosen(outcome, scope, seats)) for outcome in scored]
    clean = [m for outcome, m in zip(scored, marks, strict=True) if not outcome.brief.defects]
    calls = [usage for outcome in scored for seat in seats for usage in outcome.reviews[seat]]
    calls += [usage for outcome in scored if judged for usage in outcome.judging or ()]
    defects = sum(len(outcome.brief.defects) for outcome in scored)
    found, false_alarms = sum(len(m.found) for m in marks), sum(m.false_alarms for m in marks)
    return Score(
        scope=scope,
        seat=seats[0] if scope == "seat" else None,
        briefs=len(scored),
        defects=defects,
        found=found,
        false_alarms=false_alarms,
        unplaced=sum(m.unplaced for m in marks),
        clean_briefs=len(clean),
        clean_passed=sum(not m.false_alarms for m in clean),
        recall=found / defects if defects else None,
        precision=found / (found + false_alarms) if found + false_alarms else None,
        usage=total(calls),
    )


def _chosen(outcome: Outcome, scope: Scope, seats: Sequence[str]) -> list[JudgedFinding]:
    raised = [f for f in outcome.findings if raiser_of(f) in seats]
    if scope in ("seat", "pooled"):
        return raised
    standing = [f for f in raised if f.tier != "Disputed" and not is_withdrawn(f)]
    return [f for f in standing if scope == "survived" or f.tier == "Confirmed"]


def _places(brief: Brief, finding: JudgedFinding) -> list[Place]:
    """Its own place, and then those of its checked citations."""
    own = finding.grounding
    # What a change leaves undone has no quote, and a bench with no tools has no citation for it.
    if own and brief.is_change and not lacks_its_quote(finding):
        own = own.model_copy(update={"found": True})
    cited = [citation.place for citation in finding.citations or ()]
    return list(filter(None, map(_place, [own, *cited])))


def _place(grounding: Grounding | None) -> Place | None:
    if not (grounding and grounding.found and grounding.file and grounding.line):
        return None
    last = grounding.end_line or grounding.line
    return Place(grounding.file, grounding.line, last, removed=grounding.side == "old")
