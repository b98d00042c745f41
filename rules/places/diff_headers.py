"""Which file a diff's header is about, whatever its prefixes and quoting."""

import re
from dataclasses import dataclass
from itertools import takewhile

from council.rules.text.printable import printable

_ESCAPE = re.compile(rb'\\([0-3][0-7]{2}|[abfnrtv"\\])')
_FIELD = re.compile(r"(---|\+\+\+|diff --\w+|(?:rename|copy) (?:from|to)|index) (.*)")
_TIMESTAMP = re.compile(r" \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[\d. +-]{0,20}$")
_USUAL_PREFIX = re.compile("^[ab]/")
_GIT_PREFIX = re.compile("^[abciow12]/")  # with diff.mnemonicPrefix too
_ABSENT = "/dev/null"


@dataclass(frozen=True, eq=False)
class Patch:
    """One commit's change to one file. A series of commits may hold several for a file."""

    path: str
    old_path: str
    old_blob: str
    new_blob: str


class Header:
    """Is fed the lines between hunks."""

    def __init__(self) -> None:
        self._fields: dict[str, str] = {}
        self._patch: Patch | None = None

    def read(self, line: str) -> None:
        field = _FIELD.match(line)
        if line.startswith("diff ") or (field and self._patch):
            self._fields, self._patch = {}, None
        if field:
            self._fields[field[1].replace("copy", "rename")] = field[2].rstrip("\r")

    def patch(self) -> Patch | None:
        """That of the hunk which opens here, unless no file has been named."""
        fields = self._fields
        if not self._patch and ("+++" in fields or "---" in fields):
            old, new = map(_legible, _paths(fields))
            before, _, after = fields.get("index", "").partition(" ")[0].partition("..")
            self._patch = Patch(new, old, before, after) if new else None
        return self._patch

    def paths(self) -> tuple[str, str]:
        """The old and the new, also where no hunk follows, as for a change of mode."""
        fields = self._fields
        if not {"---", "+++"} & fields.keys() and (both := fields.get("diff --git")):
            fields = fields | {"---": both[: len(both) // 2], "+++": both[len(both) // 2 :]}
        old, new = _paths(fields)
        return _legible(old), _legible(new)


def unquote(path: str) -> str:
    """Git quotes as C does, with bytes outside ASCII in octal."""
    if not path.startswith('"'):
        return path
    quoted = path[1:].removesuffix('"').encode(errors="replace")
    raw = _ESCAPE.sub(lambda m: m[0].decode("unicode_escape").encode("latin-1"), quoted)
    return raw.decode(errors="backslashreplace")


def _paths(fields: dict[str, str]) -> tuple[str, str]:
    """The old and the new. Git writes no prefix where it tells of a rename or a merge."""
    if renamed := fields.get("rename to"):
        return unquote(fields.get("rename from", renamed)), unquote(renamed)
    if merged := fields.get("diff --cc") or fields.get("diff --combined"):
        return unquote(merged), unquote(merged)
    old, new = (_named(fields.get(side, "")) for side in ("---", "+++"))
    both = fields.get("diff --git", "")
    # For an added or a deleted file, only the first line has both prefixes.
    if new and not old and both.endswith(f" {new}"):
        old = both.removesuffix(f" {new}")
    elif old and not new and both.startswith(f"{old} "):
        new = both.removeprefix(f"{old} ")
    old, new = unquote(old), unquote(new)
    if shared := _shared_ending(old, new):
        return shared, shared
    prefix = _GIT_PREFIX if both and old[:2] != new[:2] else _USUAL_PREFIX
    return prefix.sub("", old or new), prefix.sub("", new or old)


def _named(header: str) -> str:
    path = _TIMESTAMP.sub("", header.partition("\t")[0]).strip()
    return "" if path == _ABSENT else path


def _shared_ending(old: str, new: str) -> str:
    """Both sides name one file, so what differs is a prefix. One may end in a colon."""
    backwards = zip(reversed(f"/{old}"), reversed(f"/{new}"), strict=False)
    ending = "".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], backwards))[::-1]
    start = re.search("[/:]", ending)
    return new.removeprefix("./") if old == new else ending[start.end() :] if start else ""


def _legible(path: str) -> str:
    return printable(path).replace("\n", " ")
