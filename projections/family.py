"""A family of runs: one original, and every retry that descends from it."""

from datetime import datetime
from typing import Any

from sqlalchemy import Select, select

from council.schemas.events import RUN_START, RunStarted, RunTerminal
from council.schemas.requests import Request
from council.store import tables
from council.store.database import also_lock
from council.store.reader import EVENT_ROWS
from council.store.store import Reader, Writer


def original_of(request: Request) -> str:
    return [request.run_id, *request.ancestors][-1]


def request_of(reader: Reader, run_id: str) -> Request | None:
    start = reader.event(run_id, *RUN_START)
    return start.request if isinstance(start, RunStarted) else None


def relatives(reader: Reader, request: Request, *, skip_damaged: bool = False) -> list[Request]:
    """The others that are still in the store: its ancestors, nearest first, then the oldest."""
    uses, original = tables.text_uses.c, original_of(request)
    # A family shares its material, so the index of texts finds it in any release's store.
    sharing = select(uses.run_id).where(
        uses.hash == reader.cipher.name_of(request.material), uses.run_id != request.run_id
    )
    found = _requests(reader, sharing, f'"{original}"', skip_damaged=skip_damaged)
    nearness = {run_id: place for place, run_id in enumerate(request.ancestors)}
    return sorted(
        (other for other in found if original_of(other) == original),
        key=lambda other: (nearness.get(other.run_id, len(nearness)), other.created_at),
    )


def retries_of(reader: Reader, request: Request) -> list[str]:
    """The runs that descend from this one, oldest first."""
    family = relatives(reader, request, skip_damaged=True)
    return [other.run_id for other in family if request.run_id in other.ancestors]


def unfinished_retry(reader: Reader, request: Request) -> str | None:
    """A relative that may yet reuse this run's replies."""
    retries = (other.run_id for other in relatives(reader, request) if other.ancestors)
    return next((run_id for run_id in retries if not reader.events(run_id, RunTerminal)), None)


def unfinished_descendant(reader: Reader, run_id: str) -> str | None:
    """For a run whose own start cannot be read, so that its other relatives are unknown."""
    unended = select(tables.runs.c.run_id).where(tables.runs.c.summary.is_(None))
    found = _requests(reader, unended, f'"{run_id}"', skip_damaged=True)
    return next((other.run_id for other in found if run_id in other.ancestors), None)


def lock_family(writer: Writer, request: Request) -> None:
    """Until the write ends, no relative starts, begins a call or is removed."""
    also_lock(writer.connection, f"family:{original_of(request)}")


def retries_since(reader: Reader, since: datetime) -> dict[str, list[str]]:
    """As `retries_of` gives them, for every run that is no older than `since`."""
    runs = tables.runs.c
    recent = select(runs.run_id).where(runs.created_at >= since.isoformat(timespec="microseconds"))
    retries: dict[str, list[str]] = {}
    found = _requests(reader, recent, '"ancestors":["', skip_damaged=True)
    for retry in sorted(found, key=lambda r: r.created_at):
        for ancestor in retry.ancestors:
            retries.setdefault(ancestor, []).append(retry.run_id)
    return retries


def _requests(
    reader: Reader, run_ids: Select[Any], holding: str, *, skip_damaged: bool
) -> list[Request]:
    events = tables.events.c
    query = EVENT_ROWS.where(events.run_id.in_(run_ids), events.id == reader.event_name(*RUN_START))
    starts = reader.holding(query, holding, skip_damaged=skip_damaged)
    return [start.request for start in starts if isinstance(start, RunStarted)]
