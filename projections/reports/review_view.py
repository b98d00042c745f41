"""Everything that the report of a review says, worked out once for both formats."""

from collections import Counter
from dataclasses import dataclass

from council.projections.reports.cost import bill
from council.projections.reports.filters import in_utc
from council.projections.reports.notices import Notice, Tone, earned
from council.projections.reports.review_findings import Entry, sections
from council.projections.reports.review_notices import blocking, census, notices
from council.projections.reports.rounds import CoverageRow, progress_summary
from council.projections.reports.timeline import elapsed_ms, timeline
from council.rules.money.spend import total
from council.rules.scoring.run_stats import is_bench, usage_of
from council.rules.scoring.street_cred import twin_seats
from council.rules.scoring.votes import raiser_of
from council.rules.scoring.weights import bench_weights
from council.schemas.scales import SCALES, TIERS, Intent
from council.schemas.tally import Cred, RunStat
from council.schemas.verdict import ShownStatus, Verdict


@dataclass(frozen=True)
class Wording:
    summary: str
    synthesis: str
    noun: str
    must_fix: str
    tiers: str


_WORDING: dict[Intent, Wording] = {
    "review": Wording(
        "Verdict summary",
        "The chair's synthesis",
        "finding",
        "Must fix",
        "A tier counts the votes of the other seats, who judged without knowing the raiser.",
    ),
    "task": Wording(
        "Answer summary",
        "The chair's answer",
        "claim",
        "Claims to settle",
        "Tiers show concurrence, not verification: seats that agree can all be wrong.",
    ),
}
_TONES: tuple[Tone, ...] = ("good", "warn", "bad")
_NO_VERDICT: dict[ShownStatus | None, str] = {"running": "No verdict yet", "discarded": "Discarded"}
_TIER_MEANINGS = (
    "more peers agree than dispute",
    "peers are split, or one disputes alone",
    "no peer took a side",
    "two or more dispute, and fewer agree",
)


@dataclass(frozen=True)
class SeatRow:
    name: str
    cred: Cred
    about: str
    """Its blind label, any special role, and whether it was lost."""
    raised: int
    confirmed: int
    overall: str

    @property
    def ranked_itself(self) -> bool:
        return self.cred.with_self != self.cred.peers_only


class ReviewReport:
    def __init__(self, verdict: Verdict, *, agreeing: bool = True) -> None:
        """Without `agreeing`, votes that agree are counted but not listed."""
        run, intent = verdict.run, verdict.intent or "review"
        self.verdict = verdict
        self.words = _WORDING[intent]
        self.title = (run.title if run else "") or verdict.run_id
        self.byline = _byline(verdict)
        self.scripted = bool(run and run.scripted)
        self.notices = notices(verdict)
        self.status = _status(verdict, self.notices)
        """None for a file that tells neither of a run nor of a loss."""
        self.headline = verdict.overall_verdict or _NO_VERDICT.get(self.status, "No verdict")
        self.explanation = _explanation(verdict, self.status)
        self.tone = _tone(verdict, self.notices, self.status)
        self.scale = SCALES[intent].values
        self.census = census(verdict)
        self.blockers = len(blocking(verdict))
        """With duplicates counted once, as the cards show them."""
        self.duration_ms = elapsed_ms(run.started_at, run.ended_at) if run else None
        self.chair = run.chair if run else None
        self.progress = progress_summary(verdict)
        self.coverage = [CoverageRow(row, bool(run.round)) for row in run.coverage] if run else []

        self.sections = sections(verdict, agreeing=agreeing)
        self.must_fix = [c for cards in self.sections.values() for c in cards if c.must_fix]
        self.tiers = [
            (tier, verdict.tier_counts.get(tier, 0), meaning)
            for tier, meaning in zip(TIERS, _TIER_MEANINGS, strict=True)
        ]
        self.judges = _judges(verdict, self.entries)
        aliases = {vote.judge for f in verdict.findings for vote in f.adjudications if vote.judge}
        self.weights = bench_weights(verdict.weights, sorted(aliases)) if verdict.weights else {}
        self.seats = _seats(verdict)

        legs = run.legs if run else []
        self.timeline = timeline(legs)
        self.calls = [] if legs else [(row, total([usage_of(row)])) for row in verdict.run_stats]
        """Only without a timeline, which tells the same and more."""
        spent = [(leg.model, leg.usage) for leg in legs]
        spent += [(row.model or "", usage) for row, usage in self.calls]
        whole = run.usage if run and run.usage.calls else total(map(usage_of, verdict.run_stats))
        self.bill = bill(spent, whole, run.max_cost if run else None)

    @property
    def entries(self) -> list[Entry]:
        return [e for cards in self.sections.values() for card in cards for e in card.members]

    @property
    def merged(self) -> int:
        return len(self.entries) - sum(map(len, self.sections.values()))

    @property
    def has_thin(self) -> bool:
        return any("thin" in entry.marks for entry in self.entries)

    @property
    def has_changed_votes(self) -> bool:
        return any(cast.changed for entry in self.entries for cast in entry.votes)

    @property
    def has_own_votes(self) -> bool:
        return any(cast.own for entry in self.entries for cast in entry.votes)


def _status(verdict: Verdict, told: list[Notice]) -> ShownStatus | None:
    status = verdict.run.status if verdict.run else None
    lost = any(notice.level == "loss" for notice in told)
    return "degraded" if lost and status in (None, "complete") else status


def _tone(verdict: Verdict, told: list[Notice], status: ShownStatus | None) -> Tone:
    if verdict.overall_verdict is None:
        return "plain" if status in (None, "running") else "bad"
    place = SCALES[verdict.intent or "review"].values.index(verdict.overall_verdict)
    return earned(_TONES[place], status, told)


def _explanation(verdict: Verdict, status: ShownStatus | None) -> str:
    if status == "discarded":
        return "A person rejected the chair's ruling. What follows is kept for the record."
    if verdict.overall_verdict:
        return "Reached by a run that lost part of its work." if status == "degraded" else ""
    if status == "running":
        return "The chair has not ruled."
    if verdict.run is None:
        return "This file records no ruling by a chair. What follows is the count of the votes."
    return "No chair ruled on this run. Do not read that as approval."


def _byline(verdict: Verdict) -> list[str]:
    run = verdict.run
    started = run.started_at if run else None
    parts = [
        verdict.run_type,
        f"run {verdict.run_id}",
        f"{in_utc(started):%Y-%m-%d %H:%M} UTC" if started else verdict.date,
        f"round {run.round.number}, since {run.round.since}" if run and run.round else None,
        f"retry of {run.retry_of}" if run and run.retry_of else None,
    ]
    return [part for part in parts if part]


def _judges(verdict: Verdict, entries: list[Entry]) -> list[str]:
    """A seat that cast no vote keeps its empty column. A supplied review never had one."""
    twins = twin_seats(verdict.council, verdict.seats)
    supplied = {row.model for row in verdict.run_stats if row.role == "claude"}
    bench = [s or a for a, s in zip(verdict.council, twins, strict=True) if a not in supplied]
    return list(dict.fromkeys([*bench, *(cast.judge for e in entries for cast in e.votes)]))


def _seats(verdict: Verdict) -> list[SeatRow]:
    """Best rank first, then bench order."""
    run = verdict.run
    labels = {seat: label for label, seat in run.label_map.items()} if run else {}
    bench = {row.seat or row.model: row for row in verdict.run_stats if is_bench(row)}
    own = [finding for finding in verdict.findings if not finding.earlier]
    raised = Counter(map(raiser_of, own))
    confirmed = Counter(raiser_of(f) for f in own if f.tier == "Confirmed")
    rows = []
    for cred in verdict.street_cred:
        name = cred.seat or cred.model
        stat = bench.get(name, RunStat())
        role = "supplied review" if stat.role == "claude" else stat.role
        about = [
            labels.get(name),
            None if role in ("seat", "council") else role,
            None if stat.status in (None, "complete") else "no review",
        ]
        overall = run.overalls.get(name, "") if run else ""
        rows.append(
            SeatRow(
                name, cred, " · ".join(filter(None, about)), raised[name], confirmed[name], overall
            )
        )
    return sorted(rows, key=lambda row: (row.cred.peers_only is None, row.cred.peers_only or 0))
