"""Opens a chat, or finds one again."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from council.clients.api.chat import Chat
from council.clients.api.chat_log import ChatLog
from council.clients.api.chat_tree import Tree
from council.clients.api.requests import check_same, store_new
from council.clients.api.submitting import submission_of
from council.clients.hosting.deployments import deployment_of
from council.clients.orders import NewChat
from council.clients.orders.chat import finding_of, last_word_of
from council.clients.session import Session
from council.projections.family import request_of
from council.projections.review.view import ReviewView
from council.projections.run_list import find_kept_run, find_run
from council.projections.views import open_view
from council.rules.secrets import Policy
from council.schemas.errors import CouncilError
from council.schemas.events import BenchSeated, Event, LossRecorded, RunStarted, stamp
from council.schemas.requests import ChatSpec, Request

_KEPT = ("max_cost", "gateway", "effort")


async def open_chat(session: Session, order: NewChat) -> Chat:
    """It calls no model."""
    if order.about:
        order = await asyncio.to_thread(_about, session, order)
    submission = await submission_of(session, order)
    request, now = submission.request, datetime.now(UTC)
    is_own = request.reads_repository and not order.about
    tree = await asyncio.to_thread(Tree.of, order) if is_own else None
    bench = await deployment_of(session, request).preview(request)
    events: list[Event] = [BenchSeated(**stamp(request.run_id, now, "bench"), routes=bench.routes)]
    events += [
        LossRecorded(**stamp(request.run_id, now, "loss", "chat", 0, at), loss=note)
        for at, note in enumerate(request.notes)
    ]
    await asyncio.to_thread(store_new, session, submission, *events)
    stored = await asyncio.to_thread(_request, session, request.run_id)
    check_same(session, stored or request, request)
    chat = await _attached(session, stored or request, order.secrets)
    if tree and not chat.log.last:
        await chat.note_tree(tree)
    if order.finding and order.about and not chat.log.last:
        view = await asyncio.to_thread(open_view, session.store, order.about)
        await chat.note(finding_of(view, order.finding))
    return chat


async def find_chat(session: Session, name: str, secrets: Policy = "refuse") -> Chat | None:
    """None if that run is no chat."""
    request = await asyncio.to_thread(_request, session, name)
    is_chat = request and isinstance(request.spec, ChatSpec)
    return await _attached(session, request, secrets) if request and is_chat else None


def _request(session: Session, name: str) -> Request | None:
    with session.store.read() as reader:
        return request_of(reader, find_kept_run(reader, name))


async def _attached(session: Session, request: Request, secrets: Policy) -> Chat:
    await (log := ChatLog(session.store, RunStarted.of(request))).refresh()
    return Chat(session, log, secrets)


def _about(session: Session, order: NewChat) -> NewChat:
    """The chair answers, unless another model is named."""
    run_id = session.store.look(find_run, order.about or "")
    view = open_view(session.store, run_id)
    if order.exclude and view.request.snapshot:
        message = f"--exclude cannot narrow the snapshot of run {run_id}."
        raise CouncilError("BAD_ARGS", message, "Drop it, or start a chat with --repo.")
    source = view.source if isinstance(view, ReviewView) else None
    theirs, options = view.request.options, order.options
    kept = {"aliases": theirs.aliases, "alias_settings": theirs.alias_settings}
    kept_too = {name: getattr(options, name) or getattr(theirs, name) for name in _KEPT}
    return replace(
        order,
        about=run_id,
        exclude=[*order.exclude, *(source.exclude if source else ())],
        models=order.models or [last_word_of(session.store, view)[0]],
        options=options.model_copy(update=kept | kept_too),
        repo=False if view.request.snapshot else order.repo,
    )
