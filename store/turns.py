"""A provider's limits, held across every process that shares the store."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, func, insert, select

from council.schemas.config import ProviderLimits
from council.store.database import also_lock, clock
from council.store.tables import leases, paces, tickets

LEASE_SECONDS = 10
"""How long a lease must go unrenewed before its worker is taken for dead."""
_TICKET_SECONDS = 2
_ASK_AGAIN_SECONDS = 0.25


@dataclass(frozen=True)
class Ticket:
    provider: str
    limits: ProviderLimits
    since: float
    """When the ask was first scheduled. The oldest goes first, whichever worker holds it."""


def take_turn(connection: Connection, owner: str, ticket: Ticket) -> float:
    """Seconds to wait before asking again, or 0: then take a lease in the same transaction."""
    provider, limits = ticket.provider, ticket.limits
    also_lock(connection, f"provider:{provider}")
    # One query, since the whole fleet waits for this lock. Times are compared by distance, so that
    # a clock that is set back does not stop all calls.
    time = clock(connection)
    waiting = select(func.count()).where(tickets.c.provider == provider)
    void = (tickets.c.owner == owner) | (func.abs(tickets.c.renewed_at - time) > _TICKET_SECONDS)
    alive = func.abs(leases.c.renewed_at - time) < LEASE_SECONDS
    facts = select(
        waiting.where(void).scalar_subquery(),
        waiting.where(~void, tickets.c.since < ticket.since).scalar_subquery(),
        select(func.count()).where(leases.c.provider == provider, alive).scalar_subquery(),
        select(func.abs(time - paces.c.called_at))
        .where(paces.c.provider == provider)
        .scalar_subquery(),
    )
    voided, ahead, in_flight, idle = connection.execute(facts).one()
    wait = 0.0
    if limits.requests_per_minute:
        gap = 60 / limits.requests_per_minute
        rest = 0 if idle is None else max(0, gap - idle)
        wait = min(rest or (gap if ahead else 0), _ASK_AGAIN_SECONDS)
    if limits.concurrency and in_flight + ahead >= limits.concurrency:
        wait = _ASK_AGAIN_SECONDS
    if voided:
        connection.execute(delete(tickets).where(tickets.c.provider == provider, void))
    if wait:
        row = {"provider": provider, "owner": owner, "since": ticket.since}
        connection.execute(insert(tickets).values(renewed_at=time), row)
    elif limits.requests_per_minute:
        connection.execute(delete(paces).where(paces.c.provider == provider))
        connection.execute(insert(paces).values(provider=provider, called_at=time))
    return wait
