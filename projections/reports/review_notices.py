"""What leads the report of a review: its losses, and whatever else undercuts its verdict."""

from council.projections.reports.notices import (
    Notice,
    approval_notices,
    loss_notices,
    status_notices,
)
from council.rules.scoring.run_stats import is_bench
from council.rules.scoring.standing import blockers, grouped, is_standing, must_fix
from council.rules.scoring.verdict import seats_reviewed
from council.rules.text.printable import plural, some
from council.schemas.scales import SCALES
from council.schemas.verdict import SeatsReviewed, Verdict, VerdictFinding

_UPHELD = ("accepted", "modified")


def census(verdict: Verdict) -> SeatsReviewed | None:
    """Counted afresh where possible, because amicus's older verdicts leave out `unverified`."""
    seats = seats_reviewed(verdict.run_stats) or verdict.seats_reviewed
    if seats and verdict.run and verdict.run.status in ("running", "failed", "aborted"):
        # A seat that never ended has no row, and still belongs to the council.
        return seats.model_copy(update={"of": max(seats.of, len(verdict.council))})
    return seats


def blocking(verdict: Verdict) -> list[str]:
    """The ids of the standing Confirmed blockers, one for each group of duplicates."""
    ids = {finding.id for finding in blockers(verdict)}
    found = ([f.id for f in group.members if f.id in ids] for group in grouped(verdict))
    return [group[0] for group in found if group]


def notices(verdict: Verdict) -> list[Notice]:
    run = verdict.run
    ending = status_notices(run.status, run.error) if run else []
    losses = [*_unrecorded_losses(verdict), *_recorded_losses(verdict)]
    answers = approval_notices(run.approvals) if run else []
    return [
        *contradictions(verdict),
        *ending,
        *losses,
        *_gate(verdict),
        *_cautions(verdict),
        *answers,
    ]


def doubts(verdict: Verdict) -> list[Notice]:
    """The notices that neither the run's status nor its record of losses gives."""
    return [
        *contradictions(verdict),
        *_unrecorded_losses(verdict),
        *_gate(verdict),
        *_cautions(verdict),
    ]


def _gate(verdict: Verdict) -> list[Notice]:
    if not (gate := verdict.gate) or not gate.why:
        return []
    label = "Gate overridden" if gate.passed else "Gate failed"
    return [Notice("caution", label, gate.why, effect="The chair's verdict is unchanged.")]


def contradictions(verdict: Verdict) -> list[Notice]:
    """Where the chair's verdict and the findings that stand disagree."""
    ship, fix, _ = SCALES["review"].values
    if verdict.overall_verdict not in SCALES["review"].values:
        return []
    said, urgent = f"The chair said “{verdict.overall_verdict}”", must_fix(verdict)
    if verdict.overall_verdict == ship:
        if ids := blocking(verdict):
            return [_alarm(f"{said} over {plural(len(ids), 'Confirmed blocker')}: {some(ids)}.")]
        if names := [group.name for group in urgent]:
            is_old = all(any(f.earlier for f in group.members) for group in urgent)
            who = "but it was ruled" if is_old else "and also"
            return [_alarm(f"{said}, {who} that these must be fixed: {some(names)}.")]
        return []
    if verdict.gate and verdict.gate.overridden_by:
        return []
    if not (chair := verdict.run and verdict.run.chair):  # the file does not say what it named
        return []
    if any(_is_credible(finding) for group in urgent for finding in group.members):
        return []
    if urgent:
        gap = "the judges dispute all that it wants fixed"
    elif chair.must_fix:
        gap = "all that it wanted fixed is withdrawn or denied"
        gap += ", or fixed" * bool(verdict.run and verdict.run.round)
    else:
        gap = "named nothing that must be fixed"
    if not any(_is_credible(f) and f.severity in ("blocker", "major") for f in verdict.findings):
        why = "No blocker or major finding stands that is not Disputed."
        return [_alarm(f"{said}, but {gap}.", why)]
    return [Notice("note", "Note", f"{said}, but {gap}.")] if verdict.overall_verdict == fix else []


def _is_credible(finding: VerdictFinding) -> bool:
    return is_standing(finding) and (finding.tier != "Disputed" or finding.decision in _UPHELD)


def _alarm(what: str, why: str = "") -> Notice:
    remedy = "Read the findings before you act on the verdict."
    return Notice("alarm", "Check this", what, why=why, remedy=remedy)


def _recorded_losses(verdict: Verdict) -> list[Notice]:
    return loss_notices(verdict.degrades or (verdict.run.degrades if verdict.run else []))


def _unrecorded_losses(verdict: Verdict) -> list[Notice]:
    """A file may show a loss in its rows and hold no record of it. It must not look whole."""
    run = verdict.run
    ending = run and status_notices(run.status, run.error)
    stopped = run and ending and run.status not in ("waiting", "discarded")
    if stopped or any(notice.level == "loss" for notice in _recorded_losses(verdict)):
        return []
    lost = []
    seats = census(verdict)
    if seats and seats.reviewed < seats.of:
        dead = [
            f"{row.seat or row.model} ({row.status})"
            for row in verdict.run_stats
            if is_bench(row) and row.status not in (None, "complete")
        ]
        what = f"Only {seats.reviewed} of {plural(seats.of, 'seat')} gave a review."
        lost.append(Notice("loss", "Lost", what, why=", ".join(dead)))
    if (critic := verdict.seat_loss) and not critic.critic_seated:
        what = f"The critic, {critic.critic_requested}, gave no review."
        lost.append(Notice("loss", "Lost", what, why=critic.reason or ""))
    judges = [row for row in verdict.run_stats if row.role == "judge" and row.status]
    heard = {row.seat or row.model for row in judges if row.status == "complete"}
    for judge in dict.fromkeys(row.seat or row.model for row in judges):
        if judge not in heard:
            lost.append(Notice("loss", "Lost", f"The judge {judge} gave no ballot."))
    return lost


def _cautions(verdict: Verdict) -> list[Notice]:
    cautions = []
    seats = census(verdict)
    if seats and seats.unverified:
        cautions.append(
            Notice(
                "caution",
                "Unverified",
                f"The findings of {seats.unverified} of {plural(seats.of, 'seat')} are unverified.",
                why="A repair recovered them from a reply whose own findings could not be counted.",
                effect="They may say more, or less, than the seat first did.",
            )
        )
    if seats and seats.refused:
        what = f"The repaired findings of {plural(seats.refused, 'seat')} were refused."
        cautions.append(Notice("caution", "Refused", what, effect="They are not in this report."))
    if verdict.findings and not any(
        f.adjudications or f.tier != "Singleton" for f in verdict.findings
    ):
        effect = "Each is one seat's word alone."
        cautions.append(Notice("caution", "Unjudged", "No finding has a vote.", effect=effect))
    if verdict.findings and not any(finding.claim for finding in verdict.findings):
        remedy = "Build the verdict again from the run's tally, with `council verdict`."
        what = "This file holds the findings' ids and votes, but not their words."
        cautions.append(Notice("note", "Note", what, remedy=remedy))
    return cautions
