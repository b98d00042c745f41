"""Composes an ask's prompt from stored texts, and reads its reply."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import orjson

from council.activities.containing import contained
from council.activities.conversations import Conversations, as_one_turn, with_last_word
from council.activities.receipts import Answered
from council.activities.session_tools import session_losses
from council.rules.calls.agents import is_agent
from council.rules.chat import history
from council.rules.losses import attempt_losses, reading_losses
from council.rules.money.sizes import likely_tokens, may_be_cut, prompt_was_cut, size_of
from council.rules.pictures import prompt_with_pictures
from council.rules.prompts import render
from council.rules.replies.contract import Contract, ParsedReply
from council.rules.repository.calls import is_call_as_text, tools_of
from council.rules.text.hashing import text_hash
from council.schemas.asks import Answer, AskJob, Terms
from council.schemas.base import TextHash
from council.schemas.calls import Reply
from council.schemas.events import ToolsRan
from council.schemas.losses import Loss
from council.schemas.messages import Message, Text, Tool, ToolCall, ToolResult
from council.store.store import Store

_QUICK_TO_READ_CHARS = 20_000


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    tools: list[Tool]
    contract: Contract[Any]
    terms: Terms
    schema: dict[str, Any] | None
    """It is sent only without tools, since servers take one or the other."""
    size: int
    """In bytes, with the schema and the tools, which providers also bill."""
    earlier: int = 0
    """How many of the messages are those of a chat's earlier turns."""

    @property
    def lead(self) -> Message:
        """All that comes before the leg's own reading, to be measured."""
        parts = [part for message in self.messages[: self.earlier + 1] for part in message.parts]
        return Message(role="user", parts=parts) if self.earlier else self.messages[0]

    def without_tools(self, ask: AskJob) -> "Prompt":
        is_told = not ask.turn or ask.turn.last
        messages = self.messages if is_told else with_last_word(self.messages, "turns")
        earlier, own = messages[: self.earlier], messages[self.earlier :]
        return replace(
            self, messages=[*history.without_tools(earlier), *as_one_turn(own)], tools=[]
        )


def compose(store: Store, ask: AskJob, contract: Contract[Any]) -> Prompt:
    conversations = Conversations(store)
    with store.read() as reader:
        prefix, tail, listed = map(reader.text, (ask.opening, ask.prompt, ask.terms))
    terms, schema = orjson.loads(listed), None
    if repair := ask.repair:
        original = store.text(repair.original)
        failed = store.text(repair.failed) if repair.failed != repair.original else None
        tail += "\n" + render(
            "repair",
            original=original,
            failed=failed,
            errors=repair.errors,
            cut=repair.original_cut,
        )
    # A schema that changes with every stage would defeat a hosted provider's prompt cache.
    is_remote = ask.route.hosted or ask.route.cloud
    if contract.is_json and (ask.route.always_structured or (repair and is_remote)):
        schema = contract.schema(terms, bounded=not is_remote)
    if ask.thread:
        messages, size = conversations.chat(prefix, ask.thread.history, tail)
        if is_agent(ask.route):
            messages, size = [history.as_transcript(messages)], 0
    else:
        messages, size = [prompt_with_pictures(prefix, tail, store.text)], 0
    earlier, tools = len(messages) - 1, []
    if turn := ask.turn:
        messages += conversations.up_to(turn.after)
        if turn.last and not repair:
            messages = with_last_word(messages, turn.last)
        if not (schema and turn.last and not turn.after):
            tools = tools_of(turn.tools)
    size += size_of(messages[earlier:], tools) + len(orjson.dumps(schema))
    return Prompt(messages, tools, contract, terms, schema, size, earlier)


def tool_turn(ask: AskJob, prompt: Prompt, answered: Answered, ran: ToolsRan) -> Answer:
    """Whatever the model wrote beside its calls is no answer."""
    losses = [*ran.losses, *_call_losses(ask, prompt, answered)]
    return Answer(text=ran.turn, cut=False, results=ran.results, last=ran.last, losses=losses)


@dataclass(frozen=True)
class ReadReply:
    parsed: ParsedReply[Any] | None
    """None for a tool call that was written as text."""
    texts: dict[TextHash, str]
    """Its value, if it has one, to be stored."""


def is_quick_to_read(prompt: Prompt, reply: Reply) -> bool:
    """Then its receipt can wait for that. Nobody knows how long a plug-in's own checks take."""
    kinds = type(prompt.contract), prompt.contract.reply
    is_ours = all(kind.__module__.startswith("council.") for kind in kinds)
    calls_tools = reply.message and reply.message.of(ToolCall)
    return is_ours and not calls_tools and 0 < len(reply.text) <= _QUICK_TO_READ_CHARS


def read_reply(store: Store, ask: AskJob, prompt: Prompt, text: str, *, cut: bool) -> ReadReply:
    if ask.turn and not ask.turn.last and is_call_as_text(text):
        return ReadReply(None, {})
    with contained():
        if ask.repair:
            original = store.text(ask.repair.original)
            parsed = prompt.contract.read_repair(text, prompt.terms, original)
        else:
            parsed = prompt.contract.read(text, prompt.terms, cut=cut)
        stored = parsed.value.model_dump_json(indent=1) if parsed.value else None
    return ReadReply(parsed, {text_hash(stored): stored} if stored else {})


def read_answer(store: Store, ask: AskJob, prompt: Prompt, answered: Answered) -> Answer:
    """Reads a stored reply, and stores its value."""
    receipt = answered.receipt
    assert receipt.text
    read = read_reply(store, ask, prompt, store.text(receipt.text), cut=receipt.cut)
    if read.texts:
        store.put_texts(ask.run_id, read.texts)
    return answer_of(store, ask, prompt, answered, read)


def answer_of(
    store: Store, ask: AskJob, prompt: Prompt, answered: Answered, read: ReadReply
) -> Answer:
    receipt, reading = answered.receipt, read.parsed
    assert receipt.text
    losses = session_losses(store, ask, receipt)
    if not reading:
        return Answer(text=receipt.text, cut=receipt.cut, last="fault", losses=losses)
    if reading.ignored:
        losses.append(attempt_losses.unknown_terms(ask, reading.ignored))
    if reading.emptied:
        losses.append(attempt_losses.emptied(ask))
    if receipt.without_tools:
        losses.append(reading_losses.no_tools(ask.route.model))
    elif (turn := ask.turn) and turn.last and (turn.after or turn.last != "turns"):
        losses.append(reading_losses.stopped_reading(ask, turn.last))
    losses += _call_losses(ask, prompt, answered)
    return Answer(
        text=receipt.text,
        cut=receipt.cut,
        value=next(iter(read.texts), None),
        errors=reading.errors,
        unverified=reading.unverified,
        repair_refused=reading.repair_refused,
        losses=losses,
    )


def _call_losses(ask: AskJob, prompt: Prompt, answered: Answered) -> Iterator[Loss]:
    tokens = (answered.receipt.reused_usage or answered.receipt.usage).tokens
    if tokens and not ask.route.hosted and may_be_cut(prompt.size, tokens.input):
        parts = (part for message in prompt.messages for part in message.parts)
        sent = "".join(part.text for part in parts if isinstance(part, Text | ToolResult))
        if prompt_was_cut(sent, tokens.input):
            yield attempt_losses.prompt_cut(ask, tokens.input, likely_tokens(prompt.size))
    if answered.ceiling_passed:
        yield attempt_losses.ceiling_passed(answered.ceiling_passed)
