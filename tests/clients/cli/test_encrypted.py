"""Runs on an encrypted store, as their users see them and as somebody without the key does."""

import asyncio
import json
import os
import signal
import stat

import pytest

from council import Council
from council.rules.text.hashing import text_hash
from tests.support.chatting import chat, chat_id, echo
from tests.support.encrypted import KEY, OTHER_KEY, bytes_of_store, readable
from tests.support.fleet import Worker
from tests.support.forking import PlainPopen
from tests.support.holding import held
from tests.support.panel import QUOTES, refusal
from tests.support.postgres import DATABASES, store_url
from tests.support.repository import reading, shop
from tests.support.world import BENCH, wait_for

QUESTION = "Should we adopt the zebra cache?"
PRIVATE = [
    *QUOTES,
    *("Add an expiry", "cache plan", "plan.md", "zebra", "Okapi", "Row 1 of", "basket.py"),
    *("p/ada", text_hash("# Cache plan")[:12], text_hash(QUESTION)[:12]),
]


@pytest.fixture(params=DATABASES)
def anywhere(request, world):
    world.set(COUNCIL_STORE_URL=store_url(request.param, world.path))
    return world


def use_everything(world):
    """Returns the runs."""
    shop(world.path)
    world.panel.once("cyd", "review", refusal(402, "Okapi has no credit."))
    world.panel.always("ada", "review", reading(2))
    flags = "--repo", "--tag", "Okapi tag", "--require-approval"
    review = world.review(*flags).json["runId"]
    sent_back = "--as", "request-changes", "--note", "Okapi note", "--by", "Okapi person"
    world.cli("approve", review, *sent_back)
    assert world.cli("approve", review, "--as", "approve").code == 2
    decided = world.cli("decide", QUESTION, *BENCH, "--remember", "--json").json["runId"]
    world.panel.once("eve", "answer", refusal(402, "Okapi has no credit."))
    failed = world.cli("ask", "Is the zebra safe?", "--model", "p/eve", "--json").json["runId"]
    world.panel.always("dee", "answer", echo)
    talk = chat_id(chat(world, ["Is the zebra fast?"], "--model", "p/dee"))
    return review, decided, failed, talk


def seen(world, runs):
    commands = [
        ["list"],
        ["list", "--search", "ZEBRA"],
        ["list", "--search", "cache plan", "--tag", "Okapi tag"],
        ["precedents", "list", "--search", "zebra"],
        ["stats"],
        ["spend", "--group-by", "tag"],
        *(["status", run] for run in runs),
    ]
    results = [world.cli(*words, "--json") for words in commands]
    assert [len(result.json["runs"]) for result in results[:3]] == [4, 2, 1]
    assert QUESTION in results[3].out
    return [result.out for result in results]


def test_nothing_is_readable_in_the_store_or_in_history(anywhere):
    (world := anywhere).set(COUNCIL_STORE_KEY=KEY)
    runs = use_everything(world)
    assert "Okapi has no credit" in "".join(seen(world, runs))
    assert readable(PRIVATE, *runs) == []

    paid = world.paid()
    assert world.cli("decide", QUESTION, *BENCH).code == 0
    assert world.paid() == paid
    world.cli("retry", runs[0])
    assert ("cyd", "review") in world.paid() - paid
    assert not {("ada", "review"), ("bob", "review")} & set(world.paid() - paid)
    assert world.cli("rebuild", runs[1], "--from-history").code == 0
    assert world.cli("delete", runs[1]).code == 0
    assert world.cli("store", "verify").code == 0


def test_a_store_is_encrypted_and_given_a_new_key_with_a_run_in_flight(anywhere):
    runs = use_everything(world := anywhere)
    assert set(readable(PRIVATE, *runs)) > {"Okapi", "zebra", "p/ada"}
    before, key_file = seen(world, runs), world.path / "new.key"

    world.set(COUNCIL_STORE_KEY=KEY)
    assert world.cli("list", "--json").json["error"]["code"] == "STORE_KEY"
    assert [world.cli("store", "encrypt", "--json").json["changed"] for _ in "12"] == [True, False]
    assert readable(PRIVATE) == []
    assert seen(world, runs) == before

    world.panel.reset()
    assert world.review("--require-approval").code == 4
    assert world.cli("store", "keygen", key_file).code == 0
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert world.cli("store", "keygen", key_file).code == 1
    rotations = [world.cli("store", "rotate", key_file, "--json").json for _ in "12"]
    assert [(each["changed"], each["generation"]) for each in rotations] == [(True, 2), (False, 2)]
    assert "not the key" in world.cli("list").err
    world.unset("COUNCIL_STORE_KEY")
    world.set(COUNCIL_STORE_KEY_FILE=key_file)
    assert world.cli("approve", "last", "--as", "approve").code == 0
    assert world.cli("store", "verify", "--json").json["ok"]


def test_a_run_that_was_killed_before_its_store_was_encrypted_pays_nothing_twice(world):
    world.set(COUNCIL_TAKEOVER_SECONDS=2)
    held(world, "cyd", "judge")
    process = world.spawn("run", "plan.md", *BENCH)
    wait_for(lambda: world.receipts() == 5 and len(world.calls(stage="judge")) == 3)
    process.send_signal(signal.SIGSTOP)
    world.set(COUNCIL_STORE_KEY=KEY)
    assert "A process on this machine" in world.cli("store", "encrypt").err
    process.kill()
    process.wait()
    world.sql("UPDATE leases SET renewed_at = 0")  # as it is ten seconds later
    assert world.cli("store", "encrypt").code == 0
    assert world.cli("resume", "last", "--json").json["status"] == "complete"
    assert list(world.paid().values()) == [1] * 7


@pytest.mark.parametrize("key", ["", OTHER_KEY], ids=["missing", "wrong"])
def test_without_the_key_every_command_is_one_refusal(world, key):
    world.set(COUNCIL_STORE_KEY=KEY)
    world.cli("list")
    world.set(COUNCIL_STORE_KEY=key)
    before = bytes_of_store()
    for words in (
        ["list"],
        ["spend"],
        ["store", "verify"],
        ["store", "encrypt"],
        ["run", "plan.md", *BENCH],
    ):
        assert world.cli(*words, "--json").json["error"]["code"] == "STORE_KEY"
    assert (bytes_of_store(), world.calls()) == (before, [])


def test_a_fleet_serves_with_the_key_and_no_worker_is_ready_without_it(world, hire):
    world.set(COUNCIL_STORE_KEY=KEY)
    held(world, "cyd", "judge")
    first = hire(COUNCIL_STORE_KEY=KEY)
    process = world.spawn("run", "plan.md", *BENCH, "--json")
    wait_for(lambda: first.log.read_text().count('"attempt-terminal"') == 5)
    wait_for(lambda: len(world.calls(stage="judge")) == 3)
    (world.path / "new.key").write_text(OTHER_KEY)
    assert "1 worker" in world.cli("store", "rotate", "new.key").err

    keyless = Worker({**os.environ, "COUNCIL_STORE_KEY": ""}, world.path / "keyless.log")
    assert keyless.process.wait(60) == 1
    keyless.stop()
    assert "STORE_KEY" in keyless.last_words()

    first.stop(signal.SIGKILL)
    hire(COUNCIL_STORE_KEY=KEY)
    run = world.finish(process).json
    assert (run["status"], list(world.paid().values())) == ("complete", [1] * 7)
    assert readable(PRIVATE, run["runId"]) == []


def test_a_reply_that_is_watched_is_encrypted_in_its_lease(world):
    world.set(COUNCIL_STORE_KEY=KEY)

    async def watch():
        async with Council() as council:
            store = council.session.store
            with store.write("run") as writer:
                writer.take_lease("attempt:p/ada", "owner")
            store.watch("run", "attempt:p/ada")
            row = {"run": "run", "attempt": "attempt:p/ada", "ttft_ms": 1, "chars": 5}
            assert store.renew_leases("owner", [row | {"text": "Okapi"}]) == {
                ("run", "attempt:p/ada"): True
            }
            with store.read() as reader:
                return reader.leases("run")["attempt:p/ada"].text

    assert (asyncio.run(watch()), readable(PRIVATE)) == ("Okapi", [])


def test_a_key_from_a_pipe_serves_a_detached_run_and_its_hook(world, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", PlainPopen)
    reader, writer = os.pipe()
    os.write(writer, KEY.encode())
    os.close(writer)
    env = os.environ | {"COUNCIL_STORE_KEY_FILE": f"/dev/fd/{reader}"}
    words = "ask", "Well?", "--model", "p/ada", "--detach", "--on-complete"
    process = world.spawn(
        *words,
        "echo $COUNCIL_STATUS $COUNCIL_STORE_KEY_HANDED_ON > told",
        env=env,
        pass_fds=[reader],
    )
    os.close(reader)
    assert world.finish(process).code == 0
    told = world.path / "told"
    wait_for(lambda: told.exists() and told.read_text() == "complete\n")


@pytest.mark.parametrize("key", ["", OTHER_KEY], ids=["plain", "encrypted"])
def test_a_worker_with_another_store_is_named_and_the_run_waits_for_ours(world, hire, key):
    world.set(COUNCIL_STORE_KEY=KEY)
    stranger = hire(COUNCIL_STORE_KEY=key, COUNCIL_STORE_URL=f"sqlite:///{world.path}/other.db")
    process = world.spawn("ask", "Well?", "--model", "p/ada", "--json")
    wait_for(lambda: "uses another store" in world.cli("status", "--json").out, 60)
    stranger.stop()
    hire(COUNCIL_STORE_KEY=KEY)
    assert world.finish(process).json["status"] == "complete"


def test_a_key_file_that_the_homes_env_names_serves_a_detached_run(world):
    (world.path / "key").write_text(KEY)
    (world.home / ".env").write_text(f"COUNCIL_STORE_KEY_FILE={world.path}/key\n")
    assert world.cli("ask", "Well?", "--model", "p/ada", "--detach").code == 0
    assert world.cli("watch", "last").code == 0


def test_after_a_rotation_the_workspace_under_the_old_key_is_not_offered(world):
    def workspace():
        return json.loads(world.spawn("ui", "--no-open", "--json").stdout.readline())

    world.set(COUNCIL_STORE_KEY=KEY)
    old = workspace()
    world.cli("store", "keygen", "new.key")
    rotated = world.cli("store", "rotate", "new.key")
    assert rotated.code == 0 and "holds no run" in rotated.err
    world.set(COUNCIL_STORE_KEY=(world.path / "new.key").read_text())
    new = workspace()
    assert not new["alreadyRunning"] and new["url"] != old["url"]
    assert workspace()["url"] == new["url"]
