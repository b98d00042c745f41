"""What a run, and a person's decisions on it, add to the ledger."""

from collections import defaultdict
from collections.abc import Sequence

from council.rules.money.spend import total
from council.rules.scoring.run_stats import is_bench, is_lens, usage_of
from council.rules.scoring.street_cred import mean
from council.rules.scoring.votes import is_peer
from council.schemas.errors import CouncilError
from council.schemas.ledger import LedgerRow, Outcome, OutcomeVote
from council.schemas.scales import SEVERITIES, Decision, Tier
from council.schemas.tally import RunStat, Tally

_WORSE = {"clean": 0, "repaired": 1, "unstructured": 2}
_ANSWER_ROLES = ("judge", "rebuttal", "revote", "recheck")
_CHAIR_ROLES = ("chair", "chair-attempt")


def ledger_rows(tally: Tally) -> list[LedgerRow]:
    """None for a task or lens run, whose seats did not compete at the same job."""
    roles = [row.role for row in tally.run_stats] + [seat.role for seat in tally.meta.seats or ()]
    if tally.meta.intent == "task" or any(map(is_lens, roles)):
        return []
    rows = []
    for alias in dict.fromkeys(tally.meta.models):
        calls = [row for row in tally.run_stats if row.model == alias]
        joined: dict[str | None, list[RunStat]] = defaultdict(list)
        for call in calls:
            if is_bench(call) or call.role == "chair":
                joined[call.resolved_model].append(call)
        resolved = list(joined) or [None]
        for model in resolved:
            # A call to a model that has no row of its own was still made for this alias.
            own = [
                call
                for call in calls
                if (call.resolved_model if call.resolved_model in resolved else resolved[0])
                == model
            ]
            rows.append(_row(tally, alias, model, joined[model], own, first=model == resolved[0]))
    return rows


def _row(
    tally: Tally,
    alias: str,
    resolved: str | None,
    joined: Sequence[RunStat],
    calls: Sequence[RunStat],
    *,
    first: bool,
) -> LedgerRow:
    leading = [row for row in joined if is_bench(row)] or joined
    raised = [finding for finding in tally.findings if first and finding.raiser == alias]
    raised = [finding for finding in raised if not finding.earlier]
    creds = [cred for cred in tally.street_cred if tally.judged and cred.model == alias]
    seats = {row.seat for row in joined if row.seat}
    creds = [cred for cred in creds if cred.seat in seats] or creds
    answers = [
        call
        for call in calls
        if (is_bench(call) or call.role in _ANSWER_ROLES) and call.status == "complete"
    ]
    paid = [call for call in calls if call.role not in _CHAIR_ROLES]
    spend = total(map(usage_of, paid))

    def rate(tier: Tier) -> float | None:
        return mean(finding.tier == tier for finding in raised) if tally.judged else None

    return LedgerRow(
        run_id=tally.meta.run_id,
        date=tally.meta.date,
        run_type=tally.meta.run_type,
        model=alias,
        role=(leading[-1].role if leading else None) or "council",
        was_chair=any(row.was_chair for row in joined),
        judged=tally.judged,
        street_cred_with_self=mean(cred.with_self for cred in creds),
        street_cred_peers_only=mean(cred.peers_only for cred in creds),
        findings_raised=len(raised),
        by_severity={s: sum(finding.severity == s for finding in raised) for s in SEVERITIES},
        confirm_rate=rate("Confirmed"),
        fact_error_rate=rate("Disputed"),
        conformance=max(
            (row.conformance or "clean" for row in leading),
            key=lambda conformance: _WORSE.get(conformance, 0),
            default="clean",
        ),
        resolved_model=resolved,
        normalised_rank=mean(cred.normalised_rank for cred in creds),
        answers=len(answers),
        repaired_answers=sum(needed_repair(call.conformance) for call in answers),
        ttft_ms=[call.ttft_ms for call in calls if call.ttft_ms is not None],
        cost=spend.amount if calls and not spend.unknown_calls else None,
    )


def outcome_of(tally: Tally, finding_id: str, decision: Decision) -> Outcome | None:
    """What a person's decision teaches. A deferral teaches nothing."""
    finding = next((finding for finding in tally.findings if finding.id == finding_id), None)
    if finding is None:
        raise CouncilError(
            "BAD_INPUT",
            f"Run {tally.meta.run_id!r} has no finding {finding_id!r}.",
            "Use the ids in this run's tally or report.",
        )
    if decision == "deferred":
        return None
    return Outcome(
        run_id=tally.meta.run_id,
        finding_id=finding_id,
        accepted=decision != "denied",
        raiser=finding.raiser,
        votes=[
            OutcomeVote(judge=vote.judge, vote="agree" if vote.verdict == "agree" else "dispute")
            for vote in finding.adjudications
            if vote.judge and vote.verdict in ("agree", "dispute") and is_peer(vote, finding)
        ],
    )


def needed_repair(conformance: str | None) -> bool:
    return conformance in ("repaired", "unstructured")
