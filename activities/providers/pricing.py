"""Prices a finished call, and gives the highest rates that one can have."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from council.activities.providers import loose
from council.activities.providers.clouds import makers_name
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.wires.decoder import Stream
from council.rules.models.sight import sees_by_name
from council.rules.money.budget import cost_of
from council.schemas.config import ModelPrice, ProviderConfig
from council.schemas.providers import ModelInfo
from council.schemas.usage import Cost, Price, Tokens, Usage

if TYPE_CHECKING:
    from genai_prices import types
    from genai_prices.data_snapshot import DataSnapshot

    _Entry = tuple[types.Provider, types.ModelInfo]

UNBILLED = Usage(cost=Cost(amount=0, source="unbilled"))
_MILLION = 1_000_000
FREE = Price(input=0, output=0)
_CACHE_WRITE_PREMIUM = 1.25
_DEAREST_TOKEN = 0.01  # above this, a list must be counting in another unit


@cache
def price_table() -> "DataSnapshot":
    """genai-prices' bundled data. It is slow to import, so the first call belongs in a thread."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def configured_price(config: ProviderConfig) -> Price | None:
    """With one rate of the two, the price is unknown."""
    if config.input_price is None or config.output_price is None:
        return None if config.has_rates or config.is_cloud else FREE
    return Price(input=config.input_price, output=config.output_price)


def listed_price(pricing: dict[str, Any]) -> Price | None:
    """The dearest rates in an entry of a list like OpenRouter's, where -1 stands for variable."""
    stated = [loose.number(pricing.get(key)) for key in ("prompt", "completion")]
    if any(rate is None or rate > _DEAREST_TOKEN for rate in stated):
        return None
    tiers = [pricing, *loose.mappings(pricing.get("overrides"))]

    def dearest(*keys: str) -> float:
        rates = (loose.number(tier.get(key)) or 0 for tier in tiers for key in keys)
        return round(max(rates) * _MILLION, 9)

    return Price(
        input=dearest("prompt", "input_cache_write"),
        output=dearest("completion", "internal_reasoning"),
    )


def completed(endpoint: Endpoint, listed: ModelInfo, price_id: str = "") -> ModelInfo:
    """Add what the user's config or the price table knows to what the provider's list said.

    The user's price is looked for under `price_id`, and by default under the list's id."""
    price, context = listed.price, listed.context
    # The list's own word stands, even when it says that the price is variable.
    list_is_silent = "price" not in listed.model_fields_set
    if config := endpoint.config:
        deployment, served = config.deployment(listed.id), _served(endpoint, listed.id)
        context = deployment.context or config.context or context or _context(served)
        if list_is_silent or config.has_rates:
            price = configured_price(config)
        if served and list_is_silent and not config.has_rates:
            price = _dearest(served[0][1])
        by_name = sees_by_name(makers_name(deployment.model)) if config.is_cloud else None
        said = (deployment.pictures, config.pictures, listed.sees_pictures, by_name)
        sees = next((each for each in said if each is not None), None)
        most = deployment.max_output or listed.max_output
        listed = listed.model_copy(update={"sees_pictures": sees, "max_output": most})
    elif found := _find(endpoint.name, listed.id):
        model = found[1]
        # A wrong context refuses good material. The table matches loosely, and names move.
        if endpoint.name == "openai" and model.id == listed.id:
            context = context or model.context_window
        # The table estimates a call, so it must bound it too. OpenRouter reports each one's cost.
        if list_is_silent or (price and endpoint.vendor != "openrouter"):
            price = dearer(price, _dearest(model))
    if own := _own_price(endpoint, price_id or listed.id):
        price = Price(input=max(own.input, _write_rate(own)), output=own.output)
    return listed.model_copy(update={"price": price, "context": context})


def dearer(one: Price | None, other: Price | None) -> Price | None:
    if not (one and other):
        return one or other
    return Price(input=max(one.input, other.input), output=max(one.output, other.output))


def resale_price(vendor: str, model_id: str, resold: Mapping[str, ModelInfo]) -> Price | None:
    """From OpenRouter's list, which writes claude-sonnet-4-5-20250929 as claude-sonnet-4.5."""
    wanted = undated(f"{vendor}/{model_id}").replace(".", "-")
    return next((m.price for name, m in resold.items() if name.replace(".", "-") == wanted), None)


def usage_of(
    endpoint: Endpoint,
    model_id: str,
    stream: Stream,
    *,
    turned_away: bool,
    at: datetime,
    routed: Price | None = None,
    priced_as: str | None = None,
) -> Usage:
    """`routed` is the price that the call was reserved at, which a list may have given."""
    tokens, config = stream.tokens, endpoint.config
    own = _own_price(endpoint, priced_as or model_id)
    # A gateway reports 0 for a model whose price it does not know.
    if stream.cost or (stream.cost is not None and not endpoint.cloud):
        return Usage(tokens=tokens, cost=Cost(amount=stream.cost, source="reported"))
    # A server's rates are today's, which a recorded route may predate.
    price = configured_price(config) if config and config.has_rates else routed
    if config and not (config.has_rates or own or config.is_cloud) and price == FREE:
        return Usage(tokens=tokens, cost=Cost(amount=0, source="free"))
    if turned_away:
        return UNBILLED
    amount = None
    if tokens and stream.tokens_final:
        names = () if config else (stream.model or model_id, model_id)
        found = next(filter(None, (_find(endpoint.name, name) for name in names)), None)
        if config and not config.has_rates:
            # Only if the route's price is the table's too, and not one that a list gave.
            served = _served(endpoint, model_id)[:1]
            found = next((each for each in served if price in (None, _dearest(each[1]))), None)
        if own:
            amount = _at_own_price(own, tokens)
        elif found:
            amount = _at_table_price(*found, tokens, at)
        elif price:
            amount = cost_of(price, tokens.input, tokens.output)
    cost = Cost() if amount is None else Cost(amount=amount, source="estimated")
    return Usage(tokens=tokens, cost=cost)


def undated(model_id: str) -> str:
    return re.sub(r"[-@](\d{8}|\d{4}-\d\d-\d\d)(-v\d+:\d+)?$", "", model_id)


def priced_as(endpoint: Endpoint, *ids: str) -> str | None:
    """The first of a model's ids that the user has a price for."""
    return next((each for each in ids if _own_price(endpoint, each)), None)


def _own_price(endpoint: Endpoint, model_id: str) -> ModelPrice | None:
    names = [model_id, undated(model_id), model_id.removesuffix(":latest"), f"{model_id}:latest"]
    names += [f"models/{model_id}"] * (endpoint.wire == "gemini")
    if config := endpoint.config:
        names += [served := config.deployment(model_id).model, undated(served)]
    return next(filter(None, map(endpoint.prices.get, names)), None)


def _write_rate(price: ModelPrice) -> float:
    return price.input * _CACHE_WRITE_PREMIUM if price.cache_write is None else price.cache_write


def _at_own_price(price: ModelPrice, tokens: Tokens) -> float:
    uncached = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    read_rate = price.input if price.cache_read is None else price.cache_read
    cached = tokens.cache_read * read_rate + tokens.cache_write * _write_rate(price)
    return (uncached * price.input + cached + tokens.output * price.output) / _MILLION


def _served(endpoint: Endpoint, model_id: str) -> "list[_Entry]":
    """The table's entries for what a cloud serves: the cloud's own, then the maker's."""
    config, cloud = endpoint.config, endpoint.cloud
    if not (config and cloud):
        return []
    model = config.deployment(model_id).model
    vendor, slash, rest = model.partition("/")
    names = [(vendor, rest)] if slash else []
    if table := cloud.price_table:
        names += [(table, model), (table, f"{model}-1:0")]  # Mantle leaves out the version
    found = [*(_find(*name) for name in names), _find(None, makers_name(model))]
    # The table matches loosely, and anyone may call a deployment anything.
    is_trusted = cloud.real_names or model_id in config.deployments
    return [each for each in found if each and (is_trusted or each[1].id == model_id)]


def _context(entries: "list[_Entry]") -> int | None:
    """The table gives some of Google's only under OpenRouter."""
    resold = [_find("openrouter", f"{maker.id}/{model.id}") for maker, model in entries]
    return next(
        filter(None, (each[1].context_window for each in [*entries, *resold] if each)), None
    )


def _find(vendor: str | None, model_id: str) -> "_Entry | None":
    with suppress(LookupError):
        provider, model = price_table().find_provider_model(model_id, None, vendor, None)
        prices = model.get_prices(datetime.now(UTC))
        # An entry without both rates would come out as a zero that nobody stated.
        if prices.input_mtok is not None and prices.output_mtok is not None:
            return provider, model
    return None


def _dearest(model: "types.ModelInfo") -> Price:
    from genai_prices.types import TieredPrices

    now = datetime.now(UTC)
    day = [model.get_prices(now + timedelta(minutes=30 * step)) for step in range(49)]

    def dearest(*keys: str) -> float:
        rates: list[Any] = []
        for rate in (getattr(prices, key) for prices in day for key in keys):
            if isinstance(rate, TieredPrices):
                rates += [rate.base, *(tier.price for tier in rate.tiers)]
            else:
                rates.append(rate or 0)
        return float(max(rates))

    return Price(
        input=dearest("input_mtok", "cache_write_mtok"),
        output=dearest("output_mtok", "output_reasoning_mtok"),
    )


def _at_table_price(
    provider: "types.Provider", model: "types.ModelInfo", tokens: Tokens, at: datetime
) -> float | None:
    from genai_prices import Usage as Counts

    try:
        counts = Counts(
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            output_tokens=tokens.output,
            output_reasoning_tokens=min(tokens.reasoning, tokens.output),
        )
        return float(model.calc_price(counts, provider, genai_request_timestamp=at).total_price)
    except ValueError:  # counts that contradict each other
        return None
