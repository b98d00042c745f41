"""The files of a snapshot, by path and side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from unicodedata import normalize

from council.rules.repository.globs import Globs
from council.rules.text.printable import one_line, some
from council.schemas.base import TextHash
from council.schemas.repository import Side, Snapshot

Load = Callable[[Sequence[TextHash]], Iterable[bytes]]
"""Gives the texts in order, in UTF-8."""


class NoSuchFile(Exception):
    """Its message is for the model."""


class Files:
    def __init__(self, snapshot: Snapshot, load: Load) -> None:
        self.snapshot = snapshot
        self._load = load

    def on(self, side: Side) -> dict[str, TextHash]:
        """By path, in order."""
        return self._old if side == "old" else self._new

    def find(self, given: str, side: Side = "new") -> str:
        """Returns the path that a model means. A unique end of one will do."""
        path, paths = normalize("NFC", given).strip(" `'\"").replace("\\", "/"), self.on(side)
        path = path.removeprefix("./").lstrip("/")
        forms = [given, path, *[path[2:]] * path.startswith(("a/", "b/"))]
        if exact := next((form for form in forms if form in paths), None):
            return exact
        if side == "old" and (old := self.snapshot.renamed.get(path)):
            return old
        if why := next(filter(None, map(self.why_left_out, forms)), None):
            raise NoSuchFile(f"That file is left out of the snapshot ({why}).")
        if path in self.on("old" if side == "new" else "new"):
            if side == "new":
                raise NoSuchFile("The change removes that file, so it is only on the old side.")
            raise NoSuchFile("It has no old side here: it is new, or could not be read before.")
        alike = [p for p in self._by_name.get(_name(path), ()) if p in paths]
        ending = [p for p in alike if normalize("NFC", f"/{p}").endswith(f"/{path}")]
        if given.strip().startswith("/"):  # an absolute path ends with ours
            ending = ending or sorted((p for p in alike if path.endswith(f"/{p}")), key=len)[-1:]
        if len(ending) == 1:
            return ending[0]
        if any(p.startswith(path.rstrip("/") + "/") for p in paths):
            raise NoSuchFile("That is a folder. Use list_files.")
        if (folder := self.snapshot.folder) and not path.startswith(f"{folder}/"):
            raise NoSuchFile(f"Only the folder {folder} is in the snapshot, and has no such file.")
        raise NoSuchFile("There is no such file." + f" Of that name: {some(alike)}." * bool(alike))

    def under(self, given: str, side: Side = "new") -> list[str]:
        """Returns the paths that a file, a folder or a glob stands for."""
        paths = list(self.on(side))
        if not (glob := given.strip()).strip("./"):
            return paths
        if glob in self.on(side):
            return [glob]
        for scope in (Globs([glob]), Globs([glob.removeprefix("b/")], anywhere=True)):
            if found := [path for path in paths if scope.match(path)]:
                return found
        if why := self.why_left_out(glob) or self.why_left_out(f"{glob.rstrip('/')}/"):
            raise NoSuchFile(f"That is left out of the snapshot ({why}).")
        raise NoSuchFile(f"No file matches the path {one_line(glob, 100)!r}. Try list_files.")

    def why_left_out(self, path: str) -> str | None:
        names = [path, *(f"{folder}/" for folder in PurePosixPath(path).parents)]
        return next(filter(None, map(self.snapshot.left_out.get, names)), None)

    def text(self, name: TextHash) -> str:
        (data,) = self._load([name])
        return data.decode()

    def lines(self, path: str, side: Side = "new") -> list[str]:
        text = self.text(self.on(side)[path])
        return text.removesuffix("\n").split("\n") if text else []

    def each(self, paths: Sequence[str], side: Side = "new") -> Iterator[tuple[str, bytes]]:
        names = self.on(side)
        return zip(paths, self._load([names[path] for path in paths]), strict=True)

    @cached_property
    def _new(self) -> dict[str, TextHash]:
        return {path: file.text for path, file in sorted(self.snapshot.files.items())}

    @cached_property
    def _old(self) -> dict[str, TextHash]:
        files = sorted({**self.snapshot.files, **self.snapshot.before}.items())
        return {path: file.text for path, file in files if file}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in {**self._new, **self.snapshot.before}:
            found[_name(path)].append(path)
        return found


def _name(path: str) -> str:
    return normalize("NFC", path.rpartition("/")[2]).casefold()
