"""Counts the ballots, together with what an earlier round left."""

from collections.abc import Container

from council.rules.review import stages
from council.rules.review.coverage import coverage_of, lost_parts
from council.rules.review.dossier import EXTRA_REVIEW, identity
from council.rules.review.evidence import Evidence
from council.rules.review.judging import is_task
from council.rules.review.parts import carried_by, scopes
from council.rules.review.rechecks import rechecked
from council.rules.scoring.duplicates import with_repeats_marked
from council.rules.scoring.tally import tally
from council.rules.steps import StepContext, step
from council.rules.text.printable import plural, some
from council.schemas.asks import LegOutcome
from council.schemas.dossier import Dossier, Entry
from council.schemas.losses import Loss
from council.schemas.replies import Ballot
from council.schemas.requests import ReviewSpec
from council.schemas.tally import Adjudication, Meta, Ranking, TallyInput


@step("review.count")
def count(context: StepContext) -> None:
    spec, carried = context.settings(ReviewSpec), carried_by(context)
    entries = [] if spec.is_unchanged else context.artifact(stages.DOSSIER, Dossier).entries
    authors = {entry.label: identity(context, entry.author) for entry in entries}
    votes: dict[tuple[str, str], Adjudication] = {}
    rankings, evidence = [], Evidence(context)
    for outcome in context.outcomes(stages.JUDGING):  # one at a time, since they may be a thousand
        if not (ballot := context.reply(outcome, Ballot)):
            continue
        judge, seat = identity(context, outcome.seat)
        for vote in ballot.adjudications:
            votes[outcome.seat, vote.id] = Adjudication(
                finding_id=vote.id,
                judge=judge,
                seat=seat,
                verdict=vote.verdict,
                reason=vote.reason or None,
                citations=evidence.check(vote.evidence),
                duplicate_of=vote.duplicate_of if vote.duplicate_of != vote.id else None,
                fix=vote.fix,
            )
        if ballot.ranking:
            rankings.append(_ranking(judge, seat, ballot, authors))
    for scope in scopes(context):
        reviews = [entry for entry in entries if entry.part == scope.number]
        _report_missing_votes(context, reviews, scope.outcomes(context, stages.JUDGING), votes)
    for loss in lost_parts(coverage_of(context), context.request.run_id) if spec.is_split else ():
        context.lose(loss)
    findings = [finding for entry in entries for finding in entry.findings]
    if spec.is_split or spec.round:
        findings = with_repeats_marked([*rechecked(context, carried), *findings])
    counted = TallyInput(
        meta=meta_of(context),
        findings=findings,
        adjudications=[*carried.votes, *votes.values()],
        rankings=rankings,
        weights=spec.weights,
    )
    keep_tally(context, counted)


def keep_tally(context: StepContext, counted: TallyInput) -> None:
    """Under the stage's name too, so that a debate's provisional tally stays on record."""
    result = tally(counted)
    context.keep(stages.TALLY_INPUT, counted)
    context.keep(stages.TALLY, result)
    context.keep(context.stage, result)


def meta_of(context: StepContext) -> Meta:
    request, spec = context.request, context.settings(ReviewSpec)
    twins = any(seat.id != seat.alias for seat in request.seats)
    return Meta(
        run_id=request.run_id,
        run_type=spec.intent,
        date=request.created_at.strftime("%Y-%m-%dT%H:%M:%SZ"),
        models=[seat.alias for seat in request.seats] + [EXTRA_REVIEW] * bool(spec.extra_review),
        chair=request.chair,
        claude_in_council=bool(spec.extra_review),
        seats=request.seats if twins else None,
        intent="task" if is_task(context) else None,
    )


def _ranking(
    judge: str, seat: str | None, ballot: Ballot, authors: dict[str, tuple[str, str | None]]
) -> Ranking:
    places = [[place] if isinstance(place, str) else place for place in ballot.ranking if place]
    aliases = [[authors[label][0] for label in place] for place in places]
    twins = [[authors[label][1] for label in place] for place in places]
    return Ranking(
        judge=judge,
        seat=seat,
        order=[place[0] if len(place) == 1 else place for place in aliases],
        order_seats=[p[0] if len(p) == 1 else p for p in twins] if any(map(any, twins)) else None,
    )


def _report_missing_votes(
    context: StepContext,
    reviews: list[Entry],
    legs: list[LegOutcome],
    cast: Container[tuple[str, str]],
) -> None:
    judges = list(dict.fromkeys(leg.seat for leg in legs))
    usable = [seat for seat in judges if any(leg.value for leg in legs if leg.seat == seat)]
    if len(usable) < min(2, len(judges)):
        where = f" on part {legs[0].portion}" if legs[0].portion else ""
        context.lose(
            Loss(
                kind="degrade",
                channel="thin-cross-review",
                what=f"Only {len(usable)} of {plural(len(judges), 'judge')} gave a usable ballot"
                + where,
                why="the others were lost in cross-review",
                effect="Tiers rest on one vote at most, and there is no street cred to speak of.",
                remedy=f"council retry {context.request.run_id}",
            )
        )
    for seat in usable:
        if not all(leg.value for leg in legs if leg.seat == seat):
            continue  # already reported, as a lost leg
        due = [f.id for entry in reviews if entry.author != seat for f in entry.findings]
        if missing := [finding for finding in due if (seat, finding) not in cast]:
            context.lose(
                Loss(
                    kind="info",
                    channel="missing-votes",
                    what=f"{seat} gave no vote on {plural(len(missing), 'finding')}",
                    why=f"its ballot left out {some(missing)}",
                    effect="A missing vote counts for nothing.",
                )
            )
