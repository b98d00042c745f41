"""The processes that are measured, and those that they need. Leaving it stops them all."""

import asyncio
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.compare import bare, peer
from benchmarks.compare.workload import BRIEF_BYTES, CHAIR, SEATS, brief
from council import Council, File, Review
from council.clients.hosting.driver import start_workflow
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.temporal import connect_to_engine
from tests.support.fleet import Service, Worker
from tests.support.world import environment

ROOT = Path(__file__).parents[2]
MODELS = [f"p/{seat}" for seat in SEATS]
CALLS = 2 * len(SEATS) + 1
_PATIENCE_SECONDS = 180


class Broken(Exception):
    """A contender did not do the work, so its time would mean nothing."""


class Pids(NamedTuple):
    worker: int
    temporal: int

    def cpu_seconds(self):
        """With that of their children."""
        processes = {name: psutil.Process(pid) for name, pid in self._asdict().items()}
        return {
            name: sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))
            for name, process in processes.items()
        }


class Process:
    def __init__(self, words, env, folder):
        self._words, self._output = words, tempfile.TemporaryFile()  # noqa: SIM115
        self.began = time.monotonic()
        self.popen = subprocess.Popen(
            words,
            env=env,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
        )

    async def seconds(self, exit_code=0):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                code = await asyncio.to_thread(self.popen.wait)
        except TimeoutError:
            code = "nothing in time"
        took = time.monotonic() - self.began
        if code != exit_code:
            self._output.seek(0)
            said = self._output.read().decode(errors="replace")[-2000:]
            raise Broken(f"{' '.join(map(str, self._words))} exited with {code}:\n{said}")
        return took

    def kill(self):
        self.popen.kill()
        self.popen.wait()
        self._output.close()


@contextmanager
def peak_memory(pid):
    """Yields a list of samples of the resident size, in MB."""

    async def watch():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while True:
                samples.append(process.memory_info().rss / 1e6)
                await asyncio.sleep(0.02)

    samples = []
    task = asyncio.create_task(watch())
    try:
        yield samples
    finally:
        task.cancel()


class Rig(ExitStack):
    def __init__(self, repeat, small):
        super().__init__()
        self.repeat, self.small, self._serial = repeat, small, count(1)

    def __enter__(self):
        self.path = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="council-compare-")))
        words, pipe = [sys.executable, "-m", "benchmarks.compare.provider"], subprocess.PIPE
        provider = subprocess.Popen(words, cwd=ROOT, stdin=pipe, stdout=pipe, text=True)
        self.enter_context(provider)
        self.callback(provider.kill)
        self.url = provider.stdout.readline().strip()
        self._control = self.enter_context(httpx.Client(base_url=self.url, trust_env=False))
        self.env = self._home("home")
        self.without_warm = self.env | {"COUNCIL_WARM": "0"}
        self.engine = EmbeddedEngine(Settings.load(self.env))
        self.callback(self.engine.stop, force=True)
        return self

    def _home(self, name):
        (home := self.path / name).mkdir()
        (home / "config.toml").write_text(f'[providers.p]\nurl = "{self.url}/v1"\n')
        return environment(home, self.url)

    def begin(self, **behaviour):
        self._control.post("/begin", json=behaviour).raise_for_status()

    def calls(self):
        return self._control.get("/calls").json()

    def fresh_bytes(self):
        return self._control.get("/fresh-bytes").json()

    def expect_calls(self, councils=1):
        if (made := len(self.calls())) != councils * CALLS:
            raise Broken(f"{made} calls were made, and not {councils * CALLS}.")

    def brief(self, size=BRIEF_BYTES):
        return brief(next(self._serial), size)

    def brief_file(self, size=BRIEF_BYTES):
        (path := self.path / "plan.md").write_text(self.brief(size))
        return path

    def spawn(self, words, env=None, folder=None):
        process = Process(words, env or self.env, folder or self.path)
        self.callback(process.kill)
        return process

    def cli(self, *words, env=None):
        """By the installed program, which uses the warm process if there is one."""
        return self.spawn([Path(sys.executable).with_name("council"), *words], env)

    def ours(self, *flags, size=BRIEF_BYTES, env=None):
        bench = ["--models", ",".join(MODELS), "--chair", f"p/{CHAIR}"]
        return self.cli("run", self.brief_file(size).name, *bench, *flags, env=env)

    def peer(self, file=None):
        words, env = self._peer
        return self.spawn([*words, file or self.brief_file()], env)

    def floor(self):
        words = [sys.executable, "-m", "benchmarks.compare.floor", self.url, self.brief_file()]
        return self.spawn(words, folder=ROOT)

    @cached_property
    def _peer(self):
        return peer.command(self.path / "peer", self.url)

    async def council(self, contender, seconds=0):
        """The time of one whole process."""
        self.begin(seconds=seconds)
        took = await contender().seconds()
        self.expect_calls()
        return took

    async def warm(self):
        """The engine and the warm process run, and the store holds a run."""
        await self.engine.start()
        await self.council(self.ours)
        folder = self.path / "home/engine/warm"
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while sys.platform == "linux" and not any(map(Path.is_socket, folder.glob("*"))):
                await asyncio.sleep(0.1)

    def order(self):
        file = File(name="plan.md", text=self.brief())
        return Review(files=[file], models=MODELS, chair=f"p/{CHAIR}", write_folder=False)

    @asynccontextmanager
    async def _service(self):
        service = Service(self.path / f"service-{next(self._serial)}")
        try:
            await service.start()
            yield service
        finally:
            service.stop()

    @asynccontextmanager
    async def fleet(self, *flags):
        """A client and a running worker, with a service and a store of their own."""
        name = f"fleet-{next(self._serial)}"
        async with self._service() as service:
            env = self._home(name) | {"TEMPORAL_ADDRESS": service.address}
            worker = Worker(env, self.path / f"{name}.log", *flags)
            try:
                await asyncio.to_thread(worker.started)
                async with Council(env) as client:
                    yield client, Pids(worker.process.pid, service.pid)
            finally:
                worker.stop(signal.SIGTERM)

    @asynccontextmanager
    async def bare_fleet(self, workflow=bare.council):
        """Likewise for the bare workflow, as a function that runs it once."""
        async with self._service() as service:
            words = [sys.executable, "-m", "benchmarks.compare.bare", service.address, self.url]
            worker = self.spawn(words, folder=ROOT)
            try:
                once = partial(workflow, await connect_to_engine(service.address))
                self.begin()
                await all_of(1, once)
                yield once, Pids(worker.popen.pid, service.pid)
            finally:
                worker.kill()

    async def unfollowed(self, client):
        """A review that is left to the worker: a client that followed it would compete with it."""
        run = await client.start(self.order())
        client.session.drives.pop(run.id).cancel()
        await (await start_workflow(run.deployment, run.request)).result()


async def all_of(councils, one):
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await asyncio.gather(*(one() for _ in range(councils)))
    except TimeoutError:
        raise Broken(f"{councils} councils took over {_PATIENCE_SECONDS} s.") from None
