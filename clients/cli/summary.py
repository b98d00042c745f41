"""Prints a run's summary, with its losses first."""

from collections.abc import Sequence
from typing import Protocol

from council.clients.api.milestones import SCRIPTED
from council.clients.api.run import Run
from council.clients.cli.output import note, say, table, write_exactly
from council.clients.hosting.hosts import resume_hint
from council.projections.chat.turns import no_verdict_yet
from council.projections.folder import owner_of
from council.projections.reports.notices import approval_notices
from council.projections.view import REPORT, RunView
from council.rules.models.seats import bench_model
from council.rules.models.settings import CHAIR_WORD, for_seat, show_settings
from council.rules.money.spend import format_dollars, format_spend, unexplained_calls
from council.rules.protocols import load
from council.rules.stage_names import stage_name
from council.rules.text.printable import format_seconds, one_line, plural
from council.schemas.errors import Exit
from council.schemas.losses import Loss
from council.schemas.requests import Options
from council.schemas.runs import DryRun, RunDocument

_NOTES = 6


class Show(Protocol):
    def __call__(self, text: str, style: str | None = None) -> None: ...


def exit_code(run: Run, recorded: int | None) -> int:
    """A run whose folder could not be written must not look whole either."""
    return recorded or (Exit.DEGRADED if run.folder_error else Exit.COMPLETE)


def show_ending(document: RunDocument, view: RunView, run: Run) -> None:
    """Where the result is one text, that alone goes to stdout, so that it can be piped."""
    headline, highlights, answer = f"Verdict: {document.verdict or 'none'}", [], None
    with view.tolerantly():
        headline, highlights, answer = view.headline() or headline, view.highlights(), view.answer()
    show = say if answer is None else note
    show("")
    _show_losses(document.degrades, show, mended=not document.error)
    if document.error:
        show(f"No result ({document.error.code}): {document.error.message}", "bold red")
        show(document.error.hint)
    elif answer is not None:
        write_exactly(answer + "\n")
    else:
        show(headline + (" (degraded run)" if document.status == "degraded" else ""), "bold")
        if document.exit_code == Exit.GATE_FAILED:
            flag = "--fail-on " * (document.protocol == "review")
            show(
                f"The {flag}gate failed. {document.gate.why if document.gate else ''}".strip(),
                "red",
            )
        elif document.gate and document.gate.why:
            show(f"The gate is overridden. {document.gate.why}", "yellow")
    for line in highlights if document.status != "discarded" else ():
        show(f"  {line}")
    show("")
    _show_approvals(document, show)
    if document.scripted:
        show(SCRIPTED, "yellow")
    show(f"Cost: {_cost(document)}")
    if fault := run.folder_error or view.fault:
        note(str(fault), "red")
    elif run.folder and owner_of(run.folder) == run.id and (run.folder / REPORT).exists():
        show(f"Report: {run.folder / REPORT}")
    else:
        show(f"Report: council read {run.id}")


def show_draft(document: RunDocument, view: RunView) -> None:
    """Its gist once more, since the head of a long report has scrolled away by now."""
    note("")
    _show_losses(document.degrades, note)
    note(f"Draft {len(document.approvals)}. {view.headline()}", "bold")
    for line in view.highlights():
        note(f"  {line}")


def show_status(document: RunDocument) -> None:
    say(f"Run {document.run_id} ({document.protocol}, {document.title}): {document.status}", "bold")
    if document.scripted:
        say(SCRIPTED, style="yellow")
    for problem in filter(None, [document.stuck, document.error]):
        say(f"{problem.message} {problem.hint}", style="red")
    for council in document.awaited:
        say(f"{no_verdict_yet(council)} `council chat {document.run_id}` waits for it.", "yellow")
    _show_losses(document.degrades, say, mended=document.status != "paused" and not document.error)
    if document.legs:
        table(
            ["Stage", "Seat", "State", "Time", "Calls", "Cost"],
            [
                [
                    stage_name(leg.stage),
                    leg.leg if bench_model(leg.seat) == leg.model else f"{leg.leg} ({leg.model})",
                    "paused"
                    if (leg.status, document.status) == ("running", "paused")
                    else leg.status,
                    format_seconds((leg.ended_at - leg.started_at).total_seconds())
                    if leg.ended_at
                    else "",
                    len(leg.attempts),
                    format_spend(leg.usage) if leg.usage.calls else "",
                ]
                for leg in document.legs
            ],
        )
    _show_approvals(document, say)
    if document.completed_at and not document.error and (document.chair or document.verdict):
        say(f"{'Answer' if document.intent else 'Verdict'}: {document.verdict or 'none'}")
    if gate := document.gate:
        say(f"Gate ({gate.fail_on}): {'passed' if gate.passed else 'failed'}. {gate.why}".strip())
    say(f"Cost: {_cost(document)}")
    if document.out_dir:
        say(f"Folder: {document.out_dir}")
    if document.status == "paused":
        say(resume_hint(document.run_id))
    if document.status == "waiting":
        say(f"`council read {document.run_id}` shows the draft; `council approve` answers it.")
        if any(loss.kind == "degrade" for loss in document.degrades):
            say(f"`council retry {document.run_id}` mends its losses in a new draft.")
    if document.retried_by:
        say(f"Retried as: {', '.join(document.retried_by)}")


def show_dry_run(plan: DryRun) -> None:
    from council.clients.cli.prices import RATES, rates
    from council.rules.money.estimate import format_estimate

    _show_losses(plan.degrades, say, "Warning")
    routes, asked = {route.model: route for route in plan.routes}, Options(efforts=plan.efforts)
    places = [(seat.id, seat.role, seat.alias) for seat in plan.seats]
    places += [(plan.chair, "chair", plan.chair)] if plan.chair else []
    places += [
        (model, "stand-in", model) for model in routes if model not in {p[2] for p in places}
    ]
    rows = []
    for name, role, model in places:
        route = routes[model]
        said = show_settings(
            for_seat(route, asked, CHAIR_WORD if role == "chair" else name).settings
        )
        where = f"{route.provider}: {route.model_id}" + f" ({said})" * bool(said)
        rows.append([name, role, where, rates(route.price)])
    table(["Model", "Role", "Route", RATES], rows)
    say()
    parts = f", in {plan.parts} parts" if plan.parts else ""
    say(f"Material: about {plan.material_tokens:,} tokens{parts}")
    most = f" to {plan.max_calls}" if plan.max_calls > plan.min_calls else ""
    say(f"Calls: {plan.min_calls}{most}, before any repair or retry")
    if turns := {stage_name(each.stage): each.turns for each in plan.stages if each.turns}:
        say(f"Turns: up to {', '.join(f'{most} in {stage}' for stage, most in turns.items())}")
    if not plan.min_calls:
        say(load(plan.protocol).why_no_calls)
    say(f"Cost: {format_estimate(plan)}")
    if plan.cost_likely:
        say(f"With half the turns used and nothing cached: {format_dollars(plan.cost_likely)}")
    say("No model was called.")


def _show_losses(
    losses: Sequence[Loss], show: Show, word: str = "Degraded", *, mended: bool = True
) -> None:
    for loss in losses:
        if loss.kind == "degrade":
            show(f"{word}: {one_line(loss.what)}: {one_line(loss.why)}", "bold red")
            show(f"  {loss.effect} {one_line(loss.remedy or '')}".rstrip())
    notes = [loss for loss in losses if loss.kind != "degrade"]
    for loss in notes[:_NOTES]:
        label = "Mended" if loss.kind == "heal" and mended else "Note"
        show(f"{label}: {one_line(loss.what).rstrip('.')}: {one_line(loss.why, 200)}", "dim")
    if len(notes) > _NOTES:
        show(f"… and {plural(len(notes) - _NOTES, 'more note')} in the report", "dim")
    if losses:
        show("")


def _show_approvals(document: RunDocument, show: Show) -> None:
    for notice in approval_notices(document.approvals):
        show(
            f"{notice.label}: {notice.what}{f': {one_line(notice.why, 200)}' if notice.why else ''}"
        )


def _cost(document: RunDocument) -> str:
    usage = document.usage
    parts = [f"{format_spend(usage)} for {plural(usage.calls, 'call')}"]
    if unknown := unexplained_calls(usage):
        parts.append(f"{unknown} of unknown cost")
    if usage.estimated:
        parts.append("estimated from token counts" if not usage.reported else "partly estimated")
    if reused := sum(a.outcome == "reused" for leg in document.legs for a in leg.attempts):
        parts.append(f"{reused} more reused from earlier runs")
    return ", ".join(parts)
