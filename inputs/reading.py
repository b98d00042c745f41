"""What has been read so far, and an account of what was left out."""

from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from council.inputs.decoding import Decoder
from council.inputs.images import check_pictures
from council.inputs.sources import Pictures, too_large
from council.rules.repository.globs import Globs
from council.rules.secrets import redact
from council.rules.text.printable import one_line, plural, some
from council.schemas.errors import CouncilError
from council.schemas.limits import MAX_MATERIAL_BYTES
from council.schemas.losses import Loss
from council.schemas.requests import LEFT_OUT, File

_NAMED_IN_NOTE = 20
_NAMED_IN_MATERIAL = 200
_ADD_PARTS = (
    "If they matter, add them as text, or name a picture outright. "
    "--pictures sends only those that lie beside a Markdown file or below it."
)


class Cause(Enum):
    """One note is made for each: its heading and its remedy."""

    UNREADABLE = ("Not readable as text", "Name a picture outright. Export anything else as text.")
    PART = ("Read only in part", _ADD_PARTS)
    LOCK = ("Lock files", "Name a lock file outright to send it.")
    FILTERED = (
        "Stored by git through a filter, which may encrypt them",
        "Name a file outright to send it as it is on disk.",
    )
    GENERATED = ("Marked as generated in .gitattributes", "Name a file outright to send it.")
    SUBMODULE = ("Changes inside submodules", "Run the command inside a submodule to review it.")
    EXCLUDED = ("Excluded", "Drop the --exclude that matches it.")
    NOT_INCLUDED = ("Not included", "Add an --include that matches it.")
    SKIPPED = ("Ignored or not part of the work", "Name a file or folder outright to send it.")


class Omission(NamedTuple):
    name: str
    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name


class Reading:
    def __init__(
        self,
        encoding: str | None = None,
        exclude: Globs | None = None,
        include: Sequence[str] = (),
        limit: int = MAX_MATERIAL_BYTES,
        pictures: Pictures = "none",
    ) -> None:
        self.pictures = pictures
        self.exclude = exclude or Globs([])
        self.limit = limit
        self._include = {glob: Globs([glob], anywhere=True) for glob in include}
        self._unused = dict(self._include)
        self.decoder = Decoder(encoding)
        self._files: dict[Hashable, File] = {}
        self.omissions: dict[Omission, None] = {}
        self._notes: list[Loss] = []
        self._bytes = 0

    @property
    def is_narrowed(self) -> bool:
        return bool(self.exclude or self._include)

    def narrows_out(self, *paths: str) -> Cause | None:
        """Why the globs leave out the file that goes by these paths, if they do."""
        if any(map(self.exclude.match, paths)):
            return Cause.EXCLUDED
        matching = [glob for glob, each in self._include.items() if any(map(each.match, paths))]
        for glob in matching:
            self._unused.pop(glob, None)
        return Cause.NOT_INCLUDED if self._include and not matching else None

    def add(self, file: File, identity: Hashable = None, missing: Sequence[str] = ()) -> None:
        """A file that is reached twice, say by name and through its folder, is kept once."""
        if (identity or file) in self._files:
            return
        self._files[identity or file] = file
        if file.pictures:
            check_pictures(picture for each in self._files.values() for picture in each.pictures)
        if missing:
            self.omit(file.name, Cause.PART, ", ".join(missing))
        self._bytes += len(file.text.encode())
        if self._bytes > self.limit:
            sizes = {file.name: len(file.text.encode()) for file in self._files.values()}
            raise too_much("The material", sizes, self.limit)

    def note(self, note: Loss) -> None:
        """For the user alone."""
        self._notes.append(note)

    def omit(self, name: str, cause: Cause, detail: str = "") -> None:
        self.omissions[Omission(name, cause, one_line(detail))] = None

    def omit_refused(self, name: str, error: CouncilError) -> None:
        detail = error.message.removeprefix(f"{name} ").removeprefix("is ").rstrip(".")
        self.omit(name, Cause.UNREADABLE, detail)

    def nothing_in(self, what: str, since: int) -> CouncilError:
        """The error for a source that gave only the omissions after the first `since`."""
        skipped = list(self.omissions)[since:]
        left = f" Left out: {redact('; '.join(_first(skipped, 5)))}." if skipped else ""
        causes = {omission.cause for omission in skipped}
        hint = causes.pop().value[1] if len(causes) == 1 else "Name the files to send."
        return CouncilError("BAD_INPUT", f"There is no text to review in {what}.{left}", hint)

    def finish(self) -> tuple[list[File], list[Loss]]:
        """The files, closed by a list of what is missing from them, and the notes for the user."""
        files, notes, listing = list(self._files.values()), self._notes + self.decoder.notes(), []
        sent = {file.name for file in files}
        for cause in Cause:
            group = [o for o in self.omissions if o.cause is cause]
            group = [o for o in group if cause is Cause.PART or o.name not in sent]
            if not group:
                continue
            heading, remedy = cause.value
            listing += ["", f"{heading}:", *(f"- {x}" for x in _first(group, _NAMED_IN_MATERIAL))]
            verb = "Left out parts of" if cause is Cause.PART else "Left out"
            note = Loss(
                kind="info",
                channel="input-omitted",
                what=f"{verb} {plural(len(group), 'path')}: "
                f"{redact('; '.join(_first(group, _NAMED_IN_NOTE)))}.",
                why=f"{heading}.",
                effect="The council was told what is missing, and did not see it.",
                remedy=remedy,
            )
            notes.append(note)
        if self._unused:
            notes.append(
                Loss(
                    kind="info",
                    channel="include-unused",
                    what=f"--include {one_line(redact(some(list(self._unused))))} matched nothing",
                    why="no path of a folder or a diff is like that",
                    effect="It brought nothing in.",
                )
            )
        if listing:
            opening = (
                "These exist but are not shown. Do not take them for absent, or guess at them."
            )
            files.append(File(name=LEFT_OUT, text="\n".join([opening, *listing, ""])))
        return files, notes


class TooMuch(CouncilError):
    """The files are too large together."""


def too_much(what: str, sizes: Mapping[str, int], limit: int) -> TooMuch:
    largest = sorted(sizes, key=lambda name: -sizes[name])[:5]
    names = ", ".join(largest)
    amounts = ", ".join(f"{sizes[name] / 2**20:.1f}" for name in largest)
    error = too_large(what, limit)
    message = f"{error.message} Largest: {redact(names)} ({amounts} MB)."
    return TooMuch(error.code, message, "Narrow it with --include or --exclude. It is never cut.")


def _first(omissions: list[Omission], most: int) -> list[str]:
    rest = [f"and {len(omissions) - most:,} more"] if len(omissions) > most else []
    return [*map(str, omissions[:most]), *rest]
