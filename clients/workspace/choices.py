"""The models that a page offers."""

from dataclasses import dataclass

from council.clients.api.council import Council
from council.schemas.usage import Price


@dataclass(frozen=True)
class Choice:
    name: str
    about: str


async def choices(council: Council) -> tuple[list[Choice], list[str]]:
    """The user's aliases and then the catalogue, and why any provider's list is missing."""
    session = council.session
    own = [
        Choice(name, f"stands for {to}") for name, to in session.settings.config().targets.items()
    ]
    shelves = await session.gateway.shelves()
    listed = [
        Choice(f"{shelf.provider}/{model.id}", _about(model.price, model.context))
        for shelf in shelves
        for model in shelf.models
    ]
    return own + listed, [shelf.problem.message for shelf in shelves if shelf.problem]


def _about(price: Price | None, context: int | None) -> str:
    rates = "price unknown"
    if price:
        is_free = not (price.input or price.output)
        rates = "free" if is_free else f"${price.input:g} in, ${price.output:g} out"
    return rates + (f" · {context // 1000:,}k context" if context else "")
