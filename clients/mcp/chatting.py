"""The tools with which an agent opens a chat for the user, and gets its fold back."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from council.clients.api.chats import find_chat
from council.clients.api.workspace_address import link_to
from council.clients.mcp.guards import ceiling, input_path
from council.clients.mcp.shaping import BODY_CHARACTERS
from council.clients.mcp.tool import RunName, Texts, Tool, ToolCall
from council.clients.orders import NewChat
from council.inputs.claude_sessions import end_of_session, find_session
from council.inputs.material import Source
from council.projections.chat.turns import no_verdict_yet
from council.schemas.errors import CouncilError
from council.schemas.mcp import ChatFold, ChatOpened
from council.schemas.requests import File, Options, Positive

_POLL_SECONDS = 0.5
_TURNS, _TOKENS = 20, 40_000


class ChatTool(Tool):
    """Open a second window, in which the user talks with another model. It calls none itself. Give
    the user the link or the command, and then call council_fold."""

    NAME = "council_chat"
    EFFECT = "writes"

    model: str | None = None
    """As vendor/model or an alias. Leave it out for the user's own."""
    text: str | None = None
    """What the other model should know: the task, and where it stands."""
    files: Texts = []
    """Absolute paths of files and folders."""
    repo: str | None = None
    """The absolute path of a repository or folder that it may search and read."""
    from_claude: str | None = None
    """A project's absolute path. The chat starts from its latest Claude Code conversation."""
    max_cost: Positive | None = None
    """A ceiling in US dollars. It can only lower the user's own."""
    redact_secrets: bool = False
    """Replace tokens and keys. Otherwise any of them refuses the chat."""

    async def work(self, call: ToolCall) -> ChatOpened:
        session = call.council.session
        sources: list[Source] = [*map(input_path, self.files)]
        sources += [File(name="text", text=self.text)] if self.text else []
        if self.from_claude:
            path = find_session(None, Path(input_path(self.from_claude)), session.settings.env)
            file, said = await asyncio.to_thread(end_of_session, path, _TURNS, _TOKENS)
            sources.append(file)
            call.remarks.notify(said)
        order = NewChat(
            models=[self.model] if self.model else [],
            context=sources,
            repo=input_path(self.repo) if self.repo else False,
            options=Options(max_cost=ceiling(self.max_cost, session.settings.config().max_cost)),
            secrets="redact" if self.redact_secrets else "refuse",
        )
        chat = await call.council.chat(order)
        call.remarks.lose(chat.log.request.notes)
        return ChatOpened(
            run_id=chat.id,
            link=link_to(session, f"/chats/{chat.id}"),
            commands=[f"council chat {chat.id}", f"council ui {chat.id}"],
        )


class FoldTool(Tool):
    """Wait until the user folds a chat, and give that summary. If `fold` is null, call it again,
    or ask the user to say when they are done."""

    NAME = "council_fold"

    run: RunName
    after: int = Field(default=0, ge=0)
    """The `turn` of a fold that you have had, to wait for a later one."""
    seconds: float = Field(default=45, ge=0, le=600)
    """The longest to wait. Many clients give up on a call after 60."""

    async def work(self, call: ToolCall) -> ChatFold:
        if not (chat := await find_chat(call.council.session, self.run)):
            raise CouncilError("BAD_ARGS", f"Run {self.run} is no chat.", "Use council_wait.")

        def latest() -> tuple[int, str, bool] | None:
            folds = ((t.number, t.replies[0]) for t in chat.log.newest_first("fold") if t.is_over)
            return next(((n, r.text, r.cut) for n, r in folds if r.text and n > self.after), None)

        with suppress(TimeoutError):
            async with asyncio.timeout(self.seconds):
                while not latest():
                    await asyncio.sleep(_POLL_SECONDS)
                    await chat.log.refresh()
        if not (found := latest()):
            if any(t.is_over and t.number > self.after for t in chat.log.newest_first("fold")):
                call.remarks.notify("The user's fold gave no text. Ask them to fold again.")
            return ChatFold(run_id=chat.id, turn=None, fold=None)
        number, text, is_cut = found
        if is_cut:
            call.remarks.leave_off("The end of the fold, which reached the model's output cap.")
        if number < chat.log.count:
            call.remarks.notify("The chat has gone on since this fold.")
        for run_id in chat.log.awaited_councils:
            call.remarks.notify(no_verdict_yet(run_id))
        call.remarks.lose(chat.log.degrades)
        shown = call.remarks.quote(text, "fold", BODY_CHARACTERS, "Read fold.md.")
        return ChatFold(run_id=chat.id, turn=number, fold=shown)
