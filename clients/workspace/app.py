"""The routes. A page's address also serves its live updates, to a client that asks for them."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from council.clients.api.council import Council
from council.clients.api.workspace_address import Address
from council.clients.workspace import new_council
from council.clients.workspace.actions import TRIAGE, act, decision_changes
from council.clients.workspace.chat_page import ChatPages
from council.clients.workspace.feed import EventStream
from council.clients.workspace.files import download, picture, report_page
from council.clients.workspace.following import Following
from council.clients.workspace.forms import Posted, posted
from council.clients.workspace.guard import AccessGuard
from council.clients.workspace.insights import insights
from council.clients.workspace.rendering import SCRIPTS, Screen, asset, render
from council.clients.workspace.run_list import run_list
from council.clients.workspace.run_page import RunPage
from council.projections.view import REPORT
from council.schemas.errors import CouncilError
from council.schemas.requests import ChatSpec

log = logging.getLogger("council")

_FORM_BYTES = 200_000
_EVENTS = "text/event-stream"
_ASSETS = {
    "workspace.css": "text/css",
    **dict.fromkeys(SCRIPTS, "text/javascript"),
    "icon.svg": "image/svg+xml",
}
_STATUSES = {
    "NOT_FOUND": 404,
    "INTERNAL": 500,
    "ENGINE_UNAVAILABLE": 503,
    "STORE_UNAVAILABLE": 503,
    "STORE_KEY": 503,
}
_SECRET_HINT = "Remove what was found, or tick “Redact secrets”."
_NO_PAGE = CouncilError("NOT_FOUND", "There is no such page.", "Start from the list of runs.")


class Workspace:
    def __init__(self, council: Council, address: Address) -> None:
        self.feed = EventStream()
        self._council = council
        self._address = address
        self._root = address.root
        self._following = Following(council)
        self._folder = Path.cwd().resolve()
        self._chats = ChatPages(council, self._folder)

    def routes(self) -> list[Route]:
        return [
            Route("/", partial(self._show, self._runs)),
            Route("/insights", partial(self._show, self._insights)),
            Route("/new", partial(self._show, self._new)),
            Route("/new/{action}", partial(_on_form, self._convene), methods=["POST"]),
            Route("/chats/{chat}", partial(self._show, self._chat)),
            Route("/chats/{chat}/{action}", partial(_on_form, self._act_in_chat), methods=["POST"]),
            Route("/static/{name}", self._asset),
            Route("/runs/{run}", self._run),
            Route("/runs/{run}/detail/{anchor}", partial(self._on_run, self._detail)),
            Route("/runs/{run}/text/{anchor}", partial(self._on_run, self._text)),
            Route("/runs/{run}/file/{name}", partial(self._on_run, self._file)),
            Route("/runs/{run}/picture/{name}", partial(self._on_run, self._picture)),
            Route("/runs/{run}/report", partial(self._on_run, self._report)),
            Route("/runs/{run}/do/{action}", partial(self._on_run, self._act), methods=["POST"]),
            Route("/runs/{run}/{tab}", self._run),
        ]

    def application(self) -> ASGIApp:
        mounted = Mount(self._root, routes=self.routes())
        app = Starlette(routes=[mounted], exception_handlers={404: self._no_page})
        return AccessGuard(app, self._address)

    async def _runs(self, request: Request) -> Screen:
        return await run_list(self._council, self._root, request.query_params)

    async def _insights(self, request: Request) -> Screen:
        return await insights(self._council, request.query_params)

    async def _new(self, request: Request) -> Screen:
        async with self._today() as council:
            return await new_council.screen(council, self._folder)

    async def _convene(self, request: Request, form: Posted) -> dict[str, str]:
        async with self._today() as council:
            if request.path_params["action"] == "start":
                return {"go": self._root + await new_council.start(council, form, self._folder)}
            return await new_council.estimate(council, form, self._folder)

    def _today(self) -> Council:
        """With the config and the stored keys as they are now."""
        return Council(self._council.session.settings.started_with, notify=lambda _: None)

    async def _chat(self, request: Request) -> Screen:
        page = await self._chats.get(request.path_params["chat"])
        return await page.screen(self._root, is_first=request.headers.get("accept") != _EVENTS)

    async def _act_in_chat(self, request: Request, form: Posted) -> dict[str, str]:
        page = await self._chats.get(request.path_params["chat"])
        try:
            await page.act(request.path_params["action"], form)
        finally:
            self.feed.nudge()
        return {}

    async def _run(self, request: Request) -> Response:
        with suppress(CouncilError):  # `last` must not become another run under an open page
            name = request.path_params["run"]
            run = (await self._following.get(name)).run
            if isinstance(run.request.spec, ChatSpec) and "tab" not in request.path_params:
                return RedirectResponse(f"{self._root}/chats/{run.id}", 303)
            if name != (run_id := run.id):
                path = request.url.path.replace(f"/runs/{name}", f"/runs/{run_id}", 1)
                return RedirectResponse(request.url.replace(path=path), 303)
        return await self._show(self._tab, request)

    async def _tab(self, request: Request) -> Screen:
        return await asyncio.to_thread((await self._page(request)).screen)

    async def _no_page(self, request: Request, _: Exception) -> Response:
        return self._whole(_problem(_NO_PAGE))

    async def _asset(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in _ASSETS:
            return self._whole(_problem(_NO_PAGE))
        return Response(asset(name), media_type=_ASSETS[name])

    async def _detail(self, request: Request, page: RunPage) -> Response:
        return HTMLResponse(await asyncio.to_thread(page.detail, request.path_params["anchor"]))

    async def _text(self, request: Request, page: RunPage) -> Response:
        return PlainTextResponse(await asyncio.to_thread(page.text, request.path_params["anchor"]))

    async def _file(self, request: Request, page: RunPage) -> Response:
        content = await page.file(name := request.path_params["name"])
        saves = "save" in request.query_params
        return download(name, content) if saves else PlainTextResponse(content)

    async def _picture(self, request: Request, page: RunPage) -> Response:
        return await asyncio.to_thread(picture, page.view, request.path_params["name"])

    async def _report(self, request: Request, page: RunPage) -> Response:
        return report_page(await page.file(REPORT))

    async def _act(self, request: Request, page: RunPage) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                raise CouncilError("BAD_INPUT", "That is too much text.", "Shorten the note.")
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        action, followed = request.path_params["action"], await self._following.get(page.run_id)
        try:
            async with followed.acting:  # a second press finds what the first has done
                changes = len(decision_changes(page := await self._page(request)))
                run_id = await act(self._council, page, action, form)
        finally:
            followed.forget_status()
            self.feed.nudge()
        if action in TRIAGE:
            decisions = await asyncio.to_thread((await self._page(request)).decisions)
            return JSONResponse({"decisions": str(decisions), "changes": changes})
        return JSONResponse({} if run_id == page.run_id else {"go": page.url(run_id=run_id)})

    async def _on_run(
        self, handle: Callable[[Request, RunPage], Awaitable[Response]], request: Request
    ) -> Response:
        """A refusal is plain text, and as blind as the page that asked."""
        page = None
        try:
            return await handle(request, page := await self._page(request))
        except Exception as raised:
            error = _explained(raised)
            told = page.names.shown(str(error)) if page else str(error)
            return PlainTextResponse(told, _status(error))

    async def _page(self, request: Request) -> RunPage:
        look = await (await self._following.get(request.path_params["run"])).look()
        tab = request.path_params.get("tab", "overview")
        return await asyncio.to_thread(RunPage, self._root, look, request.query_params, tab)

    async def _show(
        self, draw: Callable[[Request], Awaitable[Screen]], request: Request
    ) -> Response:
        async def drawn() -> Screen:
            try:
                return await draw(request)
            except Exception as raised:
                return _problem(_explained(raised))

        if request.headers.get("accept") == _EVENTS:
            return StreamingResponse(self.feed.stream(drawn), media_type=_EVENTS)
        return self._whole(await drawn())

    def _whole(self, screen: Screen) -> Response:
        page = render(screen.template, root=self._root, screen=screen, **screen.context)
        return HTMLResponse(page, screen.status)


async def _on_form(
    handle: Callable[[Request, Posted], Awaitable[dict[str, str]]], request: Request
) -> Response:
    try:
        return JSONResponse(await handle(request, await posted(request)))
    except Exception as raised:
        error = _explained(raised)
        hint = _SECRET_HINT if error.code == "SECRET_FOUND" else error.hint
        return PlainTextResponse(f"{error.message} {hint}", _status(error))


def _explained(raised: Exception) -> CouncilError:
    """A bug's own words may name a model, so only the terminal gets them."""
    if isinstance(raised, CouncilError):
        return raised
    log.error("A bug in the workspace:\n%s", "".join(traceback.format_exception(raised)))
    hint = "The terminal that runs `council ui` has the cause. Please report it."
    return CouncilError("INTERNAL", "A bug in durable-council stopped this.", hint)


def _problem(error: CouncilError) -> Screen:
    """It has no regions, so an open page keeps what it shows while the trouble lasts."""
    return Screen("error.html", "Cannot show this", {}, {"problem": error}, status=_status(error))


def _status(error: CouncilError) -> int:
    return _STATUSES.get(error.code, 400)
