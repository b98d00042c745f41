"""Finding tokens, private keys and values that may be passwords in a text.

Every pattern opens with a literal, which the regex engine skips to, and none backtracks far, so
the scan is linear.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple


class Match(NamedTuple):
    start: int
    end: int
    kind: str
    prefix: str = ""
    """What every token of its kind opens with, and so all that is ever shown."""
    continues: bool = False
    """A further line of a private key."""


def _is_scrambled(text: str) -> bool:
    """Random text switches between capitals, small letters and digits far more than words do."""
    text = text[:200]
    words = re.findall("[A-Za-z0-9]+", text)
    pieces = len(re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", text))
    return pieces - len(words) >= 4 and sum(map(len, words)) < 3.2 * pieces


def _is_random(text: str) -> bool:
    runs = re.findall("[A-Za-z0-9]{20,}", text)
    return any(not run.isalpha() for run in runs) or _is_scrambled(text)


def _is_jwt(text: str) -> bool:
    parts = text.rstrip(".").split(".")
    return len(parts) >= 3 and len(parts[-1]) >= 16


def _token(prefix: str, body: str) -> re.Pattern[str]:
    """The prefix starts a word, or follows an escape such as \\n or %3D."""
    edge = rf"(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix})"
    return re.compile(f"({prefix})(?:{edge})({body})", re.ASCII)


_FORMATS: Sequence[tuple[str, re.Pattern[str], Callable[[str], bool]]] = (
    ("AWS access key", _token("A[KS]IA", "[A-Z0-9]{16}(?![A-Za-z0-9])"), bool),
    ("GitHub token", _token("gh[pousr]_", r"[A-Za-z0-9]{30,}+|\d++_eyJ[\w.-]{30,}+"), bool),
    ("GitHub token", _token("github_pat_", r"\w{40,}+"), _is_random),
    ("GitLab token", _token("glpat-", r"[\w-]{20,}+(?:\.\w++)*+"), bool),
    ("GitLab token", _token("gl[dfr]t-", r"[\w-]{20,}+(?:\.\w++)*+"), _is_random),
    ("GitLab token", _token("gl(?:ptt|cbt|oas)-", r"[\w-]{20,}+"), _is_random),
    ("Slack token", _token("xox[abeprs]-", r"\d[\w-]{16,}+"), bool),
    ("Slack token", _token("xapp-", r"\d[\w-]{16,}+"), bool),
    ("Slack webhook", _token(r"hooks\.slack\.com/services/", r"T\w++/B\w++/\w{20,}+"), bool),
    ("Stripe key", _token("sk_(?:live|test)_", "[A-Za-z0-9]{16,}+"), bool),
    ("Stripe key", _token("rk_(?:live|test)_", "[A-Za-z0-9]{16,}+"), bool),
    ("Stripe key", _token("whsec_", "[A-Za-z0-9+/]{24,}+"), _is_random),
    ("API key", _token("sk-", r"[\w-]{20,}+"), _is_random),
    ("Google API key", _token("AIza", r"[\w-]{35}(?![\w-])"), bool),
    ("Hugging Face token", _token("hf_", "[A-Za-z0-9]{34,}+"), _is_random),
    ("npm token", _token("npm_", "[A-Za-z0-9]{36,}+"), _is_random),
    ("PyPI token", _token("pypi-AgE", r"[\w-]{50,}+"), bool),
    ("JWT", _token("eyJ", r"[\w-]{8,}+(?:\.[\w-]*+){0,4}"), _is_jwt),
)
# These and the names are matched against the text in small letters.
_BY_CONTEXT = (
    ("bearer token", re.compile(r"bearer[ \t]{1,8}+([\w.~+/-]{20,}+=*+)")),
    (
        "AWS secret key",
        re.compile(r"secret[_ -]?access[_ -]?key[\\\"' \t:=>]{1,12}+([a-z0-9+/]{40})(?![\w+/])"),
    ),
)
_ASSIGNED = (
    r"[\"']?(?P<gap>[ \t]{0,20}+)(?::=|=>|[:=])[ \t]{0,20}+"
    r"(?:(?P<quote>[\"'])(?P<quoted>[^\"'\n]{4,200}+)(?P=quote)"
    r"|(?P<bare>[^\s\"'`,;=()\[\]{}]{4,200}+)(?![(\[{]))"
)
_NAMES = [
    re.compile(f"({name}){_ASSIGNED}")
    for name in (
        *("pass(?:word|wd|phrase)", "pwd", "secret(?:[_-]?key)?", "token", "api[_-]?key"),
        *("access[_-]?key", "private[_-]?key"),
    )
]
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@]{3,200}+)@")
_WORDS = "example|placeholder|redacted|changeme|dummy|sample|your[_-]|insert|replace|x{6}|0{12}"
_PLACEHOLDER = re.compile(f"{_WORDS}|{_WORDS.upper()}|{_WORDS.title()}")
_NOT_LITERAL = re.compile(
    r"^[$%<*&!@#~/]|[$%]\{|\{\{|^\{.*\}$|\.\.\.|…|^x+$|^\[(?:withheld|masked)"
    r"|^(?:none|null|true|false|string|number|boolean|bytes|required|optional|undefined)$"
    r"|^(?:pass(?:word)?|secret|token)$"
)

_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Between its lines a key may have diff marks, quotes, escapes, indentation and header fields.
_KEY_PIECE = re.compile(
    r"(?:\\++[nrt]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+|[^A-Za-z0-9/@]){0,200}+"
    r"(?!diff --git)([A-Za-z0-9/][A-Za-z0-9+/=]*+)"
)
_KEY_LINE = re.compile(r"(?:\\n|[^A-Za-z0-9/])*+([A-Za-z0-9/][A-Za-z0-9+/=]*+)(?:\\n|\W)*+")
_KEY_LINE_CHARS = 32


def _small(text: str) -> str:
    """Unlike lower(), this keeps every position."""
    return text.encode("ascii", "replace").lower().decode()


def find_tokens(text: str) -> list[Match]:
    found = list(_private_keys(text))
    for kind, pattern, is_real in _FORMATS:
        for match in pattern.finditer(text):
            if is_real(match[2]) and not _PLACEHOLDER.search(match[2], 0, 64):
                end = match.start() + len(match[0].rstrip("."))
                found.append(Match(match.start(), end, kind, match[1]))
    small = _small(text)
    for kind, pattern in _BY_CONTEXT:
        for match in pattern.finditer(small):
            value = text[match.start(1) : match.end(1)].rstrip(".")
            if _is_random(value) and not _PLACEHOLDER.search(value, 0, 64):
                found.append(Match(match.start(1), match.start(1) + len(value), kind))
    return _merged(found)


def _merged(matches: list[Match]) -> list[Match]:
    merged: list[Match] = []
    for match in sorted(matches, key=lambda match: match.start):
        if merged and match.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, match.end))
        else:
            merged.append(match)
    return merged


def find_names(text: str) -> list[Match]:
    small, found = _small(text), []
    for pattern in _NAMES:
        for match in pattern.finditer(small):
            value = match["quoted"] or match["bare"]
            if _is_literal(value) and (match["quoted"] or _is_no_variable(match)):
                found.append(Match(match.start(), match.end(), f"{match[1]}=****"))
    for match in _URL_PASSWORD.finditer(small):
        if _is_literal(match[1]):
            found.append(Match(match.start(), match.end(), "password in a URL"))
    return _merged(found)


def _is_literal(value: str) -> bool:
    return not _NOT_LITERAL.search(value) and not _PLACEHOLDER.search(value)


def _is_no_variable(match: re.Match[str]) -> bool:
    """A value without quotes is a literal in settings and commands, and a variable in code."""
    value = match["bare"]
    if re.fullmatch(r"[a-z_]\w*+(?:[._]\w++)*+", value) is None:
        return not re.search(r"->|::|[<?]|[.:]$", value)
    if re.search(r"[._]|pass|secret|token|key", value):
        return False
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n")
    return not value.isalpha() or (ends_line and not match["gap"])


def _private_keys(text: str) -> Iterator[Match]:
    """Each line of a key is matched alone, so that what stands around the lines is kept."""
    edges = list(_KEY_EDGE.finditer(text))
    for before, edge, after in zip([None, *edges], edges, [*edges[1:], None], strict=False):
        if edge[1] == "BEGIN":
            lines = _key_after(text, edge.end(), after.start() if after else len(text))
        else:  # a hunk may begin in the middle of a key
            lines = _key_before(text, before.end() if before else 0, edge.start())
        if any(_is_key_material(text[start:end]) for start, end in lines):
            for index, (start, end) in enumerate(lines):
                yield Match(start, end, "private key", continues=index > 0)


def _is_key_material(line: str) -> bool:
    looks_it = len(line) >= 60 or _is_scrambled(line)
    return len(line) >= _KEY_LINE_CHARS and looks_it and not _PLACEHOLDER.match(line)


def _key_after(text: str, at: int, stop: int) -> list[tuple[int, int]]:
    """Short pieces belong to the key if more of it follows them, or its end."""
    lines: list[tuple[int, int]] = []
    short: list[tuple[int, int]] = []
    while len(short) < 4 and (piece := _KEY_PIECE.match(text, at, stop)):
        short.append(piece.span(1))
        at = piece.end()
        if len(piece[1]) >= _KEY_LINE_CHARS or piece[1].endswith("="):
            lines += short
            short = []
    closed = len(short) < 4 and stop - at < 200 and text.startswith("-----END", stop)
    return lines + short if closed else lines


def _key_before(text: str, start: int, stop: int) -> list[tuple[int, int]]:
    lines: list[tuple[int, int]] = []
    end = text.rfind("\n", start, stop)
    while end > start:
        begin = max(text.rfind("\n", start, end) + 1, start)
        line = _KEY_LINE.fullmatch(text, begin, end)
        if not line or (len(lines) > 1 and len(line[1]) < _KEY_LINE_CHARS):
            break
        lines.append(line.span(1))
        end = begin - 1
    return lines[::-1]
