"""Compose's topology as plain processes on free loopback ports, until Ctrl-C.

It is for trying a fleet out: its runs and traces go when it stops. The workers get this process's
environment, and so its keys and config. Clients need only the variables that it prints.
"""

import argparse
import asyncio
import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx
import psycopg

from council.clients.hosting.process import Interrupted, run_to_end
from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.engine.readiness import obstacle
from council.worker.engine.server import free_port
from council.worker.programs.finding import temporal_binary
from deploy.local.programs import find

_HOST = "127.0.0.1"
_START_SECONDS = 90
_STOP_SECONDS = 70  # a worker's drain, and its last receipts
_COUNCIL = [sys.executable, "-P", "-c", "from council.clients.cli.main import main; main()"]
_WORKERS = ("worker-1", "worker-2")
_JAEGER_PORTS = [
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
]


class Stack:
    def __init__(self, folder: Path, http: httpx.AsyncClient) -> None:
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self._http = http
        self._ports: dict[str, int] = {}

    async def start(self) -> dict[str, Any]:
        binary = await temporal_binary(Settings.load(), _note)
        self._start_jaeger()
        zipkin, relay = (
            self._url("collector.zipkin.host-port"),
            Path(__file__).with_name("relay.py"),
        )
        self._spawn("collector", [sys.executable, "-P", relay, self._port("otlp"), zipkin])
        ports = ["--port", self._port("temporal"), "--ui-port", self._port("temporal-ui")]
        self._spawn("temporal", [binary, "server", "start-dev", "--ip", _HOST, *ports])
        temporal, store = f"{_HOST}:{self._port('temporal')}", await self._start_postgres()
        await self._until("temporal", lambda: obstacle(temporal))
        await self._until_served("jaeger", self._url("query.http-server.host-port"))
        await self._until_served("collector", f"{self._url('otlp')}/metrics")
        shared = {
            "TEMPORAL_ADDRESS": temporal,
            "COUNCIL_STORE_URL": store,
            "OTEL_EXPORTER_OTLP_ENDPOINT": self._url("otlp"),
        }
        # Settings for another Temporal or collector would send this stack's work there.
        elsewhere = ("TEMPORAL_", "OTEL_EXPORTER_")
        own = {name: value for name, value in os.environ.items() if not name.startswith(elsewhere)}
        env = {"OTEL_METRIC_EXPORT_INTERVAL": "5000"} | own | shared
        for name in _WORKERS:
            self._spawn(name, [*_COUNCIL, "worker", "--health-port", self._port(name)], env)
        for name in _WORKERS:
            await self._until_served(name, f"{self._url(name)}/readyz")
        places = {
            "jaeger": self._url("query.http-server.host-port"),
            "temporal": self._url("temporal-ui"),
            "metrics": f"{self._url('otlp')}/metrics",
            "logs": str(self.folder),
        }
        pids = {name: process.pid for name, process in self.processes.items()}
        return {"env": shared, "places": places, "pids": pids}

    async def watch(self) -> None:
        """Nothing is restarted, so that you can kill a part and see what the rest does."""
        running = dict(self.processes)
        while running:
            await asyncio.sleep(0.5)
            for name in [name for name, process in running.items() if process.poll() is not None]:
                _note(f"{name} ended with {running.pop(name).returncode}.")

    def stop(self) -> None:
        """Workers go first, so that they can still store their receipts."""
        for workers in (True, False):
            ending = {n: p for n, p in self.processes.items() if (n in _WORKERS) == workers}
            for name, process in ending.items():
                # The servers' data is about to be deleted. Only PostgreSQL has children to end.
                last = signal.SIGQUIT if name == "postgres" else signal.SIGKILL
                process.send_signal(signal.SIGTERM if workers else last)
            for process in ending.values():
                try:
                    process.wait(_STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()

    def _start_jaeger(self) -> None:
        flags = [f"--{flag}={_HOST}:{self._port(flag)}" for flag in _JAEGER_PORTS]
        self._spawn("jaeger", [find("jaeger-all-in-one", "jaeger-all-in-one", "1.31"), *flags])

    async def _start_postgres(self) -> str:
        home, password = self.folder / "postgres", secrets.token_hex(16)
        home.mkdir(mode=0o700)
        (home / "password").write_text(password)
        account = _unprivileged(home, home / "password")
        copy = self.folder / "programs" if account else None
        initdb = find("initdb", "postgresql", "17", public_copy=copy)
        options = ["-U", "council", "-A", "scram-sha-256", f"--pwfile={home}/password"]
        options += ["-D", f"{home}/data", "-E", "UTF8", "--no-locale", "--no-sync"]
        if await asyncio.to_thread(self._spawn("postgres", [initdb, *options], **account).wait):
            raise self._failure("postgres")
        port = self._port("postgres")
        options = ["-D", f"{home}/data", "-h", _HOST, "-p", str(port), "-k", ""]
        self._spawn("postgres", [initdb.with_name("postgres"), *options], **account)
        url = f"postgresql://council:{password}@{_HOST}:{port}/postgres"

        async def connect() -> None:
            await (await psycopg.AsyncConnection.connect(url, connect_timeout=5)).close()

        await self._until("postgres", connect)
        return url

    def _spawn(
        self, name: str, command: list[Any], env: Mapping[str, str] | None = None, **account: Any
    ) -> "subprocess.Popen[bytes]":
        """Only workers get an environment, and so the keys."""
        log = self.folder / f"{name}.log"
        log.touch(mode=0o600)
        with log.open("ab") as output:
            self.processes[name] = subprocess.Popen(
                [str(word) for word in command],
                cwd=None if env else self.folder,
                env=env or {"LC_ALL": "C", "HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C must not stop the servers before the workers
                **account,
            )
        return self.processes[name]

    async def _until(self, name: str, check: Callable[[], Awaitable[str | None]]) -> None:
        """Until `check` neither raises nor returns a complaint."""
        deadline = time.monotonic() + _START_SECONDS
        while self.processes[name].poll() is None and time.monotonic() < deadline:
            try:
                if not await check():
                    return
            except (httpx.HTTPError, psycopg.OperationalError):
                pass
            await asyncio.sleep(0.1)
        raise self._failure(name)

    async def _until_served(self, name: str, url: str) -> None:
        async def get() -> None:
            (await self._http.get(url)).raise_for_status()

        await self._until(name, get)

    def _failure(self, name: str) -> CouncilError:
        said = (self.folder / f"{name}.log").read_text(errors="replace")[-1500:].strip()
        message = f"{name} did not start. Its log ends:\n{said}\n"
        return CouncilError("ENGINE_UNAVAILABLE", message, "Mend that, and start the stack again.")

    def _port(self, name: str) -> int:
        while name not in self._ports:
            if (port := free_port()) not in self._ports.values():
                self._ports[name] = port
        return self._ports[name]

    def _url(self, name: str) -> str:
        return f"http://{_HOST}:{self._port(name)}"


def _unprivileged(*owned: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    for path in owned:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _note(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


async def _run(as_json: bool) -> None:
    async with AsyncExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="council-stack-")))
        folder.chmod(0o711)  # PostgreSQL's account must be able to pass through
        stack = Stack(folder, await exits.enter_async_context(httpx.AsyncClient(trust_env=False)))
        exits.callback(stack.stop)
        started = await stack.start()
        exports = [f"export {name}={shlex.quote(value)}" for name, value in started["env"].items()]
        print(json.dumps(started) if as_json else "\n".join(exports), flush=True)
        for name, place in [*started["places"].items(), *started["pids"].items()]:
            _note(f"{name:10} {'pid ' * isinstance(place, int)}{place}")
        _note("Paste the exports into another shell, and hold a council there. Ctrl-C stops all.")
        await stack.watch()


def main() -> None:
    parser = argparse.ArgumentParser(prog="deploy/stack", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON line once it is ready")
    try:
        run_to_end(_run(parser.parse_args().json))
    except Interrupted:
        _note("Stopped.")
    except CouncilError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
