"""Prunes and deletes runs: from the store first, and then from Temporal."""

import asyncio
from contextlib import suppress
from datetime import datetime

from council.clients.hosting.deployments import deployment_of
from council.clients.session import Session
from council.projections import pruning
from council.schemas.errors import CouncilError
from council.schemas.fleet import HistoryFate, Removed, RemovedRun, SparedRun
from council.schemas.requests import Request
from council.store.store import Removal


async def prune(session: Session, cutoff: datetime, *, dry_run: bool = False) -> Removed:
    """Removes the runs that ended before `cutoff`, and keeps what was learnt from them."""
    old = await asyncio.to_thread(pruning.ended_before, session.store, cutoff)
    needed = await asyncio.to_thread(pruning.needed, session.store)
    spared = [SparedRun(run_id=r, why=needed[r].why) for r in old if r in needed]
    return await _remove(session, [r for r in old if r not in needed], "pruned", spared, dry_run)


async def delete(session: Session, run: str) -> Removed:
    run_id = await asyncio.to_thread(pruning.find_any, session.store, run)
    return await _remove(session, [run_id], "deleted", [], dry_run=False)


async def _remove(
    session: Session, run_ids: list[str], how: Removal, spared: list[SparedRun], dry_run: bool
) -> Removed:
    texts, size = await asyncio.to_thread(pruning.texts_freed_by, session.store, run_ids)
    runs, failures = [], dict[str | None, str]()
    for run_id in run_ids:
        fate: HistoryFate = "stays"
        if not dry_run:
            try:
                request = await asyncio.to_thread(pruning.remove, session.store, run_id, how)
            except pruning.StillNeeded as needed:  # by a retry that may have started just now
                if how == "deleted":
                    raise
                spared.append(SparedRun(run_id=run_id, why=needed.why))
                continue
            fate = "absent"
            if request is not None or await asyncio.to_thread(_was_a_run, session, run_id):
                fate = await _delete_history(session, run_id, request, failures)
                with suppress(OSError):
                    session.host_file(run_id, ".log").unlink()
        runs.append(RemovedRun(run_id=run_id, history=fate))
    if stayed := sorted({*run_ids} - {run.run_id for run in runs}):
        kept_texts, kept_size = await asyncio.to_thread(
            pruning.texts_freed_by, session.store, stayed
        )
        texts, size = max(0, texts - kept_texts), max(0, size - kept_size)
    notes = list(failures.values())
    return Removed(
        dry_run=dry_run, runs=runs, spared=spared, texts=texts, text_bytes=size, notes=notes
    )


def _was_a_run(session: Session, run_id: str) -> bool:
    """And not a tally from a file, which has no history and leaves no mark."""
    with session.store.read() as reader:
        return bool(reader.removal(run_id))


async def _delete_history(
    session: Session, run_id: str, request: Request | None, failures: dict[str | None, str]
) -> HistoryFate:
    """Gives up on a namespace, or on the embedded engine, after one failure."""
    from council.clients.hosting.history import delete_workflow

    deployment = deployment_of(session, request)
    where = (request.namespace or "") if request and request.queue else None
    if where not in failures:
        try:
            return await delete_workflow(await deployment.client_with_history(), run_id)
        except CouncilError as error:
            note = f"Temporal's history stays until its retention ends. {error.message}"
            failures[where] = note
    return "stays"
