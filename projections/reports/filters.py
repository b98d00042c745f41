"""How figures read in a report. What is not known never reads as zero."""

import re
from datetime import UTC, datetime

from council.rules.money.spend import format_spend
from council.rules.text.printable import format_seconds
from council.schemas.usage import Spend

UNKNOWN = "–"
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,2000}?)(?:(?<!`)\1(?!`)|(?=…\Z))", re.DOTALL)


def code_spans(text: str) -> list[str]:
    """Text and code by turns. A span ends at its closing backticks, or where the text was cut."""
    parts = _CODE_SPAN.split(text)
    del parts[1::3]
    return parts


def duration(milliseconds: float | None) -> str:
    return UNKNOWN if milliseconds is None else format_seconds(milliseconds / 1000)


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f}"


def signed(value: float) -> str:
    rounded = round(value, 2)
    return f"{rounded:+g}" if rounded else "0"


def spend(value: Spend) -> str:
    return format_spend(value) if value.calls else UNKNOWN


def thousands(count: int) -> str:
    """A provider that gave no token count leaves a zero in the sum."""
    return f"{count:,}" if count else UNKNOWN


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
