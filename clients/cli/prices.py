"""A model's price, as a column of a table."""

from council.schemas.usage import Price

RATES = "$ per million in / out, at most"


def rates(price: Price | None) -> str:
    if price is None:
        return "unknown"
    return f"{price.input:g} / {price.output:g}" if price.input or price.output else "free"
