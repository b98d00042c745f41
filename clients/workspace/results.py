"""A protocol's own result. A review's is drawn from its macros; any other is its report's body."""

from contextlib import suppress
from dataclasses import replace

from markupsafe import Markup

from council.clients.workspace.blind import Names
from council.clients.workspace.following import FoldedRun
from council.projections.reports.review_findings import Card
from council.projections.reports.review_view import ReviewReport
from council.projections.reports.sheet import Section, Sheet, render_html
from council.projections.review.view import ReviewView
from council.projections.sheet_view import SheetView
from council.projections.view import REPORT
from council.rules.scoring.standing import grouped
from council.rules.scoring.votes import judge_of
from council.schemas.errors import CouncilError
from council.schemas.verdict import Verdict, VerdictFinding
from council.store.store import MissingText

_WORDS = ("claim", "location", "rationale", "quote", "original_claim", "debate_argument")


def review_of(folded: FoldedRun, names: Names) -> ReviewReport | None:
    """None for another protocol, and for a run whose texts the store has lost."""

    def work() -> ReviewReport | None:
        if isinstance(folded.view, ReviewView):
            with suppress(MissingText):
                verdict = folded.view.verdict
                return _blind_review(verdict, names) if names.blind else _steady(verdict)
        return None

    return folded.once(("review", names.blind), work)


def card_of(review: ReviewReport | None, anchor: str) -> Card:
    for cards in review.sections.values() if review else ():
        for card in cards:
            if any(entry.anchor == anchor for entry in card.members):
                return card
    raise CouncilError("NOT_FOUND", "This run has no such finding.", "Choose one from the list.")


def sheet_of(folded: FoldedRun) -> Sheet | None:
    """None for a review, and until the run has a report."""

    def work() -> Sheet | None:
        view = folded.view
        if isinstance(view, SheetView) and any(page.name == REPORT for page in view.pages()):
            with view.tolerantly():
                return view.sheet()
        return None

    return folded.once("sheet", work)


def sheet_body(sheet: Sheet, names: Names) -> Markup:
    """Without what the page around it tells."""
    sheet = replace(sheet, scripted=False, notices=[], bench=[], timeline=None, bill=None)
    if names.blind:
        head = replace(sheet.head, prose=names.quoted(sheet.head.prose))
        sections = [_blinded_section(section, names) for section in sheet.sections]
        sheet = replace(sheet, head=head, sections=sections)
    # Every value in a report is escaped, so these tags can only be the template's own.
    return Markup(render_html(sheet).partition("</header>")[2].partition("<footer>")[0])


def _steady(verdict: Verdict) -> ReviewReport:
    """A report moves denied findings to the end. Here they would jump from under the reader."""
    review = ReviewReport(verdict)
    place = {group.lead.id: index for index, group in enumerate(grouped(verdict))}
    for cards in review.sections.values():
        cards.sort(key=lambda card: place[card.members[0].finding.id])
    return review


def _blind_review(verdict: Verdict, names: Names) -> ReviewReport:
    findings = [_blinded(finding, names) for finding in verdict.findings]
    review = _steady(verdict.model_copy(update={"findings": findings}))
    review.judges.sort(key=names.order)
    review.seats.sort(key=lambda seat: (seat.cred.peers_only or 99, names.order(seat.name)))
    for row in review.coverage:  # its lists are the verdict's own, so they are not sorted in place
        row.reviewers = sorted(row.reviewers, key=names.order)
        row.judges = sorted(row.judges, key=names.order)
    review.weights = {}  # `council stats` tells whose each is
    return review


def _blinded_section(section: Section, names: Names) -> Section:
    items = [replace(item, prose=names.quoted(item.prose)) for item in section.items]
    if any(names.shown(item.title) != item.title for item in items):
        items.sort(key=lambda item: names.order(item.title))
    title, prose = names.shown(section.title), names.quoted(section.prose)
    return replace(section, title=title, prose=prose, items=items)


def _blinded(finding: VerdictFinding, names: Names) -> VerdictFinding:
    words = {key: names.quoted(text) for key in _WORDS if (text := getattr(finding, key))}
    votes = sorted(finding.adjudications, key=lambda v: names.order(judge_of(v) or ""))
    earlier = finding.earlier
    if earlier:
        checks = sorted(earlier.checks, key=lambda v: names.order(judge_of(v) or ""))
        earlier = earlier.model_copy(update={"checks": checks})
    return finding.model_copy(update={**words, "adjudications": votes, "earlier": earlier})
