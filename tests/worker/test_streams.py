"""Standard streams that are full, closed or never read."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.forking import PlainPopen
from tests.support.holding import held
from tests.support.world import BENCH, COMMAND, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
FLOOD = """
import sys
from council.worker.log_stream import STREAM
for number in range(50_000):
    STREAM.write(f"{number}\\n")
print(flush=True)
STREAM.finish()
sys.stdin.read()
"""


@pytest.fixture
def full_pipe():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while os.write(writing, b"\n" * 4096):
            pass
    os.set_blocking(writing, True)
    with os.fdopen(reading) as reader, os.fdopen(writing, "w") as writer:
        yield reader, writer


@pytest.mark.parametrize("processes", [1, 2])
def test_a_worker_whose_log_nobody_reads_serves_and_drains(world, hire, full_pipe, processes):
    env = os.environ | {"COUNCIL_HOME": str(world.path / "worker"), "P_KEY": "key-0123456789"}
    worker = world.spawn("worker", "--processes", processes, env=env, stderr=full_pipe[1])
    gate, client = held(world, "chief", "chair"), world.spawn("run", "plan.md", *BENCH)
    wait_for(lambda: world.calls("chief"))
    worker.terminate()
    gate.set()
    assert world.finish(worker).code == 0
    hire()
    assert (world.finish(client).code, len(world.calls())) == (0, 7)


def test_lines_that_were_dropped_are_counted(full_pipe):
    reader, writer = full_pipe
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": writer}
    with PlainPopen([sys.executable, "-c", FLOOD], **pipes) as flood:
        flood.stdout.readline()
        lines = list(filter(str.strip, iter(reader.readline, "49999\n")))
    dropped = [json.loads(line)["message"].split()[-4] for line in lines if line[0] == "{"]
    assert dropped and sum(map(int, dropped)) + len(lines) - len(dropped) == 49_999


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (f"run plan.md {' '.join(BENCH)} 2>/dev/full", 0, ""),
        (f"run plan.md {' '.join(BENCH)} <&- 2>&-", 0, ""),
        ("list --json >/dev/full", 1, "error: Cannot write the output: No space left on device."),
    ],
)
def test_a_stream_that_cannot_be_written_is_no_bug(world, words, code, said):
    shell = ["sh", "-c", f'exec "$@" {words}', "sh", *COMMAND]
    result = subprocess.run(shell, capture_output=True, text=True, timeout=120, check=False)
    assert (result.returncode, result.stderr.partition("\n")[0]) == (code, said)
