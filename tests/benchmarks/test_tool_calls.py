import json

import pytest

from benchmarks.tool_calls import main
from tests.activities.providers.kit import delta, sse

USER = {"role": "user", "content": "Look twice."}
THOUGHT = {"type": "reasoning.text", "text": "Hm.", "signature": "signed", "index": 0}
CALLS = [
    {"id": name, "type": "function", "function": {"name": "look", "arguments": '{"at":1}'}}
    for name in ("a", "b")
]
TURN = {"role": "assistant", "content": "", "tool_calls": CALLS, "reasoning_details": [THOUGHT]}
RESULTS = [{"role": "tool", "tool_call_id": name, "content": f"saw {name}"} for name in ("a", "b")]
CALLING = sse(delta(reasoning_details=[THOUGHT]), delta("tool_calls", tool_calls=CALLS))
DONE = sse(delta("stop", content="Done."))


def recording(*turns, path="/v1/chat/completions", last=DONE):
    exchanges = [
        {
            "url": f"https://example.test{path}",
            "request": {"model": "m", "messages": messages},
            "response": {"body": body.decode()},
        }
        for messages, body in (([USER], CALLING), ([USER, *turns], last))
    ]
    return {"source": "mine", "exchanges": exchanges}


def calling_with(arguments):
    function = {"name": "look", "arguments": arguments}
    return TURN | {"tool_calls": [CALLS[0] | {"function": function}, CALLS[1]]}


@pytest.fixture
def replay(tmp_path, capsys):
    def run(**recordings):
        for name, content in recordings.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content))
        return main([str(tmp_path)]), capsys.readouterr().out.splitlines()

    return run


def test_each_recording_gets_its_verdict(replay):
    assert replay(
        binary=recording(path="/model/m/converse-stream"),
        same=recording(TURN, *RESULTS),
        spaced=recording(calling_with('{"at": 1}'), *RESULTS),
    ) == (
        0,
        [
            "binary: a wire we lack",
            "same (openai): identical",
            "spaced (openai): agrees",
            "    harmless: the recorded client respaced the arguments",
            "2 of 2 agree; 1 not replayed.",
        ],
    )


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (
            recording(TURN | {"reasoning_details": [THOUGHT | {"signature": "x"}]}, *RESULTS),
            "signature",
        ),
        (recording(TURN | {"reasoning_content": "Hm."}, *RESULTS), "reasoning_content"),
        (recording(TURN | {"tool_calls": CALLS[::-1]}, *RESULTS), "tool_calls.0.id"),
        (recording(calling_with('{"at":2}'), *RESULTS), "arguments"),
        (recording(TURN, *RESULTS[::-1]), "tool_call_id"),
        (recording(TURN, *RESULTS, USER), "length"),
        (recording(TURN, *RESULTS, last=b""), "fault"),
    ],
)
def test_a_difference_that_matters_fails(replay, content, place):
    code, lines = replay(mine=content)
    assert (code, lines[0], place in lines[1]) == (1, "mine (openai): DIFFERS", True)


@pytest.mark.parametrize("recordings", [{}, {"short": {"exchanges": []}}])
def test_a_folder_with_nothing_to_compare_is_refused(replay, recordings):
    with pytest.raises(SystemExit, match="2"):
        replay(**recordings)
