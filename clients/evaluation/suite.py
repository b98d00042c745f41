"""Reads a suite: its manifest, its briefs and where their defects stand."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from pydantic import ValidationError

from council.clients.evaluation.changes import brief_of, pinned
from council.clients.evaluation.trees import commit_trees
from council.inputs.material import GitChange, read_file, read_text
from council.rules.scoring.evaluation import Brief, locate
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.evaluation import BriefEntry, Manifest
from council.schemas.requests import File

_SHIPPED = {"builtin": "eval", "builtin-repo": "eval-repo"}
_MANIFEST = "suite.toml"
_HINT = "docs/eval.md describes a suite."


@dataclass(frozen=True)
class Item:
    """A brief, and what is sent for it."""

    name: str
    brief: Brief
    change: GitChange | None = None
    exclude: Sequence[str] = ()

    @property
    def key(self) -> str:
        """Stands for all that models can see. A diff is named for its commits, and so its trees."""
        return text_hash("\n".join([self.brief.file.model_dump_json(), *self.exclude]))[:8]


@dataclass(frozen=True)
class Suite:
    manifest: Manifest
    items: list[Item]

    def changes(self) -> "Suite":
        """Keeps the briefs that have a repository."""
        if not (items := [item for item in self.items if item.change]):
            message = f"No brief of '{one_line(self.manifest.title, 80)}' has a repository to read."
            raise CouncilError(
                "BAD_ARGS",
                message,
                "Use the suite `builtin-repo`, or one whose briefs have `trees` or `git`.",
            )
        return replace(self, items=items)


@contextmanager
def open_suite(name: str, clones: str | None = None) -> Iterator[Suite]:
    """The repositories that are made from its trees last as long as the block."""
    folder = Path(str(files("council") / "examples" / _SHIPPED[name]) if name in _SHIPPED else name)
    path = folder / _MANIFEST
    if not (name and path.is_file()):
        message = f"'{one_line(name, 200)}' is no folder with a {_MANIFEST}."
        raise CouncilError("NOT_FOUND", message, "Name one, `builtin` or `builtin-repo`.")
    manifest, seen, items = _manifest(path), set[Path | str](), []
    with TemporaryDirectory(prefix="council-eval-") as scratch:
        for entry in manifest.briefs:
            if entry.file:
                label = one_line(entry.file)
                source = _inside(folder, label, path)
                file = File(name=label, text=read_file(source).text)
                item = Item(label, locate(file, entry.defects))
            else:
                item = _change(entry, path, clones, scratch)
            if (same := source if entry.file else item.key) in seen:
                raise CouncilError("BAD_INPUT", f"{path} names {item.name}, twice.", _HINT)
            seen.add(same)
            items.append(item)
        yield Suite(manifest, items)


def _manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise CouncilError("BAD_INPUT", f"{path} is not TOML: {error}.", _HINT) from None
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3]]
        said = "; ".join(faults).replace("Value error, ", "")
        raise CouncilError("BAD_INPUT", f"In {path}, {said}.", _HINT) from None


def _change(entry: BriefEntry, path: Path, clones: str | None, scratch: str) -> Item:
    name = one_line(entry.trees or f"{entry.git} {entry.base}...{entry.head}")
    if entry.git and not clones:
        message = f"{path} names the git repository '{one_line(entry.git)}'."
        raise CouncilError(
            "BAD_ARGS", message, "Give the folder that holds it with --clones FOLDER."
        )
    if clones and entry.git:
        source = _inside(Path(clones), one_line(entry.git), path, "the folder of --clones")
    else:
        source = _inside(path.parent, name, path)
    try:
        change = pinned(
            GitChange(base=entry.base, head=entry.head, repo=source)
            if entry.git
            else commit_trees(source, entry.message, Path(mkdtemp(dir=scratch)))
        )
        return Item(name, brief_of(change, entry), change, entry.exclude)
    except CouncilError as error:
        raise CouncilError(
            error.code, f"In the brief {name}: {error.message}", error.hint
        ) from None


def _inside(folder: Path, name: str, manifest: Path, where: str = "its folder") -> Path:
    """Someone else's suite must not be able to send the user's other files to a provider."""
    if not (source := (folder / name).resolve()).is_relative_to(folder.resolve()):
        raise CouncilError("BAD_INPUT", f"{manifest} names {name}, outside {where}.", _HINT)
    return source
