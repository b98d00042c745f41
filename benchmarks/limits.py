"""The largest review that the limits allow, and what it takes.

    python -m benchmarks.limits

It runs the real command against a scripted provider, and prints its figures as JSON. It exits 1
unless the run is complete, with every vote, in under 1 GB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from council.clients.scripted.server import Answer, ScriptedServer
from council.schemas.limits import MAX_FINDINGS, MAX_SEATS
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support import panel
from tests.support.world import COMMAND, environment

_MOST_MEGABYTES = 1000


def reply(request, findings):
    stage, author = panel.stage_of(request), request.model[::-1]
    if stage == "review":
        found = [
            panel.finding(
                f"Fault {n} of {author}: the step on this line can fail and nobody would know.",
                rationale="Its result is never checked, so later steps go on with stale data.",
                quote=f"Step {n} is done.",
            )
            for n in range(findings)
        ]
        return Answer(panel.fenced({"overall": "Risky.", "findings": found}))
    if stage == "judge":
        votes = [
            {"id": i, "verdict": "agree", "reason": f"Says {author}: nothing checks {i}'s step."}
            for i in panel.due(request)
        ]
        return Answer(panel.fenced({"ranking": panel.labels(request), "adjudications": votes}))
    return Answer(panel.usual(request))


def measure(path, seats, findings, *flags):
    models = [f"model{n}x" for n in range(seats)]
    (path / "plan.md").write_text("".join(f"Step {n} is done.\n" for n in range(findings)))
    with ScriptedServer(lambda request: reply(request, findings), [*models, "chief"]) as server:
        (path / "config.toml").write_text(f'[providers.p]\nurl = "{server.url}/v1"\n')
        env, began = environment(path, server.url), time.monotonic()
        bench = ["--models", ",".join(f"p/{model}" for model in models), "--chair", "p/chief"]
        command = [*COMMAND, "run", "plan.md", *bench, "--out-dir", "out", *flags]
        with subprocess.Popen(command, cwd=path, env=env, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = round(time.monotonic() - began)
        EmbeddedEngine(Settings.load(env)).stop(force=True)
    votes = json.loads((path / "out" / "tally-input.json").read_bytes())["adjudications"]
    return {
        "exit code": os.waitstatus_to_exitcode(status),
        "calls": len(server.requests),
        "votes": len(votes),
        "votes due": seats * (seats - 1) * findings,
        "seconds": seconds,
        "cpu seconds": round(usage.ru_utime + usage.ru_stime),
        "most memory, MB": round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)),
        "store, MB": round(sum(file.stat().st_size for file in path.glob("store.db*")) / 1e6),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seats", type=int, default=MAX_SEATS)
    parser.add_argument("--findings", type=int, default=MAX_FINDINGS, help="of each seat")
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="council-limits-") as scratch:
        report = measure(Path(scratch), given.seats, given.findings, *flags)
    print(json.dumps(report, indent=2))
    is_whole = not report["exit code"] and report["votes"] == report["votes due"]
    return 0 if is_whole and report["most memory, MB"] < _MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
