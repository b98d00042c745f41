"""Finds values that may be passwords: a name such as `password` that is given a literal."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from council.rules.secrets.credentials import (
    PLACEHOLDER,
    Match,
    in_small_letters,
    is_scrambled,
    merged,
)

_ASSIGNED = (
    r"[\"']?(?P<gap>[ \t]{0,20}+)(?::=|=>|[:=])[ \t]{0,20}+"
    r"(?:(?P<quote>[\"'])(?P<quoted>[^\"'\n]{4,200}+)(?P=quote)"
    r"|(?P<bare>[^\s\"'`,;=()\[\]{}\\]{4,200}+)(?![(\[{]))"
)
_NAMES = [
    re.compile(f"({name}){_ASSIGNED}")
    for name in (
        *("pass(?:word|wd|phrase)", "pwd", "secret(?:[_-]?key)?", "token", "api[_-]?key"),
        *("access[_-]?key", "private[_-]?key"),
    )
]
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@]{3,200}+)@")
_NO_SECRET = re.compile(
    r"^[$%<~/]|^[*&!@#][a-z_.-]*+$|^\./|[$%#]\{|\{\{|^\{.*\}$|\.\.\.|…|^\[(?:withheld|masked)"
    r"|^(?:none|null|true|false|string|number|boolean|bytes|required|optional|undefined)$"
    r"|^(?:read|write|read-all|write-all|inherit|latest)$"  # a permission, a dependency
    r"|^(?:[\^>=]+ ?|v)?\d{1,4}(?:\.(?:\d{1,4}|x)){1,2}(?:-[a-z]+[.\d]*)?$"  # a version
    r"|^[\^>=]++ ?[\d.x]++(?>[ ,|]++[<>=^~]*+[\d.x]++)++$|^(?:workspace|catalog|npm|file|link):"
    r"|\*{3}|^(.)\1+$"  # a mask
    r"|^\s|\s$|:$|^https?://[^@?]*$"  # what stands between two strings, a label, an address
    r"|^(?:pass(?:word)?|secret|token)$"
)
_OWN_NAME = re.compile("pass(?:word|wd|phrase)|secret|token|key", re.IGNORECASE)
# Whole words, since `Barcelona19!` and `monkey7` are what people really choose.
_MADE_UP = re.compile(
    f"(?:my|new|old|super|api|{_OWN_NAME.pattern}|test|fake|mock|foo|bar|invalid|wrong|unused)+",
    re.IGNORECASE,
)
_SAMPLE_FILE = re.compile(
    r"(?:^|[/_. -])(?:tests?|specs?|testdata|fixtures?|mocks?|examples?|samples?|docs?)[/_.-]"
    r"|(?-i:[a-z](?:Tests?|Spec)\.)|conftest\.",
    re.IGNORECASE,
)


class Suspect(NamedTuple):
    match: Match
    looks_made_up: bool
    """It would do as a weak password, but is what a test or an example would hold."""


def is_sample_file(path: str) -> bool:
    return _SAMPLE_FILE.search(path) is not None


def find_passwords(text: str) -> list[Suspect]:
    values = dict(_values(text))
    plausible = {match.start for match, value in values.items() if not _looks_made_up(value)}
    return [Suspect(match, match.start not in plausible) for match in merged(list(values))]


def _values(text: str) -> Iterator[tuple[Match, str]]:
    small = in_small_letters(text)
    for pattern in _NAMES:
        for match in pattern.finditer(small):
            value = text[slice(*match.span("quoted" if match["quoted"] else "bare"))]
            literal = _is_literal(value) and (match["quoted"] or _is_no_variable(match))
            if literal and not _is_a_name(value, match[1]):
                yield Match(match.start(), match.end(), f"{match[1]}=****"), value
    for match in _URL_PASSWORD.finditer(small):
        if _is_literal(value := text[slice(*match.span(1))]):
            yield Match(match.start(), match.end(), "password in a URL"), value


def _is_literal(value: str) -> bool:
    return not _NO_SECRET.search(value.lower()) and not PLACEHOLDER.search(value.lower())


def _is_no_variable(match: re.Match[str]) -> bool:
    """A value without quotes is a literal in settings and commands, and a variable in code."""
    value = match["bare"]
    if re.fullmatch(r"[a-z_]\w*+(?>[._]\w++)*+", value) is None:
        return not re.search(r"->|::|[<?]|[.:]$", value)
    if re.search(r"[._]|pass|secret|token|key", value):
        return False
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n")
    return not value.isalpha() or (ends_line and not match["gap"])


def _is_a_name(value: str, name: str) -> bool:
    """It names a field or a variable, as `TOKEN = "oauth_token"` does, or asks for a value."""
    if not re.fullmatch(r"[A-Za-z]++(?>[_. -][A-Za-z]++)*+", value) or is_scrambled(value):
        return False
    if not _OWN_NAME.search(value):
        return False
    # People choose their passwords, and some do choose `my-secret`. Nobody chooses a token.
    issued = not name.startswith(("pass", "pwd", "secret"))
    return issued or (value.isupper() and "_" in value) or (value[0].isupper() and " " in value)


def _looks_made_up(value: str) -> bool:
    if len(value) >= 12 and is_scrambled(value):
        return False
    words = re.findall("[A-Z]?[a-z]++|[A-Z]++", value)
    if any(_MADE_UP.fullmatch(word) for word in words):
        return True
    runs = re.findall("[0-9]+", value)
    counted = all(len(run) > 2 and run in "01234567890" for run in runs)
    return counted and re.fullmatch(r"[\w ,.-]+", value) is not None
