"""The figures that the ledger gives for each model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import fsum
from statistics import median

from council.rules.scoring.ledger import needed_repair
from council.rules.scoring.street_cred import mean
from council.rules.scoring.weights import learn_weights
from council.schemas.ledger import LedgerRow, ModelStats, Outcome, Stats

LOW_N = 3


def stats(
    rows: Sequence[LedgerRow],
    outcomes: Sequence[Outcome] = (),
    weights: dict[str, float] | None = None,
) -> Stats:
    """`rows` come oldest first. Models are listed by name."""
    groups: dict[str, list[LedgerRow]] = defaultdict(list)
    for row in rows:
        groups[_model_of(row)].append(row)
    newest = {row.model: _model_of(row) for row in rows}
    # Reversed, because an alias's findings sit on its first row of a run.
    in_run = {(row.run_id, row.model): _model_of(row) for row in reversed(rows)}
    ruled: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if alias := outcome.raiser:
            ruled[in_run.get((outcome.run_id, alias)) or newest.get(alias, alias)].append(outcome)
    weights = weights or learn_weights(outcomes)
    triaged = {outcome.run_id for outcome in outcomes}
    return Stats(
        models=[
            _figures(model, groups.get(model, []), ruled[model], triaged, weights)
            for model in sorted(groups.keys() | ruled.keys())
        ],
        weights=weights,
    )


def _figures(
    model: str,
    rows: Sequence[LedgerRow],
    ruled: Sequence[Outcome],
    triaged: Collection[str],
    weights: dict[str, float],
) -> ModelStats:
    runs = len({row.run_id for row in rows if row.run_id}) + sum(not row.run_id for row in rows)
    aliases = list(dict.fromkeys(row.model for row in reversed(rows))) or [model]
    accepted = sum(outcome.accepted for outcome in ruled)
    first_tokens = [ms for row in rows for ms in row.ttft_ms]
    return ModelStats(
        model=model,
        aliases=aliases,
        legacy=not any(row.resolved_model for row in rows),
        runs=runs,
        low_n=runs < LOW_N,
        avg_street_cred_peers_only=mean(row.street_cred_peers_only for row in rows),
        lifetime_confirm_rate=mean(row.confirm_rate for row in rows),
        lifetime_fact_error_rate=mean(row.fact_error_rate for row in rows),
        conformance=Counter(row.conformance for row in rows if row.conformance),
        avg_normalised_rank=mean(row.normalised_rank for row in rows),
        accepted=accepted,
        denied=len(ruled) - accepted,
        precision=accepted / len(ruled) if ruled else None,
        repair_rate=_repair_rate(rows),
        median_ttft_ms=median(first_tokens) if first_tokens else None,
        cost_per_accepted=_cost_per_accepted([r for r in rows if r.run_id in triaged], ruled),
        weight=weights.get(aliases[0]),
    )


def _repair_rate(rows: Iterable[LedgerRow]) -> float | None:
    answers = repaired = 0
    for row in rows:
        if row.answers is not None:
            answers += row.answers
            repaired += row.repaired_answers or 0
        elif row.conformance:  # amicus's rows tell only of the review
            answers += 1
            repaired += needed_repair(row.conformance)
    return repaired / answers if answers else None


def _cost_per_accepted(rows: Iterable[LedgerRow], ruled: Iterable[Outcome]) -> float | None:
    """Only runs whose cost is known count, on both sides of the division."""
    costs = [(row.run_id, row.cost) for row in rows]
    unknown = {run for run, cost in costs if cost is None}
    known = {run for run, _ in costs} - unknown
    accepted = sum(outcome.accepted and outcome.run_id in known for outcome in ruled)
    return fsum(cost or 0 for run, cost in costs if run in known) / accepted if accepted else None


def best_chair(rows: Sequence[LedgerRow], exclude: Collection[str]) -> str | None:
    """The newest alias of the best-ranked model that `exclude` names neither by id nor by alias.

    Normalised ranks come before amicus's raw ones, which do not compare across bench sizes.
    Ties go to the model with more runs, then by name. A supplied review is no model to call.
    """
    rows = [row for row in rows if row.role != "claude"]
    taken = {_model_of(row) for row in rows if row.model in exclude or _model_of(row) in exclude}
    candidates = [
        (figures.avg_normalised_rank is None, rank, -figures.runs, figures.aliases[0])
        for figures in stats([row for row in rows if _model_of(row) not in taken]).models
        if (rank := _rank(figures)) is not None
    ]
    return min(candidates)[-1] if candidates else None


def _rank(figures: ModelStats) -> float | None:
    normalised = figures.avg_normalised_rank
    return figures.avg_street_cred_peers_only if normalised is None else normalised


def _model_of(row: LedgerRow) -> str:
    return row.resolved_model or row.model
