"""The one place that asks whether runs are held on the embedded engine or on a service."""

from council.clients.hosting.deployment import Deployment
from council.clients.hosting.embedded import Embedded
from council.clients.hosting.service import Service
from council.clients.session import Session
from council.schemas.requests import Request


def deployment_of(session: Session, request: Request | None = None) -> Deployment:
    """The one that holds this run; with no run, the one that a new run would use."""
    if request:
        return Service(session, request.namespace) if request.queue else Embedded(session)
    return Service(session) if session.settings.temporal_address else Embedded(session)


def deployment_for(session: Session, *, scripted: bool) -> Deployment:
    """A scripted run stays on the embedded engine, beside the server that answers it."""
    return Embedded(session) if scripted else deployment_of(session)
