"""The report of a review or task run. Jinja and the Markdown parser load only when it is made."""

from typing import Any

from council.schemas.verdict import Verdict

MOST_VOTES_SHOWN = 20_000
"""Past this a report would be tens of megabytes, so it lists only the votes that do not agree."""


def render_markdown(verdict: Verdict) -> str:
    from council.projections.reports.engine import render_text

    return render_text("review/report.md.j2", **_values(verdict))


def render_html(verdict: Verdict) -> str:
    from council.projections.reports.engine import render_page

    return render_page("review/report.html", ("review/review.css",), **_values(verdict))


def _values(verdict: Verdict) -> dict[str, Any]:
    from council.projections.reports.review_view import ReviewReport

    crowded = sum(len(finding.adjudications) for finding in verdict.findings) > MOST_VOTES_SHOWN
    return {"view": ReviewReport(verdict, agreeing=not crowded), "crowded": crowded}
