"""Labels the reviews, and shows them without their authors."""

from collections.abc import Callable, Iterator

from council.rules.anonymise import Scrubber, deal_letters, text_of
from council.rules.places.grounding import Grounder
from council.rules.places.place import show_place
from council.rules.repository.citations import show_citations
from council.rules.review import stages
from council.rules.review.contracts import REVIEW
from council.rules.review.evidence import Evidence
from council.rules.steps import StepContext
from council.schemas.dossier import Dossier, Entry
from council.schemas.replies import Finding, Review, Work
from council.schemas.requests import ReviewSpec
from council.schemas.tally import Grounding, RaisedFinding

EXTRA_REVIEW = "extra-review"
"""The author of a review that the user supplied. It is judged, but never judges or defends."""


def compile_dossier(context: StepContext) -> Dossier:
    outcomes = {o.seat: o for o in context.outcomes(stages.REVIEWS) if o.text}
    texts = {seat: context.text(outcome.text or "") for seat, outcome in outcomes.items()}
    reviews: dict[str, Review | None] = {s: context.reply(o, Work) for s, o in outcomes.items()}
    if extra := context.settings(ReviewSpec).extra_review:
        texts[EXTRA_REVIEW] = context.text(extra)
        reviews[EXTRA_REVIEW] = REVIEW.read(texts[EXTRA_REVIEW], {}).value
    grounder, evidence = Grounder(context.material), Evidence(context)
    entries = []
    for letter, author in deal_letters(list(texts), context.request.seed).items():
        review, outcome = reviews[author], outcomes.get(author)
        alias, twin = identity(context, author)
        findings = [
            RaisedFinding(
                **finding.model_dump(exclude={"id", "quote", "evidence"}),
                id=f"{letter}{finding.id}",
                raiser=alias,
                raiser_seat=twin,
                quote=finding.quote or None,
                grounding=_ground(grounder, evidence, finding),
                citations=evidence.check(finding.evidence),
                unverified=(outcome and outcome.unverified) or None,
            )
            for finding in (review.findings if review else [])
        ]
        deliverable = review.deliverable if isinstance(review, Work) else None
        entries.append(
            Entry(
                label=f"Review {letter}",
                author=author,
                overall=review.overall if review else "",
                prose=(deliverable or review.prose) if review else texts[author],
                findings=findings,
                structured=review is not None,
                cut=bool(outcome and outcome.cut),
            )
        )
    return Dossier(entries=entries)


def _ground(grounder: Grounder, evidence: Evidence, finding: Finding) -> Grounding | None:
    place = grounder.ground(finding.quote or "", finding.location)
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
    if finding.unverified:
        yield "  Unverified: recovered from a reply that was cut off or had no readable list."
