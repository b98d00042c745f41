"""Composes an ask's prompt from stored texts, and reads its reply."""

from dataclasses import dataclass
from typing import Any

import orjson

from council.activities.receipts import Answered
from council.rules.losses import attempt_losses
from council.rules.money.sizes import likely_tokens, prompt_was_cut, size_of
from council.rules.prompts import render
from council.rules.replies.contract import Contract
from council.rules.text.hashing import text_hash
from council.schemas.asks import Answer, AskJob, Terms
from council.schemas.messages import Message
from council.store.store import Store


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    contract: Contract[Any]
    terms: Terms
    schema: dict[str, Any] | None
    size: int
    """In bytes, with the schema, which providers also bill."""


def compose(store: Store, ask: AskJob, contract: Contract[Any]) -> Prompt:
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
    if contract.is_json and (ask.route.always_structured or (repair and ask.route.hosted)):
        schema = contract.schema(terms, bounded=not ask.route.hosted)
    messages = [Message.prompt(prefix, tail)]
    return Prompt(messages, contract, terms, schema, size_of(messages) + len(orjson.dumps(schema)))


def read_answer(store: Store, ask: AskJob, prompt: Prompt, answered: Answered) -> Answer:
    receipt, contract = answered.receipt, prompt.contract
    assert receipt.text
    text = store.text(receipt.text)
    if ask.repair:
        reading = contract.read_repair(text, prompt.terms, store.text(ask.repair.original))
    else:
        reading = contract.read(text, prompt.terms, cut=receipt.cut)
    value = None
    if reading.value:
        stored = reading.value.model_dump_json(indent=1)
        value = text_hash(stored)
        with store.write(ask.run_id) as writer:
            writer.put_texts({value: stored})
    losses = [attempt_losses.unknown_terms(ask, reading.ignored)] if reading.ignored else []
    if reading.emptied:
        losses.append(attempt_losses.emptied(ask))
    tokens = (receipt.reused_usage or receipt.usage).tokens
    if tokens and not ask.route.hosted and prompt_was_cut(prompt.messages[0].text, tokens.input):
        losses.append(attempt_losses.prompt_cut(ask, tokens.input, likely_tokens(prompt.size)))
    if answered.ceiling_passed:
        losses.append(attempt_losses.ceiling_passed(answered.ceiling_passed))
    return Answer(
        text=receipt.text,
        cut=receipt.cut,
        value=value,
        errors=reading.errors,
        unverified=reading.unverified,
        repair_refused=reading.repair_refused,
        losses=losses,
    )
