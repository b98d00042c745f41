"""Tokens and money."""

from typing import Literal

from council.schemas.base import Model, Sparse

CostSource = Literal[
    "reported",  # the provider's own figure
    "estimated",  # reported tokens at a known price
    "free",  # a server that the user added without a price
    "unbilled",  # turned away before any work was done
    "reused",  # paid for by an earlier run
    "subscription",  # an agent CLI's plan covers it, so it has no price of its own
    "unknown",
]


class Tokens(Model):
    """`input` includes the cached tokens, and `output` includes the reasoning ones."""

    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0


class Cost(Model):
    """`amount` is null exactly when `source` is `unknown` or `subscription`."""

    amount: float | None = None
    currency: Literal["USD"] = "USD"
    source: CostSource = "unknown"


class Usage(Model):
    """Of one call. `tokens` is null when the provider gave no count."""

    tokens: Tokens | None = None
    cost: Cost = Cost.model_construct()


class Charge(Model):
    """One call, as a ceiling counts it. `usage` is null until the call has ended."""

    usage: Usage | None
    committed: float


class Spend(Model):
    """Of several calls. With any `unknown_calls`, `amount` is only a floor."""

    calls: int = 0
    unknown_calls: int = 0
    subscription_calls: Sparse[int] = 0
    """Those of `unknown_calls` that a subscription covers."""
    tokens: Tokens = Tokens.model_construct()
    amount: float = 0.0
    reported: float = 0.0
    estimated: float = 0.0


class Price(Model):
    """US dollars per million tokens."""

    input: float
    output: float
