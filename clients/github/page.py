"""The Markdown of the comment, the check and the job summary.

Text that is not ours appears only as code. Escaping would not do: GitHub finds mentions, issue
numbers, commits and a repository's own autolinks in the rendered text, everywhere but in code.
"""

import re
from collections.abc import Iterator
from textwrap import wrap
from urllib.parse import quote

from council.clients.github.job import ActionJob
from council.clients.github.outcome import GateOutcome
from council.projections.reports.markdown import code_span, fenced
from council.projections.reports.notices import Notice
from council.projections.reports.points import Place, Point
from council.projections.reports.rounds import progress_summary
from council.rules.money.spend import format_spend
from council.rules.places.place import lacks_its_quote, show_place
from council.rules.review.fixes import diff_of
from council.rules.scoring.standing import grouped
from council.rules.text.printable import one_line, plural, printable
from council.schemas.tally import Fix

_WIDTH = 100
_BLOCK_CHARS = 3000
_FIX_CHARS = 20_000
_RESERVE_BYTES = 300
_PLACES = 3


def render(job: ActionJob, outcome: GateOutcome, max_bytes: int) -> str:
    """What does not fit is left out whole, from the end, and counted."""
    gate = "passes" if outcome.passed else "fails"
    head = [
        f"## Council: {outcome.title}",
        f"Commit `{job.pull.head.sha[:12]}` **{gate}** the gate (`fail_on: {outcome.fail_on}`).",
    ]
    head += [f"{said}."] if outcome.report and (said := progress_summary(outcome.report)) else []
    parts = [("notice", _notice(notice)) for notice in outcome.notices]
    chair = outcome.report.run.chair if outcome.report and outcome.report.run else None
    if chair and chair.synthesis.strip():
        parts.append(("notice", f"### The chair\n\n{_block(chair.synthesis)}"))
    for index, point in enumerate(outcome.points):
        heading = "" if index else f"### {plural(len(outcome.points), 'finding')}\n\n"
        parts.append(("finding", heading + _point(job, point)))
    parts += [("notice", text) for text in _settled(outcome)]
    foot = _foot(job, outcome)
    room = max_bytes - _RESERVE_BYTES - sum(len(text.encode()) for text in (*head, foot))
    body = []
    for _, text in parts:
        if (room := room - len(text.encode()) - 2) < 0:
            break
        body.append(text)
    if rest := [kind for kind, _ in parts[len(body) :]]:
        counts = " and ".join(plural(rest.count(kind), kind) for kind in dict.fromkeys(rest))
        body.append(f"**{counts} did not fit here.** The run's `report.html` has everything.")
    return "\n\n".join([*head, *body, foot]) + "\n"


def inline(point: Point, fix: Fix | None, *, is_on_its_lines: bool = False) -> str:
    """A review comment. A suggestion cannot be made inert, so what a bot might obey is a diff."""
    parts = [
        f"**{point.label.removesuffix(', new').removesuffix(', still open')}**",
        _block(point.text),
    ]
    if fix and len(text := "\n".join(fix.after)) + len("".join(fix.before)) <= _FIX_CHARS:
        if is_on_its_lines and not re.search(r"(?m)^\s*/\w|@\w", text) and text == text.rstrip():
            parts.append(fenced(text, "suggestion"))
        else:
            parts.append(fenced(_unaddressed(diff_of(fix).partition("\n")[2]), "diff"))
    return "\n\n".join([*parts, "<sub>To dismiss this, reply `/council deny` with a reason.</sub>"])


def _settled(outcome: GateOutcome) -> Iterator[str]:
    leads = [group.lead for group in grouped(outcome.report)] if outcome.report else []
    for word in ("fixed", "dismissed"):
        if found := [finding for finding in leads if finding.progress == word]:
            lines = (f"{finding.id}: {one_line(finding.claim or '', 200)}" for finding in found)
            yield f"### {word.capitalize()}\n\n" + _block("\n".join(lines))


def shortened(text: str, limit: int = _BLOCK_CHARS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… (the rest is in the report)"


def _notice(notice: Notice) -> str:
    lines = filter(None, (notice.what, notice.why, notice.effect, notice.remedy))
    return f"**{notice.label}**\n\n" + _block("\n".join(lines))


def _point(job: ActionJob, point: Point) -> str:
    where = ", ".join(_link(job, place) for place in point.places[:_PLACES])
    if not where:
        place, lost = show_place(point.finding.grounding), lacks_its_quote(point.finding)
        nowhere = "its quote is not in the change" if lost else "on no line of the head"
        where = f"{_span(place)}, on no line of the head" if place else nowhere
    return f"{_span(point.finding.id)} **{point.label}** · {where}\n\n{_block(point.text)}"


def _link(job: ActionJob, place: Place) -> str:
    url = f"{job.home}/blob/{job.pull.head.sha}/{quote(place.file)}"
    lines = f"?plain=1#L{place.line}-L{place.end_line}"
    return f"{_span(place.file)} [line {place.line}]({url}{lines})"


def _foot(job: ActionJob, outcome: GateOutcome) -> str:
    if not (run := outcome.run):
        return f"[The job]({job.page})"
    bench = f"Seats {_span(', '.join(run.bench))}, chair {_span(run.chair)}"
    cost = f"cost `{format_spend(run.usage)}`"
    return f"{bench}, {cost}, run `{run.run_id}`. [The job and its full report]({job.page})"


def _span(text: str) -> str:
    return code_span(_unaddressed(one_line(text, 400)))


def _block(text: str) -> str:
    """Indented, because bots obey a line such as `/approve` even inside a fence."""
    lines = shortened(printable(text).strip()).splitlines()
    rows = [row for line in lines for row in wrap(line, _WIDTH, break_on_hyphens=False) or [""]]
    return fenced(_unaddressed("\n".join(f" {row}".rstrip() for row in rows)))


def _unaddressed(text: str) -> str:
    """Bots also look for their name in a comment's source."""
    return text.replace("@", "@\N{WORD JOINER}")
