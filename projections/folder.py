"""Writes a run's documents into its folder."""

import os
from collections.abc import Sequence
from pathlib import Path

import orjson

from council.projections.view import LOG, MANIFEST, REPORT, RunView, ViewFault
from council.rules.text.printable import one_line, plural, some
from council.schemas.errors import CouncilError
from council.schemas.runs import Written
from council.store.atomic import replacing, taking_turns
from council.store.store import MissingText

_EVERY_RUNS = (LOG, "report.md", REPORT, MANIFEST)
_CLAIMED = 0  # in place of a hash, for a manifest that so far only names its run


def default_folder(run_id: str) -> Path:
    return Path.cwd() / f"council-{run_id}"


def owner_of(folder: Path) -> str | None:
    try:
        run_id = orjson.loads((folder / MANIFEST).read_bytes())["runId"]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return run_id if isinstance(run_id, str) else None


def check_folder(folder: Path, run_id: str, files: Sequence[str] = ()) -> None:
    """Refuses a folder where writing would fail, or would destroy something. `files` are the
    patterns of the protocol's documents."""
    hint = "Choose another folder with --out-dir."
    try:
        owner = owner_of(folder)
        existing = next(path for path in (folder, *folder.parents) if _is_there(path))
        usable = existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)
        patterns = (*files, *_EVERY_RUNS) if existing == folder else ()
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


def _is_there(path: Path) -> bool:
    """Raises for a path that could never be made, such as one whose name is too long."""
    try:
        return bool(path.lstat())
    except (FileNotFoundError, NotADirectoryError):
        return False


def _holds_log_of(folder: Path, run_id: str) -> bool:
    """Either of the two files shows whose folder it is, so that a damaged one can be rebuilt."""
    try:
        with (folder / LOG).open("rb") as log:
            return bool(orjson.loads(log.readline())["runId"] == run_id)
    except (OSError, ValueError, LookupError, TypeError):
        return False


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, int] = {}

    def claim(self, view: RunView) -> None:
        """Makes the folder, with a manifest that names the run. It replaces no file."""
        run_id = view.request.run_id
        try:
            check_folder(self.path, run_id, view.FILES)
            self.path.mkdir(parents=True, exist_ok=True)
            if not (self.path / MANIFEST).exists():
                self._start_manifest(run_id)
        except CouncilError as error:
            raise CouncilError(error.code, error.message, _later(run_id)) from None
        except OSError as error:
            raise self._unwritable(run_id, error) from None

    def write(self, view: RunView) -> Written:
        """Writes what has changed since the last call. Each file is replaced whole, and never by
        one that knows less."""
        self.claim(view)
        with taking_turns(self.path):
            return self._write(view)

    def _write(self, view: RunView) -> Written:
        run_id, pages = view.request.run_id, view.pages()
        missing: dict[str, MissingText] = {}
        kept = []
        try:
            log = self._read_log()
            is_fuller = self._knows_more_than(view, log)
            is_current = log is None or log.count("\n") >= len(view.state.events)
            for page in pages:
                exists = (self.path / page.name).exists()
                there = exists and page.name in self._written
                if there and page.settled:
                    continue
                try:
                    content = page.render()
                except MissingText as error:
                    missing[page.name] = error
                    continue
                except ViewFault as error:
                    view.fault = view.fault or error
                    continue
                is_worse = view.done_without or (is_current and view.lacks_texts)
                if (
                    exists
                    and self._written.get(page.name) != _CLAIMED
                    and (is_fuller or (is_worse and not there))
                ):
                    if (self.path / page.name).read_bytes() != content.encode():
                        kept.append(page.name)
                elif not there or self._written[page.name] != hash(content):
                    write_whole(self.path / page.name, content)
                    self._written[page.name] = hash(content)
        except OSError as error:
            raise self._unwritable(run_id, error) from None
        if view.fault:
            raise view.fault
        unreadable = [*missing.values(), *view.done_without]
        return Written(
            run_id=run_id,
            folder=str(self.path),
            files=[page.name for page in pages if page.name not in {*missing, *kept}],
            missing=list(missing),
            damaged=sorted({error.name for error in unreadable if error.damaged}),
            kept=kept,
        )

    def _unwritable(self, run_id: str, error: OSError) -> CouncilError:
        message = f"Cannot write the run folder {self.path}: {error.strerror}."
        return CouncilError("CANNOT_WRITE", message, _later(run_id))

    def _read_log(self) -> str | None:
        path = self.path / LOG
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    def _knows_more_than(self, view: RunView, log: str | None) -> bool:
        """Whether the folder has an event, or failing its log a call, that the view lacks."""
        if log is None:
            return _calls_in(self.path / MANIFEST) > len(view.state.attempts)
        if hash(log) == self._written.get(LOG) and len(view.state.events) >= log.count("\n"):
            return False
        known = {event.id for event in view.state.events}
        return any(name and name not in known for name in map(_id_in, log.split("\n")))

    def _start_manifest(self, run_id: str) -> None:
        """Of two runs that were given one folder at the same moment, only one gets it."""
        try:
            with (self.path / MANIFEST).open("xb") as manifest:
                manifest.write(orjson.dumps({"runId": run_id, "status": "running"}))
            self._written[MANIFEST] = _CLAIMED
        except FileExistsError:
            check_folder(self.path, run_id)


def _later(run_id: str) -> str:
    return f"Nothing is lost: `council rebuild {run_id} [--out-dir FOLDER]` writes it later."


def _id_in(line: str) -> str | None:
    try:
        return str(orjson.loads(line)["id"])
    except (ValueError, LookupError, TypeError):
        return None


def _calls_in(manifest: Path) -> int:
    try:
        return sum(len(leg["attempts"]) for leg in orjson.loads(manifest.read_bytes())["legs"])
    except (ValueError, LookupError, TypeError):
        return 0


def shortfall(written: Written) -> CouncilError | None:
    """Why a folder does not show the run as the store has it, if it does not."""
    lines = []
    if written.damaged:
        names = some([name[:12] for name in written.damaged])
        lines.append(f"The store has {plural(len(written.damaged), 'damaged text')}: {names}.")
    if written.missing:
        lines.append(f"The store lacks the texts for {some(written.missing)}.")
    if written.kept:
        lines.append(f"The folder knows more than the store, so it keeps its {some(written.kept)}.")
    hint = (
        "Restore a later backup of the store, or see what this one holds with "
        f"`council rebuild {written.run_id} --out-dir FOLDER`."
    )
    return CouncilError("CANNOT_WRITE", " ".join(lines), hint) if lines else None


def write_whole(path: Path, content: str) -> None:
    with replacing(path, sync=False) as draft:  # a run writes its documents again and again
        draft.write_bytes(content.encode())
