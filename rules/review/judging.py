"""The steps up to the tally: briefing the seats, briefing the judges, and counting."""

from functools import cache
from itertools import zip_longest

from council.rules.anonymise import others_in_turn
from council.rules.prompts import fence, render
from council.rules.review import stages
from council.rules.review.batches import batches
from council.rules.review.contracts import BALLOT, REVIEW, WORK
from council.rules.review.dossier import (
    EXTRA_REVIEW,
    compile_dossier,
    identity,
    scrubber,
    show_entry,
    show_finding,
)
from council.rules.review.evidence import Evidence, citable, citing
from council.rules.scoring.tally import tally
from council.rules.steps import StepContext, step
from council.rules.text.printable import plural, some
from council.schemas.dossier import Dossier, Entry
from council.schemas.losses import Loss
from council.schemas.replies import Ballot
from council.schemas.requests import ReviewSpec
from council.schemas.scales import SEVERITIES, VOTES
from council.schemas.tally import Adjudication, Meta, Ranking, TallyInput


def is_task(context: StepContext) -> bool:
    return context.settings(ReviewSpec).intent == "task"


@step("review.brief-seats")
def brief_seats(context: StepContext) -> None:
    task, cites = is_task(context), citable(context)
    for seat in context.request.seats:
        prompt = render(
            "review/seat",
            task=task,
            role=seat.role,
            lens=seat.lens,
            severities=SEVERITIES,
            cites=citing(context),
        )
        context.ask_seat(seat, prompt, WORK if task else REVIEW, cites)


@step("review.brief-judges")
def brief_judges(context: StepContext) -> None:
    dossier, scrub = compile_dossier(context), scrubber(context)
    shown = {entry.label: scrub(show_entry(entry, show_finding)) for entry in dossier.entries}
    context.keep(stages.DOSSIER, dossier)
    context.keep(
        stages.BUNDLE, "\n\n".join(fence(text, "review", at) for at, text in shown.items())
    )
    own = {entry.author: entry for entry in dossier.entries}
    if EXTRA_REVIEW in own and not own[EXTRA_REVIEW].structured:
        context.lose(
            Loss(
                kind="info",
                channel="unstructured-reply",
                what="The extra review is prose alone",
                why="it has no JSON block of findings",
                effect="It is ranked, but nothing in it is voted on.",
            )
        )
    judges = [seat for seat in context.request.seats if seat.id in own]
    turns = [others_in_turn(dossier.entries, own[seat.id]) for seat in judges]
    ballots = [batches(dossier.entries, others) for others in turns]
    task, show, cites = is_task(context), cache(scrub), citable(context)
    # Batch by batch, so that in a wave too wide to start at once no judge is left until last.
    for part, row in enumerate(zip_longest(*ballots), 1):
        for seat, others, batch in zip(judges, turns, row, strict=True):
            ranked = part == 1 and len(others) > 1
            if not (batch or ranked):
                continue
            parts = [_part_of(e, batch, with_prose=part == 1 or task) for e in others]
            parts = [entry for entry in parts if entry.findings or part == 1]
            due = [finding.id for entry in parts for finding in entry.findings]
            terms = {"labels": [e.label for e in others] * ranked, "due": due, "known": due}
            entries = [(entry.label, show(show_entry(entry, show_finding))) for entry in parts]
            is_sample = len(due) < sum(len(entry.findings) for entry in others)
            prompt = render(
                "review/judge",
                task=task,
                entries=entries,
                votes=VOTES,
                sample=is_sample,
                cites=citing(context),
                **terms,
            )
            context.ask_seat(seat, prompt, BALLOT, terms | cites, role="judge", part=part)


def _part_of(entry: Entry, batch: set[str], *, with_prose: bool) -> Entry:
    findings = [finding for finding in entry.findings if finding.id in batch]
    bare = {} if with_prose else {"prose": "", "overall": ""}
    return entry.model_copy(update={"findings": findings, **bare})


@step("review.count")
def count(context: StepContext) -> None:
    dossier = context.artifact(stages.DOSSIER, Dossier)
    authors = {entry.label: identity(context, entry.author) for entry in dossier.entries}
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
            )
        if ballot.ranking:
            rankings.append(_ranking(judge, seat, ballot, authors))
    _report_missing_votes(context, dossier, set(votes))
    counted = TallyInput(
        meta=meta_of(context),
        findings=[finding for entry in dossier.entries for finding in entry.findings],
        adjudications=list(votes.values()),
        rankings=rankings,
        weights=context.settings(ReviewSpec).weights,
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
    context: StepContext, dossier: Dossier, cast: set[tuple[str, str]]
) -> None:
    legs = context.outcomes(stages.JUDGING)
    judges = list(dict.fromkeys(leg.seat for leg in legs))
    usable = [seat for seat in judges if any(leg.value for leg in legs if leg.seat == seat)]
    if len(usable) < min(2, len(judges)):
        context.lose(
            Loss(
                kind="degrade",
                channel="thin-cross-review",
                what=f"Only {len(usable)} of {plural(len(judges), 'judge')} gave a usable ballot",
                why="the others were lost in cross-review",
                effect="Tiers rest on one vote at most, and there is no street cred to speak of.",
                remedy=f"council retry {context.request.run_id}",
            )
        )
    for seat in usable:
        if not all(leg.value for leg in legs if leg.seat == seat):
            continue  # already reported, as a lost leg
        due = [f.id for entry in dossier.entries if entry.author != seat for f in entry.findings]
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
