"""The class and function that a changed line stands in, for its hunk's header."""

import re
from functools import cached_property

from council.rules.places.diffs import SCOPE_SEPARATOR
from council.rules.secrets import plain_text
from council.rules.secrets.passwords import find_passwords

# Git names only the nearest function, and knows none in JavaScript. These add what is around it.
_DECLARATION = re.compile(
    r"(?:[\w()]++ ){0,4}?(?:class|struct|interface|trait|impl|enum|module|namespace|object|def"
    r"|fn|fun|func|function)[ <(*]"
    r"|(?!(?:if|else|for|while|switch|catch|with|return)\b)(?:\w++ ){0,3}#?[\w$]++\(.*\{$"
    r"|(?:export )?(?:const|let|var) \w++.*=> \{$"
)
# Whatever their indentation, these neither open nor close a scope.
_ASIDE = re.compile(r"[)\]}#]|\{$|/[/*]|(?:public|private|protected):$|where$")
_MAX_CHARS = 160
_GIT_MAY_HAVE_CUT = 70


class Outline:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    @cached_property
    def _parents(self) -> list[int | None]:
        """For each line, the nearest above it that is indented less."""
        parents: list[int | None] = []
        opened: list[tuple[int, int]] = []
        for at, line in enumerate(self._lines):
            code = line.lstrip()
            depth = len(line[: len(line) - len(code)].expandtabs(8))
            if code and not _ASIDE.match(code):
                while opened and opened[-1][0] >= depth:
                    opened.pop()
                parents.append(opened[-1][1] if opened else None)
                opened.append((depth, at))
            else:
                parents.append(next((n for d, n in reversed(opened[-50:]) if d < depth), None))
        return parents

    def heading(self, number: int, nearest: str) -> str:
        """`nearest` is the function that git finds above the line, which may have ended."""
        scopes, at = [], self._parents[number - 1]
        start = nearest.strip().rstrip("\ufffd")
        while at is not None:
            code = self._lines[at].strip()
            if (start and code.startswith(start)) or _DECLARATION.match(code[:400]):
                scopes.append(_shown(code, _MAX_CHARS))
            at = self._parents[at]
        return SCOPE_SEPARATOR.join(filter(None, scopes[::-1][-4:]))


def as_git_gave(nearest: str) -> str:
    return _shown(nearest, _GIT_MAY_HAVE_CUT if len(nearest.encode()) > _GIT_MAY_HAVE_CUT else 80)


def _shown(code: str, limit: int) -> str:
    """Cut between words, because half a token would get past the scan."""
    if find_passwords(code):  # it would be sent, though the change does not hold it
        return ""
    data = plain_text(code).encode()
    return (data if len(data) <= limit else data[:limit].rpartition(b" ")[0] + b" ...").decode()
