"""Holds a chat at the command line: its messages, and the commands that start with a slash."""

import asyncio
import re
import shlex
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from os.path import expanduser

from council.clients.api.chat import Chat
from council.clients.api.chat_councils import (
    check_may_go_on,
    convene,
    tell_no_verdict,
    tell_verdict,
    verdict_of,
)
from council.clients.api.council import Council
from council.clients.api.milestones import Milestones
from council.clients.api.run import Run
from council.clients.cli import chat_display, chat_input
from council.clients.cli.flags import ChatFlags, split
from council.clients.cli.output import console, note, say
from council.inputs.material import STDIN, GitChange, Source
from council.projections.chat.turns import other_losses, troubles
from council.rules.losses.leg_losses import INHERITED
from council.rules.money.spend import format_dollars, format_spend
from council.rules.text.printable import one_line, plural
from council.schemas.chat import ChatTurn, Narrowing
from council.schemas.errors import CouncilError, Exit
from council.schemas.losses import Loss

HELP = {
    "/model": ("MODEL", "Another model answers from here on, with all that was said."),
    "/add": ("FILE… | --diff [BASE] | --staged", "Put files or a git change into the chat."),
    "/refresh": ("", "Take a new snapshot of the repository."),
    "/all": ("A,B MESSAGE", "Send one message to several models."),
    "/council": ("[A,B,C]", "Have a council review the last answer."),
    "/fold": ("", "Write a short summary to paste back."),
    "/fresh": ("", "Fold, and go on from that alone."),
    "/help": ("", "Alt-Enter starts a new line. Start a message with // to send a slash."),
    "/quit": ("", "Leave, as Ctrl-D does. The chat is kept."),
}
_COMMAND = re.compile(r"(/[A-Za-z]+)(?:\s+(.*))?", re.DOTALL)
_RECALLED = 100
_POLL_SECONDS = 0.05


class Conversation:
    def __init__(self, council: Council, chat: Chat, flags: ChatFlags) -> None:
        self._council, self._chat, self._flags = council, chat, flags
        self._is_typed = sys.stdin.isatty() and sys.stdout.isatty() and not flags.json
        self._has_warned_of_tree = False
        self._lost = False
        self._convened: Run | None = None
        self._stuck_councils: set[str] = set()

    async def hold(self, model: str | None, sources: Sequence[Source], narrowing: Narrowing) -> int:
        """In a pipe, the first refusal ends it, since later lines may rest on that one."""
        chat, log = self._chat, self._chat.log
        earlier = [turn.said for turn in islice(log.newest_first("ask"), _RECALLED)]
        note(f"Chat {chat.id} with {chat.model}.{' Type /help for commands.' * self._is_typed}")
        _tell_losses(loss for loss in log.losses(0) if loss.kind == "degrade" or not earlier)
        if log.is_busy or log.awaited_councils:
            await self._catch_up()
        elif self._is_typed and (last := next(log.newest_first("ask"), None)):
            note(f"> {one_line(last.said, 200)}", "bold")
            console(sys.stdout).print(chat_display.drawn(last), "")
        if chat.options != log.options:
            await self._noted(chat.note("The limits are changed."))
        await chat.narrow(narrowing)
        if model and model != chat.model:
            await self._noted(chat.switch(model))
        if sources:
            await self._noted(chat.add(sources, pictures=self._flags.pictures))
        lines = chat_input.typed(reversed(earlier), HELP) if self._is_typed else chat_input.piped()
        try:
            async for line in lines:
                if line.strip() in ("/quit", "/exit"):
                    break
                try:
                    await self._catch_up()
                    with self._stopped_by_ctrl_c():
                        await self._take(line.strip())
                except CouncilError as error:
                    if not self._is_typed:
                        raise
                    note(str(error), "red")
        finally:
            await lines.aclose()
            note(f"Go on with: council chat {chat.id}")
        return Exit.DEGRADED if self._lost and not self._is_typed else Exit.COMPLETE

    async def _catch_up(self) -> None:
        """Finishes what a crash has left, or what another window has begun."""
        with self._stopped_by_ctrl_c():
            await self._finish_open_turn()
        for run_id in self._chat.log.awaited_councils:  # where Ctrl-C leaves, and aborts nothing
            if run_id not in self._stuck_councils.intersection(self._chat.log.unended_councils):
                await self._finish_council(run_id)

    async def _finish_open_turn(self) -> None:
        await (log := self._chat.log).refresh()
        if log.is_busy:
            note(f"Finishing the reply to: {one_line(log.turn(log.count).said, 70)}")
            self._chat.resume()
            await self._show(log.count)

    async def _take(self, line: str) -> None:
        chat = self._chat
        if not (found := _COMMAND.fullmatch(line)):
            if line:
                await self._ask(line[1:] if line.startswith("//") else line)
            return
        rest = found[2] or ""
        match found[1].lower():
            case "/model" if rest:
                await self._noted(chat.switch(rest))
            case "/add" if rest:
                await self._noted(chat.add(_sources(rest), pictures=self._flags.pictures))
            case "/refresh" if not rest:
                await self._noted(chat.refresh())
                self._has_warned_of_tree = False
            case "/all" if len(words := re.split(r"(?<!,)\s+", rest, maxsplit=1)) == 2:
                await self._ask(words[1], split(words[:1]))
            case "/council":
                await self._convene(split([rest]))
            case "/fold" if not rest:
                await self._show(await chat.fold())
            case "/fresh" if not rest:
                if not chat.log.whole_fold:
                    await self._show(await chat.fold())
                await self._noted(chat.start_afresh())
            case "/help":
                for name, (takes, does) in HELP.items():
                    note(f"{name} {takes}".strip(), "bold")
                    note(f"    {does}")
            case name if name in HELP:
                usage = f"{name} {HELP[name][0]}".strip()
                raise CouncilError(
                    "BAD_ARGS", f"That is not how {name} is written.", f"Use: {usage}"
                )
            case name:
                hint = "/help lists them. To send it as a message, start with //."
                raise CouncilError("BAD_ARGS", f"{name} is no command.", hint)

    async def _ask(self, text: str, models: Sequence[str] = ()) -> None:
        if not self._has_warned_of_tree and await self._chat.tree_has_moved():
            self._has_warned_of_tree = True
            note("The files have changed since the snapshot. /refresh takes a new one.", "yellow")
        await self._show(await self._chat.send(text, models))

    async def _noted(self, change: Awaitable[None]) -> None:
        await change
        note(self._chat.log.turn(self._chat.log.count).said, "dim")
        _tell_losses(self._chat.log.losses(self._chat.log.count))

    async def _show(self, number: int) -> None:
        turns = self._followed(number)
        if self._is_typed and not self._flags.plain:
            turn = await chat_display.show_growing(turns, self._status)
        else:
            turn = await chat_display.show_plainly(turns, with_replies=not self._flags.json)
        self._lost |= bool(troubles(turn))
        _tell_losses(self._chat.log.losses(number))
        note(self._status() + "\n" * self._is_typed, "dim")
        if turn.kind == "ask" and (advice := self._chat.advice()):
            note(advice, "yellow")

    async def _followed(self, number: int) -> AsyncIterator[ChatTurn]:
        told = None
        async for turn in self._chat.follow(number):
            if not turn.is_over and (why := await self._chat.why_stuck()) and why != told:
                note(told := why, "yellow")
            yield turn

    def _status(self) -> str:
        chat, ceiling = self._chat, self._chat.options.max_cost
        facts = [f"Cost so far: {format_spend(chat.log.spend)}"]
        facts += [f"ceiling {format_dollars(ceiling)}"] if ceiling else []
        if ceiling and (held := chat.log.held):
            facts.append(f"{format_dollars(held)} of it held for calls that did not finish")
        if not chat.log.is_busy and (full := chat.fullness()):
            facts.append(f"context {full:.0%} full")
        return " · ".join(facts)

    async def _convene(self, models: list[str]) -> None:
        if error := await self._hear(await convene(self._council, self._chat, models)):
            raise error

    async def _finish_council(self, run_id: str) -> None:
        note(f"Finishing council {run_id}.")
        try:
            run = await self._council.attach(run_id)
            check_may_go_on(self._chat, run_id)
            await run.resume()
        except CouncilError as error:
            note(str(error), "yellow")
            if error.code == "NOT_FOUND" and run_id not in self._chat.log.unended_councils:
                self._lost = True
                await tell_no_verdict(self._chat, run_id, error.message)
            else:
                self._stuck_councils.add(run_id)
        else:
            if failure := await self._hear(run):
                note(str(failure), "red")

    async def _hear(self, run: Run) -> CouncilError | None:
        """Returns why it gave no verdict, if it gave none."""
        self._convened, milestones = run, Milestones(run.request)
        try:
            async for event in run.events():
                for line in milestones.lines(event):
                    note(line, "dim")
            result = await run.result()
        finally:
            self._convened = None
        if result.error:
            fault = result.error.message if result.status == "failed" else None
            self._lost |= bool(fault)
            await self._finish_open_turn()
            await tell_no_verdict(self._chat, run.id, fault)
            return CouncilError.of(result.error)
        view, report = await run.view(), await run.verdict()
        (note if self._flags.json else say)(verdict := verdict_of(view, report, result))
        await self._finish_open_turn()
        lost = await tell_verdict(self._chat, result, verdict)
        self._lost |= bool(lost)
        _tell_losses(loss for loss in lost if loss.channel != INHERITED)
        note(f"Run {run.id} has {plural(len(report.findings), 'finding')}. {self._status()}", "dim")
        return None

    @contextmanager
    def _stopped_by_ctrl_c(self) -> Iterator[None]:
        """A second one, or any in a pipe, leaves as it does any command."""
        if not self._is_typed:
            yield
            return
        loop, stopping = asyncio.get_running_loop(), list[asyncio.Task[None]]()

        async def stop() -> None:
            while not (self._convened or self._chat.log.is_busy):  # it is still being sent
                await asyncio.sleep(_POLL_SECONDS)
            with suppress(CouncilError):  # whoever follows it meets the same
                await (self._convened.abort() if self._convened else self._chat.stop())

        def pressed(*_: object) -> None:
            signal.signal(signal.SIGINT, before)
            loop.call_soon_threadsafe(lambda: stopping.append(loop.create_task(stop())))

        before = signal.signal(signal.SIGINT, pressed)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)
            for task in stopping:
                task.cancel()


def _tell_losses(losses: Iterable[Loss]) -> None:
    for line in other_losses(losses):
        note(one_line(line), "yellow")


def _sources(words: str) -> list[Source]:
    if "\0" in words:
        raise CouncilError("BAD_ARGS", "No name can hold a NUL character.", "Type it again.")
    try:
        first, *rest = shlex.split(words)
    except ValueError:
        first, rest = words, []  # a name with one quote in it
    if first in ("--diff", "--staged"):
        if rest[1:]:
            raise CouncilError("BAD_ARGS", f"{first} takes one base.", "/add the files apart.")
        return [GitChange(base=next(iter(rest), None), staged=first == "--staged")]
    if STDIN in (first, *rest):
        raise CouncilError("BAD_ARGS", "Standard input holds the messages.", "Name a file.")
    return [expanduser(name) for name in (first, *rest)]  # noqa: PTH111 (Path would tidy the name)
