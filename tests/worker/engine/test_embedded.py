"""The real Temporal server, in real processes."""

import asyncio
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import timedelta

import httpx
import psutil
import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowFailureError

from council.schemas.errors import CouncilError
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.engine.failures import failed_start
from council.worker.engine.folder import MAX_LOG_BYTES, EngineFolder, State
from council.worker.engine.processes import all_servers
from council.worker.engine.supervisor import _supervise
from council.worker.locks import is_locked, try_lock

pytestmark = pytest.mark.slow

USER = """
import asyncio, sys
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.config.settings import Settings

async def main():
    async with EmbeddedEngine(Settings.load()).use() as address:
        print(address, flush=True)
        await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


@pytest.fixture
def env(tmp_path):
    env = {**os.environ, "COUNCIL_HOME": str(tmp_path / "my café? 100%")}
    yield env
    engine_for(env).stop(force=True)


@pytest.fixture
def engine(env):
    return engine_for(env)


@pytest.fixture
def folder(env):
    folder = EngineFolder(Settings.load(env).engine_dir)
    folder.create()
    return folder


def engine_for(env, **more):
    return EmbeddedEngine(Settings.load({**env, **more}))


@contextmanager
def command(env, **more):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", USER], env=env | more, text=True, **pipes) as user:
        try:
            yield user
        finally:
            user.kill()


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.05)
    return value


def supervisors(folder):
    return [
        process
        for process in psutil.process_iter(["cmdline", "cwd"])
        if process.info["cwd"] == str(folder.path)
        and "council.worker.engine.supervisor" in (process.info["cmdline"] or [])
    ]


async def test_commands_share_one_server_that_outlives_them_and_holds_no_keys(env, engine, folder):
    secrets = {"OPENAI_API_KEY": "hush", "ANY_NAME": "hush", "TEMPORAL_API_KEY": "hush"}
    with command(env, **secrets) as first, command(env, **secrets) as second:
        address = first.stdout.readline().strip()
        assert second.stdout.readline().strip() == address
        status = engine.status()
        assert (status.running, status.address, status.users) == (True, address, 2)
        assert first.communicate(timeout=30)[0] == ""  # the server does not hold the pipes open
        second.kill()
        second.wait()

    assert engine.status() == status.model_copy(update={"users": 0})
    [server] = all_servers(folder)
    assert server.pid == status.pid == os.getsid(server.pid)
    assert "hush" not in server.environ().values()
    assert {c.laddr.ip for c in server.net_connections("tcp")} == {"127.0.0.1"}
    client = await Client.connect(address)
    request = DescribeNamespaceRequest(namespace="default")
    namespace = await client.workflow_service.describe_namespace(request)
    assert namespace.config.workflow_execution_retention_ttl.ToTimedelta() >= timedelta(days=365)


async def test_a_killed_server_returns_on_its_port_with_its_timers(engine):
    async with engine.use() as address:
        client = await Client.connect(address)
        run = await client.start_workflow(
            "unserved", id="w", task_queue="q", execution_timeout=timedelta(seconds=1)
        )
        killed = engine.status().pid
        psutil.Process(killed).kill()
        await until(lambda: engine.status().pid not in (None, killed))
        assert engine.status().address == address
        with pytest.raises(WorkflowFailureError, match="failed"):
            await asyncio.wait_for(run.result(), 30)
        assert (await run.describe()).status.name == "TIMED_OUT"


async def test_it_idles_out_only_without_users_even_if_its_supervisor_is_killed(env, folder):
    engine = engine_for(env)
    with command(env, COUNCIL_ENGINE_IDLE_SECONDS="0") as user:
        user.stdout.readline()
        pid = engine.status().pid
        for supervisor in await until(lambda: supervisors(folder)):
            supervisor.kill()
        with folder.log.open("ab") as log:
            log.write(b"x" * 2 * MAX_LOG_BYTES)
        await until(lambda: folder.log.stat().st_size < MAX_LOG_BYTES)  # a new one is at work
        assert engine.status().pid == pid
    await until(lambda: not all_servers(folder) and not supervisors(folder))
    assert not engine.status().running


async def test_pinning_the_web_ui_and_stopping(env, folder):
    engine = engine_for(env, COUNCIL_ENGINE_IDLE_SECONDS="0")
    async with engine.use():
        before = engine.status()
        pinned = await engine.start()
        assert (before.pinned, pinned.pinned, pinned.pid) == (False, True, before.pid)
        with pytest.raises(CouncilError, match="needs a restart"):
            await engine.start(ui=True)
        with pytest.raises(CouncilError, match="in use by 1 command"):
            engine.stop()
    folder.log.write_bytes(b"x" * 2 * MAX_LOG_BYTES)
    await until(lambda: folder.log.stat().st_size < MAX_LOG_BYTES)  # the supervisor has looked
    assert engine.status().pid == before.pid

    status = await engine.start(ui=True)
    assert status.address == before.address
    assert httpx.get(status.ui_url, trust_env=False).status_code == 200

    with pytest.raises(CouncilError, match="stop --force"):
        async with engine.use():
            assert not engine.stop(force=True).running
            await asyncio.sleep(60)
    assert asyncio.current_task().cancelling() == 0
    assert all_servers(folder) == []


async def test_strangers_on_its_port_and_pid_are_left_alone(engine, folder):
    sleeper = [sys.executable, "-c", "input()", "start-dev", "temporal.db"]
    with (
        socket.create_server(("127.0.0.1", 0)) as stranger,
        subprocess.Popen(sleeper, stdin=subprocess.PIPE) as other,
    ):
        port = stranger.getsockname()[1]
        folder.write(State(pid=other.pid, port=port, ready=True))
        assert not engine.status().running
        async with engine.use() as address:
            assert address != f"127.0.0.1:{port}"
        engine.stop()
        assert other.poll() is None
        other.communicate(b"\n")
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


async def test_a_half_made_database_and_an_unrecorded_server_are_replaced(engine, folder):
    folder.unfinished.touch()
    folder.database.touch()
    stray = (await engine.start()).pid
    folder.write(State())  # as if its command had been killed just after the launch
    async with engine.use():
        assert [server.pid for server in all_servers(folder)] == [engine.status().pid] != [stray]
    assert is_locked(folder.server_lock)


async def test_a_server_that_cannot_be_seen_is_left_alone(engine, folder, monkeypatch):
    """As from another container with the same home."""
    monkeypatch.setattr("council.worker.engine.embedded._DYING_SECONDS", 0.1)
    folder.write(theirs := State(pid=os.getpid(), ready=True, pinned=True))
    with try_lock(folder.server_lock):
        with pytest.raises(CouncilError, match="another container"):
            await engine.start()
        with pytest.raises(CouncilError, match="another container"):
            engine.stop(force=True)
    assert folder.read() == theirs


def test_a_held_lock_is_blamed_on_a_suspended_command(engine, folder, monkeypatch):
    monkeypatch.setattr("council.worker.engine.folder.CONTROL_SECONDS", 0)
    with try_lock(folder.control_lock), pytest.raises(CouncilError) as caught:
        engine.status()
    assert "suspended" in caught.value.hint


def test_a_held_lock_does_not_end_the_supervisor(folder, monkeypatch):
    monkeypatch.setattr("council.worker.engine.folder.CONTROL_SECONDS", 0)
    with ThreadPoolExecutor() as pool:
        with try_lock(folder.control_lock):
            watch = pool.submit(_supervise, folder, try_lock(folder.supervisor_lock))
            wait([watch], timeout=1)
        assert watch.result() is None


def test_the_supervisor_loads_no_pydantic():
    code = "import sys, council.worker.engine.supervisor; sys.exit('pydantic' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code]) == 0


def test_a_failed_start_keeps_its_cause_and_blames_no_database_for_a_flag(folder):
    folder.log.write_text(f"Error: {'could not build: ' * 60}unknown flag: --sqlite-pragma\n")
    error = failed_start(folder, "stopped")
    assert error.message.endswith("--sqlite-pragma") and "damaged" not in error.hint


async def test_a_damaged_database_is_reported_and_kept(engine, folder):
    folder.database.write_text("not a database " * 100)
    with pytest.raises(CouncilError, match="not a database") as caught:
        await engine.start()
    assert caught.value.code == "ENGINE_UNAVAILABLE"
    assert str(folder.database) in caught.value.hint
    assert folder.database.read_text().startswith("not a database")


@pytest.mark.parametrize("seconds", ["soon", "-1", "nan"])
async def test_a_bad_idle_time_is_refused(env, seconds):
    with pytest.raises(CouncilError, match="COUNCIL_ENGINE_IDLE_SECONDS"):
        await engine_for(env, COUNCIL_ENGINE_IDLE_SECONDS=seconds).start()


async def test_a_home_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    engine = engine_for({"COUNCIL_HOME": str(tmp_path / "file")})
    assert not engine.stop().running
    with pytest.raises(CouncilError, match="COUNCIL_HOME"):
        await engine.start()
