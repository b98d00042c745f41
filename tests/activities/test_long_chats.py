"""What is remembered of a long chat changes nothing that is sent."""

import random

import orjson
import pytest

from council.activities.conversations import Conversations, as_text
from council.activities.providers.exchange import WIRES
from council.rules.chat import history
from council.rules.money.sizes import size_of
from council.schemas.calls import CallSettings, Route
from council.schemas.messages import Message, Text, ToolCall, ToolResult
from council.store.store import Store


def exchange(dice, number):
    """A note, a plain turn, or one that read a file."""
    call = ToolCall(id=f"c{number}", name="read_file", arguments="{}")
    reading = [
        Message(role="assistant", parts=[call]),
        Message(role="user", parts=[ToolResult(call_id=call.id, name=call.name, text="Rows.")]),
    ]
    reply = Message(role="assistant", parts=[Text(text=f"Réponse {number}.")])
    return [history.spoken(f"Said {number}."), *dice.choice([[], [reply], [*reading, reply]])]


def settings_for(model):
    provider, _, name = model.partition("/")
    route = Route(
        model=model,
        provider=provider,
        model_id=name,
        hosted=provider != "p",
        always_structured=False,
    )
    limits = {"max_output_tokens": 100, "backstop_seconds": 1, "timeout_seconds": 1}
    return CallSettings(route=route, goes_on=True, **limits)


@pytest.mark.parametrize(
    ("wire", "model"),
    [
        ("openai", "openrouter/anthropic/claude-opus-5"),
        ("responses", "openai/gpt-6"),
        ("anthropic", "anthropic/claude-opus-5"),
        ("gemini", "google/gemini-3-pro"),
    ],
)
def test_each_turn_is_sent_as_a_new_process_would_send_it(tmp_path, wire, model):
    store, dice, said, names = Store(f"sqlite:///{tmp_path}/store.db"), random.Random(1), [], [None]
    for number in range(60):
        if number % 25 == 24:  # as after an older backup is restored
            del said[-5:], names[-5:]
            said, names = said[: (cut := _last_reply(said))], names[: cut + 1]
        with store.write("chat") as writer:
            for message in exchange(dice, number):
                name, text = as_text(names[-1], message)
                writer.put_texts({name: text})
                said, names = [*said, message], [*names, name]
        opening = "Another opening." if number == 40 else "The opening."
        messages, size = Conversations(store).chat(opening, names[-1], "Next?")
        afresh = history.conversation(opening, [*said, history.spoken("Next?")], store.text)
        assert (messages, size) == (afresh, size_of(afresh[:-1]))
        settings = settings_for("p/other" if number % 20 == 19 else model)
        sent = WIRES[wire][0](messages, [], settings).body
        copies = [message.model_copy() for message in afresh]
        assert sent == WIRES[wire][0](copies, [], settings).body
        assert orjson.dumps(sent).count(b"cache_control") <= 3
    store.close()


def _last_reply(said):
    return 1 + max(at for at, each in enumerate(said) if each.role == "assistant" and each.text)
