"""Times that are typed as an age, such as `7d`."""

import re
from datetime import UTC, datetime, timedelta

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)  # before every run, and safe to count back from


def ago(flag: str, text: str) -> datetime:
    """Only an age, which unlike a mistyped date can never lie in the future."""
    if found := _ago(text):
        return found
    message = f"{flag} cannot be '{one_line(text, 40)}'."
    raise CouncilError(
        "BAD_ARGS", message, "Give a whole number and a unit, such as 30d or 12h; m is minutes."
    )


def ago_or_date(flag: str, text: str) -> datetime:
    try:
        return max(_ago(text) or datetime.fromisoformat(text.strip()).astimezone(UTC), _EARLIEST)
    except (ValueError, OverflowError):
        message = f"{flag} {one_line(text, 40)} is neither an age nor a date."
        raise CouncilError("BAD_ARGS", message, "Give 12h, 7d, 4w or 2026-12-01.") from None


def _ago(text: str) -> datetime | None:
    if not (found := re.fullmatch(r"([0-9]{1,12})([smhdw])", text.strip())):
        return None
    try:
        return datetime.now(UTC) - timedelta(**{_UNITS[found[2]]: int(found[1])})
    except OverflowError:
        return _EARLIEST
