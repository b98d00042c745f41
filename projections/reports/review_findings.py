"""A verdict's findings and votes, made ready for both formats of the report."""

from collections.abc import Iterator
from dataclasses import dataclass

from council.projections.reports.rounds import PROGRESS
from council.rules.places.place import lacks_its_quote, place_of, show_place, show_whereabouts
from council.rules.review.fixes import diff_of, fix_votes, usable_fix
from council.rules.scoring.evidence import evidence_mark
from council.rules.scoring.exchanges import exchange, took_part
from council.rules.scoring.run_stats import is_bench
from council.rules.scoring.standing import grouped, is_standing, must_fix, support_of
from council.rules.scoring.votes import is_peer, judge_of, raiser_of
from council.schemas.scales import SEVERITIES
from council.schemas.tally import JudgeVote
from council.schemas.verdict import Verdict, VerdictFinding

_GLYPHS: dict[str | None, str] = {"agree": "✓", "dispute": "✗", "neutral": "–"}


class Cast:
    """One vote. Anchors come from positions, so that no model's text becomes an id or a link."""

    def __init__(self, vote: JudgeVote, finding: VerdictFinding, anchor: str) -> None:
        self.anchor = anchor
        self.judge = judge_of(vote) or "unnamed"
        self.kind = str(vote.verdict) if vote.verdict in _GLYPHS else "other"
        self.glyph = _GLYPHS.get(vote.verdict, "?")
        self.own = not is_peer(vote, finding)
        self.reason = vote.reason or ""
        self.citations = vote.citations or []
        self.debated = took_part(vote, finding)
        """The finding's debate gives its reason."""
        self.changed = vote.previous_verdict not in (None, vote.verdict)
        """The debate changed it."""
        self.word = vote.verdict or "no verdict"
        if before := vote.previous_verdict:
            self.word += f", was {before}" if self.changed else ", again after the debate"
        if vote.duplicate_of:
            self.word += f", same as {vote.duplicate_of}"


class Entry:
    def __init__(
        self, finding: VerdictFinding, anchor: str, seat_unverified: bool, agreeing: bool
    ) -> None:
        basis, fix = finding.basis, usable_fix(finding)
        self.finding = finding
        self.anchor = anchor
        self.raiser = raiser_of(finding) or ""
        self.standing = is_standing(finding)
        self.support = support_of(finding)
        self.peers = f"{basis.a} agree, {basis.d} dispute, {basis.n} neutral" if basis else ""
        decision = f"{finding.decision or ''}{' (applied)' if finding.applied else ''}".strip()
        self.decision = "dismissed" if finding.progress == "dismissed" else decision
        self.place = show_whereabouts(finding)
        self.source = _source(finding)
        """Its place at length, and whether its quote is there; empty if nobody looked."""
        self.lacks_quote = lacks_its_quote(finding)
        self.history = _history(finding)
        self.debate = exchange(finding)
        self.fix = diff_of(fix) if fix else ""
        """As a diff, if it has one that applies."""
        self.fix_remark = _fix_remark(finding)
        self.votes = [
            Cast(vote, finding, f"{anchor}v{index}")
            for index, vote in enumerate(finding.adjudications, 1)
            if agreeing or vote.verdict != "agree"
        ]
        marks = {
            PROGRESS[finding.progress or "new"]: finding.progress not in (None, "dismissed"),
            "reopened": finding.earlier and finding.earlier.reopened and self.standing,
            "has a fix": fix and self.standing,
            "unverified": finding.unverified or seat_unverified,
            evidence_mark(finding) or "": finding.checked_evidence,
            "thin": finding.confidence == "thin" and finding.tier != "Singleton",
            "backed by its twin": finding.same_model_corroboration,
            **{turn.stance: True for turn in self.debate if turn.kind == "Answer"},
        }
        self.marks = [mark for mark, applies in marks.items() if applies]

    @property
    def by_judge(self) -> dict[str, list[Cast]]:
        votes: dict[str, list[Cast]] = {}
        for cast in self.votes:
            votes.setdefault(cast.judge, []).append(cast)
        return votes

    @property
    def is_quote_cited(self) -> bool:
        """One of its citations shows the very lines that it quotes."""
        at, cited = self.finding.grounding, self.finding.citations or ()
        places = [show_place(citation.place) for citation in cited if not citation.problem]
        return bool(at and at.found and show_place(at) in places)

    @property
    def is_close_call(self) -> bool:
        """The reader must settle it, and the reasons are few enough to show unasked."""
        if self.standing and self.finding.checked_evidence in ("refutes", "conflicts"):
            return True
        reasons = sum(bool(cast.reason and not cast.debated) for cast in self.votes)
        return self.standing and self.finding.tier == "Contested" and 0 < reasons <= 4


@dataclass(frozen=True)
class Card:
    members: list[Entry]
    """The lead, then its duplicates."""
    raisers: list[str]
    must_fix: bool


def sections(verdict: Verdict, *, agreeing: bool = True) -> dict[str, list[Card]]:
    """Cards under the severity of their lead, in display order, but what no longer stands last."""
    anchors = {finding.id: f"f{index}" for index, finding in enumerate(verdict.findings, 1)}
    # amicus marks the seat as unverified, and not its findings.
    unverified = {
        row.seat or row.model
        for row in verdict.run_stats
        if is_bench(row) and row.findings_unverified
    }
    urgent = {group.lead.id for group in must_fix(verdict)}
    cards: dict[str, list[Card]] = {}
    for group in grouped(verdict):
        members = [
            Entry(f, anchors[f.id], raiser_of(f) in unverified, agreeing) for f in group.members
        ]
        severity = next((s for s in SEVERITIES if s == group.lead.severity), "other")
        cards.setdefault(severity, []).append(Card(members, group.raisers, group.lead.id in urgent))
    return {
        severity: sorted(found, key=lambda card: not card.members[0].standing)
        for severity, found in cards.items()
    }


def _fix_remark(finding: VerdictFinding) -> str:
    if not (fix := finding.fix):
        return ""
    if fix.problem:
        return f"A fix was offered that does not apply: {fix.problem}."
    return f"A fix for {fix.file}. Judges: {fix_votes(finding)}."


def _source(finding: VerdictFinding) -> str:
    place = finding.grounding
    if place is None:
        return ""
    lines = f"line {place.line}" if place.line else ""
    if place.line and place.end_line and place.end_line != place.line:
        lines = f"lines {place.line}–{place.end_line}"
    if place.side == "old":
        lines = f"removed {lines}"
    if place.final_line is not None:
        lines += f" (line {place.final_line} after" if place.final_line else " (removed by"
        lines += " a later commit)"
    where = ", ".join(filter(None, (place.file, lines)))
    if place.found:
        return where + ", in the repository" * bool(place.outside) or "found in the material"
    if finding.earlier and finding.quote:
        return "as it was then; those words are no longer" + (f" at {where}" if where else " there")
    if lacks_its_quote(finding):
        return "quote not found in the material" + (f"; its location is {where}" if where else "")
    return f"no quote; its location is {where}"


def _history(finding: VerdictFinding) -> list[tuple[str, str]]:
    before = finding.debate.previous_tier if finding.debate else None
    override = finding.tier_override
    moved = ""
    if override and override.to:
        moved = " ".join(filter(None, (override.from_ and f"from {override.from_}", "to")))
        moved += f" {override.to}" + (f": {override.reason}" if override.reason else "")
    lines = {
        "Before the debate": before if before != finding.tier else None,
        "First claimed": finding.original_claim,
        "Tier overridden": moved,
        "Decision note": finding.note,
        "Decided by": finding.decided_by,
    }
    return [*((label, text) for label, text in lines.items() if text), *_rounds(finding)]


def _rounds(finding: VerdictFinding) -> Iterator[tuple[str, str]]:
    if not (earlier := finding.earlier):
        return
    yield "First raised", f"in round {earlier.round}, run {earlier.run_id}"
    if earlier.reopened:
        yield "Reopened", "It was denied, and its code has changed since."
    for vote in earlier.checks:
        places = [place_of(citation) for citation in vote.citations or () if not citation.problem]
        said = f"{judge_of(vote)} ({vote.verdict}): {vote.reason or 'no reason given'}"
        yield "Checked again", said + f" Cited: {'; '.join(places)}." * bool(places)
    if not earlier.checks and is_standing(finding):
        yield "Checked again", "Not in this run, so it stays open."
