"""Briefs the seats, and then the judges."""

from collections.abc import Callable
from functools import cache
from itertools import product, zip_longest

from council.rules.anonymise import others_in_turn
from council.rules.prompts import fence, render
from council.rules.review import stages
from council.rules.review.batches import batches
from council.rules.review.contracts import BALLOT, REVIEW, WORK
from council.rules.review.dossier import (
    EXTRA_REVIEW,
    compile_dossier,
    scrubber,
    show_entry,
    show_finding,
)
from council.rules.review.evidence import citable, citing
from council.rules.review.fixes import usable_fix
from council.rules.review.parts import Scope, scopes
from council.rules.steps import StepContext, step
from council.schemas.asks import Terms
from council.schemas.dossier import Entry
from council.schemas.losses import Loss
from council.schemas.replies import FIXABLE
from council.schemas.requests import ReviewSpec
from council.schemas.scales import SEVERITIES, VOTES


def is_task(context: StepContext) -> bool:
    return context.settings(ReviewSpec).intent == "task"


@step("review.brief-seats")
def brief_seats(context: StepContext) -> None:
    task, fixes = is_task(context), context.settings(ReviewSpec).fixes
    prompts = {
        seat.id: render(
            "review/seat",
            task=task,
            role=seat.role,
            lens=seat.lens,
            severities=SEVERITIES,
            cites=citing(context),
            fixes=fixes,
        )
        for seat in context.request.seats
    }
    terms = citable(context) | _fixable(fixes)
    for scope, seat in product(scopes(context), context.request.seats):
        contract = WORK if task else REVIEW
        context.ask_seat(seat, prompts[seat.id], contract, terms, portion=scope.portion)


def _fixable(is_so: bool) -> Terms:
    return {FIXABLE: ["quote"]} if is_so else {}


@step("review.brief-judges")
def brief_judges(context: StepContext) -> None:
    dossier, scrub = compile_dossier(context), cache(scrubber(context))
    bundle = (
        fence(scrub(show_entry(entry, show_finding)), "review", entry.title)
        for entry in dossier.entries
    )
    context.keep(stages.DOSSIER, dossier)
    context.keep(stages.BUNDLE, "\n\n".join(bundle))
    if any(entry.author == EXTRA_REVIEW and not entry.structured for entry in dossier.entries):
        context.lose(
            Loss(
                kind="info",
                channel="unstructured-reply",
                what="The extra review is prose alone",
                why="it has no JSON block of findings",
                effect="It is ranked, but nothing in it is voted on.",
            )
        )
    for scope in scopes(context):
        _ask_judges(context, scope, [e for e in dossier.entries if e.part == scope.number], scrub)


def _ask_judges(
    context: StepContext, scope: Scope, reviews: list[Entry], show: Callable[[str], str]
) -> None:
    own = {entry.author: entry for entry in reviews}
    judges = [seat for seat in context.request.seats if seat.id in own]
    turns = [others_in_turn(reviews, own[seat.id]) for seat in judges]
    ballots = [batches(reviews, others) for others in turns]
    task = is_task(context)
    shown = {finding.id: show_finding(finding) for entry in reviews for finding in entry.findings}
    # Batch by batch, so that in a wave too wide to start at once no judge is left until last.
    for part, row in enumerate(zip_longest(*ballots), 1):
        for seat, others, batch in zip(judges, turns, row, strict=True):
            ranked = part == 1 and len(others) > 1
            if not (batch or ranked):
                continue
            parts = [_part_of(e, batch, with_prose=part == 1 or task) for e in others]
            parts = [entry for entry in parts if entry.findings or part == 1]
            findings = [finding for entry in parts for finding in entry.findings]
            due, fixes = [finding.id for finding in findings], any(map(usable_fix, findings))
            labels = [entry.label for entry in others] * ranked
            terms = {"labels": labels, "due": due, "known": due + scope.told}
            prompt = render(
                "review/judge",
                task=task,
                entries=[
                    (e.label, show(show_entry(e, lambda each: shown[each.id]))) for e in parts
                ],
                votes=VOTES,
                sample=len(due) < sum(len(entry.findings) for entry in others),
                cites=citing(context),
                fixes=fixes,
                **terms,
            )
            terms |= citable(context) | _fixable(fixes)
            context.ask_seat(
                seat, prompt, BALLOT, terms, role="judge", part=part, portion=scope.portion
            )


def _part_of(entry: Entry, batch: set[str], *, with_prose: bool) -> Entry:
    findings = [finding for finding in entry.findings if finding.id in batch]
    bare = {} if with_prose else {"prose": "", "overall": ""}
    return entry.model_copy(update={"findings": findings, **bare})
