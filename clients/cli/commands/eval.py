from functools import cache
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from council.clients.cli.flags import BenchFlags, Folder, Secrets, split
from council.clients.cli.output import Json, confirm, emit, note, say, show_warnings, table
from council.rules.text.printable import one_line, plural
from council.schemas.errors import Exit
from council.schemas.requests import Gateway

if TYPE_CHECKING:
    from council.schemas.evaluation import BriefResult, EvaluationPlan, EvaluationReport, Score

Count = Annotated[int, Parameter(metavar="N", validator=validators.Number(gte=1))]
Model = Annotated[str | None, Parameter(metavar="MODEL")]
_EXITS = {"complete": Exit.COMPLETE, "degraded": Exit.DEGRADED, "failed": Exit.FAILED}


def command(
    suite: Folder,
    /,
    *,
    models: Annotated[list[str] | None, Parameter(metavar="A,B,C", alias="--model")] = None,
    council: Annotated[str | None, Parameter(metavar="NAME")] = None,
    chair: Model = None,
    critic: Model = None,
    lenses: Annotated[list[str] | None, Parameter(metavar="A,B,C")] = None,
    debate: bool = False,
    gateway: Gateway | None = None,
    no_validate_model: bool = False,
    max_cost: Annotated[float | None, Parameter(metavar="USD")] = None,
    max_output_tokens: Annotated[int | None, Parameter(metavar="N")] = None,
    timeout: Annotated[float | None, Parameter(metavar="MINUTES")] = None,
    backstop: Annotated[float | None, Parameter(metavar="SECONDS")] = None,
    patience: Annotated[float | None, Parameter(metavar="MINUTES")] = None,
    parallel: Count = 4,
    trial: Count = 1,
    retry: bool = False,
    dry_run: bool = False,
    secrets: Secrets = Secrets(),
    json: Json = False,
) -> int:
    """Measure a bench on briefs with known defects. Run it again to go on where it stopped.

    Example: council eval builtin --models openai/gpt-5,x-ai/grok-4.6 --chair openai/o3 --dry-run

    Flags with no description here are those of `council run`.

    Parameters
    ----------
    suite
        A folder with a suite.toml, or `builtin`.
    max_cost
        A ceiling for the whole evaluation, earlier sittings included.
    parallel
        How many reviews run at once (4).
    trial
        Another number makes a fresh evaluation of the same bench (1).
    retry
        Retry the runs that failed or lost something, paying only for what they lack.
    dry_run
        Check the suite, show the calls and cost, and call no model.
    """
    from council.clients.api.council import Council
    from council.clients.evaluation.cases import Trial
    from council.clients.evaluation.running import Evaluation
    from council.clients.evaluation.suite import load_suite
    from council.clients.hosting.process import Interrupted, run_to_end
    from council.schemas.evaluation import EvaluationPlan

    flags = BenchFlags(
        models=models,
        council=council,
        chair=chair,
        gateway=gateway,
        no_validate_model=no_validate_model,
        max_cost=max_cost,
        max_output_tokens=max_output_tokens,
        timeout=timeout,
        backstop=backstop,
        patience=patience,
        **vars(secrets),
    )
    order = Trial(debate=debate, critic=critic, lenses=split(lenses), **flags.order())
    loaded = load_suite(suite)

    async def work() -> "EvaluationPlan | EvaluationReport":
        # Every run would give the same notices about the bench.
        async with Council(notify=cache(note), confirm=confirm) as client:
            evaluation = await Evaluation.prepare(client, loaded, order, trial)
            if dry_run:
                return evaluation.plan()
            note(f"Evaluation {evaluation.id}: {plural(len(loaded.briefs), 'brief')}")
            return await evaluation.run(parallel, retry=retry, progress=note)

    show_warnings()
    try:
        result = run_to_end(work())
    except Interrupted as stop:
        message = "The evaluation stopped. Nothing that finished is lost."
        raise Interrupted(stop.signal_number, message, "The same command goes on.") from None
    if isinstance(result, EvaluationPlan):
        (emit if json else _show_plan)(result)
        return Exit.COMPLETE
    (emit if json else _show_report)(result)
    return _EXITS[result.status]


def _show_plan(plan: "EvaluationPlan") -> None:
    from council.clients.cli.summary import show_dry_run

    begun = f", of which {plan.begun} have a run already" if plan.begun else ""
    say(f"{one_line(plan.suite)}: {plural(plan.briefs, 'brief')}{begun}. In all:\n")
    show_dry_run(plan.total)


def _show_report(report: "EvaluationReport") -> None:
    from council.rules.money.spend import format_spend

    if report.status != "complete":
        for brief in report.briefs:
            _show_losses(brief, report.bench)
        say("Each row leaves out the briefs that it lost. --retry asks for what is missing.\n")
    count = len(report.briefs)
    say(f"{one_line(report.suite)}: {plural(count, 'brief')}, {report.labelled_by}-labelled\n")
    table(
        ["Findings of", "Briefs", "Recall", "Precision", "Unplaced", "Clean passed", "Cost"],
        ([*_cells(score, count), format_spend(score.usage)] for score in report.scores),
    )
    say(f"\nCost in all: {format_spend(report.usage)} for {plural(report.usage.calls, 'call')}")
    say(f"Runs: council list --tag {report.evaluation_id}")


def _show_losses(brief: "BriefResult", bench: list[str]) -> None:
    if brief.status == "complete" and brief.judging_scored:
        return
    unscored = [*brief.unscored_seats, *([] if brief.judging_scored else ["the judging"])]
    effect = f"; not scored for {', '.join(unscored)}" if unscored else ""
    effect = "; not scored" if brief.unscored_seats == bench else effect
    run = f" ({brief.run_id})" if brief.run_id else ""
    label = "degraded" if brief.status == "complete" else brief.status.replace("-", " ")
    say(one_line(f"{label.capitalize()}: {brief.file}{run}{effect}"), "bold red")
    causes = [f"{brief.error.message} {brief.error.hint}"] if brief.error else []
    for cause in causes + [f"{loss.what}: {loss.why}" for loss in brief.degrades]:
        say(f"  {one_line(cause, 300)}")


def _cells(score: "Score", briefs: int) -> list[str]:
    def share(value: float | None, whole: int) -> str:
        return "–" if value is None else f"{value:.0%} ({score.found}/{whole})"

    return [
        score.seat or score.scope,
        f"{score.briefs}/{briefs}",
        share(score.recall, score.defects),
        share(score.precision, score.found + score.false_alarms),
        str(score.unplaced),
        f"{score.clean_passed}/{score.clean_briefs}",
    ]
