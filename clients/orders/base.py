"""The base class of orders, and the scan of their material."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from council.inputs.material import GitChange, Pictures, Source, gather, title_of
from council.rules.review.briefs import Briefs
from council.rules.secrets import Policy, plain_text, screen
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line, printable
from council.schemas.base import TextHash
from council.schemas.calls import Route
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.legs import Seat
from council.schemas.limits import MAX_MATERIAL_BYTES, USUAL_SEATS
from council.schemas.losses import Loss
from council.schemas.repository import Toolset
from council.schemas.requests import File, Material, Options, Origin, Spec
from council.store.store import Store

Sources = Sequence[Source] | Source


def listed(sources: Sources) -> Sequence[Source]:
    given = [sources] if isinstance(sources, Source | PathLike) else sources
    return [Path(each) if isinstance(each, PathLike) else each for each in given]


class Intake:
    """Everything of the user's passes through here, so nothing is stored or sent unscanned."""

    def __init__(
        self,
        policy: Policy,
        encoding: str | None = None,
        exclude: Sequence[str] = (),
        include: Sequence[str] = (),
        pictures: Pictures = "named",
    ) -> None:
        self._pictures = pictures
        self.changes: list[GitChange] = []
        self.notes: list[Loss] = []
        self.texts: dict[TextHash, str] = {}
        self.limit = MAX_MATERIAL_BYTES
        self._policy, self._encoding, self._globs = policy, encoding, (exclude, include)

    def files(self, sources: Sources) -> list[File]:
        return self._read(sources, self._pictures)

    def texts_of(self, sources: Sources) -> list[File]:
        """For what is searched or quoted, and never shown."""
        return self._read(sources, "none")

    def _read(self, sources: Sources, pictures: Pictures) -> list[File]:
        sources = listed(sources)
        gathered = gather(sources, self._encoding, *self._globs, self.limit, pictures)
        self.texts |= {p.hash: p.data for file in gathered.material.files for p in file.pictures}
        self.changes += [source for source in sources if isinstance(source, GitChange)]
        screened = screen(gathered.material.files, self._policy)
        self.notes += [*gathered.notes, *screened.notes]
        return screened.files

    def words(self, text: str, name: str) -> str:
        """Text that was typed, and not read from a file."""
        if not (text := printable(plain_text(text)).strip()):
            raise CouncilError("BAD_ARGS", f"{name.capitalize()} is empty.", "Give some text.")
        if len(text.encode()) > MAX_MATERIAL_BYTES:
            limit = MAX_MATERIAL_BYTES // 2**20
            raise CouncilError(
                "BAD_INPUT", f"{name.capitalize()} is over {limit} MB.", "Shorten it."
            )
        screened = screen([File(name=name, text=text)], self._policy)
        self.notes += screened.notes
        return screened.files[0].text

    def material(self, sources: Sources, prompt: str | None, name: str = "the prompt") -> Material:
        """A prompt may stand alone."""
        words = None if prompt is None else self.words(prompt, name)
        alone = words and not isinstance(sources, Source) and not sources
        return Material(files=[] if alone else self.files(sources), prompt=words)

    def attach(self, value: BaseModel | str) -> TextHash:
        text = value if isinstance(value, str) else value.model_dump_json()
        self.texts[text_hash(text)] = text
        return text_hash(text)


def words_without_secrets(text: str, name: str) -> str:
    """For text whose command has no flag to redact or allow one."""
    try:
        return Intake("refuse").words(text, name)
    except CouncilError as error:
        if error.code != "SECRET_FOUND":
            raise
        raise CouncilError(error.code, error.message, "Remove what was found.") from None


@dataclass(frozen=True)
class Draft:
    """An order with its files read and its bench checked. Nothing is stored yet."""

    spec: Spec
    seats: list[Seat]
    chair: str
    material: Material
    intake: Intake
    ledger_chair: str | None = None
    opening: str | None = None
    """In place of the one that a council's prompts open with."""
    scripted: bool = False
    subject: str | None = None
    """In place of the title that the material gives."""
    tools: Toolset | None = None
    """Those that it has before any snapshot is taken."""
    briefs: Briefs | None = None
    """A review's openings."""
    earlier_routes: dict[str, Route] = field(default_factory=dict)
    """Of the run that it goes on from."""

    @property
    def title(self) -> str:
        named = self.subject or (self.material.files and title_of(self.material))
        return named or title_of_prompt(self.material)


def title_of_prompt(material: Material) -> str:
    return one_line(material.prompt or "", 160)


@dataclass(frozen=True, kw_only=True)
class Order(ABC):
    models: Sequence[str] = ()
    council: str | None = None
    """A preset, in place of `models`."""
    chair: str | None = None
    options: Options = field(default_factory=Options)
    out_dir: str | Path | None = None
    """By default `./council-<run id>`."""
    write_folder: bool = True
    tag: str | None = None
    secrets: Policy = "refuse"
    """What to do if the material holds a token or key."""
    encoding: str | None = None
    """That of the files which are not UTF-8. By default it is guessed."""
    pictures: bool = False
    """Also send those in folders, in Markdown files and on PDF pages that have no text."""
    repo: bool | str | Path | None = None
    """A folder that the models may read, or True for this repository. By default, as configured."""
    exclude: Sequence[str] = ()
    """Globs of the paths to keep out of the snapshot, and out of folders and diffs."""
    include: Sequence[str] = ()
    """Globs of the only paths to take from folders and diffs. The snapshot keeps the others."""
    run_id: str | None = None
    """Starting the same order again under this id joins the run that it began."""
    pack: Origin | None = None
    template: Origin | None = None
    """These two only record where the command line got its flags and prompt."""

    def __post_init__(self) -> None:
        for name in ("models", "lenses", "specialists", "exclude", "include"):
            if isinstance(getattr(self, name, ()), str):
                message = f"`{name}` is one string, which would be read letter by letter."
                raise CouncilError("BAD_ARGS", message, "Give a list of names.")

    def intake(self) -> Intake:
        pictures: Pictures = "all" if self.pictures else "named"
        return Intake(self.secrets, self.encoding, self.exclude, self.include, pictures)

    def wants_repo(self, config: Config) -> bool:
        return config.repo if self.repo is None else self.repo is not False

    @property
    def usual_seats(self) -> int:
        """How many models to pick when none is named."""
        return USUAL_SEATS

    @property
    def chair_rule(self) -> Literal["off the bench", "any", "none"]:
        return "any"

    @abstractmethod
    def draft(self, store: Store | None, config: Config) -> Draft:
        """With no store, it draws on no ledger and no precedent."""
