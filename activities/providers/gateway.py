"""Routes model names, lists models, and hands each call to its backend."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from council.activities.providers import account, own_models, pricing
from council.activities.providers.backend import Backend, Progress
from council.activities.providers.catalogue import Catalogue
from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Directory, Endpoint
from council.activities.providers.exchange import HttpBackend
from council.activities.providers.listing import Listing
from council.activities.providers.local import is_nearby
from council.activities.providers.masking import Masker
from council.activities.providers.router import Lookup, Router, load_prices
from council.rules.models.aliases import BUILT_IN, GGUF, expand
from council.schemas import requests
from council.schemas.calls import CallSettings, Fault, FaultKind, Reply, Route
from council.schemas.config import ModelPrice, ProviderConfig
from council.schemas.errors import CouncilError
from council.schemas.messages import Message, Tool
from council.schemas.providers import Credit, ModelInfo, ProviderInfo, Shelf
from council.schemas.usage import Usage

__all__ = ["Gateway", "ModelInfo", "ProviderInfo"]


class Gateway:
    """Keys, base URLs and proxies come from `added` and `env` alone. Use it on one event loop."""

    def __init__(
        self,
        added: Mapping[str, ProviderConfig],
        env: Mapping[str, str],
        own: own_models.OwnModels | None = None,
        prices: Mapping[str, ModelPrice] = {},
    ) -> None:
        self._directory = Directory(added, env, prices)
        self._masker = Masker(added, env)
        self._connections = Connections(env)
        folder = Path(kept) if (kept := env.get("COUNCIL_CATALOGUE_DIR")) else None
        self._catalogue = Catalogue(self._connections, folder, self._masker.known)
        self._router = Router(self._directory, self._catalogue, self._masker)
        self._own = own

    async def route(
        self,
        model: str,
        *,
        validate: bool = True,
        via: requests.Gateway | None = None,
        aliases: Mapping[str, str] | None = None,
        afresh: bool = False,
    ) -> Route:
        """Without `validate` a list is fetched only for a family, so what it knows may be missing.

        `afresh` passes over the list that is remembered.
        """
        if (target := expand(model, aliases or {})).startswith(GGUF):
            return own_models.route_to(self._own, model, target.removeprefix(GGUF))
        return await self._router.route(model, Lookup(aliases or {}, via, validate, afresh))

    def unchecked(self, route: Route) -> str | None:
        """Why `route` could not be checked against its provider's list, if it could not."""
        return self._router.unchecked.get((route.provider, route.model_id))

    def shadows(self, route: Route, aliases: Mapping[str, str]) -> bool:
        """Whether an alias of the user's leads `route` away from the built-in one of its name."""
        family = BUILT_IN.get(route.model)
        if family is None or expand(route.model, aliases) == family:
            return False
        return not self._router.is_newest(route, family)

    def newest(
        self, alias: str, via: requests.Gateway | None = None, *, priced: bool = False
    ) -> str | None:
        """The full name of a built-in family's newest model, by the lists already fetched."""
        return self._router.newest(BUILT_IN[alias], via, priced=priced)

    def check(self, route: Route) -> None:
        """Refuses a recorded route that can no longer be called from here."""
        if route.provider != own_models.PROVIDER:
            self._directory.named(route.provider, route.hosted)

    async def models(self, provider: str) -> list[ModelInfo]:
        """Always fetched afresh, so that it also shows whether the provider answers."""
        endpoint = self._directory.named(provider)
        return await self._described(endpoint, await self._router.fetched(endpoint))

    async def shelves(
        self, *, refresh: bool = False, hosted: bool = True, only: set[str] | None = None
    ) -> list[Shelf]:
        """The list of each provider that is set up, and of each local server that answers."""
        endpoints = [
            each
            for each in self._directory.worth_asking()
            if (hosted or each.config) and (only is None or each.name in only)
        ]
        found = await asyncio.gather(*(self._shelf(each, refresh) for each in endpoints))
        return [shelf for shelf in found if shelf.models or not shelf.discovered]

    async def public_shelf(self, *, refresh: bool = False) -> Shelf:
        return await self._shelf(self._directory.public(), refresh)

    async def check_key(self, provider: str) -> Credit | None:
        """Raises MISSING_KEY if the provider refuses it, and PROVIDER_FAILED if it does not say."""
        endpoint = self._directory.named(provider)
        if endpoint.vendor != "openrouter":
            await self._router.fetched(endpoint)
        try:
            return await account.credit(endpoint, self._connections)
        except CouncilError as error:
            raise self._masker.error(error) from None

    def providers(self) -> list[ProviderInfo]:
        infos = (endpoint.info for endpoint in self._directory.visible())
        return [info.model_copy(update={"url": self.mask(info.url)}) for info in infos]

    async def call(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        settings: CallSettings,
        progress: Progress,
    ) -> Reply:
        """Calls the route's backend once. Every failure comes back as the reply's `fault`."""
        started = time.monotonic()
        kind: FaultKind
        try:
            async with self._backend(settings.route) as backend:
                return await backend.call(messages, tools, settings, progress)
        except CouncilError as error:  # this worker's settings let nothing be sent
            kind = "auth" if error.code == "MISSING_KEY" else "bad-request"
            message, remedy, usage = error.message, error.hint, pricing.UNBILLED
        except Exception as error:
            kind, usage = "internal", Usage()
            cause = f"{type(error).__name__}: {error}"
            message = f"The call to {settings.route.provider} failed: {cause}"
            remedy = "This is a bug in durable-council; please report it."
        return Reply(
            fault=Fault(kind=kind, message=self._masker.line(message), remedy=remedy),
            usage=usage,
            duration_ms=round((time.monotonic() - started) * 1000),
        )

    def mask(self, text: str) -> str:
        return self._masker.mask(text)

    async def aclose(self) -> None:
        await self._catalogue.aclose()
        await self._connections.aclose()

    @asynccontextmanager
    async def _backend(self, route: Route) -> AsyncIterator[Backend]:
        async with self._reached(route) as endpoint:
            await load_prices(endpoint)  # not afterwards, when a cancel would lose a paid reply
            yield HttpBackend(endpoint, self._connections, self._masker)

    def _reached(self, route: Route) -> AbstractAsyncContextManager[Endpoint]:
        if route.provider == own_models.PROVIDER:
            return own_models.required(self._own).serving(route.model_id)
        return nullcontext(self._directory.named(route.provider, route.hosted))

    async def _shelf(self, endpoint: Endpoint, refresh: bool) -> Shelf:
        """When a built-in provider's list cannot be had, the last copy stands in."""
        problem = None
        try:
            endpoint.check()
            if refresh or not self._catalogue.remembered(endpoint):
                await self._router.fetched(endpoint)
        except CouncilError as error:
            problem = error.problem
        copy = None if problem and endpoint.config else self._catalogue.copy(endpoint)
        return Shelf(
            provider=endpoint.name,
            url=self.mask(endpoint.info.url),
            hosted=endpoint.config is None,
            local=endpoint.config is not None and is_nearby(endpoint.address),
            discovered=endpoint.presumed,
            fetched_at=datetime.fromtimestamp(copy.at, UTC) if copy else None,
            problem=problem,
            models=await self._described(endpoint, copy.listing) if copy else [],
        )

    async def _described(self, endpoint: Endpoint, listing: Listing) -> list[ModelInfo]:
        await load_prices(endpoint)
        listed = (model for name, model in listing.items() if name == model.id)
        return [self._router.described(endpoint, model) for model in listed]
