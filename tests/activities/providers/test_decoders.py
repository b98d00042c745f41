import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.activities.providers.exchange import WIRES
from council.activities.providers.wires.sse import Event, Splitter
from council.clients.scripted.server import Answer, Request
from council.clients.scripted.wires import frames
from tests.activities.providers.kit import delta, sse

wires = pytest.mark.parametrize("wire", WIRES)
texts = st.text(st.sampled_from('ab \n\r"\\:{é😀\u2028\x85\ufeff'), max_size=30)
cuts = st.lists(st.integers(0, 3000), max_size=30)


def decode(wire, chunks):
    decoder = WIRES[wire][1]()
    for chunk in chunks:
        decoder.feed(chunk)
    return decoder.close()


def split(data, at):
    points = sorted({0, len(data), *(point % (len(data) + 1) for point in at)})
    return [data[start:end] for start, end in pairwise(points)]


def streamed(wire, answer):
    made = frames(Request(wire, "", {}, 0, model="m", prompt="12345678"), answer)
    return b": ping\n\n".join([made.opening, *made.deltas, made.closing])


@wires
@given(texts, texts, st.sampled_from([b"\n", b"\r\n", b"\r"]), cuts)
def test_any_chunking_gives_the_answer(wire, text, reasoning, newline, at):
    data = streamed(wire, Answer(text, reasoning)).replace(b"\n", newline)
    whole = decode(wire, [data])
    assert (whole.text, whole.ending, whole.chars) == (text, "normal", len(text + reasoning))
    assert (whole.tokens.input, whole.tokens_final) == (2, True)
    assert decode(wire, split(data, at)) == whole
    assert decode(wire, split(data, range(len(data)))) == whole


@wires
@given(texts, st.integers(0, 3000), st.integers(0, 300), st.binary(max_size=8), cuts)
def test_any_chunking_of_a_damaged_stream_gives_one_result(wire, text, start, lost, junk, at):
    data = streamed(wire, Answer(text))
    start %= len(data)
    data = data[:start] + junk + data[start + lost :]
    assert decode(wire, split(data, at)) == decode(wire, [data])


FIELDS = """choices delta content usage prompt_tokens cost finish_reason type message candidates
parts text usageMetadata promptTokenCount promptFeedback blockReason reasoning_details
response item output summary"""
KINDS = ["message_start", "message_delta", "content_block_delta", "message"]
KINDS += ["response.output_item.added", "response.output_item.done", "response.failed"]
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(KINDS),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS.split()), inner)
    ),
    max_leaves=12,
)


@wires
@given(values)
def test_json_of_any_shape_is_never_a_finished_answer(wire, value):
    assert decode(wire, [sse(json.dumps(value))]).ending != "normal"


def test_the_splitter_joins_data_lines_and_keeps_an_unterminated_event():
    splitter = Splitter()
    data = "\ufeffevent: a\r\ndata: 1\r\nid: 7\r\ndata:2\r\n\r\n: hi\n{\n }\ndata: x\u2028y"
    assert [*splitter.feed(data.encode()), *splitter.close()] == [
        Event("a", "1\n2"),
        Event("bare", "{\n }"),
        Event("", "x\u2028y"),
    ]


def test_a_surrogate_pair_may_span_deltas_and_a_lone_half_is_replaced():
    halves = [delta(content=half) for half in ("\ud83d", "\ude00", "\ud83d")]
    assert decode("openai", [sse(*halves)]).text == "😀\ufffd"


def test_json_nested_too_deep_breaks_the_stream():
    assert decode("openai", [sse('{"a":' * 100_000)]).broken


def test_an_endless_line_is_not_held_for_ever():
    assert decode("openai", [b"data: ", *[b"x" * 2**20] * 30]).too_large


@pytest.mark.parametrize(
    ("chunks", "end", "ending"),
    [
        ([("Half", "stop"), (" and", None)], b"", None),
        ([("Half", "stop"), (" and all.", None)], b"data: [DONE]\n\n", "normal"),
        ([("All.", "stop"), ("\n", None)], b"", "normal"),
        ([("Half", "length"), ("", "stop")], b"", "cut"),
        ([("Half", "content_filter"), ("", "stop")], b"", "blocked"),
    ],
)
def test_a_stop_that_comes_too_soon_or_too_late_makes_no_reply_whole(chunks, end, ending):
    choices = ({"delta": {"content": text}, "finish_reason": why} for text, why in chunks)
    events = [sse({"choices": [choice]}) for choice in choices]
    assert decode("openai", [*events, end]).ending == ending
