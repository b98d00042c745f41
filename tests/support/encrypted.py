"""Keys, and all that somebody without one could read of a store or a history."""

import asyncio
import os
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from council import Council
from council.worker.config.store_key import new_key

KEY, OTHER_KEY = new_key(), new_key()


def bytes_of_store():
    """Its files, free space included."""
    url = os.environ["COUNCIL_STORE_URL"]
    if url.startswith("sqlite"):
        path = Path(make_url(url).database)
        return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        files = """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
            WHERE relkind IN ('r', 'i', 't') AND (oid >= 16384 OR relname = 'pg_statistic')"""
        return b"".join(data for (data,) in connection.execute(files))


async def bytes_of_history(run_id):
    async with Council() as council:
        client = await (await council.attach(run_id)).deployment.client()
        history = await client.get_workflow_handle(run_id).fetch_history()
    return b"".join(event.SerializeToString() for event in history.events)


def readable(words, *run_ids):
    found = bytes_of_store() + b"".join(asyncio.run(bytes_of_history(run)) for run in run_ids)
    return [word for word in words if word.encode() in found]
