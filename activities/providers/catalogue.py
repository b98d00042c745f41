"""Model lists, each fetched once for all who ask. A built-in provider's is kept for a day.

Of an added one's only the prices are kept, and never stand in for the list."""

import asyncio
import hashlib
import time
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from council.activities.providers.connections import Connections
from council.activities.providers.endpoints import Endpoint
from council.activities.providers.listing import Listing, fetch
from council.activities.providers.masking import Masker
from council.activities.waiting import cancel_all
from council.schemas.base import Model
from council.schemas.errors import CouncilError
from council.schemas.providers import ModelInfo
from council.store.atomic import replacing

FRESH_SECONDS = 300.0
"""For a server of the user's, whose models come and go."""
KEPT_SECONDS = 24 * 3600.0
_Lister = tuple[str, str | None]


def _lister(endpoint: Endpoint) -> _Lister:
    """An added provider may have a built-in one's name, and both may be asked."""
    return endpoint.name, endpoint.vendor


class Copy(Model):
    at: float = Field(ge=0, lt=1e11)
    listing: Listing


class Catalogue:
    def __init__(self, connections: Connections, folder: Path | None, masker: Masker) -> None:
        self._connections = connections
        self._folder = folder
        self._masker = masker
        self._copies: dict[_Lister, Copy | None] = {}
        self._fetches: dict[_Lister, asyncio.Task[Listing]] = {}

    def copy(self, endpoint: Endpoint) -> Copy | None:
        """The last list that was fetched, however old."""
        if (lister := _lister(endpoint)) not in self._copies:
            self._copies[lister] = None if endpoint.config else self._read(endpoint)
        return self._copies[lister]

    def last_prices(self, endpoint: Endpoint) -> Listing:
        copy = self.copy(endpoint) or self._read(endpoint)
        return _prices_in(copy.listing) if copy else {}

    def remembered(self, endpoint: Endpoint) -> Listing:
        copy = self.copy(endpoint)
        life = FRESH_SECONDS if endpoint.config else KEPT_SECONDS
        return copy.listing if copy and 0 <= time.time() - copy.at < life else {}

    async def afresh(self, endpoint: Endpoint) -> Listing:
        task = self._fetches.get(_lister(endpoint))
        if task is None or task.done():
            task = self._fetches[_lister(endpoint)] = asyncio.create_task(self._fetch(endpoint))
            # Every caller may have left by the time it fails.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            return await asyncio.shield(task)
        except CouncilError as error:
            raise self._masker.error(error) from None

    async def aclose(self) -> None:
        await cancel_all(self._fetches.values())

    async def _fetch(self, endpoint: Endpoint) -> Listing:
        listing = await fetch(endpoint, self._connections)
        copy = self._copies[_lister(endpoint)] = Copy(at=time.time(), listing=listing)
        if endpoint.config:
            copy = Copy(at=copy.at, listing=_prices_in(listing))
        with suppress(OSError):  # without a copy, the next command fetches again
            if file := self._file(endpoint):
                self._write(file, copy)
        return listing

    def _read(self, endpoint: Endpoint) -> Copy | None:
        with suppress(OSError, ValueError):  # a damaged copy is as good as none
            if file := self._file(endpoint):
                return Copy.model_validate_json(file.read_bytes())
        return None

    def _write(self, file: Path, copy: Copy) -> None:
        if not copy.listing:
            file.unlink(missing_ok=True)
            return
        file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.parent.mkdir(exist_ok=True)
        # A price that the list gave as unknown differs from one that it did not give.
        kept = self._masker.known(copy.model_dump_json(exclude_unset=True))
        with replacing(file, sync=False) as draft:
            draft.write_bytes(kept.encode())

    def _file(self, endpoint: Endpoint) -> Path | None:
        # Accounts see different lists, and a new key must meet its provider before any spend.
        account = "" if endpoint.config else f"\n{endpoint.key}{endpoint.workspace}"
        asker = hashlib.sha256(f"{endpoint.address}{account}".encode(errors="replace"))
        return self._folder and self._folder / f"{endpoint.name}-{asker.hexdigest()[:16]}.json"


def _prices_in(listing: Listing) -> Listing:
    """Without the sizes, since an old one could refuse good material."""
    stated = {name: each for name, each in listing.items() if "price" in each.model_fields_set}
    return {name: ModelInfo(id=each.id, price=each.price) for name, each in stated.items()}
