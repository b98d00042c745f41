"""Counts the judges' votes. docs/tally.md states the rules."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum

from council.rules.scoring.duplicates import agreed_links, duplicate_leads
from council.rules.scoring.evidence import stance_of
from council.rules.scoring.street_cred import street_cred
from council.rules.scoring.votes import is_peer, require_unique_ids
from council.rules.scoring.weights import bench_weights
from council.schemas.scales import TIERS, Tier
from council.schemas.tally import Basis, JudgeVote, RaisedFinding, TalliedFinding, Tally, TallyInput

_SIGN: dict[str | None, int] = {"agree": 1, "dispute": -1}


def tally(given: TallyInput) -> Tally:
    require_unique_ids(given.findings)
    votes: dict[str, list[JudgeVote]] = defaultdict(list)
    for vote in given.adjudications:
        votes[vote.finding_id].append(JudgeVote.model_validate(vars(vote)))
    weights = bench_weights(
        given.weights, (vote.judge or "" for f in given.findings for vote in votes[f.id])
    )
    findings = [_count(finding, votes[finding.id], weights) for finding in given.findings]
    leads = duplicate_leads(findings, agreed_links(findings))
    tiers = Counter(finding.tier for finding in findings)
    return Tally(
        meta=given.meta.model_copy(
            update={"intent": "task" if given.meta.intent == "task" else None}
        ),
        judged=len(given.rankings) >= 2,
        street_cred=street_cred(given.meta, given.rankings),
        findings=[f.model_copy(update={"duplicate_of": leads.get(f.id)}) for f in findings],
        run_stats=given.run_stats,
        tier_counts={tier: tiers[tier] for tier in TIERS},
        weights=given.weights or None,
    )


def tier_of(agree: int, dispute: int) -> Tier:
    if dispute >= 2 and dispute > agree:
        return "Disputed"
    if agree > dispute:
        return "Confirmed"
    return "Contested" if dispute else "Singleton"


def _count(
    finding: RaisedFinding, votes: Sequence[JudgeVote], weights: Mapping[str, float]
) -> TalliedFinding:
    peers = [vote for vote in votes if is_peer(vote, finding)]
    said = Counter(vote.verdict for vote in peers)
    basis = Basis(a=said["agree"], d=said["dispute"], n=said["neutral"])
    twin_agrees = bool(finding.raiser) and any(
        vote.verdict == "agree" and vote.judge == finding.raiser for vote in peers
    )
    support = fsum(_SIGN.get(vote.verdict, 0) * weights[vote.judge or ""] for vote in peers)
    return TalliedFinding(
        **{name: getattr(finding, name) for name in RaisedFinding.model_fields},
        tier=tier_of(basis.a, basis.d),
        basis=basis,
        confidence="thin" if basis.a + basis.d <= 1 else "solid",
        adjudications=list(votes),
        same_model_corroboration=True if twin_agrees else None,
        unattributed_peer_drops=sum(_is_unattributed(vote, finding) for vote in votes) or None,
        support=round(support, 6) or 0.0,  # never -0.0
        checked_evidence=stance_of(finding, peers),
    )


def _is_unattributed(vote: JudgeVote, finding: RaisedFinding) -> bool:
    """Left out for want of a name or a seat id, though it may have been a peer's."""
    if is_peer(vote, finding) or (vote.seat and finding.raiser_seat):
        return False
    return not finding.raiser or bool(vote.seat or finding.raiser_seat)
