"""Labels the reviews, and shows them without their authors."""

from collections.abc import Callable, Iterator

from council.rules.anonymise import Scrubber, deal_letters, text_of
from council.rules.places.grounding import Grounder
from council.rules.places.place import show_place
from council.rules.repository.citations import show_citations
from council.rules.review import stages
from council.rules.review.contracts import REVIEW
from council.rules.review.evidence import Evidence
from council.rules.review.fixes import checked_fix, diff_of, is_offered, usable_fix
from council.rules.review.parts import Scope, WholeMaterial, scopes
from council.rules.steps import StepContext
from council.schemas.dossier import Dossier, Entry
from council.schemas.replies import Finding, Review, Work
from council.schemas.requests import ReviewSpec
from council.schemas.tally import Fix, Grounding, RaisedFinding

EXTRA_REVIEW = "extra-review"
"""The author of a review that the user supplied. It is judged, but never judges or defends."""


def compile_dossier(context: StepContext) -> Dossier:
    whole, evidence = WholeMaterial(context.material), Evidence(context)
    return Dossier(
        entries=[e for scope in scopes(context) for e in _entries(context, scope, whole, evidence)]
    )


def _entries(
    context: StepContext, scope: Scope, whole: WholeMaterial, evidence: Evidence
) -> Iterator[Entry]:
    outcomes = {o.seat: o for o in scope.outcomes(context, stages.REVIEWS) if o.text}
    texts = {seat: context.text(outcome.text or "") for seat, outcome in outcomes.items()}
    reviews: dict[str, Review | None] = {s: context.reply(o, Work) for s, o in outcomes.items()}
    if extra := context.settings(ReviewSpec).extra_review:
        texts[EXTRA_REVIEW] = context.text(extra)
        reviews[EXTRA_REVIEW] = REVIEW.read(texts[EXTRA_REVIEW], {}).value
    grounder = whole.grounder(
        scope.contents.paths if scope.portion and scope.contents else None, asides=True
    )
    delta = Grounder(scope.contents.delta) if scope.contents and scope.contents.delta else None
    authors = list(context.seats if scope.portion else texts)  # a letter means one seat throughout
    for letter, author in deal_letters(authors, context.request.seed).items():
        if author not in texts:
            continue
        review, outcome = reviews[author], outcomes.get(author)
        alias, twin = identity(context, author)
        findings = [
            RaisedFinding(
                **finding.model_dump(exclude={"id", "quote", "evidence", "fix"}),
                id=scope.finding_id(letter, finding.id),
                raiser=alias,
                raiser_seat=twin,
                quote=finding.quote or None,
                grounding=(place := _ground(grounder, delta, evidence, finding)),
                citations=evidence.check(finding.evidence),
                unverified=(outcome and outcome.unverified) or None,
                fix=_fix(grounder, evidence, finding, place) if is_offered(finding.fix) else None,
            )
            for finding in (review.findings if review else [])
        ]
        deliverable = review.deliverable if isinstance(review, Work) else None
        yield Entry(
            label=f"Review {letter}",
            author=author,
            overall=review.overall if review else "",
            prose=(deliverable or review.prose) if review else texts[author],
            findings=findings,
            structured=review is not None,
            cut=bool(outcome and outcome.cut),
            part=scope.number,
        )


def _fix(grounder: Grounder, evidence: Evidence, finding: Finding, place: Grounding | None) -> Fix:
    file, is_outside = (place.file or "", bool(place.outside)) if place else ("", False)
    shown = grounder.lines_of(file)
    lines = evidence.lines_of(file) if is_outside else {n: x.content for n, x in shown.items()}
    in_repository = is_outside or any(line.hunk for line in shown.values())
    return checked_fix(finding.quote or "", finding.fix or "", place, lines, in_repository)


def _ground(
    grounder: Grounder, delta: Grounder | None, evidence: Evidence, finding: Finding
) -> Grounding | None:
    place = grounder.ground(finding.quote or "", finding.location)
    if delta and finding.quote and not place.found:  # a line that only the last round had
        gone = delta.ground(finding.quote, finding.location)
        place = gone if gone.found else place
    place = evidence.best_place(place, finding.quote or "", finding.location)
    if not (place.line or finding.quote):  # such as a file that lacks something
        cited = (c.place for c in evidence.check(finding.evidence) or () if not c.problem)
        if at := next((at for at in cited if at and str(at.file) in finding.location), None):
            return at.model_copy(update={"found": False, "outside": True})
    return place if finding.quote or place.file else None


def identity(context: StepContext, author: str) -> tuple[str, str | None]:
    """Tally files name an author by alias, and add the seat only for a twin."""
    alias = context.seats[author].alias if author in context.seats else author
    return alias, author if author != alias else None


def scrubber(context: StepContext) -> Scrubber:
    names = [
        *context.seats,
        *context.routes,
        *(route.model_id for route in context.routes.values()),
        *(later.models if (later := context.settings(ReviewSpec).round) else ()),
    ]
    paths = context.repository.on("new") if context.repository else ()
    return Scrubber(names, "\n".join([text_of(context.material), *paths]))


def show_entry(entry: Entry, show: Callable[[RaisedFinding], str]) -> str:
    parts = [entry.prose]
    if entry.overall:
        parts.append(f"Overall: {entry.overall}")
    parts += map(show, entry.findings)
    if not entry.structured:
        parts.append("(It gave no list of findings that could be read.)")
    if entry.cut:
        parts.append("(It was cut off before its end.)")
    return "\n\n".join(filter(None, parts))


def show_finding(finding: RaisedFinding) -> str:
    return "\n".join(_finding_lines(finding))


def _finding_lines(finding: RaisedFinding) -> Iterator[str]:
    yield f"{finding.id} [{finding.severity}] {finding.claim}"
    if finding.original_claim:
        yield f"  Amended from: {finding.original_claim}"
    yield f"  Location: {finding.location}"
    yield f"  Rationale: {finding.rationale}"
    if finding.quote and (place := finding.grounding):
        # Receipts are matched by prompt, so other words here would make a retry pay again.
        start = show_place(place.model_copy(update={"end_line": None}))
        where = f"found at {start}" if place.found else "NOT FOUND in the material"
        yield f"  Quote ({where}): {finding.quote}"
    yield from show_citations(finding.citations)
    if fix := usable_fix(finding):
        yield "  Its fix, which applies:"
        yield from (f"    {row}" for row in diff_of(fix).split("\n"))
    if finding.unverified:
        yield "  Unverified: recovered from a reply that was cut off or had no readable list."
