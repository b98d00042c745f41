"""A verdict's findings and votes, made ready for both formats of the report."""

from collections.abc import Iterator
from dataclasses import dataclass

from council.projections.reports.rounds import PROGRESS
from council.rules.places.place import lacks_its_quote, place_of, show_place, show_whereabouts
from council.rules.review.fixes import diff_of, fix_votes, usable_fix
from council.rules.scoring.evidence import evidence_mark
from council.rules.scoring.exchanges import Turn, exchange, took_part
from council.rules.scoring.run_stats import is_bench
from council.rules.scoring.standing import grouped, is_standing, must_fix, support_of
from council.rules.scoring.votes import is_peer, judge_of, raiser_of
from council.schemas.scales import SEVERITIES
from council.schemas.tally import Citation, JudgeVote
from council.schemas.verdict import Verdict, VerdictFinding

_GLYPHS: dict[str | None, str] = {"agree": "✓", "dispute": "✗", "neutral": "–"}


@dataclass(frozen=True)
class Cast:
    """One vote. Anchors come from positions, so that no model's text becomes an id or a link."""

    anchor: str
    judge: str
    kind: str
    glyph: str
    word: str
    own: bool
    reason: str
    citations: list[Citation]
    debated: bool
    """The finding's debate gives its reason."""
    changed: bool
    """The debate changed it."""


@dataclass(frozen=True)
class Entry:
    finding: VerdictFinding
    anchor: str
    raiser: str
    standing: bool
    support: float
    peers: str
    marks: list[str]
    decision: str
    place: str | None
    source: str
    """Its place at length, and whether its quote is there; empty if nobody looked."""
    lacks_quote: bool
    history: list[tuple[str, str]]
    votes: list[Cast]
    debate: list[Turn]
    fix: str
    """As a diff, if it has one that applies."""
    fix_remark: str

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
            _entry(f, anchors[f.id], raiser_of(f) in unverified, agreeing) for f in group.members
        ]
        severity = next((s for s in SEVERITIES if s == group.lead.severity), "other")
        cards.setdefault(severity, []).append(Card(members, group.raisers, group.lead.id in urgent))
    return {
        severity: sorted(found, key=lambda card: not card.members[0].standing)
        for severity, found in cards.items()
    }


def _entry(finding: VerdictFinding, anchor: str, seat_unverified: bool, agreeing: bool) -> Entry:
    debate = exchange(finding)
    fix = usable_fix(finding)
    marks = {
        PROGRESS[finding.progress or "new"]: finding.progress not in (None, "dismissed"),
        "reopened": finding.earlier and finding.earlier.reopened and is_standing(finding),
        "has a fix": fix and is_standing(finding),
        "unverified": finding.unverified or seat_unverified,
        evidence_mark(finding) or "": finding.checked_evidence,
        "thin": finding.confidence == "thin" and finding.tier != "Singleton",
        "backed by its twin": finding.same_model_corroboration,
        **{turn.stance: True for turn in debate if turn.kind == "Answer"},
    }
    basis = finding.basis
    return Entry(
        finding=finding,
        anchor=anchor,
        raiser=raiser_of(finding) or "",
        standing=is_standing(finding),
        support=support_of(finding),
        peers=f"{basis.a} agree, {basis.d} dispute, {basis.n} neutral" if basis else "",
        marks=[mark for mark, applies in marks.items() if applies],
        decision="dismissed"
        if finding.progress == "dismissed"
        else f"{finding.decision or ''}{' (applied)' if finding.applied else ''}".strip(),
        place=show_whereabouts(finding),
        source=_source(finding),
        lacks_quote=lacks_its_quote(finding),
        history=_history(finding),
        debate=debate,
        fix=diff_of(fix) if fix else "",
        fix_remark=_fix_remark(finding),
        votes=[
            _cast(vote, finding, f"{anchor}v{index}")
            for index, vote in enumerate(finding.adjudications, 1)
            if agreeing or vote.verdict != "agree"
        ],
    )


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


def _cast(vote: JudgeVote, finding: VerdictFinding, anchor: str) -> Cast:
    word = vote.verdict or "no verdict"
    changed = vote.previous_verdict not in (None, vote.verdict)
    if vote.previous_verdict:
        word += f", was {vote.previous_verdict}" if changed else ", again after the debate"
    if vote.duplicate_of:
        word += f", same as {vote.duplicate_of}"
    return Cast(
        anchor=anchor,
        judge=judge_of(vote) or "unnamed",
        kind=str(vote.verdict) if vote.verdict in _GLYPHS else "other",
        glyph=_GLYPHS.get(vote.verdict, "?"),
        word=word,
        own=not is_peer(vote, finding),
        reason=vote.reason or "",
        citations=vote.citations or [],
        debated=took_part(vote, finding),
        changed=changed,
    )
