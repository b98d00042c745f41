"""Gives a run its tools: takes the snapshot, and writes their part of the opening."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from council.activities.snapshots import Snapshots
from council.clients.orders import Order, Review
from council.clients.orders.base import Draft
from council.clients.session import Session
from council.inputs import snapshots
from council.inputs.changes import understood
from council.inputs.git import top_of
from council.inputs.sources import GitChange, name_of
from council.rules.change.pieces import by_path, pieces_of
from council.rules.losses.reading_losses import DAMAGED
from council.rules.prompts import render
from council.rules.repository.files import Files
from council.rules.repository.leads import leads
from council.rules.repository.turns import judge_turns, seat_turns
from council.rules.secrets.credentials import scan_version
from council.rules.text.hashing import text_hash
from council.schemas.base import TextHash
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.events import LossRecorded, RunStarted, ToolsRan
from council.schemas.losses import Loss
from council.schemas.repository import Snapshot, StoredFile, Toolset
from council.schemas.requests import Material
from council.store.reader import MissingText, UnreadableEvent
from council.store.store import Store

_RECENT_RUNS = 500
_DIFF_ALONE = "The council sees only the diff. With --repo it can read the repository too."


@dataclass
class Equipment:
    tools: Toolset | None = None
    openings: list[str] = field(default_factory=list)
    """What tells of the tools, beside each of the materials that it was asked for."""
    texts: dict[TextHash, str] = field(default_factory=dict)
    notes: list[Loss] = field(default_factory=list)


def equip(
    session: Session, config: Config, order: Order, draft: Draft, shown: Sequence[Material]
) -> Equipment:
    given, snapshot = Equipment(draft.tools, [""] * len(shown)), None
    found: list[list[str]] = [[] for _ in shown]
    if draft.tools and draft.tools.snapshot:
        return given  # it goes on from a run whose opening tells of them
    if folder := _folder(session, config, order, draft):
        top = top_of(folder)
        change = next((c for c in draft.intake.changes if top and _top(c) == top), None)
        origin = text_hash(
            f"{folder}\n{order.encoding}\n{scan_version()}".encode(errors="replace").decode()
        )
        take = partial(_take, session.store, order, shown, folder, change)
        try:
            taken, found = take(_latest(session.store, origin))
        except (MissingText, UnreadableEvent):  # the store has lost some of the earlier one
            taken, found = take(None)
        toolset = (draft.tools or Toolset()).model_copy(update={"origin": origin})
    elif draft.briefs and draft.briefs.has_reviewed_rest:
        taken, toolset = _of_material(draft.material), Toolset(of_material=True)
    else:
        taken = None
    if taken:
        snapshot, listing = taken.snapshot, taken.snapshot.model_dump_json()
        given.tools = toolset.model_copy(update={"snapshot": text_hash(listing)})
        given.texts, given.notes = taken.texts | {text_hash(listing): listing}, taken.notes
    if given.tools and (snapshot or isinstance(order, Review)):
        most = order.options.max_turns
        told = partial(
            render,
            "repository/opening",
            snapshot=snapshot,
            of_material=given.tools.of_material,
            research=given.tools.research,
            turns=seat_turns(most),
            judge_turns=judge_turns(most),
        )
        given.openings = [told(leads=each) + "\n" for each in found]
    return given


def _of_material(material: Material) -> snapshots.Taken:
    """Each file's patch, or the file itself, as the first round was sent it."""
    texts = {
        path + ".diff" * bool(pieces[0].diff): "".join(piece.text for piece in pieces)
        for path, pieces in by_path(pieces_of(material)).items()
    }
    files = {path: StoredFile(text_hash(text), "", False) for path, text in texts.items()}
    return snapshots.Taken(Snapshot(files=files), {text_hash(t): t for t in texts.values()})


def _folder(session: Session, config: Config, order: Order, draft: Draft) -> Path | None:
    """The config's setting holds only inside a repository, so it can never send a home folder."""
    changes = draft.intake.changes
    if isinstance(order.repo, str | Path):
        if order.repo == "":  # an unset variable, which as a path would mean this folder
            raise CouncilError(
                "BAD_ARGS", "The folder of --repo has no name.", "Give one, or none."
            )
        if not os.path.isdir(order.repo):  # noqa: PTH112 (Path.is_dir raises on some names)
            message = f"There is no folder {name_of(order.repo)}."
            raise CouncilError(
                "BAD_ARGS", message, "Give --repo a folder, or nothing for this one."
            )
        return Path(order.repo).resolve()
    if not order.wants_repo(config) or (draft.scripted and not order.repo):
        if changes and order.repo is None and isinstance(order, Review) and not draft.scripted:
            session.notify(_DIFF_ALONE)
        return None
    top = _top(changes[0]) if changes else top_of(Path.cwd())
    if not (top or order.repo):
        session.notify("This folder is in no git repository, so it is read only with --repo.")
    return top or (Path.cwd() if order.repo else None)


def _top(change: GitChange) -> Path | None:
    return top_of(Path(change.repo or Path.cwd()).resolve())


def _take(
    store: Store,
    order: Order,
    shown: Sequence[Material],
    folder: Path,
    change: GitChange | None,
    earlier: Snapshot | None,
) -> tuple[snapshots.Taken, list[list[str]]]:
    change = change and understood(change)
    taken = snapshots.take(folder, change, order.exclude, order.encoding, earlier, store.text)
    stored = Snapshots(store)

    def load(names: Sequence[TextHash]) -> Iterator[bytes]:
        kept = stored.load([name for name in names if name not in taken.texts])
        return (taken.texts[n].encode() if n in taken.texts else next(kept) for n in names)

    files = Files(taken.snapshot, load)
    return taken, [leads(material, files) for material in shown]


def _latest(store: Store, origin: str) -> Snapshot | None:
    """The last snapshot of the same folder, unless it proved to be damaged."""
    with store.read() as reader:
        for start in reader.newest(RunStarted, f'"origin":"{origin}"', among=_RECENT_RUNS):
            name = start.request.snapshot if isinstance(start, RunStarted) else None
            if name and not reader.removal(start.run_id):
                kinds = LossRecorded, ToolsRan
                if any(reader.mentions(start.run_id, kind, DAMAGED) for kind in kinds):
                    return None
                return Snapshot.model_validate_json(reader.text(name))
    return None
