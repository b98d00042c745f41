"""Renews the leases of calls in flight, which other workers and live views watch."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from council.activities.providers.backend import Progress
from council.activities.thread_pool import ThreadPool
from council.store.database import StoreUnavailable
from council.store.store import Store

RENEW_SECONDS = 0.5


class Leases:
    def __init__(self, store: Store, owner: str) -> None:
        self._store = store
        self._owner = owner
        self._held: dict[tuple[str, str], tuple[Progress, Callable[[], object]]] = {}
        self._watched: set[tuple[str, str]] = set()

    @contextmanager
    def hold(
        self, run_id: str, attempt_id: str, progress: Progress, lost: Callable[[], object]
    ) -> Iterator[None]:
        """`lost` is called if the attempt is written off meanwhile."""
        self._held[run_id, attempt_id] = progress, lost
        try:
            yield
        finally:
            del self._held[run_id, attempt_id]

    async def keep_renewing(self) -> None:
        with closing(ThreadPool("leases")) as pool:
            while True:
                await asyncio.sleep(RENEW_SECONDS)
                with suppress(StoreUnavailable):  # nobody can take a lease over meanwhile either
                    await self._renew(pool)

    async def _renew(self, pool: ThreadPool) -> None:
        if held := dict(self._held):
            rows = [
                {"run": run, "attempt": attempt, "ttft_ms": p.ttft_ms, "chars": p.chars}
                | ({"text": p.shown()} if (run, attempt) in self._watched else {})
                for (run, attempt), (p, _) in held.items()
            ]
            kept = await pool.run(self._store.renew_leases, self._owner, rows)
            self._watched = {key for key, is_watched in kept.items() if is_watched}
            for key in held.keys() - kept.keys():
                held[key][1]()
