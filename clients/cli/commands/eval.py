from collections import Counter
from functools import cache
from typing import Annotated

from cyclopts import Parameter, validators

from council.clients.cli.flags import BenchFlags, Folder, Secrets, split
from council.clients.cli.output import Json, emit, note, say, table
from council.rules.money.spend import format_dollars, format_spend
from council.rules.text.printable import one_line, plural
from council.schemas.errors import CouncilError, Exit, at_most_one
from council.schemas.evaluation import (
    BriefResult,
    Comparison,
    ComparisonPlan,
    EvaluationPlan,
    EvaluationReport,
    Score,
)
from council.schemas.requests import Gateway

Count = Annotated[int, Parameter(metavar="N", validator=validators.Number(gte=1))]
Model = Annotated[str | None, Parameter(metavar="MODEL")]
_EXITS = {"complete": Exit.COMPLETE, "degraded": Exit.DEGRADED, "failed": Exit.FAILED}
_SIDES = {None: "without --repo", True: "with --repo"}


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
    repo: bool = False,
    compare_repo: bool = False,
    clones: Folder | None = None,
    max_turns: Annotated[int | None, Parameter(metavar="N")] = None,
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
        A folder with a suite.toml, `builtin` or `builtin-repo`.
    repo
        Let the bench read each brief's repository. The config's setting does not count here.
    compare_repo
        Run each brief without --repo and with it, and show the two side by side.
    clones
        The folder that holds the git repositories which the suite names.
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
    from council.clients.cli.council import with_council
    from council.clients.evaluation.cases import Trial
    from council.clients.evaluation.running import Evaluation
    from council.clients.evaluation.suite import Suite, open_suite
    from council.clients.hosting.process import Interrupted

    at_most_one(repo=repo, compare_repo=compare_repo)
    if max_turns is not None and not (repo or compare_repo):
        raise CouncilError(
            "BAD_ARGS", "--max-turns does nothing alone.", "Add --repo or --compare-repo."
        )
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
        max_turns=max_turns,
        **vars(secrets),
    )
    order = Trial(debate=debate, critic=critic, lenses=split(lenses), **flags.order())
    sides = [False, True] if compare_repo else [repo]

    async def work(
        client: Council, loaded: Suite
    ) -> EvaluationPlan | ComparisonPlan | EvaluationReport | Comparison:
        evaluation = await Evaluation.prepare(client, loaded, order, trial, sides)
        if dry_run:
            return evaluation.plan()
        note(f"Evaluation {' and '.join(evaluation.ids)}: {plural(len(loaded.items), 'brief')}")
        return await evaluation.run(parallel, retry=retry, progress=note)

    try:
        with open_suite(suite, clones) as whole:
            loaded = whole.changes() if any(sides) else whole
            if rest := len(whole.items) - len(loaded.items):
                note(f"Left out: {plural(rest, 'brief')} with no repository.")
            # Every run would give the same notices about the bench.
            result = with_council(lambda client: work(client, loaded), notify=cache(note))
    except Interrupted as stop:
        message = "The evaluation stopped. Nothing that finished is lost."
        raise Interrupted(stop.signal_number, message, "The same command goes on.") from None
    if isinstance(result, EvaluationPlan | ComparisonPlan):
        (emit if json else _show_plan)(result)
        return Exit.COMPLETE
    (emit if json else _show_result)(result)
    return _EXITS[result.status]


def _show_plan(plan: EvaluationPlan | ComparisonPlan) -> None:
    from council.clients.cli.summary import show_dry_run

    sides = [plan] if plan.type == "council-eval-dry-run" else [plan.without_repo, plan.with_repo]
    for side in sides:
        begun = f", of which {side.begun} have a run already" if side.begun else ""
        briefs, total = f"{plural(side.briefs, 'brief')}{begun}", side.total
        if len(sides) == 1:
            say(f"{one_line(side.suite)}: {briefs}. In all:\n")
        else:
            most = f" to {total.max_calls}" * (total.max_calls > total.min_calls)
            calls = f"{total.min_calls}{most} calls"
            cost = f"{format_dollars(total.cost_low)} to {format_dollars(total.cost_high)}"
            cost = "cost unknown" if total.unpriced and not total.cost_high else cost
            say(
                f"{_SIDES[side.repo].capitalize()}: {briefs}; {calls}; {cost}"
                + "\n\nIn all:\n" * bool(side.repo)
            )
    show_dry_run(plan.total)


def _show_result(result: EvaluationReport | Comparison) -> None:
    sides = [result] if result.type == "council-eval" else [result.without_repo, result.with_repo]
    first, is_pair = sides[0], len(sides) > 1
    if result.status != "complete":
        for side in sides:
            for brief in side.briefs:
                _show_losses(brief, side.bench, f" {_SIDES[side.repo]}" * is_pair)
        lost = "either side" if is_pair else "it"
        say(f"Each row leaves out the briefs that {lost} lost. --retry asks for what is missing.\n")
    _show_reading(sides[-1])
    count = len(first.briefs)
    about = f"{plural(count, 'brief')}, {first.labelled_by}-labelled"
    say(f"{one_line(first.suite)}: {about}{', with --repo' * bool(first.repo)}\n")
    if is_pair:
        _show_pairs(*sides)
    else:
        table(
            ["Findings of", "Briefs", "Recall", "Precision", "Unplaced", "Clean passed", "Cost"],
            ([*_cells(score, count), format_spend(score.usage)] for score in first.scores),
        )
    say()
    for side in sides:
        which, usage = f" {_SIDES[side.repo]}" * is_pair, side.usage
        say(f"Cost in all{which}: {format_spend(usage)} for {plural(usage.calls, 'call')}")
    for side in sides:
        say(f"Runs{f' {_SIDES[side.repo]}' * is_pair}: council list --tag {side.evaluation_id}")


def _show_pairs(plain: EvaluationReport, reading: EvaluationReport) -> None:
    def cells(score: Score) -> list[str]:
        recall, usage = _share(score, score.recall, score.defects), score.usage
        clean = f"{score.clean_passed}/{score.clean_briefs}"
        return [recall, str(score.false_alarms), clean, str(usage.calls), format_spend(usage)]

    rows = []
    for one, other in zip(plain.scores, reading.scores, strict=True):
        rows.append([one.seat or one.scope, f"{one.briefs}/{len(plain.briefs)}", "no", *cells(one)])
        rows.append(["", "", "yes", *cells(other)])
    header = ["Findings of", "Briefs", "--repo", "Recall", "False alarms", "Clean passed"]
    table([*header, "Calls", "Cost"], rows)


def _show_reading(report: EvaluationReport) -> None:
    """These lose nothing, but a score with them says less about what reading is worth."""
    notes = Counter(
        one_line(f"{loss.what}: {loss.why}. {loss.remedy or ''}")
        for brief in report.briefs
        for loss in brief.reading_notes or ()
    )
    for words, count in notes.items():
        say(f"Note, on {plural(count, 'brief')}: {words}", "dim")
    if notes:
        say()


def _show_losses(brief: BriefResult, bench: list[str], side: str) -> None:
    if brief.status == "complete" and brief.judging_scored:
        return
    unscored = [*brief.unscored_seats, *([] if brief.judging_scored else ["the judging"])]
    effect = f"; not scored for {', '.join(unscored)}" if unscored else ""
    effect = "; not scored" if brief.unscored_seats == bench else effect
    run = f" ({brief.run_id})" if brief.run_id else ""
    label = "degraded" if brief.status == "complete" else brief.status.replace("-", " ")
    say(one_line(f"{label.capitalize()}: {brief.file}{side}{run}{effect}"), "bold red")
    causes = [f"{brief.error.message} {brief.error.hint}"] if brief.error else []
    for cause in causes + [f"{loss.what}: {loss.why}" for loss in brief.degrades]:
        say(f"  {one_line(cause, 300)}")


def _share(score: Score, value: float | None, whole: int) -> str:
    return "–" if value is None else f"{value:.0%} ({score.found}/{whole})"


def _cells(score: Score, briefs: int) -> list[str]:
    return [
        score.seat or score.scope,
        f"{score.briefs}/{briefs}",
        _share(score, score.recall, score.defects),
        _share(score, score.precision, score.found + score.false_alarms),
        str(score.unplaced),
        f"{score.clean_passed}/{score.clean_briefs}",
    ]
