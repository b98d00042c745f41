"""Answers the tool calls of an agent's session, within the bounds that other seats have."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from council.activities.conversations import as_text
from council.activities.reuse import LegRecord
from council.activities.tool_calls import MOST_ASKINGS, REPEATED, TOO_MANY, ToolRunner, use_of
from council.projections.recording import record
from council.rules.calls.agents import is_agent
from council.rules.calls.receipts import Attempt
from council.rules.losses import reading_losses
from council.rules.money.budget import TURN_BYTES
from council.rules.prompts import render
from council.rules.repository.calls import read_call, refusal
from council.rules.repository.tools import CALLS_A_TURN, RESULT_BYTES, Arguments, Result
from council.rules.repository.turns import LEAST_ROOM, room_in_context, seat_turns
from council.schemas.asks import AskJob
from council.schemas.events import AttemptTerminal, ToolsRan, stamp
from council.schemas.losses import Loss
from council.schemas.messages import Message, ToolCall, ToolResult
from council.schemas.repository import LastTurn, SessionReading, ToolUse
from council.store.database import StoreUnavailable
from council.store.store import Store

_SPARE_TURNS = 3
"""A session's tools cannot be taken away, so a few more calls are only refused."""
_NO_MORE = refusal("Not run: reading is over.")


class SessionTools:
    def __init__(self, store: Store, runner: ToolRunner, ask: AskJob, attempt: Attempt) -> None:
        assert ask.turn
        self._store, self._runner, self._ask, self._attempt = store, runner, ask, attempt
        self._toolset = ask.turn.tools
        self.reading_turns = seat_turns(ask.turn.turns) - 1  # the last is for the answer
        self._one_at_a_time = asyncio.Lock()
        self._asked = Counter[str]()
        self._uses: list[ToolUse] = []
        self._losses: list[Loss] = []
        self._calls = Counter[int]()
        self._bytes = Counter[int]()
        self._stored: str | None = None
        self._last: LastTurn | None = None
        self._last_turn = 0
        self.is_overrun = False

    @property
    def reading(self) -> SessionReading | None:
        if not self._uses:
            return None
        return SessionReading(uses=self._uses, last=self._last, losses=self._losses)

    async def answer(self, name: str, arguments: str, turn: int | None) -> str:
        async with self._one_at_a_time:
            spare = _SPARE_TURNS if turn else CALLS_A_TURN  # which may all be of one true turn
            turn = turn or len(self._calls) + 1
            self._calls[turn] += 1
            if self._last and turn > self._last_turn:
                self.is_overrun = turn > self._last_turn + spare
                return self._told(_NO_MORE)
            if self._calls[turn] > CALLS_A_TURN:
                return self._told(TOO_MANY)
            call = ToolCall(id=str(len(self._uses) + 1), name=name, arguments=arguments)
            asked, began = read_call(call, self._toolset), time.monotonic()
            losses: list[Loss] = []
            result = await self._result(asked, turn, losses)
            self._bytes[turn] += len(result.text.encode())
            if not self._last and (last := self._why_last(turn)):
                self._last, self._last_turn = last, turn
            self._uses.append(use := use_of(call, asked, result, began))
            self._losses += [loss for loss in losses if loss not in self._losses]
            text = self._told(result)
            with suppress(StoreUnavailable):  # the session is being paid for, so it goes on
                await asyncio.to_thread(self._record, call, text, use, losses)
            return text

    async def _result(self, asked: Arguments | Result, turn: int, losses: list[Loss]) -> Result:
        if isinstance(asked, Result):
            return asked
        room = min(TURN_BYTES - self._bytes[turn], self._room())
        if room < LEAST_ROOM // 3:
            return TOO_MANY
        self._asked[repr(asked)] += 1
        if self._asked[repr(asked)] > 1:
            return REPEATED
        return await self._runner.result(self._ask, asked, min(room, RESULT_BYTES), losses)

    def _room(self) -> int:
        return room_in_context(self._ask.route, 0, self._bytes.total())

    def _why_last(self, turn: int) -> LastTurn | None:
        if max(self._asked.values(), default=0) > MOST_ASKINGS:
            return "repeat"
        if self._room() < LEAST_ROOM:
            return "context"
        return "turns" if turn >= self.reading_turns else None

    def _told(self, result: Result) -> str:
        if not self._last:
            return result.text
        return f"{result.text}\n\n{render('repository/last', why=self._last)}"

    def _record(self, call: ToolCall, result: str, use: ToolUse, losses: list[Loss]) -> None:
        """At once, so that a person can watch it read."""
        key, number = self._ask.key, self._attempt.start.attempt
        answered = ToolResult(call_id=call.id, name=call.name, text=result)
        turn, said = as_text(self._stored, Message(role="assistant", parts=[call]))
        results, shown = as_text(turn, Message(role="user", parts=[answered]))
        name = "tools", key.stage, key.leg, key.ask, f"session-{number}-{call.id}"
        when = stamp(self._ask.run_id, datetime.now(UTC), *name)
        ran = ToolsRan(**when, key=key, turn=turn, results=results, uses=[use], losses=losses)
        with self._store.write(self._ask.run_id) as writer:
            writer.put_texts({turn: said, results: shown})
            record(writer, [ran])
        self._stored = results


def session_losses(store: Store, ask: AskJob, receipt: AttemptTerminal) -> list[Loss]:
    """They come from receipts, so a run that reuses the reply shows them too."""
    if reading := receipt.reading:
        stopped = [reading_losses.stopped_reading(ask, reading.last)] if reading.last else []
        return [*reading.losses, *stopped]
    if not (is_agent(ask.route) and ask.turn and ask.turn.last == "fault"):
        return []
    # A failed search may be why it read on, so it outlasts the session.
    attempts = store.look(LegRecord.read, ask.run_id, ask).attempts
    ends = [attempt.end for attempt in attempts if attempt.start.key.ask == ask.key.ask - 1]
    return list(ends[-1].reading.losses) if ends and ends[-1] and ends[-1].reading else []
