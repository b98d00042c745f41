"""A user's machine: a home, a working folder, a scripted provider, and the real command line."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from council.activities.providers.hosted import HOSTED
from council.clients.cli.main import run
from tests.support.forking import MAIN
from tests.support.panel import PLAN, stage_of

MODELS = ["ada", "bob", "cyd", "dee", "eve", "chief", "spare"]
BENCH = ["--models", "p/ada,p/bob,p/cyd", "--chair", "p/chief"]
COMMAND = [sys.executable, "-c", MAIN]
NO_AGENTS = {"COUNCIL_CLAUDE_CODE_BIN": "off", "COUNCIL_CODEX_BIN": "off"}
_INHERITED = ("PATH", "HOME", "XDG_CACHE_HOME", "COUNCIL_TEMPORAL_BIN", "TMPDIR", "SYSTEMROOT")
# The clouds' libraries ask no metadata address, and find no login of the developer's.
NO_CLOUD_LOGINS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
    "CLOUDSDK_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
}


def wait_for(condition, seconds=40):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.02)
    return result


def environment(home, url):
    """No key of the developer's, and no way to a real provider."""
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    env |= {
        hosted.url_env: url if name == "google" else f"{url}/v1" for name, hosted in HOSTED.items()
    }
    return env | {
        **NO_CLOUD_LOGINS,
        "COUNCIL_HOME": str(home),
        "COUNCIL_ENGINE_IDLE_SECONDS": "120",
        "COUNCIL_DISCOVER": "0",
        **NO_AGENTS,
    }


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lost(self):
        """The channels of a run's losses of kind degrade."""
        return [loss["channel"] for loss in self.json["degrades"] if loss["kind"] == "degrade"]

    def loss(self, channel):
        return next(loss for loss in self.json["degrades"] if loss["channel"] == channel)

    @property
    def folder(self):
        return Path(self.json["outDir"])

    def file(self, name):
        text = (self.folder / name).read_text(encoding="utf-8")
        return json.loads(text) if name.endswith(".json") else text


class World:
    def __init__(self, path, home, server, panel, monkeypatch, capfd):
        self.path, self.home, self.server, self.panel = path, home, server, panel
        self._monkeypatch, self._capfd = monkeypatch, capfd
        self._processes = []
        self.store = path / "store.db"
        clean = environment(home, server.url)
        (home / ".env").unlink(missing_ok=True)  # an earlier test's, in a home that they share
        shutil.rmtree(home / "catalogue", ignore_errors=True)  # ports come round again
        for name in list(os.environ):
            if not name.startswith("PYTEST"):
                monkeypatch.delenv(name)
        self.set(**clean, COUNCIL_STORE_URL=f"sqlite:///{self.store}")
        monkeypatch.chdir(path)
        (path / "plan.md").write_text(PLAN)
        self.provide()

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def unset(self, name):
        self._monkeypatch.delenv(name)

    def provide(self, **settings):
        """Makes the scripted server the provider `p`."""
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        config = Path(os.environ["COUNCIL_HOME"]) / "config.toml"
        config.parent.mkdir(exist_ok=True)
        config.write_text("\n".join(["[providers.p]", f'url = "{self.server.url}/v1"', *lines]))

    def add_config(self, *lines):
        with (self.home / "config.toml").open("a") as config:
            print("", *lines, sep="\n", file=config)

    def cli(self, *args):
        """In this process, which spares each call the imports."""
        self._capfd.readouterr()
        code = run([str(arg) for arg in args])
        return Result(code, *self._capfd.readouterr())

    def name(self):
        """For a run. Tests share an engine, which takes each name only once."""
        return f"run-{uuid.uuid4().hex[:8]}"

    def review(self, *flags, bench=BENCH):
        return self.cli("run", "plan.md", *bench, "--json", *flags)

    def triage(self, run, **decisions):
        entries = [{"id": finding, "decision": word} for finding, word in decisions.items()]
        (self.path / "decisions.json").write_text(json.dumps(entries))
        return self.cli("triage", run, "--decisions", "decisions.json")

    def spawn(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        process = subprocess.Popen([*COMMAND, *map(str, args)], text=True, **pipes | options)
        self._processes.append(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=120)
        return Result(process.returncode, out, err)

    def calls(self, model=None, stage=None):
        return [
            request
            for request in self.server.requests
            if model in (None, request.model) and stage in (None, stage_of(request))
        ]

    def paid(self):
        """The calls that the provider finished, by model and stage."""
        return Counter((r.model, stage_of(r)) for r in self.server.requests if r.finished)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.store, timeout=30)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def receipts(self):
        query = "SELECT count(*) FROM events WHERE kind = 'attempt-terminal'"
        return self.sql(query)[0][0] if self.server.requests else 0

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
