"""The list of runs: a read model that is kept in the same transaction as the events."""

from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import delete, func, insert, or_, select, update

from council.projections.family import retries_since
from council.projections.held_up import why_held_up
from council.projections.run_search import holds_in_tag, holds_words, search_text
from council.projections.state import RunState, fold
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.schemas.runs import RunStatus, RunSummary
from council.store import tables
from council.store.store import MissingText, Reader, Store, Writer

LAST = "last"
_runs = tables.runs.c


def refresh_row(writer: Writer, state: RunState) -> None:
    summary = _summary(writer, state, state.status)
    writer.connection.execute(delete(tables.runs).where(_runs.run_id == writer.run_id))
    writer.connection.execute(
        insert(tables.runs).values(
            run_id=writer.run_id,
            created_at=summary.created_at.isoformat(timespec="microseconds"),
            status=summary.status,
            tag=summary.tag,
            title=search_text(writer, state.request, summary.verdict),
            summary=summary.model_dump_json() if state.end else None,
        )
    )


def reopen_row(writer: Writer) -> None:
    """From its first message on, a chat is folded when it is listed, and never for a turn."""
    row = update(tables.runs).where(_runs.run_id == writer.run_id)
    writer.connection.execute(row.values(summary=None))


def list_runs(
    store: Store,
    limit: int | None,
    is_paused: Callable[[Request], bool],
    search: str | None = None,
    status: RunStatus | None = None,
    tag: str | None = None,
    tag_part: str | None = None,
) -> list[RunSummary]:
    """Newest first. An unfinished run is folded afresh, since its state is still moving."""
    query = select(_runs.run_id, _runs.summary).order_by(_runs.created_at.desc())
    query = query.where(*holds_words(store, search or ""))
    if tag:
        query = query.where(_runs.tag == one_line(tag))
    if status:
        query = query.where(or_(_runs.summary.is_(None), _runs.status == status))
    runs: list[RunSummary] = []
    with store.read() as reader:
        if tag_part:
            query = query.where(holds_in_tag(reader, tag_part))
        for run_id, kept in reader.connection.execute(query.limit(None if status else limit)).all():
            if status and limit and sum(run.status == status for run in runs) >= limit:
                break
            if kept:
                runs.append(RunSummary.model_validate_json(kept))
            elif events := reader.events(run_id):
                state = fold(events)
                if not state.is_at_rest and is_paused(state.request):
                    runs.append(_summary(reader, state.as_paused(), "paused"))
                else:
                    stuck = {"stuck": why_held_up(reader, state)}
                    runs.append(_summary(reader, state, state.status).model_copy(update=stuck))
        runs = [run for run in runs if status in (None, run.status)][:limit]
        retries = retries_since(reader, runs[-1].created_at) if runs else {}
    return [run.model_copy(update={"retried_by": retries.get(run.run_id, [])}) for run in runs]


def find_run(reader: Reader, name: str) -> str:
    """The run that an id, a unique prefix or `last` names."""
    query = select(_runs.run_id)
    if name == LAST:
        query = query.where(_runs.status != "refused").order_by(_runs.created_at.desc()).limit(1)
    else:
        query = query.where(_runs.run_id.startswith(one_line(name), autoescape=True))
        query = query.order_by(func.length(_runs.run_id), _runs.run_id).limit(6)
    found: list[str] = list(reader.connection.scalars(query)) if name.strip() else []
    if name in found:
        return name
    if len(found) > 1:
        raise CouncilError(
            "BAD_ARGS",
            f"More than one run starts with '{one_line(name, 60)}': {', '.join(found)}.",
            "Give more of the id.",
        )
    if not found and name == LAST:
        raise CouncilError("NOT_FOUND", "There are no runs yet.", "Try `council demo`.")
    if not found:
        raise CouncilError(
            "NOT_FOUND",
            f"There is no run '{one_line(name, 60)}'.",
            "`council list` shows the runs.",
        )
    return found[0]


def _summary(reader: Reader, state: RunState, status: RunStatus) -> RunSummary:
    request, end, title = state.request, state.end, ""
    with suppress(MissingText):
        title = reader.text(request.title)
        if first := next((sent for sent in state.messages if sent.kind == "ask"), None):
            title += f": {one_line(reader.text(first.said), 100)}"
    return RunSummary(
        run_id=request.run_id,
        protocol=request.spec.protocol,
        title=title,
        status=status,
        verdict=end.verdict if end else None,
        exit_code=end.exit_code if end else None,
        losses=sum(loss.kind == "degrade" for loss in state.losses),
        created_at=request.created_at,
        usage=state.spend,
        scripted=request.scripted,
        tag=request.tag,
    )
