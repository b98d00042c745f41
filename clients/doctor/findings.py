"""Turns an error into a check."""

from typing import Literal

from council.schemas.errors import CouncilError, Problem
from council.schemas.setup import Area, Check


def failed(
    area: Area,
    error: CouncilError | Problem,
    subject: str = "",
    status: Literal["warn", "fail"] = "fail",
) -> Check:
    what = f"{subject}: {error.message}" if subject else error.message
    return Check(area=area, status=status, what=what, remedy=error.hint)
