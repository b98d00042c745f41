"""The tools that list findings. Neither calls a model, or teaches the store anything."""

from pydantic import BaseModel

from council.clients.mcp.guards import input_path, write_new
from council.clients.mcp.reporting import warn_of_draft
from council.clients.mcp.shaping import BODY_CHARACTERS, label, untrusted
from council.clients.mcp.tool import Offset, RunName, Tool, ToolCall
from council.projections.reports.review_notices import doubts
from council.projections.reports.rounds import PROGRESS, progress_summary
from council.projections.view import as_json
from council.rules.places.place import place_of, show_whereabouts
from council.rules.review.fixes import diff_of, fix_votes, usable_fix
from council.rules.scoring.exchanges import exchange
from council.rules.scoring.standing import Group, gravest_first, is_standing, must_fix
from council.rules.scoring.verdict import build_verdict
from council.rules.text.printable import one_line, plural
from council.schemas import mcp as results
from council.schemas import verdict as verdicts
from council.schemas.errors import CouncilError

_FIELD_CHARACTERS = 600
_FIX_CHARACTERS = 1500
_JUDGES_HEARD = 4
_MUST_FIX_IDS = 50
_WHOLE = "`out` writes the whole document."


class _Findings(Tool):
    EFFECT = "writes"

    offset: Offset = 0
    out: str | None = None
    """A new file for the whole JSON document. An existing one is never replaced."""

    def page(
        self, call: ToolCall, verdict: verdicts.Verdict, document: BaseModel
    ) -> results.FindingsPage:
        chair, synthesis = verdict.run.chair if verdict.run else None, None
        if chair and not self.offset:
            said = "\n".join([chair.synthesis, *(f"Question: {q}" for q in chair.questions)])
            synthesis = call.remarks.quote(said, "synthesis", BODY_CHARACTERS // 4, _WHOLE)
        for doubt in doubts(verdict):
            call.remarks.notify(f"{doubt.what} {doubt.why}")
        urgent = [group.lead.id for group in must_fix(verdict)]
        if more := len(urgent[_MUST_FIX_IDS:]):
            call.remarks.leave_off(f"{plural(more, 'id')} of mustFix. Their findings are marked.")
        listed = [(f, group) for group in gravest_first(verdict) for f in group.members]
        rows = [_row(f, group, f.id in urgent) for f, group in listed[self.offset :]]
        room = BODY_CHARACTERS - len(synthesis or "")
        rows = call.remarks.fit(rows, "finding", "Call again with nextOffset as offset.", room)
        if cut := sum(f"… {_WHOLE}" in row.text for row in rows):
            call.remarks.leave_off(f"Part of the text of {plural(cut, 'finding')}. {_WHOLE}")
        end = self.offset + len(rows)
        return results.FindingsPage(
            run_id=label(verdict.run_id),
            status=verdict.run.status if verdict.run else None,
            verdict=chair.verdict if chair else None,
            must_fix=[label(name) for name in urgent[:_MUST_FIX_IDS]],
            round=progress_summary(verdict) or None,
            gate_passed=verdict.gate.passed if verdict.gate else None,
            synthesis=synthesis,
            total_findings=len(listed),
            next_offset=end if end < len(listed) else None,
            findings=rows,
            written=None if self.out is None else str(write_new(self.out, as_json(document))),
        )


def _row(finding: verdicts.VerdictFinding, group: Group, urgent: bool) -> results.FindingRow:
    place = show_whereabouts(finding)
    if not (finding.grounding and finding.grounding.line):
        place = "; ".join(filter(None, (finding.location, place)))
    facts = [
        ("Id", finding.id),
        ("Severity", finding.severity),
        ("In this round", finding.progress and PROGRESS[finding.progress]),
        ("Must fix", urgent and "so the chair says"),
        ("Claim", finding.claim),
        ("Where", place),
        ("Why", finding.rationale),
        ("Checked evidence", finding.checked_evidence and _evidence(finding)),
        ("Unverified", finding.unverified and "it was recovered from an unreadable reply"),
        ("Debate", finding.debate and finding.debate.action),
        *_debate(finding),
        ("Duplicate of", finding is not group.lead and group.lead.id),
        ("A person's decision", finding.decision),
        ("Applied", finding.applied and "so they say"),
        ("Their note", finding.note),
    ]
    lines = [f"{name}: {_shortened(fact)}" for name, fact in facts if fact]
    if fix := usable_fix(finding):
        shown = diff_of(fix)
        rest = f"\n… {_WHOLE}" * (len(shown) > _FIX_CHARACTERS)
        lines.append(f"Fix (judges: {fix_votes(finding)}):\n{shown[:_FIX_CHARACTERS]}{rest}")
    return results.FindingRow(
        tier=finding.tier,
        votes=finding.basis,
        must_fix=urgent,
        stands=is_standing(finding),
        text=untrusted("\n".join(lines), "finding"),
    )


def _shortened(fact: str) -> str:
    shown = one_line(fact, _FIELD_CHARACTERS)
    return shown if shown == one_line(fact) else f"{shown} {_WHOLE}"


def _evidence(finding: verdicts.VerdictFinding) -> str:
    cited = [("its raiser", finding.citations)]
    cited += [
        (f"a judge who votes {vote.verdict}", vote.citations) for vote in finding.adjudications
    ]
    places = [f"{place_of(c)} ({who})" for who, each in cited for c in each or () if not c.problem]
    return f"{finding.checked_evidence}: {'; '.join(dict.fromkeys(places))}"


def _debate(finding: verdicts.VerdictFinding) -> list[tuple[str, str]]:
    """Of a large bench, only the first judges' turns, so that one finding fits on a page."""
    turns = exchange(finding)
    judges = [turn.speaker for turn in turns if turn.kind == "Objection"]
    unheard = judges[_JUDGES_HEARD:]
    lines: list[tuple[str, str]] = [
        (turn.kind, f"({turn.speaker}, {turn.stance}) {turn.text}")
        for turn in turns
        if turn.kind == "Answer" or turn.speaker not in unheard
    ]
    if unheard:
        lines.append(("Left off", f"{plural(len(unheard), 'more objection')}. {_WHOLE}"))
    return lines


class TallyTool(_Findings):
    """Count the votes in a tally-input.json. It calls no model, and adds nothing to the ledger."""

    NAME = "council_tally"

    file: str
    """Its absolute path."""

    async def work(self, call: ToolCall) -> results.FindingsPage:
        tally = await call.council.tally(input_path(self.file), keep=False)
        return self.page(call, build_verdict(tally), tally)


class VerdictTool(_Findings):
    """Give a review's verdict and every finding, gravest first, with what must be fixed, the votes
    and people's decisions. It takes no decisions: those are a person's, made with `council
    triage`."""

    NAME = "council_verdict"

    run: RunName | None = None
    tally_file: str | None = None
    """The absolute path of a tally.json, in place of `run`."""

    async def work(self, call: ToolCall) -> results.FindingsPage:
        if self.run and not self.tally_file:
            run = await call.council.attach(self.run)
            verdict = await run.verdict()
            warn_of_draft((await run.view()).state, call.remarks)
        elif self.tally_file and not self.run:
            verdict = await call.council.verdict(input_path(self.tally_file))
        else:
            message = "A verdict is of exactly one run or tally."
            raise CouncilError("BAD_ARGS", message, "Give either run or tally_file.")
        call.remarks.lose(verdict.degrades or [], _WHOLE)
        return self.page(call, verdict, verdict)
