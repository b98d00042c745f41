"""Keeps up with a run: its state, read from the store, and its folder, written from that."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from council.clients.session import Session
from council.projections.folder import Folder, owner_of, shortfall
from council.projections.state import RunState, fold
from council.projections.view import RunView
from council.projections.views import view_of
from council.schemas.errors import CouncilError
from council.schemas.events import Event, RunStarted
from council.store.database import StoreUnavailable
from council.store.store import Lease

_FOLDER_SECONDS = 0.4
_FOLDS_A_FOLDER = 5  # about what writing it costs
_REST = 10  # times as long as it worked: following a large run must not starve that run's worker


class Feed:
    def __init__(self, session: Session, events: list[tuple[int, Event]]) -> None:
        with session.store.read() as reader:
            lacks_texts = reader.lacks_texts(events[0][1].run_id)
        self.state = fold((event for _, event in events), lacks_texts=lacks_texts)
        self.leases: dict[str, Lease] = {}
        self.moved_at: float | None = None
        """When a refresh last found a new event, or a lease renewed."""
        self.rest_seconds = 0.0
        """How long whoever polls should leave between two refreshes."""
        self._session = session
        self._last: tuple[int, Event] | None = events[-1]
        self._reading = asyncio.Lock()

    async def refresh(self) -> RunState:
        async with self._reading:
            self._last, events, leases, lacks_texts = await asyncio.to_thread(self._read)
            if (is_new := events != self.state.events) or (self.leases and leases != self.leases):
                self.moved_at = time.monotonic()
            self.leases = leases
            if is_new or lacks_texts != self.state.lacks_texts:
                began = time.thread_time()
                self.state = fold(events, lacks_texts=lacks_texts)
                self.rest_seconds = _REST * (time.thread_time() - began)
        return self.state

    def _read(self) -> tuple[tuple[int, Event] | None, list[Event], dict[str, Lease], bool]:
        state, last, run_id = self.state, self._last, self.state.request.run_id
        kept, lacks_texts = state.events, state.lacks_texts
        with self._session.store.read() as reader:
            if (rows := reader.events_since(last)) is None:  # so the store has gone back
                reader.refuse_if_removed(run_id)
                rows, last = reader.events_after(run_id, 0), None
                has_start = any(isinstance(event, RunStarted) for _, event in rows)
                kept = [] if has_start else [x for x in kept if isinstance(x, RunStarted)]
            # A run under way is read too often for this, and its end looks for itself.
            if state.is_at_rest or lacks_texts or not last:
                lacks_texts = reader.lacks_texts(run_id)
            events = [*kept, *(event for _, event in rows)]
            return rows[-1] if rows else last, events, reader.leases(run_id), lacks_texts

    async def latest(self) -> RunState:
        """As far as the store can be read. A run waits for its store, and so do its followers."""
        with suppress(StoreUnavailable):
            await self.refresh()
        return self.state

    def view(self) -> RunView:
        return view_of(self.state, self._session.store.text)


class FolderWriter:
    """A folder that cannot be written never stops a run: the store has everything."""

    def __init__(self, session: Session, feed: Feed) -> None:
        out_dir = feed.state.request.out_dir
        self.folder = Folder(Path(out_dir)) if out_dir else None
        self.error: CouncilError | None = None
        self._session = session
        self._feed = feed
        self._writing = asyncio.Lock()
        self._on_disk: RunState | None = None

    async def keep_writing(self) -> None:
        while self.folder:
            await self._feed.latest()
            await asyncio.shield(self.write())
            await asyncio.sleep(max(_FOLDER_SECONDS, _FOLDS_A_FOLDER * self._feed.rest_seconds))

    async def write(self, *, create: bool = True) -> None:
        """Without `create`, only a folder that is here already: it may be another machine's."""
        async with self._writing:
            state, folder = self._feed.state, self.folder
            if not (folder and state.routes) or self._on_disk is state:
                return
            if not create and owner_of(folder.path) != state.request.run_id:
                return
            try:
                written = await asyncio.to_thread(folder.write, self._feed.view())
                # Another process may only have been quicker to write what happened since.
                while written.kept and state is not (state := await self._feed.latest()):
                    written = await asyncio.to_thread(folder.write, self._feed.view())
                self._on_disk = state
                self._report(shortfall(written))
            except CouncilError as error:
                self._report(error)

    async def claim(self) -> None:
        """Marks the folder as this run's, and leaves writing it, or failing to, to its host."""
        if self.folder:
            with suppress(CouncilError):
                await asyncio.to_thread(Folder(self.folder.path).claim, self._feed.view())

    async def update(self) -> None:
        """After a person has changed an ended run, whose folder they expect to show it."""
        run_id = self._feed.state.request.run_id
        if self.folder and owner_of(self.folder.path) != run_id:
            message = f"The run's folder is not at {self.folder.path}, so it was not updated."
            hint = (
                f"The store has the change: `council rebuild {run_id} --out-dir FOLDER` writes it."
            )
            self._report(CouncilError("CANNOT_WRITE", message, hint))
        await self.write(create=False)

    def _report(self, error: CouncilError | None) -> None:
        if error and not self.error:
            self._session.notify(str(error))
        self.error = error
