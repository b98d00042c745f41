"""Writing a run's documents into its folder."""

import os
from pathlib import Path

import orjson

from council.projections.store.store import MissingText
from council.projections.view import MANIFEST, RunView
from council.rules.printable import one_line
from council.schemas.errors import CouncilError
from council.schemas.runs import Written

# What a run may write. A folder that has one of these and is not the run's own is left alone.
_OURS = (
    *("events.jsonl", "tally*.json", "debate.json", "verdict.json", "report.md", "report.html"),
    *(f"{kind}-*.md" for kind in ("briefing", "review", "bundle", "judge", "rebuttal", "revote")),
    *("chair-*.md", "council-*.md", "council-*.json", "stress-test.json"),
    *("decision.json", "opinion-*.md", "answers.json", "answer-*.md"),
)


def default_folder(run_id: str) -> Path:
    return Path.cwd() / f"council-{run_id}"


def owner_of(folder: Path) -> str | None:
    try:
        run_id = orjson.loads((folder / MANIFEST).read_bytes())["runId"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return run_id if isinstance(run_id, str) else None


def check_folder(folder: Path, run_id: str) -> None:
    """Refuses a folder where writing would fail, or would destroy something."""
    hint = "Choose another folder with --out-dir."
    try:
        owner = owner_of(folder)
        existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        usable = existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)
        patterns = (*_OURS, MANIFEST) if existing == folder else ()
        taken = next((path for name in patterns for path in folder.glob(name)), None)
    except OSError as error:
        raise CouncilError(
            "CANNOT_WRITE", f"Cannot use {folder}: {error.strerror}.", hint
        ) from None
    if owner not in (None, run_id):
        raise CouncilError("BAD_ARGS", f"{folder} holds another run, {one_line(owner, 60)}.", hint)
    if not usable:
        raise CouncilError("CANNOT_WRITE", f"{existing} is not a folder that can be written.", hint)
    if taken and owner is None and not _holds_log_of(folder, run_id):
        raise CouncilError("BAD_ARGS", f"The run would overwrite {taken}.", hint)


def _holds_log_of(folder: Path, run_id: str) -> bool:
    """Either of the two files shows whose folder it is, so that a damaged one can be rebuilt."""
    try:
        with (folder / "events.jsonl").open("rb") as log:
            return bool(orjson.loads(log.readline())["runId"] == run_id)
    except (OSError, ValueError, LookupError, TypeError):
        return False


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, int] = {}

    def write(self, view: RunView) -> Written:
        """Writes what has changed since the last call. Each file is replaced whole."""
        run_id, pages, missing = view.request.run_id, view.pages(), []
        later = f"Nothing is lost: `council rebuild {run_id} [--out-dir FOLDER]` writes it later."
        try:
            check_folder(self.path, run_id)
        except CouncilError as error:
            raise CouncilError(error.code, error.message, later) from None
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not (self.path / MANIFEST).exists():
                self._claim(run_id)
            for page in pages:
                there = page.name in self._written and (self.path / page.name).exists()
                if there and page.settled:
                    continue
                try:
                    content = page.render()
                except MissingText:
                    missing.append(page.name)
                    continue
                if not there or self._written[page.name] != hash(content):
                    write_whole(self.path / page.name, content)
                    self._written[page.name] = hash(content)
        except OSError as error:
            message = f"Cannot write the run folder {self.path}: {error.strerror}."
            raise CouncilError("CANNOT_WRITE", message, later) from None
        files = [page.name for page in pages if page.name not in missing]
        return Written(run_id=run_id, folder=str(self.path), files=files, missing=missing)

    def _claim(self, run_id: str) -> None:
        """Of two runs that were given one folder at the same moment, only one gets it."""
        try:
            with (self.path / MANIFEST).open("xb") as manifest:
                manifest.write(orjson.dumps({"runId": run_id, "status": "running"}))
        except FileExistsError:
            check_folder(self.path, run_id)


def write_whole(path: Path, content: str) -> None:
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(content.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
