"""Reads a finding's location, however a model spells it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import unquote as unquote_url

from council.rules.places.diff_headers import unquote

_LONGEST = 600
_MOST_SPANS = 8
_FILE = "\0"
"""Stands for a file's name once that has been read, so that its digits are no line's."""
_EDGE = re.compile(r"[^\w.+-]|\.(?!\w)|$")
_MOST_PARTS = 50  # of a path's ending, since all the endings of one take the square of its length
_QUOTED_PATH = re.compile(r'"[^"]*\\[0-3][0-7]{2}[^"]*"')
_FOLDERS = re.compile(r"[^\s`'\"(\[<*]*/$")
_OUTSIDE = re.compile(r"(?:\.\.?/|[abciow12]/|(?:[/~]|\w+:/).*)?")
_OTHER_FILE = re.compile(r"\w\.[A-Za-z]\w{0,4}\b(?![.(])")
_HUNK = re.compile(r"(?<![\w-])-(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))?")
_SPAN = (
    r"[~≈+]?L?(\d{1,9})(?:[:C]\d{1,4})?"
    r"(?: ?(?:[-\u2010-\u2015]|\.\.\.?|to|through) ?(?:lines? )?\+?L?(\d{1,9})(?:[:C]\d{1,4})?)?"
)
_LINES = re.compile(
    rf"""(?: \b(?:lines?|ln|rows?|ll?)\.?\ ?(?:no\.?\ |numbers?\ )?[:\#=-]?\ ?
           | {_FILE}[`'"*\])]*\ ?(?:[:(\[@,]\ ?)? | [\w)]:(?=[\dL]) | ^:?(?=[\d\ ,-]+$) )
         (?P<minus>-)?(?P<spans>(?-x:{_SPAN}(?:(?:,|,? and|,? &) ?{_SPAN})*))
         (?!\w|\.\d|\.\ [A-Z]|-[a-z])""",
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(
    r"""(?P<other>(?:§|\b(?:sec|section|step|item|point|part|page|chapter|phase|paragraph|hunk
                        |table|figure|cell|col|column)s?\.?)\ ?\#?)?
        (?<![a-z\d._])R?(?P<number>\d{1,9})(?:st|nd|rd|th)?(?:(?<=\d)|(?=\ line))
        (?![a-z\d]|\.\d|\.\ \w)""",
    re.VERBOSE | re.IGNORECASE,
)
_NEW_LINE = re.compile(r"(?i)\bnew (?:lines?\b|L\d)")
_OF_FILE = re.compile(rf"\)?,? (?:of|in|from|at) (?:the |file |new |old )*[`'\"*]*{_FILE}")
_REMOVED = re.compile(
    r"(?i)\b(?:removed|deleted|old (?:lines?|side|version|file|code|L\d+)"
    r"|before the change)\b|\(old\)"
)


class Span(NamedTuple):
    first: int
    last: int

    def distance(self, other: "Span") -> int:
        return max(0, self.first - other.last, other.first - self.last)


class Lines(NamedTuple):
    """A hunk's header numbers each side. Any other spelling gives one span for both."""

    new: Span
    old: Span


@dataclass(frozen=True)
class Mention:
    files: dict[str, int]
    """Those that it may mean, with 0 for the likeliest. Empty if it names none."""
    lines: list[Lines]
    doubtful: bool = False
    """It may mean a file that is not in the material, or its numbers may be no lines. It then
    only chooses among the copies of a quote."""


@dataclass(frozen=True)
class Location:
    mentions: list[Mention]
    removed: bool
    words: str
    """What is left without files and lines, which may name a function or a section."""


class LocationReader:
    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` pairs each name that a file has had with the name that it has now."""
        self._endings: dict[str, dict[str, int]] = defaultdict(dict)
        for name, file in names:
            parts = _folded(name).split("/")
            for at in sorted({0, *range(len(parts))[-_MOST_PARTS:]}):
                files, rank = self._endings["/".join(parts[at:])], bool(at) + (name != file)
                files[file] = min(rank, files.get(file, rank))

    def read(self, location: str) -> Location:
        text = _QUOTED_PATH.sub(lambda path: unquote(path[0]), location[:_LONGEST])
        text = unquote_url(text) if "://" in text else text
        text = normalize("NFC", " ".join(text.replace(_FILE, " ").split()))
        text = re.sub(r"\\+", "/", text.replace("\\_", "_") if "/" in text else text)
        mentions, rest, at = [], "", 0
        for start, end, mention in reversed(list(self._files(text))):
            mentions.append(mention)
            rest, at = rest + text[at:start] + _FILE, end
        rest += text[at:]
        mentions = mentions or [Mention({}, [], doubtful=bool(_OTHER_FILE.search(rest)))]
        removed = bool(_REMOVED.search(rest)) and not _NEW_LINE.search(rest)
        for found, lines in _lines(rest):
            before = rest.count(_FILE, 0, found.end())
            index = before if _OF_FILE.match(rest, found.end()) else max(before - 1, 0)
            mentions[index].lines.extend(lines[: _MOST_SPANS - len(mentions[index].lines)])
            removed |= bool(found.groupdict().get("minus"))
        if not any(mention.lines for mention in mentions) and (guessed := _bare_numbers(rest)):
            mentions.append(Mention(mentions[0].files, guessed, doubtful=True))
        return Location(mentions, removed, _LINES.sub(" ", rest).replace(_FILE, " "))

    def _files(self, text: str) -> Iterator[tuple[int, int, Mention]]:
        """From the right, the longest ending of a file's path that stands between two edges."""
        edges = [edge.start() for edge in _EDGE.finditer(text)]
        starts, limit = [0, *(edge + 1 for edge in edges)], len(text)
        folded = "".join(c if len(low := c.lower()) > 1 else low for c in text)
        for end in reversed(edges):
            for start in starts if end <= limit else ():
                if start >= end:
                    break
                if files := self._endings.get(folded[start:end]):
                    folders = (
                        _FOLDERS.search(text, 0, start) if text[start - 1 : start] == "/" else None
                    )
                    limit = folders.start() if folders else start
                    yield limit, end, _mention(files, text[limit:start], text[start:end])
                    break


def _mention(files: dict[str, int], folders: str, name: str) -> Mention:
    # Letter case tells them apart.
    if len(files) > 1 and any(file.endswith(name) for file in files):
        files = {file: rank + (not file.endswith(name)) for file, rank in files.items()}
    best = min(files.values())
    doubtful = "/" not in name and not _OUTSIDE.fullmatch(folders)
    return Mention({file: rank - best for file, rank in files.items()}, [], doubtful)


def _lines(text: str) -> Iterator[tuple[re.Match[str], list[Lines]]]:
    for found in _LINES.finditer(_HUNK.sub(lambda hunk: "@" * len(hunk[0]), text)):
        pairs = re.findall(_SPAN, found["spans"], re.IGNORECASE)
        spans = [Span(int(first), max(int(first), int(last or 0))) for first, last in pairs]
        yield found, [Lines(span, span) for span in spans]
    for found in _HUNK.finditer(text):
        old, removed, new, added = (int(number or 1) for number in found.groups())
        now, before = Span(new, new + max(added - 1, 0)), Span(old, old + max(removed - 1, 0))
        yield found, [Lines(now, before)]


def _bare_numbers(text: str) -> list[Lines]:
    """For any other spelling or language, such as `Zeile 11` or `{"line": 11}`."""
    numbers = [int(found["number"]) for found in _NUMBER.finditer(text) if not found["other"]]
    return [Lines(Span(n, n), Span(n, n)) for n in numbers[:_MOST_SPANS]]


def _folded(name: str) -> str:
    name = normalize("NFC", " ".join(name.split())).replace("\\", "/")
    return "".join(c if len(low := c.lower()) > 1 else low for c in name)
