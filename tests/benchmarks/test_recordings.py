import json
import lzma

import pytest

from benchmarks.recordings import main
from council.rules.text.hashing import text_hash
from tests.activities.providers.kit import delta, sse

USAGE = {"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
ROW = {"source": "mine", "provider": "openai", "wire": "openai", "model": "gpt-4o"}
ANSWER = ROW | {
    "body": sse(delta("stop", content="Yes"), USAGE, "[DONE]").decode(),
    "expect": {
        "text_sha": text_hash("Yes")[:16],
        "chars": 3,
        "finish": "stop",
        "tokens": {"input": 1000, "output": 100},
        "cost": 0.0035,
    },
}
ERROR = ROW | {"status": 503, "body": "{}", "expect": {"fault": ["server", True]}}


@pytest.fixture
def replay(tmp_path, capsys):
    def run(*rows):
        path = tmp_path / "rows.jsonl.xz"
        path.write_bytes(lzma.compress("\n".join(map(json.dumps, rows)).encode()))
        return main([str(path)]), capsys.readouterr().out

    return run


def expecting(row, **wrong):
    return row | {"expect": row["expect"] | wrong}


def test_rows_that_are_read_rightly_pass(replay):
    code, out = replay(ANSWER, ERROR)
    assert (code, out.split()[-2:]) == (0, ["2", "0"])


@pytest.mark.parametrize(
    ("row", "aspect"),
    [
        (expecting(ANSWER, text_sha=text_hash("No")[:16]), "text"),
        (expecting(ANSWER, finish="end_turn"), "finish"),
        (expecting(ANSWER, tokens={"input": 1000, "output": 101}), "tokens"),
        (expecting(ANSWER, cost=0.0036), "cost"),
        (expecting(ANSWER, outcome="no-answer"), "outcome"),
        (expecting(ERROR, fault=["server", False]), "fault"),
    ],
)
def test_each_disagreement_fails_unless_the_row_needs_what_we_lack(replay, row, aspect):
    code, out = replay(row)
    assert (code, out.startswith(f"mine: {aspect} is")) == (1, True)
    code, out = replay(row | {"uses": ["media"]})
    assert (code, out.split()[-3:]) == (0, ["media", "1", "1"])


@pytest.mark.parametrize("rows", [(), (ROW,)])
def test_a_file_with_nothing_to_compare_is_refused(replay, rows):
    with pytest.raises(SystemExit, match="2"):
        replay(*rows)
