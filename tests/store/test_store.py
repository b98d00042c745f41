import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from council.rules.text.hashing import text_hash
from council.schemas.errors import CouncilError
from council.schemas.events import AbortRequested, stamp
from council.store import tables
from council.store.database import StoreUnavailable
from council.store.store import MissingText, Store
from tests.support.postgres import DATABASES, shared_postgres, store_url


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    return store_url(request.param, tmp_path)


@pytest.fixture
def store(url):
    with closing(Store(url)) as opened:
        yield opened


def event(name):
    return AbortRequested(**stamp("run", datetime.now(UTC), name))


@pytest.mark.parametrize("fault", [None, KeyError])
def test_a_connection_in_use_at_closing_is_closed_when_it_is_given_back(store, fault):
    with suppress(KeyError), store.read() as reader:
        driver = reader.connection.connection.dbapi_connection
        store.close()
        assert reader.events("run") == []
        if fault:
            raise fault
    with pytest.raises((sqlite3.Error, psycopg.Error), match="closed"):
        driver.execute("SELECT 1")


def test_migrations_give_the_tables_of_today(store):
    with store.read() as reader:
        assert (
            compare_metadata(MigrationContext.configure(reader.connection), tables.metadata) == []
        )


def test_double_delivery_keeps_the_first_event(store):
    first, second = event("a"), event("b")
    with store.write("run") as writer:
        assert writer.append([first, event("a"), second]) == [first, second]
    assert store.events("run") == [first, second]


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.write("run") as writer:
        writer.put_texts({"h": "nul \x00 and é"})
        writer.append([event("a")])
        raise ZeroDivisionError
    assert store.events("run") == []
    with pytest.raises(MissingText):
        store.text("h")


def test_stores_opened_at_once_are_one_store(url):
    def open_it(_):
        with closing(Store(url)) as store:
            return store.id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(open_it, range(6)))) == 1


def test_what_a_newer_release_wrote_is_refused_and_not_skipped(store, url):
    with store.write("run") as writer:
        writer.append([event("a")])
        writer.connection.execute(text("UPDATE events SET body = replace(body, 'abort-', 'new-')"))
        writer.connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CouncilError, match=r"in run run.*newer release.*store verify"):
        store.events("run")
    with pytest.raises(CouncilError, match="newer release"):
        Store(url)


def test_any_text_comes_back_as_it_went_in(store):
    odd = "nul \x00, é, \U0001f600, '; --, %s and :name"
    with store.write("run") as writer:
        writer.put_texts({text_hash(odd): odd})
    assert store.text(text_hash(odd)) == odd


def test_a_restart_of_postgres_loses_nothing_and_needs_no_new_store():
    server = shared_postgres()
    with closing(Store(server.database())) as store:
        with store.write("run") as writer:
            stored = writer.append([event("a")])
        server.stop()
        try:
            with pytest.raises(StoreUnavailable, match=f"127.0.0.1:{server.port}"):
                store.events("run")
        finally:
            server.start()
        assert store.events("run") == stored


def test_a_role_without_rights_is_told_so_and_its_password_is_not_shown():
    url = shared_postgres().database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("REVOKE ALL ON SCHEMA public FROM PUBLIC")
        connection.execute("GRANT USAGE ON SCHEMA public TO PUBLIC")
        connection.execute("CREATE ROLE guest LOGIN")
    with pytest.raises(StoreUnavailable, match="permission denied") as refusal:
        Store(url.replace("council@", "guest:hunter2@"))
    assert "hunter2" not in str(refusal.value)
