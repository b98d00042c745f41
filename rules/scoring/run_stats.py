"""Reads `runStats`, where each row is a call and its role says what the call was for."""

from council.schemas.tally import RunStat
from council.schemas.usage import Usage

_BENCH_ROLES = (None, "", "seat", "critic", "claude", "council", "redteam")


def is_bench(row: RunStat) -> bool:
    """Whether the row stands for a seat's review, or for its death."""
    return row.role in _BENCH_ROLES or is_lens(row.role)


def is_lens(role: str | None) -> bool:
    return role is not None and role.startswith("lens:")


def usage_of(row: RunStat) -> Usage:
    return row.usage or Usage()
