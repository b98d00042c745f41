"""Asks the seats whether the findings of earlier rounds are fixed, and counts what they say."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product

from council.rules.places.place import show_place
from council.rules.prompts import render
from council.rules.repository.tools import clipped
from council.rules.review import stages
from council.rules.review.contracts import CHECKS
from council.rules.review.dossier import identity, scrubber
from council.rules.review.evidence import Evidence, citable, citing
from council.rules.review.parts import WholeMaterial, carried_by, scopes
from council.rules.scoring.duplicates import place_leads
from council.rules.steps import StepContext, step
from council.schemas.limits import MIN_SEATS
from council.schemas.replies import Checks
from council.schemas.rounds import Carried
from council.schemas.scales import RECHECKS
from council.schemas.tally import JudgeVote, RaisedFinding

CHECKS_PER_CALL = 40
_LINES_AROUND = 5
_MOST_LINES = 30
_MOST_DUPLICATES = 4


@step("review.brief-checkers")
def brief_checkers(context: StepContext) -> None:
    carried, scrub, whole = carried_by(context), scrubber(context), WholeMaterial(context.material)
    groups, evidence = defaultdict(list), Evidence(context)
    leads = place_leads(carried.findings)
    for finding in map(evidence.followed, carried.findings):
        groups[leads[finding.id]].append(finding)
    lines_of = cache(lambda path: whole.lines_of(path) or evidence.lines_of(path))

    def case(lead: str) -> tuple[str, str]:
        first, *others = sorted(groups[lead], key=lambda finding: finding.id != lead)
        file = (first.grounding and first.grounding.file) or ""
        lines = [*_recalled(first, carried.accounts[lead], lines_of(file))]
        lines += [
            f"  Also raised as: {other.claim} ({show_place(other.grounding) or other.location})"
            for other in others[:_MOST_DUPLICATES]
        ]
        return lead, scrub("\n".join(lines))

    for scope in scopes(context):
        cases = list(map(case, scope.contents.rechecks if scope.contents else ()))
        starts = range(0, len(cases), CHECKS_PER_CALL)
        for (part, start), seat in product(enumerate(starts, 1), context.request.seats):
            batch = cases[start : start + CHECKS_PER_CALL]
            terms = {"due": [name for name, _ in batch]}
            prompt = render(
                "review/recheck", cases=batch, words=RECHECKS, cites=citing(context), **terms
            )
            terms |= citable(context)
            context.ask_seat(
                seat, prompt, CHECKS, terms, role="recheck", part=part, portion=scope.portion
            )


def _recalled(finding: RaisedFinding, account: str, lines: dict[int, str]) -> Iterator[str]:
    yield f"{finding.id} [{finding.severity}] {finding.claim}"
    yield f"  Location then: {finding.location}"
    yield f"  Rationale: {finding.rationale}"
    yield f"  History: {account}"
    place = finding.grounding
    if finding.quote and place:
        gone = "no longer in that file" if place.outside else "no longer in the change"
        where = f"now at {show_place(place)}" if place.found else gone
        yield f"  Quote ({where}): {finding.quote}"
    if place and place.line and place.side != "old":
        last = min(place.end_line or place.line, place.line + _MOST_LINES) + _LINES_AROUND
        numbers = [n for n in range(place.line - _LINES_AROUND, last + 1) if n in lines]
        yield from ["  The lines there now:"] * bool(numbers)
        yield from (f"    {number}: {clipped(lines[number])}" for number in numbers)


def rechecked(context: StepContext, carried: Carried) -> Iterator[RaisedFinding]:
    """A finding is fixed only on the word of two seats, and of more than say that it is open."""
    checks, evidence = defaultdict(list), Evidence(context)
    for outcome, reply in context.replies(stages.RECHECK, Checks):
        judge, seat = identity(context, outcome.seat)
        for check in {check.id: check for check in reply.checks}.values():
            vote = JudgeVote(
                judge=judge,
                seat=seat,
                verdict=check.verdict,
                reason=check.reason or None,
                citations=evidence.check(check.evidence),
            )
            checks[check.id].append(vote)
    leads = place_leads(carried.findings)
    for finding in map(evidence.followed, carried.findings):
        votes = checks.get(leads[finding.id])
        if votes and finding.earlier:
            words = [vote.verdict for vote in votes]
            fixed = words.count("fixed") >= max(MIN_SEATS, words.count("open") + 1)
            earlier = finding.earlier.model_copy(update={"checks": votes, "fixed": fixed})
            finding = finding.model_copy(update={"earlier": earlier})
        yield finding
