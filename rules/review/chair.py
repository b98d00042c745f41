"""Briefs the chair, and settles the gate by its ruling."""

from collections.abc import Callable, Iterator
from functools import partial

from council.rules.money.budget import TYPICAL_REPLY_BYTES, USEFUL_REPLY_TOKENS
from council.rules.money.sizes import likely_tokens
from council.rules.prompts import render
from council.rules.review import stages
from council.rules.review.contracts import RULING
from council.rules.review.coverage import coverage_of
from council.rules.review.debate import latest_tally
from council.rules.review.dossier import identity, scrubber, show_entry
from council.rules.review.evidence import citable
from council.rules.review.judged import show_claim, show_judged
from council.rules.review.judging import is_task
from council.rules.review.overview import Form, Overview
from council.rules.review.parts import carried_by, scopes
from council.rules.scoring.gate import gate_fails as gate_fails
from council.rules.scoring.verdict import build_verdict
from council.rules.steps import CHANGES, StepContext, step
from council.rules.text.printable import plural, some
from council.schemas.dossier import Dossier, Entry
from council.schemas.losses import Loss
from council.schemas.replies import MAX_QUESTIONS, Ruling
from council.schemas.requests import ReviewSpec
from council.schemas.scales import SCALES
from council.schemas.tally import TalliedFinding, Tally
from council.schemas.verdict import ChairReport, RoundFacts, RunFacts

MOST_REPLIES_READ = 60
"""The overview of a split review is never longer than this many usual replies."""


@step("review.brief-chair")
def brief_chair(context: StepContext) -> None:
    spec, carried = context.settings(ReviewSpec), carried_by(context)
    if spec.is_unchanged and carried.chair and not context.artifact_names(CHANGES):
        return
    entries = [] if spec.is_unchanged else context.artifact(stages.DOSSIER, Dossier).entries
    tally, scrub, scale = latest_tally(context), scrubber(context), SCALES[spec.intent]
    cred = {(row.model, row.seat or row.model): row.peers_only for row in tally.street_cred}
    ranks = {e.label: cred.get((identity(context, e.author)[0], e.author)) for e in entries}
    absent = [
        *_absent("review", [outcome.text for outcome in context.outcomes(stages.REVIEWS)]),
        *_absent("ballot", [outcome.value for outcome in context.outcomes(stages.JUDGING)]),
    ]
    if spec.is_split and (lost := [str(row.part) for row in coverage_of(context) if row.lost]):
        absent.append(f"Nothing can be relied on for part {some(lost, 50)}.")

    def brief(form: Form) -> str:
        return render(
            "review/chair",
            task=is_task(context),
            entries=[(name, scrub(text)) for name, text in form.sections],
            standing=[f"{label}: {rank:.1f}" for label, rank in ranks.items() if rank is not None],
            absent=absent,
            cites=citable(context),
            known=form.known,
            scale=scale,
            most_questions=MAX_QUESTIONS,
            split=spec.is_split,
            later=bool(spec.round),
            before=carried.chair and scrub(f"{carried.chair.verdict}\n\n{carried.chair.synthesis}"),
        )

    def forms() -> Iterator[Form]:
        if spec.is_split or spec.round:
            return Overview(tally.findings, entries, scopes(context), carried).forms()
        return _forms(tally, entries)

    briefs = ((form, brief(form)) for form in forms())
    form, prompt = next((each for each in briefs if _fits(context, each[1])), (None, ""))
    if not form:  # sizes are estimates, so only the provider can say that the whole is too long
        prompt = brief(form := next(forms()))
    if form.left_out:
        context.lose(_shortened(context, form))
    context.ask_chair(prompt, RULING, {"known": form.known, "verdicts": list(scale.values)})


def _forms(tally: Tally, entries: list[Entry]) -> Iterator[Form]:
    findings = {finding.id: finding for finding in tally.findings}

    def form(show: Callable[[TalliedFinding], str], left_out: str, is_bare: bool = False) -> Form:
        shown = [
            (e.label, show_entry(e, lambda raised: show(findings[raised.id]))) for e in entries
        ]
        return Form(shown, list(findings), left_out, is_bare)

    yield form(show_judged, "")
    yield form(partial(show_judged, agreeing=False), "agreeing votes' reasons")
    yield form(show_claim, "rationales, quotes and votes' reasons", is_bare=True)


def _absent(noun: str, replies: list[str | None]) -> list[str]:
    lost = replies.count(None)
    return [f"The council lost {lost} of {plural(len(replies), noun)}."] if lost else []


def _fits(context: StepContext, prompt: str) -> bool:
    window, size = context.routes[context.request.chair].context, len(prompt.encode())
    if context.settings(ReviewSpec).is_split:
        if size > MOST_REPLIES_READ * TYPICAL_REPLY_BYTES:
            return False
        size = size * 4 // 3  # it is mostly code, which takes more tokens than prose
    size += context.request.opening_bytes
    return not window or likely_tokens(size) + USEFUL_REPLY_TOKENS <= window


def _shortened(context: StepContext, form: Form) -> Loss:
    spec = context.settings(ReviewSpec)
    return Loss(
        kind="degrade" if form.is_bare else "info",
        channel="chair-brief-shortened",
        what=f"The chair was not shown the {form.left_out}",
        why=f"with them the findings would overflow the context of {context.request.chair}"
        + ", or the most that a chair is sent" * spec.is_split,
        effect="It saw the gravest claims, and a count of any others."
        if spec.is_split or spec.round
        else "It saw the material, and every claim with its tier.",
        remedy=f"council retry {context.request.run_id} --chair MODEL, with a larger context.",
    )


def chair_report(context: StepContext) -> ChairReport | None:
    """The last ruling. Where nothing has changed since the round before, that one's stands."""
    for outcome, ruling in context.replies(stages.CHAIR, Ruling)[-1:]:
        said = ruling.model_dump(exclude={"prose"})
        return ChairReport.model_validate({"model": outcome.model, **said})
    return carried_by(context).chair if context.settings(ReviewSpec).is_unchanged else None


def round_facts(spec: ReviewSpec) -> RoundFacts | None:
    if not (later := spec.round):
        return None
    return RoundFacts(number=later.number, since=later.since, unchanged=spec.is_unchanged)


def gate_facts(context: StepContext) -> RunFacts:
    """Those of a run's facts that its gate depends on."""
    spec = context.settings(ReviewSpec)
    return RunFacts(
        status="running",
        started_at=context.request.created_at,
        chair=chair_report(context),
        fail_on=None if spec.fail_on == "none" else spec.fail_on,
        round=round_facts(spec),
        coverage=coverage_of(context) if spec.is_split or spec.round else [],
    )


@step("review.conclude")
def conclude(context: StepContext) -> None:
    spec, facts = context.settings(ReviewSpec), gate_facts(context)
    context.verdict = facts.chair.verdict if facts.chair else None
    if facts.fail_on and (spec.is_split or spec.round):
        decisions = list(carried_by(context).decisions.values())
        gate = build_verdict(latest_tally(context), decisions, facts).gate
        context.fails_gate = not (gate and gate.passed)
