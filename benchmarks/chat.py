"""A chat of 500 turns: whether a late turn is slower than an early one, and its history's size.

    python -m benchmarks.chat

The long chat's last turns alternate with a new chat's first, so both meet the same machine. It
prints its figures as JSON, and exits 1 if a late turn is a tenth slower, or history has grown.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from council import Council, NewChat, Options
from council.clients.hosting.deployments import deployment_of
from council.clients.scripted.server import Answer, ScriptedServer
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.world import MODELS, environment

_COMPARED = 40
_MOST_SLOWER = 1.1  # the request itself must grow: it carries the whole chat


class Provider(ScriptedServer):
    """The time in which it reads a request is not ours, and nor is the memory that keeps it."""

    def __init__(self):
        super().__init__(self._answer, MODELS)

    def _answer(self, request):
        self.reading_seconds = time.monotonic() - request.at
        return Answer("Because. " * 50)


async def measure(env, provider, turns):
    async with Council(env) as council:
        order = NewChat(models=["p/ada"], options=Options(max_cost=1000))
        long, new = await council.chat(order), await council.chat(order)

        async def timed(chat):
            provider.requests.clear()
            began = time.perf_counter()
            assert (await chat.ask(f"Question {chat.log.count}: " + "why " * 25)).replies[0].text
            return time.perf_counter() - began - provider.reading_seconds

        async def history_events(chat):
            client = await deployment_of(council.session, chat.log.request).client()
            return len((await client.get_workflow_handle(chat.id).fetch_history()).events)

        for _ in range(turns - _COMPARED):
            await timed(long)
        early, late = zip(
            *[(await timed(new), await timed(long)) for _ in range(_COMPARED)], strict=True
        )
        return {
            "turns": long.log.count,
            "early turn, ms": round(1000 * median(early)),
            "late turn, ms": round(1000 * median(late)),
            "late over early": round(median(late) / median(early), 2),
            "history events": [await history_events(new), await history_events(long)],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500)
    turns = parser.parse_args().turns
    with (
        tempfile.TemporaryDirectory() as home,
        Provider() as server,
    ):
        settings = f'url = "{server.url}/v1"\ninput_price = 1\noutput_price = 1\n'
        (Path(home) / "config.toml").write_text(f"[providers.p]\n{settings}")
        env = environment(home, server.url)
        try:
            figures = asyncio.run(measure(env, server, turns))
        finally:
            EmbeddedEngine(Settings.load(env)).stop(force=True)
    print(json.dumps(figures, indent=2))
    first, last = figures["history events"]
    return int(figures["late over early"] > _MOST_SLOWER or last > first)


if __name__ == "__main__":
    sys.exit(main())
