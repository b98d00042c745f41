"""Finds the models that the user's keys and servers reach."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from council.activities.waiting import all_of
from council.clients.session import Session
from council.rules.models import presets
from council.rules.models.aliases import BUILT_IN, GGUF, expand
from council.rules.models.presets import Candidate
from council.schemas.calls import Route
from council.schemas.errors import CouncilError
from council.schemas.providers import Shelf
from council.schemas.requests import Gateway


class ModelFinder:
    """Every name that it gives is in a provider's list."""

    def __init__(
        self, session: Session, via: Gateway | None = None, *, priced: bool = False
    ) -> None:
        """With `priced` it finds only models whose price is known, which a ceiling can bound."""
        self._session = session
        self._via = via
        self._priced = priced
        self.unpriced: list[str] = []
        """What it would have found without `priced`."""
        self.problems: dict[str, CouncilError] = {}
        """Of providers that are set up, but could not be asked."""
        self._taken: set[str] = set()

    async def pass_over(self, names: Iterable[str], aliases: Mapping[str, str]) -> list[Route]:
        """Keeps these models out of what is found, under whatever name."""
        names = list(names)
        targets = {expand(name, presets.EMBEDDED | dict(aliases)) for name in names}
        route = partial(self._session.gateway.route, validate=False, via=self._via)
        routes = await all_of(route(t) for t in targets if not t.startswith(GGUF))
        self._taken |= {*names, *(_plain(r.full_name) for r in routes)}
        return routes

    async def candidates(self, preset: str, wanted: int) -> list[Candidate]:
        """Best first. `auto` looks at servers only if the keys give fewer than `wanted` models."""
        return self._untaken(await self._of_preset(preset, wanted))

    async def chairs(self, seats: Sequence[str], aliases: Mapping[str, str]) -> list[Candidate]:
        """Off the bench, and best first. A private or free bench gets a chair of its own kind."""
        routes, found = await self.pass_over(seats, aliases), []
        if hosted := [route.model_id for route in routes if route.hosted]:
            free = all(model.endswith(":free") for model in hosted)
            found += await self._of_preset("free" if free else "auto", 0)
        servers = {route.provider for route in routes if not route.hosted}
        found += self._served(await self._session.gateway.shelves(hosted=False, only=servers))
        vendors = {name.partition("/")[0] for name in self._taken}
        vendors |= {each.vendor for each in found if _plain(each.name) in self._taken}
        return presets.varied_first(self._untaken(found), vendors)

    def _untaken(self, found: list[Candidate]) -> list[Candidate]:
        return [each for each in found if _plain(each.name) not in self._taken]

    async def _of_preset(self, preset: str, wanted: int) -> list[Candidate]:
        gateway = self._session.gateway
        if preset == "embedded":
            return [Candidate(name, name) for name in presets.EMBEDDED]
        if preset == "free":
            shelves = self._noted(await gateway.shelves(only={"openrouter"}))
            return presets.free_models(model for shelf in shelves for model in shelf.models)
        found = await self._families(presets.FAMILIES.get(preset, "").split())
        if preset == "local" or (preset == "auto" and len(found) < wanted):
            shelves = await gateway.shelves(hosted=False)
            found += self._served([each for each in shelves if each.local or preset == "auto"])
        return found

    async def _families(self, names: Sequence[str]) -> list[Candidate]:
        gateway = self._session.gateway
        if not names:
            return []
        shelves = await gateway.shelves(only={p.name for p in gateway.providers() if p.hosted})
        self._noted(shelves)
        found = []
        for name in names:
            vendor = BUILT_IN[name].partition("/")[0]
            model = gateway.newest(name, self._via, priced=self._priced)
            if (newest := gateway.newest(name, self._via)) and newest != model:
                self.unpriced.append(newest)
            if model:
                found.append(Candidate(model, vendor))
        return found

    def _served(self, shelves: list[Shelf]) -> list[Candidate]:
        shelves = sorted(self._noted(shelves), key=lambda shelf: not shelf.local)
        found = []
        for shelf in shelves:
            usable = [model for model in shelf.models if model.price or not self._priced]
            rest = [model for model in shelf.models if self._priced and not model.price]
            self.unpriced += [each.name for each in presets.served_models(shelf.provider, rest)]
            found += presets.served_models(shelf.provider, usable)
        return found

    def _noted(self, shelves: list[Shelf]) -> list[Shelf]:
        self.problems |= {s.provider: CouncilError.of(s.problem) for s in shelves if s.problem}
        return shelves


def _plain(name: str) -> str:
    return name.removeprefix("openrouter/").removesuffix(":latest")
