"""The first schema."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    identity = op.create_table("store_identity", sa.Column("id", sa.String, primary_key=True))
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "events",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("run_id", sa.String, nullable=False),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.UniqueConstraint("run_id", "id", name="events_once"),
        sa.Index("events_by_run", "run_id", "seq"),
        sa.Index("events_by_kind", "kind", "seq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "texts",
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "text_uses",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("hash", sa.String, primary_key=True),
        sa.Index("text_uses_by_hash", "hash"),
    )
    op.create_table(
        "leases",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("attempt_id", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("beat", sa.Integer, nullable=False),
        sa.Column("ttft_ms", sa.Integer),
        sa.Column("chars", sa.Integer, nullable=False),
        sa.Column("provider", sa.String, nullable=False),
        sa.Column("renewed_at", sa.Double, nullable=False),
    )
    op.create_table(
        "tickets",
        sa.Column("provider", sa.String, primary_key=True),
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("renewed_at", sa.Double, nullable=False),
    )
    op.create_table(
        "paces",
        sa.Column("provider", sa.String, primary_key=True),
        sa.Column("called_at", sa.Double, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("queue", sa.String, nullable=False),
        sa.Column("renewed_at", sa.Double, nullable=False),
    )
    op.create_table(
        "removals",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("how", sa.String, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("created_at", sa.String, nullable=False),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("tag", sa.String),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("summary", sa.Text),
        sa.Index("runs_by_age", "created_at"),
    )
