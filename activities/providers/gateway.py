"""Routes model names, lists models, and hands each call to its backend."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cached_property

from council.activities.providers import account, own_models, pricing
from council.activities.providers.agents.session import AgentBackend
from council.activities.providers.backend import Backend, Progress, Toolbox
from council.activities.providers.clouds import has_list
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.exchange import HttpBackend
from council.activities.providers.listing import Listing
from council.activities.providers.local import is_local
from council.activities.providers.router import Router, load_prices
from council.rules.calls.agents import AGENTS, is_agent
from council.schemas.calls import CallSettings, Fault, FaultKind, Reply, Route
from council.schemas.errors import CouncilError
from council.schemas.messages import Message, Tool
from council.schemas.providers import Credit, ModelInfo, ProviderInfo, Shelf
from council.schemas.usage import Usage

_MOST_SESSIONS = 8
"""Of each agent CLI at once, since each is a large process."""


class Gateway(Router):
    """Keys, base URLs and proxies come from `added` and `env` alone. Use it on one event loop."""

    @cached_property
    def _sessions(self) -> dict[str, asyncio.Semaphore]:
        return {name: asyncio.Semaphore(_MOST_SESSIONS) for name in AGENTS}

    def check(self, route: Route) -> None:
        """Refuses a recorded route that can no longer be called from here."""
        if is_agent(route):
            self.agents.program(route.provider)
        elif route.provider != own_models.PROVIDER:
            self._directory.named(route.provider, route.hosted)

    async def models(self, provider: str) -> list[ModelInfo]:
        """Always fetched afresh, so that it also shows whether the provider answers."""
        endpoint = self._directory.named(provider)
        return await self._models_in(endpoint, await self._catalogue.afresh(endpoint))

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
            await self._catalogue.afresh(endpoint)
        try:
            if endpoint.config and endpoint.key and has_list(endpoint.config):
                await account.check_list_is_private(endpoint, self._connections)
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
        toolbox: Toolbox | None = None,
    ) -> Reply:
        """Calls the route's backend once. Every failure comes back as the reply's `fault`."""
        started = time.monotonic()
        kind: FaultKind
        try:
            async with self._backend(settings.route, toolbox) as backend:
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
    async def _backend(self, route: Route, toolbox: Toolbox | None) -> AsyncIterator[Backend]:
        if is_agent(route):
            async with self._sessions[route.provider]:
                yield AgentBackend(self.agents, self._masker, toolbox)
        elif route.provider == own_models.PROVIDER:
            async with own_models.required(self._own).serving(route.model_id) as endpoint:
                yield HttpBackend(endpoint, self._connections, self._masker)
        else:
            endpoint = self._directory.named(route.provider, route.hosted)
            await load_prices(endpoint)  # not afterwards, when a cancel would lose a paid reply
            yield HttpBackend(endpoint, self._connections, self._masker)

    async def _shelf(self, endpoint: Endpoint, refresh: bool) -> Shelf:
        """When a built-in provider's list cannot be had, the last copy stands in."""
        problem = None
        try:
            endpoint.check()
            if refresh or not self._catalogue.remembered(endpoint):
                await self._catalogue.afresh(endpoint)
        except CouncilError as error:
            problem = error.problem
        copy = None if problem and endpoint.config else self._catalogue.copy(endpoint)
        return Shelf(
            provider=endpoint.name,
            url=self.mask(endpoint.info.url),
            hosted=endpoint.config is None,
            local=is_local(endpoint.config),
            discovered=endpoint.presumed,
            fetched_at=datetime.fromtimestamp(copy.at, UTC) if copy else None,
            problem=problem,
            models=await self._models_in(endpoint, copy.listing) if copy else [],
        )

    async def _models_in(self, endpoint: Endpoint, listing: Listing) -> list[ModelInfo]:
        await load_prices(endpoint)
        listed = (model for name, model in listing.items() if name == model.id)
        return [self._described(endpoint, model) for model in listed]
