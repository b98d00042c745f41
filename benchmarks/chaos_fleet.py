"""The processes of the chaos benchmark, and the ways to break them."""

import asyncio
import socket
import time
from collections import defaultdict
from contextlib import ExitStack, suppress

import psutil

from benchmarks.chaos_provider import MODELS
from council.clients.scripted.server import ScriptedServer
from tests.support.fleet import Service, Worker
from tests.support.world import environment

CRASHES = ("worker", "temporal", "postgres")
SUSPENSIONS = tuple(f"{victim} suspended" for victim in CRASHES)
OUTAGE = "provider away"


class Fleet:
    """Each worker has a key of its own, so that the provider can tell who made a call."""

    LONGEST_DOWNTIME = 2
    SECONDS_TO_FIND_A_CALL = 20

    def __init__(self, path, provider, postgres, concurrency, variables=()):
        """Every process gets `variables`. Unless they name a store, it is a new one."""
        self.path, self.postgres = path, postgres
        self._variables = dict(variables)
        if "COUNCIL_STORE_URL" not in self._variables:
            self._variables["COUNCIL_STORE_URL"] = postgres.database()
        self.service = Service(path / "service")
        self.workers, self.killed = {}, set()
        self.frozen = defaultdict(list)
        """By worker, the times from and until which it was suspended."""
        self._provider, self._serving = provider, ExitStack()
        self._serve(0)
        self._provider_url, self._hired = self.server.url, 0
        (path / "workers").mkdir()
        (path / "workers" / "config.toml").write_text(
            f'[providers.p]\nurl = "{self._provider_url}/v1"\nkey_env = "P_KEY"\n'
            "input_price = 3\noutput_price = 15\n"
            f"[limits.p]\nconcurrency = {concurrency}\n"
        )

    def env(self, home):
        shared = {"TEMPORAL_ADDRESS": self.service.address} | self._variables
        return environment(self.path / home, self._provider_url) | shared

    async def add_workers(self, count, **variables):
        """Returns their keys, once they serve."""
        keys = [self.spawn_worker(variables) for _ in range(count)]
        for key in keys:
            await asyncio.to_thread(self.workers[key].started)
        return keys

    def spawn_worker(self, variables):
        key = f"key-of-worker-{self._hired:04}"
        self._hired += 1
        env = self.env("workers") | {"P_KEY": key} | variables
        self.workers[key] = Worker(env, self.path / f"{key[7:]}.log")
        return key

    @property
    def mortals(self):
        """The workers that may be killed."""
        return list(self.workers)

    async def crash(self, kind, rng):
        """Returns once the victim is back."""
        downtime, victim = rng.uniform(0.2, self.LONGEST_DOWNTIME), rng.randrange(2)
        if kind == "worker":
            key = await self._worker_in_a_call() or self.mortals[-victim]
            self.killed.add(key)
            await asyncio.to_thread(self.workers.pop(key).stop)
            await self.add_workers(1)
        elif kind == "temporal":
            self.service.crash()
            await asyncio.sleep(downtime)
            await self.service.start()
        else:
            await asyncio.to_thread(self.postgres.stop)
            await asyncio.sleep(downtime)
            await asyncio.to_thread(self.postgres.start)

    async def _worker_in_a_call(self):
        """After another fault none may be for a while, and killing an idle one shows nothing."""
        for _ in range(50 * self.SECONDS_TO_FIND_A_CALL):
            calling = (call.worker for call in self._provider.calls if call.is_open)
            if key := next((key for key in calling if key in self.mortals), None):
                return key
            await asyncio.sleep(0.02)
        return None

    async def suspend(self, kind, seconds, rng):
        key = list(self.workers)[rng.randrange(2)]
        pids = {
            "worker": self.workers[key].process.pid,
            "temporal": self.service.pid,
            "postgres": self.postgres.pid,
        }
        parent, began = psutil.Process(pids[kind]), time.time()
        parent.suspend()
        children = parent.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            await asyncio.sleep(seconds)
        finally:
            for process in (*children, parent):
                with suppress(psutil.NoSuchProcess):
                    process.resume()
            if kind == "worker":
                self.frozen[key].append((began, time.time()))

    async def take_provider_away(self, seconds):
        """Its streams break off, and it refuses connections."""
        port = int(self._provider_url.rpartition(":")[2])
        streaming = [call for call in self._provider.calls if call.is_open]
        seen = len(self._provider.calls)
        self._serving.close()
        self._provider.break_off([*streaming, *self._provider.calls[seen:]])
        with socket.socket() as keeper:  # bound and not listening, so that the port stays ours
            keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            keeper.bind(("127.0.0.1", port))
            await asyncio.sleep(seconds)
        self._serve(port)

    def _serve(self, port):
        self.server = self._serving.enter_context(ScriptedServer(self._provider, MODELS, port))

    def close(self):
        for worker in self.workers.values():
            worker.stop()
        self.service.stop()
        self._serving.close()
