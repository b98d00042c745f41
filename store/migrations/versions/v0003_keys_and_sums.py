"""Adds the keyring of an encrypted store, and the sums that `spend` keeps."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for column in (
        sa.Column("generation", sa.Integer, nullable=False, server_default="0"),
        sa.Column("keyring", sa.LargeBinary),
        sa.Column("has_remnants", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("summed_until", sa.BigInteger, nullable=False, server_default="0"),
    ):
        op.add_column("store_identity", column)
    op.create_table(
        "run_sums",
        sa.Column("run_id", sa.String, primary_key=True),
        sa.Column("day", sa.String, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("run_sums_by_day", "day"),
    )
    op.create_table(
        "day_sums",
        sa.Column("day", sa.String, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
