"""What befalls a fleet's two servers, or the settings that name them."""

import asyncio
import os
from datetime import timedelta

import psycopg
import pytest
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client

from council import Council, CouncilError, NewChat
from tests.clients.temporal.conftest import GATED, at_gate, hosting  # noqa: F401
from tests.support.chatting import echo
from tests.support.holding import held
from tests.support.panel import refusal
from tests.support.postgres import shared_postgres
from tests.support.world import BENCH, wait_for


def postgres(*statements):
    with psycopg.connect(os.environ["COUNCIL_STORE_URL"], autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def at_the_chair(world, *flags):
    gate = held(world, "chief", "chair")
    process = world.spawn("run", "plan.md", *BENCH, "--json", *flags)
    wait_for(lambda: world.calls("chief"))
    return gate, process


def test_a_run_is_followed_to_its_end_though_the_store_loses_its_last_commits(world):
    gate, process = at_the_chair(world, "--out-dir", "out")
    wait_for(lambda: (world.path / "out/tally.json").exists())
    ((seq,),) = world.sql("SELECT min(seq) FROM events WHERE id LIKE 'attempt:stage2:%'")
    world.sql("DELETE FROM events WHERE seq >= ?", seq)
    world.sql("UPDATE sqlite_sequence SET seq = ? WHERE name = 'events'", seq)
    gate.set()
    result = world.finish(process)
    assert (result.code, result.lost) == (2, ["store-incomplete"])
    assert "run degraded" in result.err and "DEGRADED: The store lacks" in result.err


def test_a_gate_that_the_store_has_lost_is_restored(world):
    assert world.review("--require-approval").code == 4
    world.sql("DELETE FROM events WHERE kind = 'approval-requested'")
    assert world.cli("resume").code == 4


async def test_a_message_is_asked_though_the_store_has_lost_the_turn_under_way(world, hire):
    await asyncio.to_thread(hire)
    world.panel.usual = echo
    async with Council() as council, asyncio.timeout(60):
        chat = await council.chat(NewChat(models=["p/ada"]))
        await chat.ask("One?")
        gate = held(world, "ada", "answer", echo)
        await chat.send("Two?")
        await asyncio.to_thread(wait_for, lambda: len(world.calls()) == 2)
        postgres("DELETE FROM events WHERE seq >= (SELECT seq FROM events WHERE id = 'chat:2')")
        number = await chat.send("Three?")
        gate.set()
        assert (await chat.reply(number)).replies[0].text == "Re: Three?"


@pytest.mark.parametrize("kind", ["run-started", "run-terminal"])
def test_a_damaged_run_can_be_deleted_unless_a_retry_needs_it(world, kind):
    world.panel.once("chief", "chair", refusal(404, "Unknown model."))
    original, calls = world.review().json["runId"], len(world.calls())
    held(world, "chief", "chair")
    retrying = world.spawn("retry", original)
    wait_for(lambda: len(world.calls()) > calls)
    retrying.kill()
    retry = world.cli("status", "--json").json["runId"]
    damage = "UPDATE events SET body = '{' WHERE run_id = ? AND kind = ?"
    world.sql(damage, original, kind)
    assert "still needed" in world.cli("delete", original).err
    world.sql(damage, retry, "leg-terminal")  # so it cannot be aborted
    assert [world.cli("delete", run).code for run in (retry, original)] == [0, 0]


async def test_a_chat_goes_on_from_where_the_store_has_gone_back_to(world):
    world.panel.usual = echo
    async with Council() as council:
        chat = await council.chat(NewChat(models=["p/ada"]))
        await chat.ask("One?")
        ((seq,),) = world.sql("SELECT max(seq) FROM events")
        await chat.ask("Two?")
        world.sql("DELETE FROM events WHERE seq > ?", seq)
        with pytest.raises(CouncilError, match="no turn 2"):
            await chat.reply(2)
        assert [sent.number for sent in chat.log.messages] == [1]


def wait_for_a_fresh_try(worker):
    tries = worker.log.read_text().count("Holding")
    wait_for(lambda: worker.log.read_text().count("Holding") > tries + 1)


def test_a_reply_is_held_while_the_tables_are_away_keyless_or_read_only(world, hire):
    worker, database = hire(), os.environ["COUNCIL_STORE_URL"].rpartition("/")[2]
    gate, process = at_the_chair(world)
    postgres("ALTER TABLE texts RENAME TO away")
    gate.set()
    wait_for(lambda: "Holding finished replies" in worker.log.read_text())
    postgres(  # a restore brings the keys back last
        "ALTER TABLE events DROP CONSTRAINT events_once", "ALTER TABLE away RENAME TO texts"
    )
    wait_for_a_fresh_try(worker)
    postgres("ALTER TABLE texts RENAME TO away", "ALTER TABLE events ADD UNIQUE (run_id, id)")
    postgres(
        f"ALTER DATABASE {database} SET default_transaction_read_only = on",
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()",
        "ALTER TABLE away RENAME TO texts",
    )
    wait_for_a_fresh_try(worker)
    postgres("SET default_transaction_read_only = off", f"ALTER DATABASE {database} RESET ALL")
    assert (world.finish(process).code, list(world.paid().values())) == (0, [1] * 7)


async def lose_workflow(service, run_id):
    lost = {"namespace": "default", "workflow_execution": {"workflow_id": run_id}}
    client = await Client.connect(service.address)
    await client.workflow_service.delete_workflow_execution(
        api.DeleteWorkflowExecutionRequest(**lost)
    )


def test_a_waiting_client_starts_a_lost_workflow_again_and_pays_nothing_twice(world, hire, service):
    hire()
    gate, process = at_the_chair(world)
    asyncio.run(lose_workflow(service, world.cli("status", "--json").json["runId"]))
    gate.set()
    assert (world.finish(process).code, list(world.paid().values())) == (0, [1] * 7)


async def test_status_says_that_temporal_has_lost_a_runs_workflow(world, hire, service):
    await asyncio.to_thread(hire)
    _, process = await asyncio.to_thread(at_the_chair, world)
    process.kill()
    async with Council() as council, asyncio.timeout(60):
        run = await council.attach("last")
        await lose_workflow(service, run.id)
        while f"council resume {run.id}" not in str((await run.status()).stuck):
            await asyncio.sleep(0.5)


async def test_a_run_is_not_aborted_from_another_namespace(world, hosting, service):  # noqa: F811
    client, other = await Client.connect(service.address), world.name()
    creation = api.RegisterNamespaceRequest(namespace=other)
    creation.workflow_execution_retention_period.FromTimedelta(timedelta(days=1))
    await client.workflow_service.register_namespace(creation)
    world.panel.once(
        "cyd", "judge", refusal(404, "Unknown model.")
    )  # so that its draft can be retried
    async with hosting(GATED) as start:
        parent = await start()
        await at_gate(world)
        world.set(TEMPORAL_NAMESPACE=other)
        await asyncio.to_thread(world.finish, world.spawn("retry", "last"))
        assert len(world.sql("SELECT * FROM runs")) == 1
        assert (
            "namespace 'default'"
            in (await asyncio.to_thread(world.finish, world.spawn("abort", "last"))).err
        )
        world.set(TEMPORAL_NAMESPACE=" ")
        assert (await asyncio.to_thread(world.finish, world.spawn("abort", "last"))).code == 0
        assert (await parent.result()).status == "aborted"


def test_a_run_in_a_misspelt_namespace_can_be_aborted_in_the_right_one(world, service):
    world.set(TEMPORAL_ADDRESS=service.address, TEMPORAL_NAMESPACE="misspelt")
    assert world.review().code == world.cli("abort", "last").code == 1
    world.unset("TEMPORAL_NAMESPACE")
    assert world.cli("abort", "last", "--json").json["status"] == "aborted"


async def test_a_child_that_a_worker_of_another_store_refused_is_no_bug(world, hosting, hire):  # noqa: F811
    await asyncio.to_thread(hire, COUNCIL_STORE_URL=shared_postgres().database())
    async with hosting(plugin=False) as start, Council() as council:
        await (await start()).result()
        end = await (await council.attach("last")).result()
    assert end.error.code == "STORE_MISMATCH"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        (
            "COUNCIL_STORE_URL",
            "postgresql://council:a@Secret@127.0.0.1:{port}/x?hostaddr=127.0.0.1",
        ),
        ("COUNCIL_STORE_URL", "{url}&password=Secret"),
        ("COUNCIL_STORE_URL", "{url}?sslmod=require"),
        ("COUNCIL_STORE_URL", "{url}?connect_timeout=abc"),
        ("COUNCIL_STORE_URL", "sqlite:///:memory:"),
        ("COUNCIL_STORE_URL", "sqlite://host/a.db"),
        ("COUNCIL_STORE_URL", "sqlite+aiosqlite:///a.db"),
        ("COUNCIL_STORE_URL", "sqlite:///a.db?timeout=abc"),
        ("TEMPORAL_ADDRESS", "http://me:Secret@127.0.0.1:{port}"),
    ],
)
def test_a_wrong_address_is_no_bug_and_its_password_is_not_quoted(world, variable, value):
    server = shared_postgres()
    world.set(**{variable: value.format(url=server.url(), port=server.port)})
    result = world.review()
    assert result.json["error"]["code"] == "BAD_CONFIG" and "Secret" not in result.out + result.err


def test_another_programs_database_is_refused(world):
    world.sql("CREATE TABLE alembic_version AS SELECT 'ae1027a6acf' AS version_num")
    assert "another program's" in world.cli("list").err
