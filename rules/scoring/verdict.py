"""Merges a tally, people's decisions and a run's facts into a verdict."""

from collections.abc import Iterable, Sequence

from council.rules.money.spend import total
from council.rules.scoring.duplicates import duplicate_leads
from council.rules.scoring.fingerprints import fingerprints
from council.rules.scoring.gate import gate_of
from council.rules.scoring.progress import with_progress
from council.rules.scoring.run_stats import is_bench, usage_of
from council.rules.scoring.votes import require_unique_ids
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.scales import SCALES
from council.schemas.tally import Cred, JudgedFinding, RunStat, TalliedFinding, Tally
from council.schemas.verdict import (
    ChairReport,
    DecisionEntry,
    RunFacts,
    SeatLoss,
    SeatsReviewed,
    Verdict,
    VerdictFinding,
)


def build_verdict(
    tally: Tally, decisions: Sequence[DecisionEntry] = (), facts: RunFacts | None = None
) -> Verdict:
    require_unique_ids(tally.findings)
    decided = _by_finding(tally, decisions)
    meta = tally.meta
    chair = facts.chair if facts else None
    intent = meta.intent or "review"
    if chair and chair.verdict and chair.verdict not in SCALES[intent].values:
        raise CouncilError(
            "BAD_INPUT",
            f"The chair closed on {chair.verdict!r}, which is no verdict of a {intent} run.",
            "Check that the tally and the verdict come from the same run.",
        )
    leads = _leads(tally, chair)
    findings = [_merge(f, decided.get(f.id), leads.get(f.id)) for f in tally.findings]
    verdict = Verdict(
        run_id=meta.run_id,
        run_type=meta.run_type,
        date=meta.date,
        chair=(chair.model if chair else None) or meta.chair,
        council=meta.models,
        claude_in_council=meta.claude_in_council,
        seats=meta.seats,
        intent="task" if intent == "task" else None,
        overall_verdict=chair.verdict if chair else None,
        findings=_with_facts(findings, facts) if facts and facts.started_at else findings,
        street_cred=[Cred.model_validate(vars(row)) for row in tally.street_cred],
        run_stats=tally.run_stats,
        tier_counts={str(tier): count for tier, count in tally.tier_counts.items()},
        seats_reviewed=seats_reviewed(tally.run_stats),
        seat_loss=_seat_loss(tally.run_stats, facts),
        degrades=(facts.degrades or None) if facts else None,
        weights=tally.weights,
        run=facts,
    )
    if facts and facts.fail_on:
        return verdict.model_copy(update={"gate": gate_of(verdict, facts.fail_on)})
    return verdict


def _with_facts(findings: list[VerdictFinding], facts: RunFacts) -> list[VerdictFinding]:
    prints = fingerprints(findings)
    findings = [
        finding.model_copy(
            update={
                "fingerprint": prints[finding.id],
                "decided_by": facts.deciders.get(finding.id) if finding.decision else None,
            }
        )
        for finding in findings
    ]
    return with_progress(findings) if facts.round else findings


def facts_of(verdict: Verdict) -> RunFacts | None:
    """What to hand `build_verdict` so that a verdict with new decisions loses nothing."""
    if verdict.run:
        return verdict.run
    if not (verdict.overall_verdict or verdict.degrades or verdict.seat_loss):
        return None
    losses = verdict.degrades or []
    return RunFacts(
        status="degraded" if any(loss.kind == "degrade" for loss in losses) else "complete",
        chair=ChairReport(model=verdict.chair or "", verdict=verdict.overall_verdict)
        if verdict.overall_verdict
        else None,
        degrades=losses,
        seats=verdict.seats or [],
        critic=verdict.seat_loss.critic_requested if verdict.seat_loss else None,
        usage=total(map(usage_of, verdict.run_stats)),
    )


def seats_reviewed(run_stats: Iterable[RunStat]) -> SeatsReviewed | None:
    bench = _bench(run_stats)
    done = [row for row in bench if row.status == "complete"]
    if not bench:
        return None
    return SeatsReviewed(
        reviewed=len(done),
        unverified=sum(bool(row.findings_unverified) for row in done),
        refused=sum(bool(row.repair_refused) for row in done),
        of=len(bench),
    )


def _by_finding(tally: Tally, decisions: Sequence[DecisionEntry]) -> dict[str, DecisionEntry]:
    known = {finding.id for finding in tally.findings}
    decided: dict[str, DecisionEntry] = {}
    for index, entry in enumerate(decisions):
        for field, named in (("id", entry.id), ("duplicateOf", entry.duplicate_of or entry.id)):
            if named not in known:
                raise CouncilError(
                    "BAD_INPUT",
                    f"decisions[{index}].{field}: run {one_line(tally.meta.run_id, 60)} has no "
                    f"finding {one_line(named, 60)!r}.",
                    "Use the ids in this run's tally or report.",
                )
        if entry.id in decided:
            raise CouncilError(
                "BAD_INPUT",
                f"decisions[{index}].id: {one_line(entry.id, 60)!r} is decided twice.",
                "Keep one decision for each finding.",
            )
        decided[entry.id] = entry
    return decided


def _leads(tally: Tally, chair: ChairReport | None) -> dict[str, str]:
    """The chair may add to the judges' merges, which on a bench of two can never span seats."""
    judged = {f.id: f.duplicate_of for f in tally.findings if f.duplicate_of}
    if not (chair and chair.duplicates):
        return judged
    ruled = [(mark.id, mark.duplicate_of) for mark in chair.duplicates if mark.duplicate_of]
    return duplicate_leads(tally.findings, [*judged.items(), *ruled])


def _merge(
    finding: TalliedFinding, entry: DecisionEntry | None, lead: str | None
) -> VerdictFinding:
    override = (entry.tier_override if entry else None) or finding.tier_override
    kept = {name: getattr(finding, name) for name in JudgedFinding.model_fields}
    kept |= {"tier": (override.to if override else None) or finding.tier, "tier_override": override}
    return VerdictFinding(
        **kept,
        basis=finding.basis,
        confidence=finding.confidence,
        duplicate_of=(entry.duplicate_of if entry else None) or lead,
        decision=entry.decision if entry else None,
        applied=entry.applied if entry else False,
        note=entry.note if entry else None,
    )


def _bench(run_stats: Iterable[RunStat]) -> list[RunStat]:
    """A row that states no status tells of neither a review nor a death. Of a seat's rows in a
    split review, the worst stands for all."""
    rows = [row for row in run_stats if is_bench(row) and row.status]
    best_first = sorted(
        rows, key=lambda row: (row.status != "complete", bool(row.findings_unverified))
    )
    worst = {row.seat or row.model: row for row in best_first if row.part}
    return [row for row in rows if not row.part] + list(worst.values())


def _seat_loss(run_stats: Iterable[RunStat], facts: RunFacts | None) -> SeatLoss | None:
    bench = [(row.seat or row.model or "", row) for row in _bench(run_stats)]
    critic = (facts.critic if facts else None) or next(
        (seat for seat, row in bench if row.role == "critic"), None
    )
    if critic is None:
        return None
    status = next((row.status for seat, row in bench if seat == critic), None)
    seated = status == "complete"
    ending = f"ended with status {status}" if status else "is not on record"
    return SeatLoss(
        critic_requested=critic,
        critic_seated=seated,
        reason=None if seated else f"the critic's review {ending}",
        dead_bench_seats=[s for s, row in bench if s != critic and row.status != "complete"],
    )
