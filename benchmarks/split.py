"""A change of 2,000 files under --split: its memory, how its time grows, and a kill -9.

    python -m benchmarks.split

It runs the real command against a scripted provider, and prints its figures as JSON. It exits 1
unless every run is complete in under 1 GB, four times the files take under five times as long,
and no call with a receipt is made again.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from council.clients.scripted.server import Answer, ScriptedServer
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.branch import bug_hunters, module
from tests.support.repository import git, write
from tests.support.world import BENCH, COMMAND, MODELS, environment, wait_for

_MOST_MEGABYTES = 1000
_MOST_GROWTH = 5


def change(path, files):
    """Each file is 4.6 KB, and every tenth has a fault that all seats find."""
    path.mkdir()
    git(path, "init", "-qb", "main")
    git(path, "commit", "-qm", "first", "--allow-empty")
    faults = [{"line9": f"fault_{n} = BUG"} if n % 10 == 0 else {} for n in range(files)]
    write(path, {f"p{n // 20}/m{n}.py": module(f"m{n:04}", 125, **faults[n]) for n in range(files)})


def receipts(home):
    """The asks that have a reply on record."""
    query = "SELECT body FROM events WHERE kind = 'attempt-terminal'"
    with closing(sqlite3.connect(home / "store.db", timeout=30)) as store:
        events = [json.loads(body) for (body,) in store.execute(query)]
    return Counter(json.dumps(event["key"]) for event in events if "text" in event)


def measure(path, files, flags, kill_after=None):
    path.mkdir()
    change(tree := path / "tree", files)
    with ScriptedServer(lambda request: Answer(bug_hunters(request)), MODELS) as server:
        (path / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"\n')
        env, had = environment(path, server.url), Counter()
        quiet = {
            "cwd": tree,
            "env": env,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        subprocess.run([*COMMAND, "engine", "start"], check=True, **quiet)
        command = [*COMMAND, "run", "--diff", "--split", *BENCH, "--out-dir", "../out", *flags]
        if kill_after:
            with subprocess.Popen(command, **quiet) as process:
                wait_for(lambda: len(server.requests) >= kill_after, 600)
                process.kill()
            command, had = [*COMMAND, "resume", "last"], receipts(path)
        began, before = time.monotonic(), len(server.requests)
        with subprocess.Popen(command, **quiet) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = round(time.monotonic() - began, 1)
        EmbeddedEngine(Settings.load(env)).stop(force=True)
    run = json.loads((path / "out" / "verdict.json").read_bytes())["run"]
    figures = {
        "files": sum(len(row["files"]) for row in run["coverage"]),
        "parts": len(run["coverage"]),
        "exit code": os.waitstatus_to_exitcode(status),
        "calls": len(server.requests),
        "seconds": seconds,
        "most memory, MB": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)),
    }
    if kill_after:
        due = len(run["legs"]) - len(had)
        figures |= {"receipts at the kill": len(had), "repeated": figures["calls"] - before - due}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=2000)
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="council-split-") as scratch:
        runs = {
            name: measure(Path(scratch, name), given.files // share, flags)
            for name, share in {"quarter": 4, "half": 2, "whole": 1}.items()
        }
        middle = runs["whole"]["calls"] * 2 // 3
        runs["killed"] = measure(Path(scratch, "killed"), given.files, flags, kill_after=middle)
    growth = round(runs["whole"]["seconds"] / runs["quarter"]["seconds"], 2)
    print(json.dumps(runs | {"time for four times the files": growth}, indent=2))
    is_whole = all(
        not r["exit code"] and r["most memory, MB"] < _MOST_MEGABYTES for r in runs.values()
    )
    return 0 if is_whole and growth < _MOST_GROWTH and not runs["killed"]["repeated"] else 1


if __name__ == "__main__":
    sys.exit(main())
