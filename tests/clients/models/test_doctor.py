import asyncio
import os

import psutil
import pytest
from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from council.clients.api.council import Council
from council.clients.doctor.checks import checkup
from council.store.presence import sign_in
from council.worker.config.settings import Settings
from council.worker.engine.embedded import EmbeddedEngine
from council.worker.temporal import identity
from tests.support.vendors import KEY, configure


def unwell(result):
    checks = [check for check in result.json["checks"] if check["status"] != "ok"]
    assert all(check["remedy"] or check["status"] == "fixed" for check in checks)
    return sorted((check["area"], check["status"]) for check in checks)


def test_a_good_set_up_passes_without_a_model_call(world, vendors):
    world.set(OPENROUTER_API_KEY=KEY, DEEPSEEK_API_KEY=KEY)
    result = world.cli("doctor")
    assert result.code == 0, result.out
    assert {line.split()[0] for line in result.out.splitlines()} == {"ok"}
    assert "openrouter has 12.50 USD left" in result.out
    assert "deepseek has 12.50 CNY left" in result.out
    assert vendors.requests == []


def test_every_fault_is_reported_at_once_with_its_remedy(user, vendors):
    vendors.credit = 0
    user.set(OPENROUTER_API_KEY=KEY, ANTHROPIC_API_KEY="sk-wrong-0123456789")
    user.set(COUNCIL_TEMPORAL_BIN=user.path / "missing", COUNCIL_STORE_URL="mysql://x/y")
    configure('council = "gone"\n[aliases]\nold = "x-ai/grok-2"\ngpt = "grok"')
    result = user.cli("doctor", "--json")
    assert (result.code, "sk-wrong" in result.out) == (1, False)
    assert unwell(result) == [
        *(("aliases", "fail"), ("aliases", "warn"), ("bench", "fail"), ("catalogue", "warn")),
        *(("credit", "warn"), ("engine", "fail"), ("keys", "fail"), ("store", "fail")),
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_fix_closes_the_key_file_and_rewrites_nothing(user):
    user.set(COUNCIL_TEMPORAL_BIN=user.path / "missing")
    config, keys = configure("gateway = 3"), user.home / ".env"
    keys.write_text("broken line")
    keys.chmod(0o644)
    before = unwell(user.cli("doctor", "--json"))
    assert {("config", "fail"), ("keys", "fail")} < set(before)
    assert keys.stat().st_mode & 0o777 == 0o644
    assert ("keys", "fixed") in unwell(user.cli("doctor", "--fix", "--json"))
    assert keys.stat().st_mode & 0o777 == 0o600
    assert (config.read_text(), keys.read_text()) == ("gateway = 3", "broken line")
    keys.unlink()
    keys.mkdir()  # as Docker makes of a mount whose file is missing
    assert ("keys", "fixed") not in unwell(user.cli("doctor", "--fix", "--json"))
    keys.rmdir()


@workflow.defn
class Idle:
    @workflow.run
    async def run(self) -> None:
        pass


async def test_a_fleet_is_checked_for_workers_and_their_release(world):
    async def workers(council, until=lambda check: True):
        async with asyncio.timeout(40):
            while True:
                await asyncio.to_thread(sign_in, council.session.store, "owner", "doctored")
                checks = (await checkup(council.session)).checks
                if until(check := next(check for check in checks if check.area == "workers")):
                    return check

    async def worker(name):
        client = await Client.connect(address, identity=name)
        runner = UnsandboxedWorkflowRunner()
        return Worker(client, task_queue="doctored", workflows=[Idle], workflow_runner=runner)

    async with EmbeddedEngine(Settings.load()).use() as address:
        world.set(TEMPORAL_ADDRESS=address, COUNCIL_TASK_QUEUE="doctored")
        async with Council() as council:
            assert "No worker" in (await workers(council)).what
            async with await worker(identity()):
                await workers(council, lambda check: check.status == "ok")
                async with await worker("durable-council/0.0.1 7@old"):
                    skew = await workers(council, lambda check: check.status == "warn")
    assert "durable-council/0.0.1 7@old" in skew.what


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_frozen_engine_fails(user):
    user.cli("doctor")
    server = psutil.Process(EmbeddedEngine(Settings.load()).status().pid)
    server.suspend()
    try:
        assert ("engine", "fail") in unwell(user.cli("doctor", "--json"))
    finally:
        server.resume()


def test_a_price_or_limit_for_no_provider_is_a_warning(user):
    user.set(COUNCIL_TEMPORAL_BIN=user.path / "missing")
    price = "{ input = 1, output = 1 }"
    configure(
        f'[limits.opnai]\nconcurrency = 1\n[prices]\n"opnai/a" = {price}\n"OpenAI/a" = {price}'
    )
    assert unwell(user.cli("doctor", "--json")).count(("config", "warn")) == 2
