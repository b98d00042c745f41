"""A chat's events, read as they come. Only the latest turn is ever folded."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain

from council.activities.attempts import attempts_of
from council.activities.conversations import Conversations, as_text
from council.projections.chat.turns import turns_of
from council.projections.state import RunState, failed_turns, fold
from council.rules.calls.receipts import Attempt, collect_attempts
from council.rules.chat.history import remembered, spoken
from council.rules.money.sizes import likely_tokens, size_of
from council.rules.money.spend import total
from council.rules.pictures import pictures_in, weight_of
from council.schemas import events as e
from council.schemas.asks import AskKey
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.chat import ChatTurn, Narrowing
from council.schemas.errors import CouncilError
from council.schemas.losses import Loss
from council.schemas.messages import Message
from council.schemas.requests import ChatSpec, Options, Thread
from council.schemas.usage import Charge, Spend, Usage
from council.store.store import Store

_TIME_TO_BEGIN = timedelta(seconds=30)  # a council is stored just after the note that convenes it


class ChatLog:
    def __init__(self, store: Store, start: e.RunStarted) -> None:
        self.request = start.request
        self._store, self._start = store, start
        self._reading = asyncio.Lock()
        self._forget()

    def _forget(self) -> None:
        self.routes: dict[str, Route] = {}
        self.messages: list[e.MessageSent] = []
        self._read_up_to: tuple[int, e.Event] | None = None
        self._turns: dict[int, list[e.Event]] = {0: []}
        """By number. Before the first come the events that open the chat."""
        self._attempts: dict[tuple[AskKey, int], Attempt] = {}
        self._charges: dict[tuple[AskKey, int], Charge] = {}
        """Of each attempt, since every message needs their sum."""
        self._councils: dict[str, list[Charge]] = {}
        self._recorded_councils: dict[str, list[Charge]] = {}
        self._open_councils: dict[str, e.MessageSent] = {}
        """With the note that convened each."""
        self.unstored_councils: set[str] = set()
        """Announced, and not in the store."""
        self._last_ended = 0

    async def refresh(self) -> None:
        def read() -> tuple[list[tuple[int, e.Event]], bool]:
            with self._store.read() as reader:
                reader.refuse_if_removed(self.request.run_id)
                if (fresh := reader.events_since(self._read_up_to)) is not None:
                    return fresh, False
                return reader.events_after(self.request.run_id, 0), True

        async with self._reading:
            rows, are_all = await asyncio.to_thread(read)
            if are_all:
                self._forget()
            for seq, event in rows:
                self._read_up_to = seq, event
                if isinstance(event, e.MessageSent):
                    self.messages.append(event)
                    self.routes |= event.earlier_routes
                    self._turns[event.number] = []
                    self._open_councils |= {event.council: event} if event.council else {}
                    self._recorded_councils |= event.council_charges
                elif isinstance(event, e.TurnEnded):
                    self._last_ended = max(self._last_ended, event.number)
                elif isinstance(event, e.BenchSeated):
                    self.routes |= event.routes
                elif isinstance(event, e.AttemptStarted):
                    self._keep(Attempt(event))
                elif isinstance(event, e.AttemptTerminal):
                    self._settle(event)
                self._turns[self.count].append(event)
            if self._open_councils:
                await asyncio.to_thread(self._read_councils)

    def _read_councils(self) -> None:
        with self._store.read() as reader:
            for run_id, note in list(self._open_councils.items()):
                is_over = bool(reader.event(run_id, *e.RUN_END))
                charges = [attempt.charge for attempt in attempts_of(reader, run_id)]
                if isinstance(bench := reader.event(run_id, "bench"), e.BenchSeated):
                    self.routes = self.routes | _own(bench.routes) | self.own_routes
                if reader.removal(run_id) == "deleted":
                    is_over, charges = True, self._recorded_councils.get(run_id, [_at_most(note)])
                self._councils = self._councils | {run_id: charges}
                if is_over or reader.event(run_id, *e.RUN_START):
                    self.unstored_councils = self.unstored_councils - {run_id}
                else:
                    self.unstored_councils = self.unstored_councils | {run_id}
                if is_over:
                    del self._open_councils[run_id]

    @property
    def awaited_councils(self) -> list[str]:
        """Those whose end no message has told."""
        return self.last.awaited if self.last else []

    @property
    def unended_councils(self) -> list[str]:
        long_ago = datetime.now(UTC) - _TIME_TO_BEGIN
        given_up = {x for x in self.unstored_councils if self.convening(x).ts < long_ago}
        unended = self._open_councils.keys() - given_up
        return [run_id for run_id in self.awaited_councils if run_id in unended]

    def convening(self, run_id: str) -> e.MessageSent:
        return next(sent for sent in self.messages if sent.council == run_id)

    @property
    def unrecorded_councils(self) -> dict[str, list[Charge]]:
        """The charges of those that have ended, and that no message has recorded yet."""
        ended = self._councils.keys() - self._open_councils.keys() - self._recorded_councils.keys()
        return {run_id: self._councils[run_id] for run_id in sorted(ended)}

    @property
    def own_routes(self) -> dict[str, Route]:
        """Each message records them, since they must outlast a council that is deleted."""
        return _own(self.routes)

    @property
    def last(self) -> e.MessageSent | None:
        return self.messages[-1] if self.messages else None

    @property
    def count(self) -> int:
        """The last turn's number."""
        return self.last.number if self.last else 0

    @property
    def next_number(self) -> int:
        """A store that was restored may have a turn's end without its message."""
        return max(self.count, self._last_ended) + 1

    @property
    def options(self) -> Options:
        raised = (x.max_cost for x in self._turns[self.count] if isinstance(x, e.CeilingRaised))
        options = (self.last or self.request).options
        return options.model_copy(update={"max_cost": max(raised, default=options.max_cost)})

    @property
    def narrowing(self) -> Narrowing:
        name = (self.last or self.request.settings(ChatSpec)).narrowing
        return Narrowing.model_validate_json(self._store.text(name)) if name else Narrowing()

    @property
    def whole_fold(self) -> str | None:
        """If the last turn is one."""
        is_fold = self.last and self.last.kind == "fold"
        reply = self.turn(self.count).replies[0] if is_fold else None
        return reply.text if reply and not reply.cut else None

    @property
    def spend(self) -> Spend:
        """With the councils that it convened."""
        return total(charge.usage for charge in self._all_charges if charge.usage)

    @property
    def committed(self) -> float:
        return sum(charge.committed for charge in self._all_charges)

    @property
    def held(self) -> float:
        """The most that the calls of unknown cost, such as stopped ones, can have cost."""
        return sum(
            c.committed for c in self._all_charges if c.usage and c.usage.cost.amount is None
        )

    @property
    def _all_charges(self) -> list[Charge]:
        return [*self._charges.values(), *chain(*self._councils.values())]

    @property
    def is_busy(self) -> bool:
        return bool(self.last and self.last.models and self._last_ended < self.count)

    def state(self, number: int) -> RunState:
        """Of that turn alone."""
        if number not in self._turns:
            message = f"The store has no turn {number} of this chat."
            raise CouncilError("NOT_FOUND", message, "If it was restored, send the message again.")
        return fold([self._start, *self._turns[number]])

    def turn(self, number: int) -> ChatTurn:
        return turns_of(self.state(number), self._store.text)[0]

    def newest_first(self, kind: e.TurnKind) -> Iterator[ChatTurn]:
        return (self.turn(sent.number) for sent in reversed(self.messages) if sent.kind == kind)

    def losses(self, number: int) -> list[Loss]:
        return [event.loss for event in self._turns[number] if isinstance(event, e.LossRecorded)]

    @property
    def degrades(self) -> list[Loss]:
        told = [loss for n in self._turns for loss in self.losses(n) if loss.kind == "degrade"]
        return [x for sent in self.messages for x in failed_turns(self.state(sent.number))] + told

    def thread(self) -> tuple[Thread, dict[TextHash, str]]:
        """The conversation with its last turn in it, and the texts that this adds to the store."""
        if not (sent := self.last):
            return self.request.settings(ChatSpec).thread, {}
        if sent.kind == "fold" or not (prompt := self._store.text(sent.prompt)):
            return sent.thread, {}
        messages = [spoken(prompt)]
        if sent.models:
            messages += remembered(sent.number, self._read_in(sent), self.turn(sent.number).replies)
        texts, name, pictures = {}, sent.thread.history, pictures_in(prompt)
        for message in messages:
            name, text = as_text(name, message)
            texts[name] = text
        size = sent.thread.size + size_of(messages) + weight_of(pictures)
        return Thread(history=name, size=size, pictures=sent.thread.pictures + len(pictures)), texts

    def tokens(self, thread: Thread) -> int:
        """Of the opening and `thread`. A provider's count of the last turn outranks a guess."""
        guess = likely_tokens(self.request.opening_bytes + thread.size)
        is_plain = self.last and self.last.kind == "ask" and len(self.last.models) == 1
        ends = (event for event in self._turns[self.count] if isinstance(event, e.AttemptTerminal))
        counts = [end.usage.tokens for end in ends if is_plain and not end.reading]
        return max([guess, *(each.input + each.output - each.reasoning for each in counts if each)])

    def _settle(self, receipt: e.AttemptTerminal) -> None:
        if known := self._attempts.get((receipt.key, receipt.attempt)):
            self._keep(*collect_attempts([known.start, *filter(None, [known.end]), receipt]))

    def _keep(self, attempt: Attempt) -> None:
        name = attempt.start.key, attempt.start.attempt
        self._attempts[name], self._charges[name] = attempt, attempt.charge

    def _read_in(self, sent: e.MessageSent) -> list[Message]:
        """The calls and results on which a lone model's answer rests."""
        legs = list(self.state(sent.number).legs.values())
        outcome = legs[0].outcome if len(legs) == 1 else None
        return Conversations(self._store).up_to(outcome.after if outcome else None)


def _own(routes: dict[str, Route]) -> dict[str, Route]:
    """Those to the user's own servers, which their models may not leave."""
    return {model: route for model, route in routes.items() if not route.hosted}


def _at_most(note: e.MessageSent) -> Charge:
    """Of a council that left no record: it was given all that was left of the ceiling."""
    left = (note.options.max_cost or 0) - note.thread.spent
    return Charge(usage=Usage(), committed=max(left, 0))
