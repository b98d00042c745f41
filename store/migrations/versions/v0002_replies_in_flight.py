"""Lets a lease carry the reply so far, for as long as somebody watches."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("leases", sa.Column("watched_until", sa.Double))
    op.add_column("leases", sa.Column("text", sa.Text))
