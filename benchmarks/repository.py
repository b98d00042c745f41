"""What reading a repository takes: a snapshot, a search, and the longest loops' history.

    python -m benchmarks.repository snapshots [--files 5000 50000] [--source FOLDER]
    python -m benchmarks.repository history [--seats 26] [--turns 40]

`snapshots` deals the text files of FOLDER (by default Python's own library) into a git repository
of each size, and changes one. Both print their figures as JSON.
"""

import argparse
import asyncio
import json
import sysconfig
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

from council import Council, GitChange, Options, Review
from council.activities.snapshots import Snapshots
from council.clients.api.requests import from_order, store_new
from council.clients.hosting.deployments import deployment_of
from council.clients.scripted.server import ScriptedServer
from council.clients.session import Session
from council.inputs import snapshots
from council.rules.repository.reading import Bounds, Search
from council.rules.repository.tools import RESULT_BYTES
from council.schemas.repository import Snapshot
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.panel import Panel
from tests.support.repository import git, reading, shop, write
from tests.support.world import environment

_FILE_CHARS = 10_000


@contextmanager
def timed(figures, name):
    began = time.perf_counter()
    yield
    figures[name] = round(time.perf_counter() - began, 2)


def build(folder, source, files):
    texts = (path.read_text(errors="replace") for path in sorted(source.glob("*.py")))
    pieces = [
        text[at : at + _FILE_CHARS] for text in texts for at in range(0, len(text), _FILE_CHARS)
    ]
    for number, piece in enumerate(islice(cycle(pieces), files)):
        write(folder, {f"part{number % 97}/file{number}.py": f"{piece}\nunit_{number} = 1\n"})
    for step in ("init -q", "add -A", "commit -qm first"):
        git(folder, "-c", "gc.auto=0", *step.split())


def measure_snapshots(path, source, files):
    build(tree := path / "tree", source, files)
    session, figures = Session(Settings.load(environment(path, "")), print, bool), {"files": files}
    change = GitChange(repo=tree)
    with timed(figures, "git grep, s"):
        git(tree, "grep", "--threads=1", "-c", "unit_77 =")
    with closing(session.store) as store:
        for name in ("first", "later"):
            write(tree, {"part1/file1.py": f"{name} = unit_2\n"})
            order = Review(
                files=change, repo=True, models=["a/a", "a/b"], chair="a/c", write_folder=False
            )
            with timed(figures, f"{name} run stored, with its diff and leads, s"):
                store_new(session, submission := from_order(session, order))
            figures[f"{name}, MB of new text"] = round(
                sum(map(len, submission.texts.values())) / 1e6, 1
            )
        earlier = Snapshot.model_validate_json(store.text(submission.request.tools.snapshot))
        with timed(figures, "later snapshot alone, s"):
            snapshots.take(tree, change, earlier=earlier, stored_text=store.text)
        worker = Snapshots(store)
        for name in ("first search on a worker, s", "search, s"):
            with timed(figures, name):
                found = Search(pattern=r"\bunit_77\b").run(
                    worker.files(submission.request.tools.snapshot), Bounds(RESULT_BYTES)
                )
            assert len(found.lines) == 1
    return figures


async def measure_history(path, seats, turns):
    models, panel = [f"model{n}x" for n in range(seats)], Panel()
    panel.usual = reading(turns + 1)
    shop(tree := path / "tree")
    with ScriptedServer(panel, [*models, "chief"]) as server:
        (path / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"\n')
        order = Review(
            files=GitChange(repo=tree),
            repo=True,
            models=[f"p/{model}" for model in models],
            chair="p/chief",
            options=Options(max_turns=turns),
            write_folder=False,
        )
        figures = {}
        async with Council(environment(path, server.url)) as api:
            with timed(figures, "seconds"):
                result = await (await api.start(order)).result()
            client = await deployment_of(api.session).client()
            held = (await client.get_workflow_handle(result.run_id).describe()).raw_info
        EmbeddedEngine(api.session.settings).stop(force=True)
    return figures | {
        "status": result.status,
        "calls": len(server.requests),
        "history events": held.history_length,
        "history, MB": round(held.history_size_bytes / 1e6, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["snapshots", "history"])
    parser.add_argument("--files", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--source", type=Path, default=Path(sysconfig.get_path("stdlib")))
    parser.add_argument("--seats", type=int, default=26)
    parser.add_argument("--turns", type=int, default=40)
    given = parser.parse_args()
    for files in given.files if given.what == "snapshots" else [0]:
        with tempfile.TemporaryDirectory(prefix="council-repository-") as scratch:
            path = Path(scratch).resolve()
            if files:
                figures = measure_snapshots(path, given.source, files)
            else:
                figures = asyncio.run(measure_history(path, given.seats, given.turns))
        print(json.dumps(figures, indent=2), flush=True)


if __name__ == "__main__":
    main()
