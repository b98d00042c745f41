"""A handle on one chat."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from council.activities.waiting import cancel_all
from council.clients.api.chat_log import ChatLog
from council.clients.api.chat_messages import check_ceiling_is_free, check_room, store_message
from council.clients.api.chat_tree import Tree
from council.clients.api.repository import equip
from council.clients.api.requests import with_alias_settings
from council.clients.hosting import control
from council.clients.hosting.deployments import deployment_of
from council.clients.hosting.driver import drive
from council.clients.hosting.hosts import Background
from council.clients.models.bench import files_among, plain_name, with_files
from council.clients.orders import NewChat
from council.clients.orders.base import Intake, Sources
from council.clients.session import Session
from council.inputs.material import title_of
from council.rules.chat.turns import turn_request
from council.rules.models.seats import seat_models
from council.rules.money.sizes import likely_tokens
from council.rules.pictures import pictures_in, pictures_sent
from council.rules.prompts import neutralise, render
from council.rules.secrets import Policy, redact
from council.schemas.chat import ChatTurn, Narrowing
from council.schemas.errors import CouncilError
from council.schemas.events import MessageSent, TurnKind, stamp
from council.schemas.losses import Loss
from council.schemas.requests import ChatSpec, File, Material, Options, Thread
from council.store.database import StoreUnavailable

_NEARLY_FULL = 0.75
_WORTH_A_FOLD = 0.1
_POLL_SECONDS = 0.08
_WATCH_SECONDS = 2
_QUIET_SECONDS = 5
_CLOSING_SECONDS = 3
_STOP_SECONDS = 10


class Chat:
    """Get one from `Council.chat`. One turn is under way at a time."""

    def __init__(self, session: Session, log: ChatLog, secrets: Policy = "refuse") -> None:
        self.id = log.request.run_id
        self.log = log
        self.secrets = secrets
        self._session = session
        self._deployment = deployment_of(session, log.request)
        self._options: Options | None = None
        self._watched_at, self._asked_at = 0.0, time.monotonic()
        self._stuck: str | None = None

    @property
    def model(self) -> str:
        return self.log.last.model if self.log.last else self.log.request.seats[0].alias

    @property
    def title(self) -> str:
        return self._session.store.text(self.log.request.title)

    @property
    def options(self) -> Options:
        """Set them to change the limits from the next turn on. The ceiling is for all turns."""
        return self._options or self.log.options

    @options.setter
    def options(self, options: Options) -> None:
        self._options = options

    @property
    def is_paused(self) -> bool:
        """A turn is open, and its host has gone. `resume` finishes it."""
        is_driven = self._session.is_driving(self.id)
        return self.log.is_busy and not is_driven and self._deployment.is_paused(self.log.request)

    async def ask(self, text: str, models: Sequence[str] = ()) -> ChatTurn:
        """Sends a message, and waits for its replies."""
        return await self.reply(await self.send(text, models))

    async def send(self, text: str, models: Sequence[str] = (), *, detach: bool = False) -> int:
        """Starts a turn, and returns its number. `models` answer it in place of the chat's own.
        With `detach`, the turn outlives this process."""
        await self._settle()
        words = (intake := Intake(self.secrets)).words(text, "the message")
        asked = [*models] or [self.model]
        return await self._send("ask", words, neutralise(words), asked, intake, detach)

    async def fold(self) -> int:
        """Starts a turn that sums the chat up, and stays out of it."""
        await self._settle()
        if not any(self.log.newest_first("ask")):
            raise CouncilError("BAD_ARGS", "Nothing has been said yet.", "Send a message first.")
        return await self._send("fold", "Fold", render("chat/fold"), [self.model])

    async def start_afresh(self) -> None:
        """Goes on from the last turn's fold, in place of all that was said."""
        await self._settle()
        if not (fold := self.log.whole_fold):
            hint = (
                "Fold the chat first. If that is cut off, raise --max-output-tokens or use /model."
            )
            raise CouncilError("BAD_ARGS", "The last turn is no whole fold.", hint)
        prompt = _added([File(name="summary", text=fold)], "This sums up the conversation so far.")
        said = "The chat goes on from that fold. Models no longer see the turns before it."
        await self._send("fresh", said, prompt, [])

    async def add(self, sources: Sources, *, pictures: bool = False, said: str = "") -> None:
        """Puts files or a git change into the conversation, and calls no model. People are shown
        `said`, or else their names."""
        await self._settle()
        intake = Intake(
            self.secrets, **dict(self.log.narrowing), pictures="all" if pictures else "named"
        )
        files = await asyncio.to_thread(intake.files, sources)
        prompt = _added(files)
        intake.notes += [pictures_sent(len(shown))] if (shown := pictures_in(prompt)) else []
        said = redact(said) or f"Added {title_of(Material(files=files))}."
        await self._send("note", said, prompt, [], intake)

    async def note(self, said: str, *, council: str | None = None) -> None:
        """For people alone. It also stores options that were set. `council` is a run's id, whose
        cost then counts as the chat's."""
        await self._settle()
        awaited = [*self.log.awaited_councils, *filter(None, [council])]
        await self._send("note", redact(said), "", [], council=council, awaited=awaited)

    async def hear(
        self, council: str, said: str, lost: Sequence[Loss] = (), *, as_file: str | None = None
    ) -> None:
        """Tells once how one of its councils ended. Models see it only if it is `as_file`."""
        await self._settle()
        if council not in (awaited := self.log.awaited_councils):
            return
        intake = Intake("redact")  # nobody can edit a verdict, so none is refused
        intake.notes += lost
        prompt = _added(intake.files(File(name=as_file, text=said))) if as_file else ""
        others, seen = [other for other in awaited if other != council], self.log.count
        try:
            await self._send("note", redact(said), prompt, [], intake, awaited=others)
        except CouncilError:
            await self.log.refresh()
            if self.log.count == seen:
                raise
            await self.hear(council, said, lost, as_file=as_file)  # another window was quicker

    async def narrow(self, more: Narrowing) -> None:
        """For all that is read from here on, the snapshot included."""
        await self._settle()
        had, intake = self.log.narrowing, Intake(self.secrets)
        if more.exclude and self.log.request.snapshot and not self.tree():
            message = "--exclude cannot narrow a council's snapshot."
            raise CouncilError("BAD_ARGS", message, "Drop it, or start a chat with --repo.")
        exclude = list(dict.fromkeys([*had.exclude, *more.exclude]))
        now = Narrowing(
            exclude=exclude,
            include=more.include or had.include,
            encoding=more.encoding or had.encoding,
        )
        if now != had:
            said = "Files are read by the new flags from here on."
            await self._send("note", said, "", [], intake, narrowing=intake.attach(now))
        if now.exclude != had.exclude and self.tree():
            await self.refresh()

    async def switch(self, model: str) -> None:
        await self._settle()
        await self._send("note", f"{model} answers from here on.", "", [], model=model)

    async def refresh(self) -> None:
        """Takes a new snapshot of the folder that it reads."""
        await self._settle()
        if not (tree := await asyncio.to_thread(self.tree)):
            hint = "Start a chat with --repo, or /add the files."
            raise CouncilError("BAD_ARGS", "This chat has no folder of its own to read.", hint)
        order = NewChat(models=[self.model], repo=tree.folder, **dict(self.log.narrowing))
        now, config = await asyncio.to_thread(Tree.of, order), self._session.settings.config()
        draft = order.draft(None, config)
        given = await asyncio.to_thread(
            equip, self._session, config, order, draft, [draft.material]
        )
        draft.intake.texts |= given.texts
        draft.intake.notes += given.notes
        prompt = (
            "[The repository was read anew. What tools returned before may be out of date.]\n\n"
        )
        changes: dict[str, Any] = {"tools": given.tools, "tree": draft.intake.attach(now)}
        await self._send("note", "Took a new snapshot.", prompt, [], draft.intake, **changes)

    async def note_tree(self, tree: Tree) -> None:
        intake = Intake(self.secrets)
        said = intake.words(
            f"Models can read {tree.folder}, as it stands now.", "the folder's name"
        )
        await self._send("note", said, "", [], intake, tree=intake.attach(tree))

    async def tree_has_moved(self) -> bool:
        return await asyncio.to_thread(lambda: bool((tree := self.tree()) and tree.has_moved))

    def fullness(self) -> float | None:
        """The share of its model's context that is used, where that is known."""
        route = self.log.routes.get(self.model)
        if not (route and route.context):
            return None
        return self.log.tokens(self.log.thread()[0]) / route.context

    def advice(self) -> str | None:
        """Near the end of the context."""
        if (full := self.fullness() or 0) < _NEARLY_FULL:
            return None
        context = self.log.routes[self.model].context or 1
        if likely_tokens(self.log.request.opening_bytes) / context > full - _WORTH_A_FOLD:
            return "The opening material nearly fills the context. Use a model with a larger one."
        return "The context is nearly full. Fold, and go on from that: /fresh."

    async def reply(self, number: int) -> ChatTurn:
        async for turn in self.follow(number):
            last = turn
        return last

    async def follow(self, number: int) -> AsyncIterator[ChatTurn]:
        """The turn again and again, with its replies so far, until it is over."""
        task = self._session.drives.get(self.id)
        while True:
            is_done = task and task.done()
            with suppress(StoreUnavailable):  # the turn waits for its store too
                yield (turn := await self.look(number))
                if turn.is_over:
                    break
            if task and is_done and not task.cancelled():
                task.result()
            if task and not task.done():
                await asyncio.wait([task], timeout=_POLL_SECONDS)
            else:
                await asyncio.sleep(_POLL_SECONDS)
        if task:
            await asyncio.wait([task], timeout=_CLOSING_SECONDS)

    async def look(self, number: int) -> ChatTurn:
        """As it stands, with the text so far of each reply that is under way."""
        await self.log.refresh()
        turn = await asyncio.to_thread(self.log.turn, number)
        legs = () if turn.is_over else self.log.state(number).legs.values()
        flying = {at: leg.attempts[-1].id for at, leg in enumerate(legs) if leg.attempts}
        here = self._session.calls[self.id].progress
        texts = {name: each.shown() for name in flying.values() if (each := here.get(name))}
        if elsewhere := [name for name in flying.values() if name not in texts]:
            texts |= await asyncio.to_thread(self._watch, elsewhere)
        replies = [
            reply.model_copy(update={"text": reply.text or texts.get(flying.get(at, "")) or None})
            for at, reply in enumerate(turn.replies)
        ]
        return turn.model_copy(update={"replies": replies})

    async def why_stuck(self) -> str | None:
        """Why the open turn makes no progress. Temporal is asked only now and then."""
        if time.monotonic() - self._asked_at > _QUIET_SECONDS:
            self._asked_at = time.monotonic()
            problem = await control.diagnose(self._session, self.log.request)
            self._stuck = f"{problem.message} {problem.hint}" if problem else None
        return self._stuck

    def resume(self) -> None:
        """Sees an open turn through. Its finished calls are not made again."""
        if self.log.is_busy and not self._session.is_driving(self.id):
            self._session.drives[self.id] = asyncio.create_task(
                drive(self._session, self.log.request)
            )

    async def stop(self) -> None:
        """Ends the open turn. The chat goes on."""
        if await control.request_abort(self._session, self.log.request):
            await self.log.refresh()
            self.resume()
            try:
                await asyncio.wait_for(self.reply(self.log.count), _STOP_SECONDS)
            except (TimeoutError, CouncilError):  # its model's file may be gone
                await control.force_abort(self._session, self.log.request)

    def _watch(self, attempts: list[str]) -> dict[str, str]:
        store = self._session.store
        with store.read() as reader:
            leases = {
                name: each for name, each in reader.leases(self.id).items() if name in attempts
            }
        if leases and time.monotonic() - self._watched_at > _WATCH_SECONDS:
            self._watched_at = time.monotonic()
            for name in leases:
                store.watch(self.id, name)
        return {name: lease.text for name, lease in leases.items()}

    def tree(self) -> Tree | None:
        """The folder that it reads."""
        name = self.log.last.tree if self.log.last else None
        return Tree.model_validate_json(self._session.store.text(name)) if name else None

    async def _settle(self) -> None:
        await self.log.refresh()
        if self.log.is_busy:
            raise CouncilError("BAD_ARGS", "A reply is under way.", "Wait for it, or stop it.")
        if task := self._session.drives.pop(self.id, None):
            await asyncio.wait([task], timeout=_CLOSING_SECONDS)
            await cancel_all([task])

    async def _send(
        self,
        kind: TurnKind,
        said: str,
        prompt: str,
        models: list[str],
        intake: Intake | None = None,
        detach: bool = False,
        **changes: Any,
    ) -> int:
        log, intake, config = self.log, intake or Intake("refuse"), self._session.settings.config()
        after = log.count
        thread, texts = (Thread(), {}) if kind == "fresh" else await asyncio.to_thread(log.thread)
        intake.texts |= texts
        named, number = models or [changes.pop("model", self.model)], await self._next_number()
        options = self.options.model_copy(update={"aliases": config.targets | self.options.aliases})
        files = files_among(named, options)
        asked = [plain_name(name) if name in files else name for name in named]
        seat_models(asked)  # which refuses a name that is none
        if files := [name for name in files if name != self.model]:
            given = Options.model_validate(options.model_dump(exclude_defaults=True))
            options = with_files(self._session, given, files)
        fields = {
            **stamp(self.id, datetime.now(UTC), "chat", number),
            "number": number,
            "kind": kind,
            "said": intake.attach(said),
            "prompt": intake.attach(prompt),
            "thread": thread.model_copy(update={"spent": log.committed}),
            "models": asked if models else [],
            "model": self.model if models else asked[0],
            "options": with_alias_settings(options, config, asked),
            "tools": (log.last or log.request).tools,
            "tree": log.last and log.last.tree,
            "narrowing": (log.last or log.request.settings(ChatSpec)).narrowing,
            "awaited": self.log.awaited_councils,
            "council_charges": log.unrecorded_councils,
            "earlier_routes": log.own_routes,
        }
        sent = MessageSent.model_validate(fields | changes)
        await self._check(sent, asked, prompt)
        routes = log.own_routes | {model: log.routes[model] for model in asked}
        sent = sent.model_copy(update={"earlier_routes": routes})
        has_snapshot = "tools" in changes
        await asyncio.to_thread(store_message, self._session, sent, after, intake, has_snapshot)
        self._options, self._stuck, self._asked_at = None, None, time.monotonic()
        await log.refresh()
        if detach:
            Background(self._session, self.id)
        else:
            self.resume()
        return number

    async def _next_number(self) -> int:
        """A fleet's store may have lost, in a failover, a turn that is still under way."""
        number = self.log.next_number
        if not self.log.request.queue:
            return number
        return max(number, await control.running_turn(self._session, self.log.request) + 1)

    async def _check(self, sent: MessageSent, models: list[str], prompt: str) -> None:
        """Refuses, before it is stored, what the turn's models could not be sent."""
        log = self.log
        check_ceiling_is_free(log, sent)
        if unknown := [model for model in models if model not in log.routes]:
            free = sent.options.model_copy(update={"max_cost": None})
            probe = sent.model_copy(update={"models": unknown, "thread": Thread(), "options": free})
            log.routes |= (await self._deployment.preview(turn_request(log.request, probe))).routes
        if prompt or sent.model != self.model:  # a note for people always has room
            check_room(log, sent, models, prompt)


def _added(files: Sequence[File], lead: str = "The person adds this.") -> str:
    return render("chat/added", lead=lead, files=files) + "\n"
