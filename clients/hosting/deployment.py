"""What differs between the embedded engine and a Temporal service, as one interface."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, ClassVar

from council.clients.session import Session, TemporalConnection
from council.projections.state import RunState
from council.schemas.errors import Problem
from council.schemas.requests import Request
from council.schemas.setup import Check
from council.schemas.steps import Bench

if TYPE_CHECKING:
    from filelock import BaseFileLock
    from temporalio.client import Client

Hosting = AbstractAsyncContextManager[list[asyncio.Task[None]] | None]
"""Yields tasks that end only if the hosting fails, or None if the run has ended meanwhile."""


class Deployment(ABC):
    """Where runs are held. Get one from `deployment_of`. Only using Temporal imports it."""

    HAS_KEYS: ClassVar[bool]
    """Whether this process's keys are the ones that call the models."""
    WHEN_LEFT: ClassVar[str]
    """What becomes of a run when the command that follows it stops."""
    TASK_TIMEOUT_SECONDS: ClassVar[float]
    """How soon a dead worker's workflow task moves on."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def connection(self) -> TemporalConnection:
        kept, kind = self.session.connections, type(self)
        if kind not in kept or kept[kind].task.done():
            kept[kind] = TemporalConnection(self._connect())
        return kept[kind]

    async def client(self) -> "Client":
        return await self.connection().client()

    @abstractmethod
    def _connect(self) -> "AbstractAsyncContextManager[Client]": ...

    async def client_if_running(self) -> "Client | None":
        """Never starts a server just to ask it something."""
        return await self.client()

    async def client_with_history(self) -> "Client":
        """Refuses if the histories of earlier runs cannot be here."""
        return await self.client()

    @property
    def shared_queue(self) -> str | None:
        """What a new run's request says in `queue`."""
        return None

    @property
    def namespace(self) -> str | None:
        """What a new run's request says in `namespace`."""
        return None

    @abstractmethod
    async def preview(self, request: Request) -> Bench:
        """Finds the routes that the run would have, and calls no model."""

    @abstractmethod
    async def admit(self, request: Request, *, detach: bool) -> "BaseFileLock | None":
        """Refuses a new run before it is stored, or returns the lock to host it with, if any."""

    @abstractmethod
    def check_can_serve(self, state: RunState, *, calling: bool = True) -> None:
        """Refuses to go on with a run whose protocol, or if `calling` whose keys, are lacking."""

    @abstractmethod
    def hosting(self, request: Request, lock: "BaseFileLock | None") -> Hosting:
        """Runs a worker for the run, where that is this process's job."""

    @abstractmethod
    def is_paused(self, request: Request) -> bool:
        """Whether nothing will move this unfinished run until somebody resumes it."""

    @abstractmethod
    def is_handed_over(self, state: RunState, waited_seconds: float) -> bool:
        """Whether a caller who has detached from the run may leave."""

    @abstractmethod
    async def why_unserved(self, request: Request) -> Problem | None:
        """Says so if no worker is there to take the run."""

    @abstractmethod
    async def checks(self, *, fix: bool, has_store: bool) -> list[Check]:
        """For `council doctor`."""
