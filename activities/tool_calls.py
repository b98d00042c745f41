"""Answers the tool calls of a reply that has its receipt, and decides whether reading goes on."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

from council.activities.attempts import attempts_against_ceiling, with_raised_ceiling
from council.activities.conversations import Conversations, as_text
from council.activities.search import NOT_SET_UP, has_failed, look_up
from council.activities.snapshots import Snapshots
from council.projections.family import lock_family, relatives, request_of
from council.projections.recording import record
from council.rules.losses import reading_losses
from council.rules.money.budget import TURN_BYTES
from council.rules.money.sizes import size_of
from council.rules.repository.calls import Research, read_call, refusal
from council.rules.repository.files import NoSuchFile
from council.rules.repository.reading import Bounds, Reading
from council.rules.repository.tools import CALLS_A_TURN, RESULT_BYTES, Arguments, Result, within
from council.rules.repository.turns import LEAST_ROOM, affordable, can_afford_more, room_in_context
from council.rules.text.printable import one_line
from council.schemas.asks import AskJob
from council.schemas.events import AttemptTerminal, ToolsRan, stamp
from council.schemas.losses import Loss
from council.schemas.messages import Message, ToolCall, ToolResult
from council.schemas.repository import LastTurn, ToolUse
from council.store.store import MissingText, Reader, Store, Writer

_SEARCH_SECONDS = 20
MOST_ASKINGS = 2
REPEATED = refusal("You have made this very call, and its result stands above.")
TOO_MANY = refusal("Not run: this turn's results are at their limit. Ask for it again.")


class ToolRunner:
    def __init__(self, store: Store, searxng_url: str | None) -> None:
        self._store = store
        self._conversations = Conversations(store)
        self._searxng_url = searxng_url
        self._snapshots = Snapshots(store)

    async def run(self, ask: AskJob, receipt: AttemptTerminal, first: Message) -> ToolsRan:
        """Safe to repeat. `first` is the message that the conversation opens with."""
        if known := await asyncio.to_thread(self._known, ask, receipt):
            return known
        *earlier, reply = await asyncio.to_thread(self._conversations.up_to, receipt.turn)
        size = size_of([first, *earlier, reply])
        tokens = (receipt.reused_usage or receipt.usage).tokens
        used = max(tokens.input + tokens.output, size // 6) if tokens else size // 3
        room = room_in_context(ask.route, used, size_of(earlier))
        paid_for = await asyncio.to_thread(self._affordable, ask, size) if ask.budget else inf
        losses: list[Loss] = []
        results, uses, is_circling = await self._answer(
            ask, earlier, reply, int(min(room, paid_for)), losses
        )
        added = size_of([results])
        last: LastTurn | None = None
        if is_circling:
            last = "fault" if receipt.cut else "repeat"
        elif room - added < LEAST_ROOM:
            last = "context"
        name, text = as_text(receipt.turn, results)
        assert receipt.turn
        ran = ToolsRan(
            **stamp(ask.run_id, datetime.now(UTC), _id(ask, receipt)),
            key=ask.key,
            turn=receipt.turn,
            results=name,
            uses=uses,
            last=last,
            losses=losses,
        )
        return await asyncio.to_thread(
            self._keep, ask, receipt, ran, text, size_of([first]), size + added
        )

    def _affordable(self, ask: AskJob, size: int) -> float:
        with self._store.read() as reader:
            return affordable(
                with_raised_ceiling(reader, ask), size, attempts_against_ceiling(reader, ask)
            )

    async def _answer(
        self, ask: AskJob, earlier: list[Message], reply: Message, room: int, losses: list[Loss]
    ) -> tuple[Message, list[ToolUse], bool]:
        """Also says whether the model is going round in circles."""
        assert ask.turn
        toolset, calls = ask.turn.tools, reply.of(ToolCall)
        before = [
            _identity(call, read_call(call, toolset))
            for said, answered in zip(earlier[::2], earlier[1::2], strict=True)
            for call, result in zip(said.of(ToolCall), answered.of(ToolResult), strict=True)
            if result.text != TOO_MANY.text
        ]
        room, parts, uses, repeats = max(min(room, TURN_BYTES), LEAST_ROOM), [], [], []
        for number, call in enumerate(calls):
            asked, began = read_call(call, toolset), time.monotonic()
            repeats.append(before.count(_identity(call, asked)))
            if isinstance(asked, Result):
                result = asked
            elif repeats[-1]:
                result = REPEATED
            elif number >= CALLS_A_TURN or room < LEAST_ROOM // 3:
                result = TOO_MANY
            else:  # it leaves some room for each call after it
                rest = min(room // 2, LEAST_ROOM * (min(len(calls), CALLS_A_TURN) - number - 1))
                result = await self.result(ask, asked, min(room - rest, RESULT_BYTES), losses)
            room -= len(result.text.encode())
            parts.append(ToolResult(call_id=call.id, name=call.name, text=result.text))
            uses += [use_of(call, asked, result, began)] * (number < CALLS_A_TURN)
        is_circling = min(repeats) > 0 or max(repeats) >= MOST_ASKINGS
        return Message(role="user", parts=[*parts]), uses, is_circling

    async def result(self, ask: AskJob, asked: Arguments, room: int, losses: list[Loss]) -> Result:
        assert ask.turn
        try:
            if isinstance(asked, Research):
                return await self._research(ask, asked.query, room, losses)
            assert isinstance(asked, Reading)
            return await asyncio.to_thread(self._read, ask.turn.tools.snapshot, asked, room)
        except NoSuchFile as error:
            return refusal(str(error))
        except MissingText as error:
            losses.append(reading_losses.damaged(error.message))
            return refusal("A file cannot be read from the store.")

    def _read(self, snapshot: str | None, asked: Reading, room: int) -> Result:
        assert snapshot
        end = time.thread_time() + _SEARCH_SECONDS
        return asked.run(
            self._snapshots.files(snapshot), Bounds(room, lambda: time.thread_time() > end)
        )

    async def _research(self, ask: AskJob, query: str, room: int, losses: list[Loss]) -> Result:
        assert ask.turn
        if not ask.turn.may_research:
            return refusal("Only a member who does the task may research.")
        found = await look_up(self._store, self._searxng_url, ask.turn.tools.evidence, [query])
        if has_failed(found.shortfall):
            losses.append(reading_losses.research_failed(ask.route, found.shortfall or ""))
        elif found.shortfall == NOT_SET_UP:
            losses.append(reading_losses.NO_RESEARCH)
        passages = (
            f"{n}. {s.title} ({s.place})\n{s.text}" for n, s in enumerate(found.snippets, 1)
        )
        shown = within(passages, room)
        remarks = [f"Note: {found.shortfall}."] * bool(found.shortfall)
        remarks += ["More is left off."] * (len(shown) < len(found.snippets))
        return Result(shown, " ".join(remarks), failed=has_failed(found.shortfall))

    def _known(self, ask: AskJob, receipt: AttemptTerminal) -> ToolsRan | None:
        """The run's own results or else its family's, which later receipts rest on."""
        with self._store.read() as reader:
            if (own := _ran(reader, ask.run_id, ask, receipt)) or not ask.ancestors:
                return own
        with self._store.write(ask.run_id) as writer:
            return _inherit(writer, ask, receipt)

    def _keep(
        self, ask: AskJob, receipt: AttemptTerminal, ran: ToolsRan, text: str, first: int, size: int
    ) -> ToolsRan:
        with self._store.write(ask.run_id) as writer:
            if known := _ran(writer, ask.run_id, ask, receipt) or _inherit(writer, ask, receipt):
                return known
            ask = with_raised_ceiling(writer, ask)
            attempts = attempts_against_ceiling(writer, ask) if ask.budget else []
            if ask.budget and not (ran.last or can_afford_more(ask, first, size, attempts)):
                ran = ran.model_copy(update={"last": "money", "ceiling": ask.budget.ceiling})
            writer.put_texts({ran.results: text})
            record(writer, [ran])
            return ran


def use_of(call: ToolCall, asked: Arguments | Result, result: Result, began: float) -> ToolUse:
    return ToolUse(
        tool=asked.NAME if isinstance(asked, Arguments) else "unknown",
        what=one_line(asked.describe() if isinstance(asked, Arguments) else call.name, 160),
        failed=result.failed,
        duration_ms=round((time.monotonic() - began) * 1000),
    )


def _identity(call: ToolCall, asked: Arguments | Result) -> object:
    return asked if isinstance(asked, Arguments) else (call.name, call.arguments)


def _id(ask: AskJob, receipt: AttemptTerminal) -> str:
    return f"tools:{ask.key.stage}:{ask.key.leg}:{ask.key.ask}:{(receipt.turn or '')[:12]}"


def _ran(reader: Reader, run_id: str, ask: AskJob, receipt: AttemptTerminal) -> ToolsRan | None:
    found = reader.event(run_id, _id(ask, receipt))
    return found if isinstance(found, ToolsRan) else None


def _inherit(writer: Writer, ask: AskJob, receipt: AttemptTerminal) -> ToolsRan | None:
    """Takes a relative's results, unless they lost something. With more money, reading goes on."""
    if not (ask.ancestors and (request := request_of(writer, ask.run_id))):
        return None
    lock_family(writer, request)
    family = [
        event
        for other in relatives(writer, request)
        for event in writer.events_under(other.run_id, "tools", ask.key.stage, ask.key.leg)
        if isinstance(event, ToolsRan) and event.turn == receipt.turn
        if not any(loss.kind == "degrade" for loss in event.losses)
    ]
    budget = with_raised_ceiling(writer, ask).budget
    for theirs in sorted(family, key=lambda event: -(event.ceiling or inf)):
        copy = {**stamp(ask.run_id, datetime.now(UTC), _id(ask, receipt)), "key": ask.key}
        if theirs.ceiling and (budget.ceiling if budget else inf) > theirs.ceiling:
            copy |= {"last": None, "ceiling": None}
        with suppress(MissingText):
            writer.put_texts({theirs.results: writer.text(theirs.results)})
            record(writer, [ran := theirs.model_copy(update={**copy, "reused": True})])
            return ran
    return None
