"""One round of debate: raisers answer their critics, and the critics vote again."""

from collections.abc import Iterator
from itertools import product

from council.rules.prompts import render
from council.rules.repository.citations import show_citations
from council.rules.review import stages
from council.rules.review.contracts import REBUTTAL, REVOTES
from council.rules.review.counting import keep_tally
from council.rules.review.dossier import scrubber, show_finding
from council.rules.review.evidence import Evidence, citable, citing
from council.rules.review.judging import is_task
from council.rules.review.parts import scopes
from council.rules.scoring.votes import judge_of, raiser_of
from council.rules.steps import StepContext, step
from council.rules.text.printable import plural, some
from council.schemas.losses import Loss
from council.schemas.replies import Defence, Rebuttal, Revotes
from council.schemas.runs import DebateSummary
from council.schemas.scales import VOTES
from council.schemas.tally import (
    Debate,
    DebateAction,
    JudgeVote,
    RaisedFinding,
    TalliedFinding,
    Tally,
    TallyInput,
)

_ACTIONS: dict[str, DebateAction] = {
    "defend": "defended",
    "amend": "amended",
    "withdraw": "withdrawn",
}


def _at_issue(context: StepContext) -> list[TalliedFinding]:
    findings = context.artifact(stages.PROVISIONAL_TALLY, Tally).findings
    return [f for f in findings if f.tier in ("Contested", "Disputed") and not f.earlier]


def _disputes(finding: TalliedFinding) -> Iterator[JudgeVote]:
    return (vote for vote in finding.adjudications if vote.verdict == "dispute")


def _defences(context: StepContext) -> dict[str, Defence]:
    return {
        d.id: d for _, reply in context.replies(stages.DEFENCE, Rebuttal) for d in reply.responses
    }


def _as_answered(
    finding: RaisedFinding, defence: Defence | None, evidence: Evidence
) -> RaisedFinding:
    if defence is None:
        return finding
    changes = {
        "debate_argument": defence.argument or None,
        "debate_citations": evidence.check(defence.evidence),
    }
    if defence.action == "amend":
        changes |= {"claim": defence.claim, "original_claim": finding.claim}
    return finding.model_copy(update=changes)


def _objection(vote: JudgeVote, label: str = "Objection") -> Iterator[str]:
    yield f"  {label}: {vote.reason or 'none given'}"
    yield from show_citations(vote.citations, "Its evidence")


@step("review.brief-raisers")
def brief_raisers(context: StepContext) -> None:
    scrub, at_issue, cites = scrubber(context), _at_issue(context), citable(context)
    for scope, seat in product(scopes(context), context.request.seats):
        cases = []
        for finding in filter(scope.raised, at_issue):
            if raiser_of(finding) == seat.id:
                reasons = [line for vote in _disputes(finding) for line in _objection(vote)]
                cases.append((finding.id, scrub("\n".join([show_finding(finding), *reasons]))))
        if cases:
            terms = {"due": [finding for finding, _ in cases], "actions": list(_ACTIONS)}
            prompt = render(
                "review/defence", task=is_task(context), cases=cases, cites=citing(context), **terms
            )
            context.ask_seat(
                seat, prompt, REBUTTAL, terms | cites, role="rebuttal", portion=scope.portion
            )


@step("review.brief-disputers")
def brief_disputers(context: StepContext) -> None:
    scrub, defences = scrubber(context), _defences(context)
    evidence, cites = Evidence(context), citable(context)
    upheld = [
        f for f in _at_issue(context) if f.id in defences and defences[f.id].action != "withdraw"
    ]
    for scope, seat in product(scopes(context), context.request.seats):
        cases = []
        for finding in filter(scope.raised, upheld):
            for vote in _disputes(finding):
                if judge_of(vote) == seat.id:
                    defence = defences[finding.id]
                    answered = _as_answered(finding, defence, evidence)
                    lines = [
                        show_finding(answered),
                        *_objection(vote, "Your objection"),
                        f"  Its author's answer: {defence.argument}",
                        *show_citations(answered.debate_citations, "Its evidence"),
                    ]
                    cases.append((finding.id, scrub("\n".join(lines))))
        if cases:
            terms = {"due": [finding for finding, _ in cases]}
            prompt = render(
                "review/revote",
                task=is_task(context),
                cases=cases,
                votes=VOTES,
                cites=citing(context),
                **terms,
            )
            context.ask_seat(
                seat, prompt, REVOTES, terms | cites, role="revote", portion=scope.portion
            )


@step("review.recount")
def recount(context: StepContext) -> None:
    """Silence leaves a finding, or a vote, as it stood."""
    before, defences = context.artifact(stages.TALLY_INPUT, TallyInput), _defences(context)
    tiers = {finding.id: finding.tier for finding in _at_issue(context)}
    findings, evidence = [], Evidence(context)
    for finding in before.findings:
        if finding.id in tiers:
            defence = defences.get(finding.id)
            action = _ACTIONS[defence.action] if defence else "no-response"
            debate = Debate(action=action, previous_tier=tiers[finding.id])
            finding = _as_answered(finding, defence, evidence).model_copy(update={"debate": debate})
        findings.append(finding)
    revotes = {
        (outcome.seat, revote.id): revote
        for outcome, reply in context.replies(stages.REVOTE, Revotes)
        for revote in reply.revotes
    }
    votes = []
    for vote in before.adjudications:
        if revote := revotes.get((judge_of(vote) or "", vote.finding_id)):
            first = {"previous_verdict": vote.verdict, "previous_reason": vote.reason}
            again = {"verdict": revote.verdict, "reason": revote.reason or None}
            # A judge who keeps a vote and cites nothing new still rests on the same lines.
            kept = vote.citations if revote.verdict == vote.verdict else None
            cited = evidence.check(revote.evidence) or kept
            both = {"citations": cited, "previous_citations": vote.citations}
            vote = vote.model_copy(update=first | again | both)
        votes.append(vote)
    keep_tally(context, before.model_copy(update={"findings": findings, "adjudications": votes}))
    if silent := [finding for finding in tiers if finding not in defences]:
        context.lose(
            Loss(
                kind="info",
                channel="debate-unanswered",
                what=f"Nobody answered for {plural(len(silent), 'disputed finding')}",
                why=f"no defence came for {some(silent)}",
                effect="They stand as first raised and judged.",
            )
        )


def latest_tally(context: StepContext) -> Tally:
    """The first release kept a re-voter's objection only in the provisional tally."""
    counted = context.artifact(stages.TALLY, Tally)
    if not any(_lacks_objection(vote) for f in counted.findings for vote in f.adjudications):
        return counted
    first = {
        (f.id, judge_of(vote)): vote.reason for f in _at_issue(context) for vote in _disputes(f)
    }

    def restored(finding: TalliedFinding) -> TalliedFinding:
        votes = [
            vote.model_copy(update={"previous_reason": first.get((finding.id, judge_of(vote)))})
            if _lacks_objection(vote)
            else vote
            for vote in finding.adjudications
        ]
        return finding.model_copy(update={"adjudications": votes})

    return counted.model_copy(update={"findings": list(map(restored, counted.findings))})


def _lacks_objection(vote: JudgeVote) -> bool:
    return bool(vote.previous_verdict and not vote.previous_reason)


def summarise_debate(context: StepContext) -> DebateSummary:
    if not context.has(stages.FINAL_TALLY):
        return DebateSummary()
    debated = [(f, f.debate) for f in context.artifact(stages.TALLY, Tally).findings if f.debate]
    actions = [debate.action for _, debate in debated]
    before = [debate.previous_tier for _, debate in debated]
    defences = context.outcomes(stages.DEFENCE)
    unaffordable = defences and all(leg.fault and leg.fault.kind == "budget" for leg in defences)
    return DebateSummary(
        outcome="skipped-cost-ceiling"
        if unaffordable
        else "ran"
        if debated
        else "nothing-to-debate",
        contested=before.count("Contested"),
        disputed=before.count("Disputed"),
        defended=actions.count("defended"),
        amended=actions.count("amended"),
        withdrawn=actions.count("withdrawn"),
        no_response=actions.count("no-response"),
        revote_judges=len(context.outcomes(stages.REVOTE)),
        revote_applied=sum(bool(v.previous_verdict) for f, _ in debated for v in f.adjudications),
        verdict_changes=sum(f.tier != debate.previous_tier for f, debate in debated),
    )
