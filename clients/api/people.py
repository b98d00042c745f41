"""Names the person behind an answer or a decision."""

import getpass
from contextlib import suppress

from council.rules.secrets import redact
from council.rules.text.printable import one_line


def person(name: str | None = None) -> str:
    """By default, the user's login name."""
    with suppress(OSError, KeyError):
        name = name or getpass.getuser()
    return one_line(redact(name or ""), 200) or "unknown"
