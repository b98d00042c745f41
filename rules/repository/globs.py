"""Matches paths against globs, in linear time, since a model may write them."""

import re
from collections.abc import Sequence
from typing import Any

import re2

from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError

MOST_GLOB_CHARS = 1000
_TOKEN = re.compile(r"\*\*/|\*\*|\[!?[^\]/]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def regex(pattern: str) -> Any:
    """Compiles a pattern for bytes, which never matches across lines. Raises `re2.error`."""
    options = re2.Options()
    options.log_errors, options.never_capture, options.never_nl = False, True, True
    return re2.compile(pattern.encode(errors="replace"), options)


class Globs:
    """As in .gitignore: one with no slash matches at any depth, and a folder takes all under it."""

    def __init__(self, globs: Sequence[str], *, anywhere: bool = False) -> None:
        """With `anywhere`, so does every one that has no leading slash."""
        pattern = "|".join(_whole(glob, anywhere) for glob in globs)
        try:
            self._regex = regex(pattern) if globs else None
        except re2.error:
            message = f"{len(globs):,} globs are too many to match at once."
            raise CouncilError("BAD_ARGS", message, "Name their folders instead.") from None

    def __bool__(self) -> bool:
        return self._regex is not None

    def match(self, path: str) -> bool:
        return bool(
            self._regex and self._regex.fullmatch(path.replace("\n", " ").encode(errors="replace"))
        )


def _whole(glob: str, anywhere: bool) -> str:
    if len(glob) > MOST_GLOB_CHARS:
        message = f"The glob {one_line(glob, 40)} has over {MOST_GLOB_CHARS:,} characters."
        raise CouncilError("BAD_ARGS", message, "Give several shorter ones.")
    glob = glob.encode(errors="replace").decode().strip().rstrip("/")  # as `match` does a path
    glob = "**" if glob == "." else glob
    depth = "" if glob.startswith("/") or ("/" in glob and not anywhere) else "(?:.*/)?"
    return f"(?:{depth}{_translate(glob.removeprefix('./').lstrip('/'))}(?:/.*)?)"


def _translate(glob: str) -> str:
    return "".join(map(_token, _TOKEN.findall(glob)))


def _token(token: str) -> str:
    literal: str = re2.escape(token)
    if len(token) > 1 and token[0] == "{":
        return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
    if re.fullmatch(r"\[!?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|\w)+\]", token, re.ASCII):
        is_ordered = all(a <= b for a, b in re.findall(r"(\w)-(\w)", token))
        # Frameworks name folders such as [id], so the brackets also stand for themselves.
        return f"(?:{token.replace('!', '^')}|{literal})" if is_ordered else literal
    return _WILD.get(token, literal)
