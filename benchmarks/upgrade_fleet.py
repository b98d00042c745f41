"""The first release's code, and a fleet that has workers of both releases."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.chaos_fleet import Fleet
from tests.support.world import COMMAND

FIRST_RELEASE = "ea6ab99d59193a62774248dc647ad8643e1b0f97"
ROOT = Path(__file__).resolve().parents[1]


def has_first_release():
    """A shallow clone and an archive lack it."""
    ask = ["git", "cat-file", "-e", f"{FIRST_RELEASE}^{{commit}}"]
    return subprocess.run(ask, cwd=ROOT, capture_output=True).returncode == 0


def export_first_release(path):
    """Returns the folder to import it from."""
    path.mkdir()
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=path, check=True)
    return path / "src"


async def within(seconds, condition):
    """Says whether the awaitable `condition()` came true in time."""
    deadline = time.monotonic() + seconds
    while not (is_met := await condition()) and time.monotonic() < deadline:
        await asyncio.sleep(0.2)
    return is_met


async def all_are(runs, condition):
    for run in runs:
        if not condition((await run.view()).state):
            return False
    return True


class MixedFleet(Fleet):
    def __init__(self, path, provider, postgres, old_source):
        path.mkdir()
        super().__init__(path, provider, postgres, concurrency=200)
        self._old_source, self.old = old_source, set()
        self._as_old = {"PYTHONPATH": os.pathsep.join(map(str, (old_source, ROOT)))}
        self.failures = []

    async def add_old_workers(self, count):
        keys = await self.add_workers(count, **self._as_old)
        self.old.update(keys)
        return keys

    async def retire(self, key, once_draining=lambda: None):
        worker = self.workers[key]

        async def is_draining():
            return "Draining" in worker.log.read_text()

        worker.process.send_signal(signal.SIGTERM)
        await within(30, is_draining)
        once_draining()
        await asyncio.to_thread(worker.process.wait, 120)
        if self.workers.pop(key).stop():
            self.failures.append(f"A worker did not drain cleanly: {worker.last_words()}")

    async def try_old(self, *words):
        """What a command of the first release says, if it gives up."""
        env = self.env("workers") | self._as_old
        try:
            done = await asyncio.to_thread(
                subprocess.run, [*COMMAND, *words], env=env, capture_output=True, timeout=30
            )
        except subprocess.TimeoutExpired:
            return "it runs"
        return f"exit {done.returncode}: {' '.join(done.stderr.decode().split())[-300:]}"

    @asynccontextmanager
    async def old_client(self):
        """Yields a function that starts a council there, and returns its id."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "benchmarks.upgrade_client"),
            env=self.env("old client") | self._as_old,
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

        async def answer():
            if not (line := (await process.stdout.readline()).decode().strip()):
                raise RuntimeError("The first release's client has failed.")
            return line

        async def start(*council):
            process.stdin.write(f"{json.dumps(council)}\n".encode())
            return await answer()

        try:
            if not Path(source := await answer()).is_relative_to(self._old_source):
                raise RuntimeError(f"The first release is hidden by {source}.")
            yield start
        finally:
            process.stdin.close()
            await process.wait()
