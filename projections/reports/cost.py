"""What a run cost, by model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import fsum

from council.rules.money.spend import format_dollars, unexplained_calls
from council.rules.text.printable import plural
from council.schemas.usage import Spend, Tokens


@dataclass(frozen=True)
class Bill:
    models: dict[str, Spend]
    total: Spend
    notes: list[str]


def bill(items: Iterable[tuple[str, Spend]], total: Spend, ceiling: float | None = None) -> Bill:
    """`items` pair a model with something that it spent. `total` is the run's own figure."""
    models: dict[str, list[Spend]] = {}
    for model, spend in items:
        models.setdefault(model, []).append(spend)
    notes = []
    if not total.calls:
        notes.append("No call with a cost is on record.")
    if covered := total.subscription_calls:
        notes.append(f"A subscription covers {covered:,} of {plural(total.calls, 'call')}.")
    if unknown := unexplained_calls(total):
        notes.append(
            f"The cost of {unknown:,} of {plural(total.calls, 'call')} is unknown"
            + (", so the total is only a floor." if total.amount else ".")
        )
    if total.estimated:
        notes.append(f"{format_dollars(total.estimated)} is estimated from tokens and prices.")
    if ceiling is not None:
        notes.append(f"The ceiling was {format_dollars(ceiling)}.")
    return Bill({model: _sum(spends) for model, spends in models.items()}, total, notes)


def _sum(spends: Sequence[Spend]) -> Spend:
    return Spend(
        calls=sum(spend.calls for spend in spends),
        unknown_calls=sum(spend.unknown_calls for spend in spends),
        subscription_calls=sum(spend.subscription_calls for spend in spends),
        tokens=Tokens(
            input=sum(spend.tokens.input for spend in spends),
            output=sum(spend.tokens.output for spend in spends),
        ),
        amount=fsum(spend.amount for spend in spends),
    )
