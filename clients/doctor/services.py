"""The store, the engine or Temporal service, and its workers."""

import asyncio

from council.clients.doctor.findings import failed
from council.clients.hosting.deployments import deployment_of
from council.clients.session import Session
from council.schemas.errors import CouncilError
from council.schemas.setup import Check


async def check(session: Session, *, fix: bool) -> list[Check]:
    store = await asyncio.to_thread(_store, session)
    try:
        checks = deployment_of(session).checks(fix=fix, has_store=store.status == "ok")
        return [store, *await checks]
    except CouncilError as error:
        return [store, failed("engine", error)]


def _store(session: Session) -> Check:
    try:
        with session.store.transaction("doctor"):
            what = f"The store {session.store.id} is open, and up to date."
            return Check(area="store", status="ok", what=what)
    except CouncilError as error:
        return failed("store", error)
