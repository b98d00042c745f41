"""The tables as they are today. Every change needs a migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    false,
)

REVISION = "0003"
metadata = MetaData()

# One row. `has_remnants` says that free space may still hold what a conversion replaced, and
# `summed_until` is the last event that the sums below take in.
identity = Table(
    "store_identity",
    metadata,
    Column("id", String, primary_key=True),
    Column("generation", Integer, nullable=False, server_default="0"),
    Column("keyring", LargeBinary),
    Column("has_remnants", Boolean, nullable=False, server_default=false()),
    Column("summed_until", BigInteger, nullable=False, server_default="0"),
)

events = Table(
    "events",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("run_id", String, nullable=False),
    Column("id", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("body", Text, nullable=False),
    UniqueConstraint("run_id", "id", name="events_once"),
    Index("events_by_run", "run_id", "seq"),
    Index("events_by_kind", "kind", "seq"),
    sqlite_autoincrement=True,
)

texts = Table(
    "texts",
    metadata,
    Column("hash", String, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

text_uses = Table(
    "text_uses",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("hash", String, primary_key=True),
    Index("text_uses_by_hash", "hash"),
)

# One row for each call in flight. `beat` counts renewals, so that no two clocks need agree.
# Here and below, a time that ends in `_at` and is a number is by the database's own clock.
leases = Table(
    "leases",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("attempt_id", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("beat", Integer, nullable=False),
    Column("ttft_ms", Integer),
    Column("chars", Integer, nullable=False),
    Column("provider", String, nullable=False),
    Column("renewed_at", Double, nullable=False),
    Column("watched_until", Double),
    Column("text", Text),
)

# For each worker that is held up by a provider's limits, when its oldest ask was first scheduled.
tickets = Table(
    "tickets",
    metadata,
    Column("provider", String, primary_key=True),
    Column("owner", String, primary_key=True),
    Column("since", Double, nullable=False),
    Column("renewed_at", Double, nullable=False),
)

# The latest call to each provider that has a request rate.
paces = Table(
    "paces",
    metadata,
    Column("provider", String, primary_key=True),
    Column("called_at", Double, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("owner", String, primary_key=True),
    Column("queue", String, nullable=False),
    Column("renewed_at", Double, nullable=False),
)

# Runs that were pruned or deleted, so that no late write brings one back.
removals = Table(
    "removals",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("how", String, nullable=False),
)

# A read model. `summary` is the folded RunSummary, kept once the run has ended.
# `title` holds all the words by which the run is found.
runs = Table(
    "runs",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("created_at", String, nullable=False),
    Column("status", String, nullable=False),
    Column("tag", String),
    Column("title", Text, nullable=False),
    Column("summary", Text),
    Index("runs_by_age", "created_at"),
)

# Read models of what was spent on each day: by one run, and by all.
run_sums = Table(
    "run_sums",
    metadata,
    Column("run_id", String, primary_key=True),
    Column("day", String, primary_key=True),
    Column("body", Text, nullable=False),
    Index("run_sums_by_day", "day"),
)

day_sums = Table(
    "day_sums",
    metadata,
    Column("day", String, primary_key=True),
    Column("body", Text, nullable=False),
)
