"""Adds up usage, and says what it cost."""

from collections.abc import Iterable
from math import fsum

from council.schemas.usage import CostSource, Spend, Tokens, Usage


def total(usages: Iterable[Usage]) -> Spend:
    """The one sum behind every cost shown. A reused reply is no call."""
    calls = [usage for usage in usages if usage.cost.source != "reused"]
    counts = [usage.tokens for usage in calls if usage.tokens]

    def dollars(*sources: CostSource) -> float:
        return round(fsum(u.cost.amount or 0 for u in calls if u.cost.source in sources), 9)

    return Spend(
        calls=len(calls),
        unknown_calls=sum(usage.cost.amount is None for usage in calls),
        subscription_calls=sum(usage.cost.source == "subscription" for usage in calls),
        tokens=Tokens(**{key: sum(getattr(t, key) for t in counts) for key in Tokens.model_fields}),
        amount=dollars("reported", "estimated"),
        reported=dollars("reported"),
        estimated=dollars("estimated"),
    )


def format_dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 10 or amount == 0 else f"${amount:.4f}"


def format_spend(spend: Spend) -> str:
    if not spend.unknown_calls:
        return format_dollars(spend.amount)
    if not unexplained_calls(spend):
        return f"{format_dollars(spend.amount)} + subscription" if spend.amount else "subscription"
    billed = f"at least {format_dollars(spend.amount)}" if spend.amount else "unknown"
    return billed + " + subscription" * bool(spend.subscription_calls)


def unexplained_calls(spend: Spend) -> int:
    """Those of unknown cost that no subscription covers."""
    return spend.unknown_calls - spend.subscription_calls
