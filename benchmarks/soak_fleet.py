"""The soak's processes. Its store outlives them, and a killed soak's are ended by the next."""

import json
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

from benchmarks.chaos_fleet import Fleet
from council.worker.engine.folder import EngineFolder
from council.worker.engine.processes import end
from tests.support.fleet import Service
from tests.support.postgres import Postgres, _account, _programs

_TAKEOVER_SECONDS = 5
_CONCURRENCY = 96


class KeptPostgres(Postgres):
    """Its data stays in `folder`, which the user `nobody` must reach if this runs as root."""

    def __init__(self, folder, *, is_new):
        super().__init__()
        self._folder, self._is_new = folder, is_new

    def __enter__(self):
        if self._is_new:  # a kill may have left half of one
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir()
        self._account = _account(self._folder)
        self._bin = _programs(self._folder / "programs" if self._account else None)
        options = ["-D", "data", "-U", "council", "-A", "trust", "-E", "UTF8", "--no-locale"]
        if self._is_new and self._spawn(self._bin / "initdb", *options, "--no-sync").wait():
            raise RuntimeError(f"initdb failed: {self._log()}")
        # An ended server that nobody has waited for would still seem to hold it.
        (self._folder / "data" / "postmaster.pid").unlink(missing_ok=True)
        self.start()
        return self

    def close(self):
        self.stop()

    def _spawn(self, *command):
        process = super()._spawn(*command)
        _note(self._folder.parent, process.pid, signal.SIGQUIT)
        return process


class SoakFleet(Fleet):
    """Its first worker, the elder, is suspended like any other but never killed."""

    LONGEST_DOWNTIME = 0.5
    SECONDS_TO_FIND_A_CALL = 4

    def __init__(self, path, provider, postgres, store_key):
        variables = {
            "COUNCIL_STORE_URL": postgres.url(),
            "COUNCIL_STORE_KEY": store_key,
            "COUNCIL_TAKEOVER_SECONDS": str(_TAKEOVER_SECONDS),
        }
        super().__init__(path, provider, postgres, _CONCURRENCY, variables)
        self._cpu = {}

    @property
    def mortals(self):
        return list(self.workers)[1:]

    def spawn_worker(self, variables):
        key = super().spawn_worker(variables)
        _note(self.path.parent, self.workers[key].process.pid, signal.SIGKILL)
        return key

    def elder_megabytes(self):
        elder = next(iter(self.workers.values()))
        return round(psutil.Process(elder.process.pid).memory_info().rss / 1e6, 1)

    async def empty_temporal(self):
        """Only while no run is under way. It comes back at the same address."""
        self.cpu_seconds()
        _drop_temporal(self.path)
        await self.service.start()

    async def crash(self, kind, rng):
        self.cpu_seconds()
        await super().crash(kind, rng)

    def cpu_seconds(self):
        """So far. A process that has gone counts as it was last seen."""
        pids = [("workers", worker.process.pid) for worker in self.workers.values()]
        pids += [("Temporal", self.service.pid), ("PostgreSQL", self.postgres.pid)]
        for name, pid in pids:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                family = [process, *process.children()]
                seconds = sum(sum(member.cpu_times()[:4]) for member in family)
                self._cpu[name, pid, process.create_time()] = seconds
        total = Counter({"clients, provider and audit": time.process_time()})
        for (name, *_), seconds in self._cpu.items():
            total[name] += seconds
        return total

    def close(self):
        super().close()
        _drop_temporal(self.path)


def end_leftovers(folder):
    """Of a soak in this folder that was killed. They may be suspended."""
    noted = folder / "processes"
    for line in noted.read_text().splitlines() if noted.exists() else ():
        pid, born, how = json.loads(line)
        with suppress(psutil.NoSuchProcess):
            if _birth(process := psutil.Process(pid)) == born:  # pids are reused
                family = [process, *process.children()]
                process.send_signal(how)
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.resume()
                psutil.wait_procs(family, timeout=2)
                end(family)
    noted.unlink(missing_ok=True)
    for path in folder.glob("start-*"):
        _drop_temporal(path)


def _note(folder, pid, how):
    with (folder / "processes").open("a") as noted:
        noted.write(json.dumps([pid, _birth(psutil.Process(pid)), how]) + "\n")


def _birth(process):
    """Since the machine's start, so that setting the clock does not change it."""
    return round(process.create_time() - psutil.boot_time(), 2)


def _drop_temporal(path):
    Service(path / "service").stop()
    for file in path.glob(f"service/**/{EngineFolder(path).database.name}*"):
        file.unlink()
