"""A Temporal service and `council worker` processes, for tests and for the chaos benchmark."""

import json
import os
import signal
import subprocess
import urllib.error
import urllib.request

from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from tests.support.world import COMMAND, environment


class Service:
    """The embedded engine's server, used as any service would be: by its address alone."""

    def __init__(self, home):
        self._engine = EmbeddedEngine(Settings.load(environment(home, "http://unused.invalid")))

    async def start(self):
        self.address = (await self._engine.start()).address

    @property
    def pid(self):
        return self._engine.status().pid

    def crash(self):
        os.kill(self.pid, signal.SIGKILL)

    def stop(self):
        self._engine.stop(force=True)


class Worker:
    def __init__(self, env, log, *flags):
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, "worker", "--json", "--health-port", "0", *map(str, flags)],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )

    def started(self):
        """Waits until it serves."""
        self.about = json.loads(self.process.stdout.readline() or "{}")
        assert self.about.get("type") == "council-worker", f"{self.about} {self.log.read_text()}"
        return self

    def probe(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = direct.open(self.about["healthUrl"] + path, timeout=30)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read().decode().strip()

    def last_words(self):
        return f"{self.log.read_text()[-600:]} {self._rest_of_output}"

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait(timeout=120)
        if not self.process.stdout.closed:
            with self.process.stdout as output:
                self._rest_of_output = output.read().decode()
        return self.process.returncode
