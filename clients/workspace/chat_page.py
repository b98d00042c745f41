"""The page of a chat, and its buttons."""

import asyncio
import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from council.activities.forgetting import keep_newest
from council.clients.api.chat import Chat
from council.clients.api.chats import find_chat
from council.clients.api.council import Council
from council.clients.workspace.choices import Choice, choices
from council.clients.workspace.forms import Posted
from council.clients.workspace.rendering import Screen, render
from council.projections.chat.turns import no_verdict_yet, other_losses, troubles
from council.rules.text.printable import one_line
from council.schemas.chat import ChatTurn
from council.schemas.errors import CouncilError

_COMMAND = re.compile(r"/(model|add|refresh|all|council|fold|fresh|help)(\s|$)")
_KEPT_CHATS = 8
_BUSY_TICK_SECONDS = 0.15
_RECENT_TURNS = 20


@dataclass
class ChatPage:
    chat: Chat
    models: list[Choice]
    folder: Path
    """The workspace's own, outside which it reads nothing."""
    acting: asyncio.Lock = field(default_factory=asyncio.Lock)
    _over: dict[tuple[int, datetime], Markup] = field(default_factory=dict)
    _has_moved: bool = False

    async def screen(self, root: str, *, is_first: bool) -> Screen:
        """Old turns are a region of their own, so that a long chat does not send them anew."""
        chat, log = self.chat, self.chat.log
        await log.refresh()
        count, is_busy = log.count, log.is_busy
        live = self._draw(await chat.look(count)) if is_busy else Markup()
        if is_first:
            self._has_moved = await self._tree_has_moved()
        over = await asyncio.to_thread(self._ended, count - is_busy)
        old = max(len(over) // _RECENT_TURNS - 1, 0) * _RECENT_TURNS
        full = None if is_busy else await asyncio.to_thread(chat.fullness)
        context = {
            "chat": chat,
            "url": f"{root}/chats/{chat.id}",
            "models": self.models,
            "is_busy": is_busy,
            "full": full,
            "advice": full and (chat.advice() or "").removesuffix(": /fresh."),
            "has_moved": self._has_moved,
            "opening_losses": other_losses(log.losses(0)),
            "unheard": list(map(no_verdict_yet, log.awaited_councils)),
            "stuck": is_busy and await chat.why_stuck(),
        }
        regions = {
            "old": Markup().join(over[:old]),
            "recent": Markup().join(over[old:]),
            "live": live,
            "standing": render("chat_standing.html", **context),
        }
        name = f"{'… ' * is_busy}{one_line(chat.title, 60)}"
        return Screen(
            "chat.html", name, regions, context, tick=_BUSY_TICK_SECONDS if is_busy else None
        )

    async def act(self, action: str, form: Posted) -> None:
        chat = self.chat
        if action == "stop":
            return await chat.stop()
        async with self.acting:
            await chat.log.refresh()
            chat.secrets = "redact" if form.text("redact") else "refuse"
            match action:
                case "resume":
                    chat.resume()
                case "refresh" if not self._has_tree_here():
                    message = "This chat's folder is not within the workspace's."
                    raise CouncilError(
                        "BAD_ARGS", message, f"Use /refresh in `council chat {chat.id}`."
                    )
                case "refresh":
                    await chat.refresh()
                case "fresh":
                    await chat.start_afresh()
                case "send" | "fold":
                    await self._say(action, form)
                case _:
                    raise CouncilError("NOT_FOUND", "There is no such action.", "Reload the page.")
            self._has_moved = await self._tree_has_moved()
        return None

    async def _say(self, action: str, form: Posted) -> None:
        chat, models = self.chat, form.models("model")
        if action == "send" and _COMMAND.match(form.text("message")):
            hint = "Use the model's field and the buttons. Add files in `council chat`."
            raise CouncilError("BAD_ARGS", "This page takes no slash commands.", hint)
        chat.options = form.options(chat.options)
        if len(models) == 1 and models[0] != chat.model:
            await chat.switch(models[0])
        if action == "fold":
            await chat.fold()
        else:
            await chat.send(form.text("message"), models)

    def _has_tree_here(self) -> bool:
        return bool((tree := self.chat.tree()) and Path(tree.folder).is_relative_to(self.folder))

    async def _tree_has_moved(self) -> bool:
        return self._has_tree_here() and await self.chat.tree_has_moved()

    def _ended(self, last: int) -> list[Markup]:
        """By its time too, since a store that has gone back gives a number to another turn."""
        turns = [(sent.number, sent.ts) for sent in self.chat.log.messages if sent.number <= last]
        for turn in (turn for turn in turns if turn not in self._over):
            self._over[turn] = self._draw(self.chat.log.turn(turn[0]))
        return [self._over[turn] for turn in turns]

    def _draw(self, turn: ChatTurn) -> Markup:
        said = [*troubles(turn), *other_losses(self.chat.log.losses(turn.number))]
        return render("chat_turn.html", turn=turn, troubles=said)


class ChatPages:
    def __init__(self, council: Council, folder: Path) -> None:
        self._council, self._folder = council, folder
        self._pages: dict[str, ChatPage] = {}

    async def get(self, name: str) -> ChatPage:
        if name not in self._pages:
            if not (chat := await find_chat(self._council.session, name)) or chat.id != name:
                raise CouncilError("NOT_FOUND", "There is no such chat.", "See the list of runs.")
            models, _ = await choices(self._council)
            self._pages.setdefault(name, ChatPage(chat, models, self._folder))
        self._pages[name] = page = self._pages.pop(name)  # the newest comes last
        keep_newest(self._pages, _KEPT_CHATS)
        return page
