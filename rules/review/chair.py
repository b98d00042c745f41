"""Briefs the chair, and turns its ruling into the exit code."""

from collections.abc import Callable
from functools import partial

from council.rules.money.budget import USEFUL_REPLY_TOKENS
from council.rules.money.sizes import likely_tokens
from council.rules.prompts import render
from council.rules.repository.citations import show_citations
from council.rules.review import stages
from council.rules.review.contracts import RULING
from council.rules.review.debate import latest_tally
from council.rules.review.dossier import identity, scrubber, show_entry, show_finding
from council.rules.review.evidence import citable
from council.rules.review.judging import is_task
from council.rules.scoring.exchanges import exchange, took_part
from council.rules.steps import StepContext, step
from council.rules.text.printable import plural
from council.schemas.dossier import Dossier
from council.schemas.losses import Loss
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
def brief_chair(context: StepContext) -> None:
    dossier, tally = context.artifact(stages.DOSSIER, Dossier), latest_tally(context)
    scrub, scale = scrubber(context), SCALES[context.settings(ReviewSpec).intent]
    findings = {finding.id: finding for finding in tally.findings}
    cred = {(row.model, row.seat or row.model): row.peers_only for row in tally.street_cred}
    ranks = {e.label: cred.get((identity(context, e.author)[0], e.author)) for e in dossier.entries}
    absent = [
        *_absent("review", [outcome.text for outcome in context.outcomes(stages.REVIEWS)]),
        *_absent("ballot", [outcome.value for outcome in context.outcomes(stages.JUDGING)]),
    ]

    def brief(show: Callable[[TalliedFinding], str]) -> str:
        return render(
            "review/chair",
            task=is_task(context),
            entries=[
                (
                    entry.label,
                    scrub(show_entry(entry, lambda raised: show(findings[raised.id]))),
                )
                for entry in dossier.entries
            ],
            standing=[f"{label}: {rank:.1f}" for label, rank in ranks.items() if rank is not None],
            absent=absent,
            cites=citable(context),
            known=list(findings),
            scale=scale,
            most_questions=MAX_QUESTIONS,
        )

    prompt = brief(_show_judged)
    if not _fits(context, prompt):
        prompt, left_out = brief(partial(_show_judged, agreeing=False)), "agreeing votes' reasons"
        if is_bare := not _fits(context, prompt):
            prompt, left_out = brief(_show_claim), "rationales, quotes and votes' reasons"
        if _fits(context, prompt):
            context.lose(_shortened(context, left_out, is_bare))
        else:  # sizes are estimates, so only the provider can say that the whole is too long
            prompt = brief(_show_judged)
    context.ask_chair(prompt, RULING, {"known": list(findings), "verdicts": list(scale.values)})


def _absent(noun: str, replies: list[str | None]) -> list[str]:
    lost = replies.count(None)
    return [f"The council lost {lost} of {plural(len(replies), noun)}."] if lost else []


def _fits(context: StepContext, prompt: str) -> bool:
    window = context.routes[context.request.chair].context
    size = context.request.opening_bytes + len(prompt.encode())
    return not window or likely_tokens(size) + USEFUL_REPLY_TOKENS <= window


def _shortened(context: StepContext, left_out: str, is_bare: bool) -> Loss:
    return Loss(
        kind="degrade" if is_bare else "info",
        channel="chair-brief-shortened",
        what=f"The chair was not shown the {left_out}",
        why=f"with them the findings would overflow the context of {context.request.chair}",
        effect="It saw the material, and every claim with its tier.",
        remedy=f"council retry {context.request.run_id} --chair MODEL, with a larger context.",
    )


def _show_claim(finding: TalliedFinding) -> str:
    return f"{finding.id} [{finding.severity}] {finding.claim} ({finding.tier})"


def _show_judged(finding: TalliedFinding, *, agreeing: bool = True) -> str:
    basis, seen = finding.basis, [citation.place for citation in finding.citations or ()]
    lines = [
        show_finding(finding),
        f"  Tier: {finding.tier} ({basis.a} agree, {basis.d} dispute, {basis.n} neutral)",
    ]
    for vote in finding.adjudications:
        if not took_part(vote, finding) and (agreeing or vote.verdict != "agree"):
            lines += [f"  A judge ({vote.verdict}): {vote.reason}"] * bool(vote.reason)
            # A place that several cite is shown once.
            cited = [c for c in vote.citations or () if c.problem or c.place not in seen]
            seen += [citation.place for citation in cited]
            lines += show_citations(cited, "That judge's evidence")
    if finding.checked_evidence:
        lines.append(f"  Checked evidence {finding.checked_evidence}.")
    if finding.duplicate_of:
        lines.append(f"  The judges take it for the same point as {finding.duplicate_of}.")
    for turn in exchange(finding):
        lines.append(f"  In debate, {turn.kind.lower()} ({turn.stance}): {turn.text}".rstrip(": "))
        lines += show_citations(turn.citations, "Its evidence")
    return "\n".join(lines)


@step("review.conclude")
def conclude(context: StepContext) -> None:
    if ruling := context.last_reply(stages.CHAIR, Ruling):
        context.verdict = ruling.verdict
