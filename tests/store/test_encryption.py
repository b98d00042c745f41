import base64
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import text

from council.activities.providers.masking import Masker
from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError
from council.schemas.events import AbortRequested, stamp
from council.store.cipher import KeyRefused
from council.store.converting import convert, remove_remnants
from council.store.presence import sign_in
from council.store.store import MissingText, Store
from council.store.verifying import verify
from council.worker.config.store_key import new_key, store_key
from tests.support.encrypted import KEY
from tests.support.postgres import DATABASES, store_url

ONE, TWO = b"1" * 32, b"2" * 32
TEXTS = {text_hash(said): said for said in (f"Secret plan {n}." for n in range(450))}


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    return store_url(request.param, tmp_path)


def event(*name, run="run"):
    return AbortRequested(**stamp(run, datetime(2026, 1, 1, tzinfo=UTC), *name))


EVENTS = [event("attempt", "qwen:7b", n) for n in range(450)]


def fill(url, key=None):
    with closing(Store(url, key)) as store, store.write("run") as writer:
        writer.put_texts(TEXTS)
        writer.append(EVENTS)


def assert_whole(url, key):
    with closing(Store(url, key)) as store, store.read() as reader:
        assert reader.events_under("run", "attempt", "qwen:7b") == EVENTS
        assert reader.event("run", "attempt", "qwen:7b", 7) == EVENTS[7]
        assert not reader.events_under("run", "attempt", "qwen:7")
        assert {name: reader.text(name) for name in reader.names_of_texts("run")} == TEXTS
        assert not verify(store).damage


def change(url, key, statement):
    with closing(Store(url, key)) as store, store.transaction("test") as connection:
        connection.execute(text(statement))


def give_key(url, old, new):
    with closing(Store(url, old)) as store:
        convert(store, new, lambda _: None)


def test_only_the_latest_key_opens_a_store(url):
    fill(url)
    for old, new, refused in [(None, ONE, [None, TWO]), (ONE, TWO, [None, ONE])]:
        give_key(url, old, new)
        for key in refused:
            with pytest.raises(KeyRefused):
                Store(url, key)
        assert_whole(url, new)
        fill(url, new)  # which finds every text and event there already
        assert_whole(url, new)


def test_a_key_does_not_encrypt_a_store_that_is_in_use_or_migrate_it(tmp_path):
    fill(url := f"sqlite:///{tmp_path}/store.db")
    change(url, None, "UPDATE alembic_version SET version_num = '0001'")
    before = (tmp_path / "store.db").read_bytes()
    with pytest.raises(KeyRefused, match="council store encrypt"):
        Store(url, ONE)
    assert (tmp_path / "store.db").read_bytes() == before


@pytest.mark.parametrize("old", [None, ONE])
def test_a_process_that_was_open_before_can_neither_write_nor_misread(url, old):
    fill(url, old)
    with closing(Store(url, old)) as earlier:
        give_key(url, old, TWO)
        with pytest.raises(KeyRefused, match="since this process"), earlier.write("run") as writer:
            writer.append([event("late")])
        for read in (
            lambda reader: reader.events("run"),
            lambda reader: reader.event("run", "attempt", "qwen:7b", 7),
            lambda reader: reader.events_under("run", "attempt"),
            lambda reader: reader.text(min(TEXTS)),
            lambda reader: reader.texts(list(TEXTS)),
        ):
            with pytest.raises(KeyRefused, match="since this process"), earlier.read() as reader:
                read(reader)
    assert_whole(url, TWO)


@pytest.mark.parametrize("user", ["worker", "call"])
def test_it_is_not_converted_under_a_worker_or_a_call(url, user):
    fill(url)
    with closing(Store(url)) as store:
        if user == "worker":
            sign_in(store, "owner", "queue", ["p"])
        else:
            with store.write("run") as writer:
                writer.take_lease("attempt", "owner")
    with pytest.raises(CouncilError, match=f"1 {user}"):
        give_key(url, None, ONE)
    assert_whole(url, None)


_KILLED = """
import os, sys
from sqlalchemy import Engine, event
from council.store.converting import convert, remove_remnants
from council.store.store import Store

url, old = sys.argv[1], sys.argv[2].encode() or None
for line in sys.stdin:
    left = [int(line)]
    if not (child := os.fork()):
        def count(*_):
            left[0] -= 1
            left[0] or os.kill(os.getpid(), 9)
        store = Store(url, old)
        event.listen(Engine, "after_cursor_execute", count)
        convert(store, b"2" * 32, lambda _: None)
        store.close()
        remove_remnants(Store(url, b"2" * 32))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("old", [None, ONE])
def test_a_kill_after_any_statement_leaves_it_whole_under_one_key(url, old):
    fill(url, old)
    words, pipe = [sys.executable, "-c", _KILLED, url, (old or b"").decode()], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as killer:
        for statements in range(1, 100):
            print(statements, file=killer.stdin, flush=True)
            assert int(killer.stdout.readline()) == -signal.SIGKILL
            try:
                assert_whole(url, old)
            except KeyRefused:
                break
    assert statements > 15
    assert_whole(url, TWO)
    with closing(Store(url, TWO)) as store:
        assert "cut short" in verify(store).notes[0]
        remove_remnants(store)
        assert verify(store).ok


@pytest.mark.parametrize("key", [None, ONE])
def test_damage_is_named_outlives_a_new_key_and_is_mended_by_the_same_text(url, key):
    fill(url, key)
    first, last = "(SELECT min(hash) FROM texts)", "(SELECT max(hash) FROM texts)"
    other = f"(SELECT body FROM texts WHERE hash = {last})"
    change(
        url,
        key,
        f"UPDATE texts SET body = {other} WHERE hash = {first}",
    )
    change(url, key, f"DELETE FROM texts WHERE hash = {last}")
    change(
        url, key, "UPDATE events SET body = (SELECT body FROM events WHERE seq = 2) WHERE seq = 1"
    )
    give_key(url, key, TWO)
    with closing(Store(url, TWO)) as store:
        found = verify(store)
        assert [
            (each.what.split()[0], each.what.split()[-1], each.runs) for each in found.damage
        ] == [
            ("Event", "read." if key else "names.", ["run"]),
            ("Text", "damaged.", ["run"]),
            ("Text", "missing.", ["run"]),
        ]
        with pytest.raises(MissingText):
            list(map(store.text, TEXTS))
        with store.write("run") as writer:
            writer.put_texts(TEXTS)
        assert list(map(store.text, TEXTS)) == list(TEXTS.values())


def test_damage_that_looks_like_a_later_key_is_damage(tmp_path):
    fill(url := f"sqlite:///{tmp_path}/store.db", ONE)
    with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
        name, body = database.execute("SELECT hash, body FROM texts").fetchone()
        later = (2).to_bytes(4) + body[4:]
        database.execute("UPDATE texts SET body = ? WHERE hash = ?", [later, name])
    with closing(Store(url, ONE)) as store:
        assert [each.what.split()[-1] for each in verify(store).damage] == ["damaged."]
    give_key(url, ONE, TWO)


def test_an_emptied_store_that_is_given_a_key_is_not_called_clean(url):
    change(url, None, "INSERT INTO removals (run_id, how) VALUES ('run', 'deleted')")
    with closing(Store(url, ONE)) as store:
        assert "free space" in verify(store).notes[0]
        remove_remnants(store)
        assert verify(store).ok


def test_a_plain_event_that_is_slipped_into_an_encrypted_store_is_refused(tmp_path):
    fill(f"sqlite:///{tmp_path}/store.db", ONE)
    with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
        database.execute("UPDATE events SET body = ?", [EVENTS[0].model_dump_json()])
    store = Store(f"sqlite:///{tmp_path}/store.db", ONE)
    with closing(store), pytest.raises(CouncilError, match="cannot be read"):
        store.events("run")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_comes_from_a_file_as_any_shell_saves_it(tmp_path, encoding):
    (tmp_path / "my key").write_bytes(f"{KEY}\r\n".encode(encoding))
    assert store_key({"COUNCIL_STORE_KEY_FILE": f"{tmp_path}/my key"}) == base64.urlsafe_b64decode(
        KEY
    )


def test_a_key_from_a_file_is_masked(tmp_path):
    (tmp_path / "key").write_text(key := new_key())
    store_key({"COUNCIL_STORE_KEY_FILE": f"{tmp_path}/key"})
    assert key[:20] not in Masker({}, {}).mask(f"It said {key}")


def test_a_key_comes_from_a_command_with_or_without_its_padding():
    env = {"COUNCIL_STORE_KEY_COMMAND": f"echo '{KEY[:-1]}'", "PATH": os.environ["PATH"]}
    assert store_key(env) == base64.urlsafe_b64decode(KEY)


@pytest.mark.parametrize(
    "given",
    [
        {"COUNCIL_STORE_KEY": KEY[:30]},
        {"COUNCIL_STORE_KEY": KEY.encode().hex()},
        {"COUNCIL_STORE_KEY_FILE": KEY},
        {"COUNCIL_STORE_KEY_FILE": "/dev/zero"},
        {"COUNCIL_STORE_KEY_COMMAND": KEY},
        {"COUNCIL_STORE_KEY_COMMAND": f"echo {KEY} {KEY}"},
        {"COUNCIL_STORE_KEY_COMMAND": f"echo '{KEY}"},
        {"COUNCIL_STORE_KEY": KEY, "COUNCIL_STORE_KEY_FILE": "key"},
    ],
    ids=range(8),
)
def test_a_bad_key_is_refused_and_never_shown(given):
    with pytest.raises(KeyRefused) as refusal:
        store_key(given | {"PATH": os.environ["PATH"]})
    assert KEY[:12] not in str(refusal.value)
