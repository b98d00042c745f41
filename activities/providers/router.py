"""Resolves a model's name against its provider's list."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from council.activities.providers import own_models, pricing
from council.activities.providers.agents.installed import Installed
from council.activities.providers.catalogue import Catalogue
from council.activities.providers.clouds import has_list
from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Directory, Endpoint
from council.activities.providers.listing import Listing, find
from council.activities.providers.local import is_local
from council.activities.providers.masking import Masker
from council.rules.calls.agents import is_agent, names_agent
from council.rules.models.aliases import BUILT_IN, GGUF, Family, expand
from council.rules.models.presets import SENT_AWAY
from council.rules.text.printable import one_line
from council.schemas.calls import Route
from council.schemas.config import ModelPrice, ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.providers import ModelInfo
from council.schemas.requests import Gateway

_SUGGESTIONS = 3


class Router:
    """The half of the gateway that calls no model."""

    def __init__(
        self,
        added: Mapping[str, ProviderConfig],
        env: Mapping[str, str],
        own: own_models.OwnModels | None = None,
        prices: Mapping[str, ModelPrice] = {},
    ) -> None:
        self.agents = Installed(added, env)
        self._directory = Directory(added, env, prices)
        self._masker = Masker(added, env)
        self._connections = Connections(env)
        folder = Path(kept) if (kept := env.get("COUNCIL_CATALOGUE_DIR")) else None
        self._catalogue = Catalogue(self._connections, folder, self._masker)
        self._own = own
        self._unchecked: dict[tuple[str, str], str] = {}

    async def route(
        self,
        model: str,
        *,
        validate: bool = True,
        via: Gateway | None = None,
        aliases: Mapping[str, str] | None = None,
        afresh: bool = False,
    ) -> Route:
        """Without `validate` a list is fetched only for a family, so what it knows may be missing.

        `afresh` passes over the list that is remembered.
        """
        if (target := expand(model, aliases or {})).startswith(GGUF):
            return own_models.route_to(self._own, model, target.removeprefix(GGUF))
        if names_agent(target, self.agents.added):
            return self.agents.route(model, target)
        endpoint, model_id = self._directory.resolve(target, via)
        if endpoint.wire == "gemini":
            model_id = model_id.removeprefix("models/")
        known = {} if afresh else self._catalogue.remembered(endpoint)
        listed: ModelInfo | None
        if family := Family.of(target):
            listed = await self._newest(endpoint, model, family, _prefix(family, model_id), known)
            model_id = listed.id
        else:
            self._unchecked.pop((endpoint.name, model_id), None)
            listed = find(endpoint, known, model_id)
            if validate and listed is None:
                listed = await self._check(endpoint, model, target, model_id)
            elif listed is None and endpoint.config:
                listed = find(endpoint, self._catalogue.last_prices(endpoint), model_id)
        await load_prices(endpoint)
        listed = listed or ModelInfo(id=model_id)
        priced_as = pricing.priced_as(endpoint, model_id, listed.id)
        price_id = priced_as or model_id  # the one that its calls are billed by
        if (info := self._described(endpoint, listed, price_id)).price is None and validate:
            await self._fetch_resale_prices(endpoint)
            info = self._described(endpoint, listed, price_id)
        config = endpoint.config
        return Route(
            model=model,
            provider=endpoint.name,
            model_id=model_id,
            hosted=config is None,
            cloud=endpoint.cloud is not None,
            always_structured=bool(config and config.structured_output and not config.is_cloud),
            price=info.price,
            priced_as=priced_as,
            list_price=listed.price,
            context=info.context,
            max_output=info.max_output,
            sees_pictures=info.sees_pictures,
        )

    async def repriced(self, route: Route) -> Route:
        """Raised to this worker's rates, which its calls are billed at."""
        if is_agent(route) or route.provider == own_models.PROVIDER:
            return route
        try:
            endpoint = self._directory.named(route.provider, route.hosted)
        except CouncilError:  # the call says why it cannot be made, and a receipt needs none
            return route
        copy = self._catalogue.copy(endpoint)
        seen = find(endpoint, copy.listing, route.model_id) if copy else None
        listed = seen or ModelInfo(id=route.model_id)
        if route.list_price or not (seen or route.price):  # an unknown price is not a free one
            listed = ModelInfo(id=listed.id, price=pricing.dearer(route.list_price, listed.price))
        await load_prices(endpoint)
        now = self._described(endpoint, listed, route.priced_as or route.model_id).price
        return route.model_copy(update={"price": pricing.dearer(route.price, now)})

    def unchecked(self, route: Route) -> str | None:
        """Why `route` could not be checked against its provider's list, if it could not."""
        return self._unchecked.get((route.provider, route.model_id))

    def stays_local(self, route: Route) -> bool:
        """Whether its calls keep to the user's machine or network."""
        if route.hosted or SENT_AWAY.search(route.model_id):
            return False
        is_file = route.provider == own_models.PROVIDER
        return is_file or is_local(self._directory.named(route.provider, hosted=False).config)

    def newest(self, alias: str, via: Gateway | None = None, *, priced: bool = False) -> str | None:
        """The full name of a built-in family's newest model, by the lists already fetched.

        None for a family that no key reaches. An added relay's list is not used, or the bench
        would depend on whether this process happens to have fetched it.
        """
        family = Family.of(target := BUILT_IN[alias])
        assert family, "only a family has a newest model"
        try:
            endpoint, model_id = self._directory.resolve(target, via)
        except CouncilError as error:
            if error.code == "MISSING_KEY":
                return None
            raise
        prefix = _prefix(family, model_id)
        copy = None if endpoint.config else self._catalogue.copy(endpoint)
        members = family.newest_first(copy.listing.values(), prefix) if copy else []
        found = next((m for m in members if not priced or self._described(endpoint, m).price), None)
        return f"{family.provider}/{found.id.removeprefix(prefix)}" if found else None

    def shadows(self, route: Route, aliases: Mapping[str, str]) -> bool:
        """Whether an alias of the user's leads `route` away from the built-in one of its name."""
        target = BUILT_IN.get(route.model)
        if target is None or expand(route.model, aliases) == target:
            return False
        family = Family.of(target)
        if not (family and route.hosted and route.provider in (family.provider, "openrouter")):
            return True
        endpoint = self._directory.named(route.provider, hosted=True)
        listing = self._catalogue.remembered(endpoint)
        prefix = f"{family.provider}/" if route.provider == "openrouter" else ""
        newest = family.newest(listing.values(), prefix)
        return newest is None or newest != find(endpoint, listing, route.model_id)

    def _described(self, endpoint: Endpoint, listed: ModelInfo, price_id: str = "") -> ModelInfo:
        """With all that is known of its price and context. It fetches nothing."""
        info = pricing.completed(endpoint, listed, price_id)
        reseller = None if info.price else self._directory.reseller(endpoint)
        if copy := reseller and self._catalogue.copy(reseller):
            price = pricing.resale_price(endpoint.name, info.id, copy.listing)
            return info.model_copy(update={"price": price})
        return info

    async def _fetch_resale_prices(self, endpoint: Endpoint) -> None:
        reseller = self._directory.reseller(endpoint)
        if reseller and not self._catalogue.remembered(reseller):
            with suppress(CouncilError):  # the price stays unknown, and the run says so
                reseller.check()
                await self._catalogue.afresh(reseller)

    async def _newest(
        self, endpoint: Endpoint, model: str, family: Family, prefix: str, known: Listing
    ) -> ModelInfo:
        try:
            newest = family.newest(known.values(), prefix)
            if newest is None:
                newest = family.newest((await self._catalogue.afresh(endpoint)).values(), prefix)
        except CouncilError as error:
            if error.code != "PROVIDER_FAILED":
                raise
            old = self._catalogue.copy(endpoint)
            if old and (newest := family.newest(old.listing.values(), prefix)):
                self._unchecked[endpoint.name, newest.id] = error.message
                return newest
            raise CouncilError(
                error.code,
                f"{model} stands for a family's newest model. {error.message}",
                f"Name the model in full, as provider/model. {error.hint}",
            ) from None
        if newest is None:
            raise CouncilError(
                "BAD_MODEL",
                f"{model} follows {' or '.join(family.patterns)}, and {endpoint.name} lists none.",
                f"Choose from `council models --search {family.provider}`.",
            )
        self._unchecked.pop((endpoint.name, newest.id), None)
        return newest

    async def _check(
        self, endpoint: Endpoint, model: str, target: str, model_id: str
    ) -> ModelInfo | None:
        try:
            listing = await self._catalogue.afresh(endpoint)
        except CouncilError as error:
            if error.code != "PROVIDER_FAILED" or endpoint.presumed:
                raise
            self._unchecked[endpoint.name, model_id] = error.message
            return find(endpoint, self._catalogue.last_prices(endpoint), model_id)
        if listed := find(endpoint, listing, model_id):
            return listed
        if not (listing or has_list(endpoint.config)):
            why = f"{endpoint.name} has no such list, and was added with no --deployment."
            self._unchecked[endpoint.name, model_id] = why
            return None
        near = ", ".join(f"{endpoint.name}/{name}" for name in _near(model_id, listing))
        see = f"`council models --search {endpoint.name}` shows what it serves."
        if endpoint.cloud:
            see += " `council provider add --deployment` names more."
        name = model if model == target else f"{model}, which stands for {one_line(target, 200)},"
        raise CouncilError(
            "BAD_MODEL",
            f"{name} is not in the model list of {endpoint.name}.",
            self._masker.line(f"Did you mean {near}? {see}" if near else see),
        )


async def load_prices(endpoint: Endpoint) -> None:
    if (endpoint.vendor or endpoint.cloud) and not pricing.price_table.cache_info().currsize:
        await asyncio.to_thread(pricing.price_table)


def _prefix(family: Family, model_id: str) -> str:
    """What routing put before the patterns."""
    return model_id.removesuffix("|".join(family.patterns))


def _near(model_id: str, listing: Listing) -> list[str]:
    names = {name.lower(): name for name in listing}
    wanted = model_id.lower()
    close = get_close_matches(wanted, names, _SUGGESTIONS)
    holding = sorted((name for name in names if wanted in name), key=len)
    near = dict.fromkeys(close + holding) or (names if len(names) <= _SUGGESTIONS else {})
    return [names[name] for name in near][:_SUGGESTIONS]
