"""Briefing the chair, and what its ruling means for the exit code."""

from council.rules.desk import Desk, step
from council.rules.exchanges import exchange, took_part
from council.rules.printable import plural
from council.rules.prompts import render
from council.rules.review import stages
from council.rules.review.contracts import RULING
from council.rules.review.debate import latest_tally
from council.rules.review.dossier import identity, scrubber, show_entry, show_finding
from council.rules.review.judging import is_task
from council.schemas.dossier import Dossier
from council.schemas.replies import MAX_QUESTIONS, Ruling
from council.schemas.requests import FailOn, ReviewSpec
from council.schemas.scales import SCALES
from council.schemas.tally import TalliedFinding

_PASSES: dict[FailOn, int] = {"fix": 1, "rethink": 2}
"""How many verdicts pass each gate, counting from the best."""


def gate_fails(fail_on: FailOn, verdict: str | None) -> bool:
    """A gate with no verdict to go on fails."""
    return fail_on != "none" and verdict not in SCALES["review"].values[: _PASSES[fail_on]]


@step("review.brief-chair")
def brief_chair(desk: Desk) -> None:
    dossier, tally = desk.artifact(stages.DOSSIER, Dossier), latest_tally(desk)
    scrub, scale = scrubber(desk), SCALES[desk.spec(ReviewSpec).intent]
    findings = {finding.id: finding for finding in tally.findings}
    cred = {(row.model, row.seat or row.model): row.peers_only for row in tally.street_cred}
    ranks = {e.label: cred.get((identity(desk, e.author)[0], e.author)) for e in dossier.entries}
    absent = [
        *_absent("review", [outcome.text for outcome in desk.outcomes(stages.REVIEWS)]),
        *_absent("ballot", [outcome.value for outcome in desk.outcomes(stages.JUDGING)]),
    ]
    prompt = render(
        "review/chair",
        task=is_task(desk),
        entries=[
            (
                entry.label,
                scrub(show_entry(entry, lambda raised: _show_judged(findings[raised.id]))),
            )
            for entry in dossier.entries
        ],
        standing=[f"{label}: {rank:.1f}" for label, rank in ranks.items() if rank is not None],
        absent=absent,
        known=list(findings),
        scale=scale,
        most_questions=MAX_QUESTIONS,
    )
    desk.ask_chair(prompt, RULING, {"known": list(findings), "verdicts": list(scale.values)})


def _absent(noun: str, replies: list[str | None]) -> list[str]:
    lost = replies.count(None)
    return [f"The council lost {lost} of {plural(len(replies), noun)}."] if lost else []


def _show_judged(finding: TalliedFinding) -> str:
    basis = finding.basis
    lines = [
        show_finding(finding),
        f"  Tier: {finding.tier} ({basis.a} agree, {basis.d} dispute, {basis.n} neutral)",
        *(
            f"  A judge ({vote.verdict}): {vote.reason}"
            for vote in finding.adjudications
            if vote.reason and not took_part(vote, finding)
        ),
    ]
    if finding.duplicate_of:
        lines.append(f"  The judges take it for the same point as {finding.duplicate_of}.")
    for turn in exchange(finding):
        lines.append(f"  In debate, {turn.kind.lower()} ({turn.stance}): {turn.text}".rstrip(": "))
    return "\n".join(lines)


@step("review.conclude")
def conclude(desk: Desk) -> None:
    if ruling := desk.last_reply(stages.CHAIR, Ruling):
        desk.verdict = ruling.verdict
