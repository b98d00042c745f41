"""Puts untrusted text into Markdown so that it reads back as the same text."""

import re

from council.rules.text.printable import one_line, printable

# Only what can mean something is escaped, so that the file also reads well as plain text.
_MEANINGFUL = re.compile(
    r"""[\\`*\[\]<|~]
    | (?<![^\W_])_ | _(?![^\W_])      # inside a word an underscore is inert
    | (?<!\w)\#                       # opens or closes a heading
    | &(?=\#?\w+;)                    # an entity
    | \$(?!\d)                        # GitHub's mathematics
    | :(?=//) | (?<=www)\.            # a bare address, which GitHub would link
    | ^[-+=>:]                        # opens a list, a quote, a rule or a table
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")


def escape(text: str) -> str:
    """On one line, and inert in a paragraph, a heading, a list item or a table's cell."""
    return escape_span(one_line(text))


def escape_span(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MEANINGFUL.sub(r"\\\g<0>", text))


def fenced(text: str, language: str = "") -> str:
    fence = _backticks(text, least=3)
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def code_span(text: str) -> str:
    fence = _backticks(text, least=1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def _backticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))
