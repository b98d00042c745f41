"""Finds tokens and private keys in a text.

Every pattern opens with a literal, which the regex engine skips to, and none backtracks far, so
the scan is linear.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from council.rules.secrets.escapes import ANY_MARK, views


class Match(NamedTuple):
    start: int
    end: int
    kind: str
    prefix: str = ""
    """What every token of its kind opens with, and so all that is ever shown."""
    continues: bool = False
    """A further line of a private key."""


def is_scrambled(text: str) -> bool:
    """Random text switches between capitals, small letters and digits far more than words do."""
    text = text[:200]
    words = re.findall("[A-Za-z0-9]+", text)
    pieces = len(re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", text))
    return pieces - len(words) >= 4 and sum(map(len, words)) < 3.2 * pieces


def _is_random(text: str) -> bool:
    runs = re.findall("[A-Za-z0-9]{20,}", text)
    return any(not run.isalpha() for run in runs) or is_scrambled(text)


def _is_jwt(text: str) -> bool:
    parts = text.rstrip(".").split(".")
    return len(parts) >= 3 and len(parts[-1]) >= 16


def _token(prefix: str, body: str) -> re.Pattern[str]:
    """The prefix starts a word, or follows an escape such as \\n, \\u0022, %3D or =3D."""
    escapes = (r"\\[nrt]", r"%[0-9A-Fa-f]{2}", "=[0-9A-F]{2}", r"\\(?:x\w\w|\d{3})", r"\\u\w{4}")
    edge = "|".join([f"(?<![A-Za-z0-9]{prefix})", *(f"(?<={each}{prefix})" for each in escapes)])
    return re.compile(f"({prefix})(?:{edge})({body})", re.ASCII)


_FORMATS: Sequence[tuple[str, re.Pattern[str], Callable[[str], bool]]] = (
    ("AWS access key", _token("A[KS]IA", "[A-Z0-9]{16}(?![A-Za-z0-9])"), bool),
    ("GitHub token", _token("gh[pousr]_", r"[A-Za-z0-9]{30,}+|\d++_eyJ[\w.-]{30,}+"), bool),
    ("GitHub token", _token("github_pat_", r"\w{40,}+"), _is_random),
    ("GitLab token", _token("glpat-", r"[\w-]{20,}+(?>\.\w++)*+"), bool),
    ("GitLab token", _token("gl[dfr]t-", r"[\w-]{20,}+(?>\.\w++)*+"), _is_random),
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
# These are matched against the text in small letters.
_BY_CONTEXT = (
    ("bearer token", re.compile(r"bearer[ \t]{1,8}+([\w.~+/-]{20,}+=*+)")),
    (
        "AWS secret key",
        re.compile(r"secret[_ -]?access[_ -]?key[\\\"' \t:=>]{1,12}+([a-z0-9+/]{40})(?![\w+/])"),
    ),
    (
        "council store key",  # in Kubernetes, its value is on the next line
        re.compile(
            r"council_store_key[\\\"' \t:=>,]{0,12}+(?:\n[ +-]{0,40}+value[\"' :]{1,4}+)?"
            r"(?<!_key)([\w+/-]{43}=?)(?![\w+/-])"
        ),
    ),
)
_WORDS = "example|placeholder|redacted|changeme|dummy|sample|your[_-]|insert|replace|x{6}|0{12}"
PLACEHOLDER = re.compile(f"{_WORDS}|{_WORDS.upper()}|{_WORDS.title()}")

_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Between its lines a key may have diff marks, quotes, escapes, indentation and header fields.
_KEY_PIECE = re.compile(
    r"(?>\\++[nrt]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+|[^A-Za-z0-9/@]){0,200}+"
    r"(?!diff --git)([A-Za-z0-9/][A-Za-z0-9+/=]*+)"
)
_KEY_LINE = re.compile(r"(?>\\n|[^A-Za-z0-9/])*+([A-Za-z0-9/][A-Za-z0-9+/=]*+)(?>\\n|\W)*+")
_KEY_LINE_CHARS = 32


def scan_version() -> str:
    """Changes with the formats, so that text which an earlier release scanned is scanned again."""
    patterns = [*(each[1] for each in _FORMATS), *(each[1] for each in _BY_CONTEXT), PLACEHOLDER]
    return repr([each.pattern for each in patterns])


def in_small_letters(text: str) -> str:
    """Unlike lower(), this keeps every position."""
    return text.encode("ascii", "replace").lower().decode()


def is_plainly_clean(text: str) -> bool:
    """Whether it has no start of a token, and no mark that could hide one. One fast pass."""
    return not _any_sign().search(text.encode(errors="replace"))


@cache
def _any_sign() -> Any:
    import re2

    prefixes = [pattern.pattern.partition(")(?:(?<!")[0][1:] for _, pattern, _ in _FORMATS]
    words = ["PRIVATE KEY", r"(?i:bearer[ \t]|secret[_ -]?access|council_store_key)"]
    return re2.compile("|".join([*prefixes, *words, ANY_MARK]).encode())


def find_tokens(text: str) -> list[Match]:
    """A token that marks split is one span, with the marks in it."""
    if is_plainly_clean(text):
        return []
    found = [
        match._replace(start=view.origin(match.start), end=view.origin(match.end - 1) + 1)
        for view in views(text)
        for match in _tokens(view.text)
    ]
    return merged(found)


def _tokens(text: str) -> list[Match]:
    found = list(private_keys(text))
    for kind, pattern, is_real in _FORMATS:
        for match in pattern.finditer(text):
            if is_real(match[2]) and not PLACEHOLDER.search(match[2], 0, 64):
                end = match.start() + len(match[0].rstrip("."))
                end -= text.startswith("-]", end - 1)  # a word diff's mark
                found.append(Match(match.start(), end, kind, match[1]))
    small = in_small_letters(text)
    for kind, pattern in _BY_CONTEXT:
        for match in pattern.finditer(small):
            value = text[match.start(1) : match.end(1)].rstrip(".")
            if _is_random(value) and not PLACEHOLDER.search(value, 0, 64):
                found.append(Match(match.start(1), match.start(1) + len(value), kind))
    return found


def merged(matches: list[Match]) -> list[Match]:
    kept: list[Match] = []
    for match in sorted(matches, key=lambda match: match.start):
        if kept and match.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, match.end))
        else:
            kept.append(match)
    return kept


def private_keys(text: str) -> Iterator[Match]:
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
    looks_it = len(line) >= 60 or is_scrambled(line)
    return len(line) >= _KEY_LINE_CHARS and looks_it and not PLACEHOLDER.match(line)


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
