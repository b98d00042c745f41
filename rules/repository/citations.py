"""Checks the places that models cite against the snapshot, with no model call."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from council.rules.places.grounding import Grounder
from council.rules.places.place import numbered, place_of
from council.rules.places.quotes import squeeze
from council.rules.repository.files import Files, NoSuchFile
from council.rules.repository.globs import Globs
from council.rules.repository.tools import clipped
from council.rules.text.printable import one_line, plural, printable
from council.rules.text.words import count_words
from council.schemas.repository import Side
from council.schemas.requests import File, Material
from council.schemas.tally import Citation, Grounding

MOST_CITATIONS = 5
SHOWN_LINES = 25
_CITED_CHARS = 600
_TELLING_WORDS = 3
_PLACE = re.compile(
    r"""[\s`'"*(\[-]*+(?:[Ss]ee\ `?)?(?P<path>.+?)(?P<was>\ ?\(old\))?[`'"]?
        (?::\ ?L?|\#L|,?\ \(?lines?\ )(?P<first>\d{1,7})(?::\d{1,3}(?=[:\s]|$))?
        (?:\ ?[-–]\ ?L?(?P<last>\d{1,7}))?(?:,\ ?\d+(?:-\d+)?)*(?:\]\(\S*\)|[`)])?
        (?:(?P<old>\ ?\((?:old|removed|before)[^)]*\)|,\ removed)|\ ?\(new\))?(?P<rest>.*)""",
    re.VERBOSE | re.DOTALL,
)
_ABSENT = re.compile(r"(?is)\s*absent from\s+`?(?P<path>.+?)`?:\s+(?P<text>\S.*?)\s*")
_QUOTED = re.compile(r"""[:\s—–-]*([`"“']+)(.+?)(?:\1|”)(?=[\s.,;]|$)""", re.DOTALL)
_REMARK = re.compile(r" [—–-] | \((?=[a-z]+ )")
_CODE = re.compile(r"\w\(|[=;{}]")
_PATH = re.compile(r"[^\s`'\",;:#*]+")


class Checker:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._lines = lru_cache(64)(files.lines)
        self._grounder = lru_cache(16)(self._grounder_of)

    def check(self, cited: Sequence[str]) -> list[Citation] | None:
        texts = dict.fromkeys(printable(text).strip()[:_CITED_CHARS] for text in cited)
        return [self._check(text) for text in list(texts)[:MOST_CITATIONS]] or None

    def ground(self, quote: str, location: str) -> Grounding | None:
        """Looks for a finding in the files that its location names."""
        for word in _PATH.findall(location[:_CITED_CHARS])[:20]:
            with suppress(NoSuchFile):
                path = (
                    self._files.find(word.strip("()[]."), "new")
                    if re.search(r"\w[./]\w", word)
                    else word
                )
                if path in self._files.on("new"):
                    place = self._grounder(path, "new").ground(quote, location)
                    if place.found or (place.line and not quote):
                        return place.model_copy(update={"file": path, "outside": True})
        return None

    def again(self, quote: str, place: Grounding) -> Grounding:
        """Where an earlier snapshot's place is in this one, unless its file is out of sight."""
        files, had, folder = self._files, place.file or "", self._files.snapshot.folder
        path = next((new for new, old in files.snapshot.renamed.items() if old == had), had)
        if files.why_left_out(path) or (folder and not path.startswith(f"{folder}/")):
            return place
        for there in [path] if path in files.on("new") else self._moved_to(quote, path):
            now = self._grounder(there, "new").ground(quote, f"line {place.line}")
            if now.found:
                return now.model_copy(update={"file": there, "outside": True})
        return Grounding(found=False, file=path, outside=True)

    def _moved_to(self, quote: str, gone: str) -> list[str]:
        """The one file that took the place of one that is gone. A common line shows nothing."""
        name, words = gone.rpartition("/")[2], max(map(str.strip, quote.split("\n")), key=len)
        files = self._files.each(list(self._files.on("new")))
        holders = [path for path, data in files if words.encode() in data]
        namesakes = [path for path in holders if path.rpartition("/")[2] == name]
        found = namesakes or (holders if count_words(quote) >= _TELLING_WORDS else [])
        return found if len(found) == 1 else []

    def _check(self, text: str) -> Citation:
        if absent := _ABSENT.fullmatch(text):
            return self._absence(text, absent["path"], absent["text"])
        if not (said := _PLACE.fullmatch(text)):
            return Citation(cited=text, problem="it names no file and line")
        side: Side = "old" if said["old"] or said["was"] else "new"
        try:
            path = self._files.find(said["path"], side)
        except NoSuchFile:
            why = self._files.why_left_out(said["path"])
            why = why and "that file is left out of the snapshot"
            return Citation(cited=text, problem=why or "there is no such file")
        lines, quote = self._lines(path, side), _quote(said["rest"], self._lines(path, side))
        first = int(said["first"])
        last, problem = min(max(first, int(said["last"] or 0)), len(lines)), None
        if quote and squeeze(quote) not in squeeze("".join(lines[first - 1 : last])):
            found = self._grounder(path, side).ground(quote, f"line {first}")
            if found.found and found.line:  # the words are there, and only the number is off
                first, last = found.line, found.end_line or found.line
            else:
                problem = "those words are not in that file"
        if not 1 <= first <= last:
            return Citation(cited=text, problem=f"the file has {plural(len(lines), 'line')}")
        place = Grounding(
            found=not problem,
            file=path,
            line=first,
            end_line=last,
            side="old" if side == "old" else None,
        )
        shown = [printable(clipped(line)) for line in lines[first - 1 : last][:SHOWN_LINES]]
        return Citation(cited=text, problem=problem, place=place, lines=shown)

    def _absence(self, text: str, where: str, said: str) -> Citation:
        if not (words := _absent_text(said)):
            return Citation(cited=text, problem="it gives no exact text to look for")
        try:
            paths = self._files.under("" if where == "*" else where)
        except NoSuchFile:
            return Citation(cited=text, problem="the snapshot has no such file")
        for path, data in self._files.each(paths):
            if (at := data.find(words.encode())) >= 0:
                line = data.count(b"\n", 0, at) + 1
                there = self._check(f"{path}:{line}")
                return there.model_copy(update={"cited": text, "problem": "it is there"})
        snapshot, scope = self._files.snapshot, Globs([where], anywhere=True)
        unread = [p for p, why in snapshot.left_out.items() if why != "binary" and scope.match(p)]
        skipped = [plural(len(unread), "left-out path")] * bool(unread)
        skipped += [f"all outside {snapshot.folder}"] * bool(snapshot.folder and where == "*")
        return Citation(cited=text, unsearched=" and ".join(skipped) or None)

    def _grounder_of(self, path: str, side: Side) -> Grounder:
        text = "\n".join(self._lines(path, side))
        return Grounder(Material(files=[File(name=path, text=text)]))


def _quote(rest: str, lines: list[str]) -> str:
    """The code that follows a place, less any remark. After a colon it is the line, as search
    results give it."""
    words = re.sub(r"(?m)^\d+: ", "", re.sub(r"^\s*(?::|[—–-] )\s*", "", rest)).strip()
    quoted, bare = _QUOTED.match(rest), _REMARK.split(words)[0]
    if not (quoted or rest.lstrip().startswith(":") or _CODE.search(bare)):
        return ""
    readings, text = [words, *([quoted[2]] if quoted else [bare])], squeeze("".join(lines))
    return next((each for each in readings if squeeze(each) in text), readings[-1])


def _absent_text(said: str) -> str | None:
    """None for a sentence or a pattern, which no file holds to the letter."""
    if quoted := _QUOTED.match(said):
        return quoted[2]
    words = _REMARK.split(said)[0].removesuffix(".")
    is_prose = len(words.split()) > 2 and not _CODE.search(words)
    return None if is_prose or re.search(r"\\|\w\|\w|\.\*", words) else words


def show_citations(citations: Sequence[Citation] | None, whose: str = "Evidence") -> Iterator[str]:
    """As judges and the chair read them."""
    for citation in citations or ():
        if citation.problem:
            really = ". What stands there:" * bool(citation.lines)
            cited = one_line(citation.cited, 300)
            yield f"  {whose} NOT FOUND ({citation.problem}): {cited}{really}"
        elif citation.place:
            yield f"  {whose}, checked at {place_of(citation)}:"
        else:
            yield f"  {whose}, checked by a search: {place_of(citation)}"
        yield from (f"    {line}" for line in numbered(citation))
