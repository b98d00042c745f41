"""The list of runs: a read model that is kept in the same transaction as the events."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sqlalchemy import func, null, or_, select, update

from council.projections.family import retries_since
from council.projections.held_up import why_held_up
from council.projections.run_search import finder, holds_in_tag, search_text
from council.projections.state import RunState, fold
from council.rules.money.spend import total
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.requests import Request
from council.schemas.runs import RunStatus, RunSummary
from council.schemas.usage import Usage
from council.store import tables
from council.store.database import StoreUnavailable
from council.store.statements import Statement
from council.store.store import MissingText, Reader, Store, Writer

LAST = "last"
_runs = tables.runs.c
_HAS_ROW = Statement("SELECT run_id FROM runs WHERE run_id = :run_id")
_PUT_ROW = Statement(
    "INSERT INTO runs (run_id, created_at, status, tag, title, summary) "
    "VALUES (:run_id, :created_at, :status, :tag, :title, :summary) ON CONFLICT (run_id) DO UPDATE "
    "SET created_at = :created_at, status = :status, tag = :tag, title = :title, summary = :summary"
)


def refresh_row(writer: Writer, state: RunState) -> None:
    summary = _summary(writer, state, state.status)
    seal = partial(writer.cipher.seal_text, place=tables.runs.name)
    _PUT_ROW.run(
        writer.connection,
        run_id=writer.run_id,
        created_at=summary.created_at.isoformat(timespec="microseconds"),
        status=summary.status,
        tag=summary.tag and writer.cipher.name_of(summary.tag),
        title=seal(search_text(writer, state.request, summary.verdict)),
        summary=seal(summary.model_dump_json()) if state.end else None,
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
    is_found = finder(store, search or "")
    query = select(_runs.run_id, _runs.summary, _runs.title if is_found else null())
    query = query.order_by(_runs.created_at.desc()).limit(None if status or is_found else limit)
    if tag:
        query = query.where(_runs.tag == store.cipher.name_of(one_line(tag)))
    if status:
        stored = [status, "complete"] if status == "degraded" else [status]  # it may lack texts
        query = query.where(or_(_runs.summary.is_(None), _runs.status.in_(stored)))
    runs: list[RunSummary] = []
    with store.read() as reader:
        if tag_part:
            query = query.where(holds_in_tag(reader, tag_part))
        rows = reader.connection.execute(query)
        listed = [row[:2] for row in rows if not is_found or is_found(str(row[2]))]
        for run_id, kept in listed:
            if limit and len(runs) >= limit:
                break
            lacks_texts = reader.lacks_texts(run_id)
            run = None if lacks_texts else _kept(reader, kept)
            run = run or _folded(reader, run_id, is_paused, lacks_texts=lacks_texts)
            if run and status in (None, run.status):
                runs.append(run)
        retries = retries_since(reader, runs[-1].created_at) if runs else {}
    return [run.model_copy(update={"retried_by": retries.get(run.run_id, [])}) for run in runs]


def _kept(reader: Reader, summary: str | None) -> RunSummary | None:
    with suppress(ValueError):  # the events stand behind a damaged one
        if summary:
            return RunSummary.model_validate_json(
                reader.cipher.open_text(summary, tables.runs.name)
            )
    return None


def _folded(
    reader: Reader, run_id: str, is_paused: Callable[[Request], bool], *, lacks_texts: bool
) -> RunSummary | None:
    try:
        if not (events := reader.events(run_id)):
            return None
        state = fold(events, lacks_texts=lacks_texts)
    except StoreUnavailable:
        raise
    except CouncilError as error:
        return _unreadable(reader, run_id, error)
    if not state.is_at_rest and is_paused(state.request):
        return _summary(reader, state.as_paused(), "paused")
    stuck = {"stuck": why_held_up(reader, state)}
    return _summary(reader, state, state.status).model_copy(update=stuck)


def _unreadable(reader: Reader, run_id: str, error: CouncilError) -> RunSummary:
    """All that its row tells, so that one damaged run does not hide the others."""
    row = select(_runs.created_at, _runs.status).where(_runs.run_id == run_id)
    created_at, status = reader.connection.execute(row).one()
    return RunSummary(
        run_id=run_id,
        protocol="",
        title="",
        status="degraded" if status == "complete" else status,
        verdict=None,
        exit_code=None,
        losses=1,
        created_at=created_at,
        usage=total([Usage()]),  # unknown, and not nothing
        scripted=False,
        tag=None,
        stuck=error.problem,
    )


def find_run(reader: Reader, name: str) -> str:
    """The run that an id, a unique prefix or `last` names."""
    if name != LAST and _HAS_ROW.value(reader.connection, run_id=one_line(name)) == name:
        return name
    query = select(_runs.run_id)
    if name == LAST:
        query = query.where(_runs.status != "refused").order_by(_runs.created_at.desc()).limit(1)
    else:
        query = query.where(_runs.run_id.startswith(one_line(name), autoescape=True))
        query = query.order_by(func.length(_runs.run_id), _runs.run_id).limit(6)
    found: list[str] = list(reader.connection.scalars(query)) if name.strip() else []
    if len(found) > 1:
        raise CouncilError(
            "BAD_ARGS",
            f"More than one run starts with '{one_line(name, 60)}': {', '.join(found)}.",
            "Give more of the id.",
        )
    if not found and name == LAST and reader.connection.scalar(select(_runs.run_id).limit(1)):
        message = "Every run so far was refused, and `last` passes over those."
        raise CouncilError("NOT_FOUND", message, "Name one; `council list` shows them.")
    if not found and name == LAST:
        raise CouncilError("NOT_FOUND", "There are no runs yet.", "Try `council demo`.")
    if not found:
        raise CouncilError(
            "NOT_FOUND",
            f"There is no run '{one_line(name, 60)}'.",
            "`council list` shows the runs.",
        )
    return found[0]


def find_kept_run(reader: Reader, name: str) -> str:
    """As `find_run`, but it says so if the run of that very id was pruned or deleted."""
    reader.refuse_if_removed(name)
    return find_run(reader, name)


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
        awaited=state.awaited,
    )
