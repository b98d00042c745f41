"""Turns an order, or an earlier run, into the request that a workflow takes."""

import os
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from council.clients.api.repository import Equipment, equip
from council.clients.hosting.deployments import deployment_for
from council.clients.orders import Draft, Order
from council.clients.session import Session
from council.projections.family import lock_family
from council.projections.folder import check_folder, default_folder, owner_of
from council.projections.recording import record
from council.projections.run_list import LAST
from council.projections.state import RunState
from council.projections.view import SNAPSHOT
from council.rules.models.seats import check_bench, check_efforts, named_models
from council.rules.models.settings import check_body, of_aliases
from council.rules.pictures import opening_size, pictures_in, pictures_sent
from council.rules.prompts import opening
from council.rules.protocols import Protocol, load, protocol_of
from council.rules.review.part_size import check_size
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line, printable
from council.schemas.base import TextHash
from council.schemas.calls import ModelSettings
from council.schemas.config import Config
from council.schemas.errors import CouncilError
from council.schemas.events import Event, RunStarted
from council.schemas.losses import REROUTED, Loss
from council.schemas.repository import Snapshot, Toolset
from council.schemas.requests import ChatSpec, Options, Part, Request, ReviewSpec, Spec
from council.store.store import Writer

_TAKEOVER: TypeAdapter[float | None] = TypeAdapter(
    Annotated[float | None, Field(ge=2, le=3600)], config=ConfigDict(defer_build=True)
)
_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")


@dataclass(frozen=True)
class Submission:
    request: Request
    texts: dict[TextHash, str]
    """Every text that the request names, less those of its snapshot that are stored already."""


def from_order(session: Session, order: Order) -> Submission:
    config, run_id = session.settings.config(), _run_id(order.run_id)
    draft, options = order.draft(session.store, config), order.options
    if options.max_cost is None and not draft.scripted:
        options = options.model_copy(update={"max_cost": config.max_cost})
    check_bench(draft.seats, draft.chair, options)
    check_efforts(options.efforts, draft.seats, draft.chair, options)
    names = [*named_models(draft.seats, draft.chair, options), draft.ledger_chair or ""]
    options = with_alias_settings(options, config, names)
    tag = one_line(draft.intake.words(order.tag, "the tag"), 200) if order.tag else None
    material = draft.material.model_dump_json()
    spec, prefix, given = _opened(session, config, order, draft)
    parts = (draft.intake.texts[part.opening] for part in getattr(spec, "parts", ()))
    pictures = {shown.hash for text in (prefix, *parts) for shown in pictures_in(text)}
    draft.intake.notes += [pictures_sent(len(pictures))] * bool(pictures)
    out_dir = order.out_dir or (default_folder(run_id) if order.write_folder else None)
    request = Request(
        **_afresh(session, run_id, load(draft.spec.protocol), out_dir, scripted=draft.scripted),
        spec=spec,
        title=text_hash(draft.title),
        material=text_hash(material),
        opening=text_hash(prefix),
        opening_bytes=opening_size(prefix),
        pictures=len(pictures),
        file_count=len(draft.material.files),
        attachments=list(draft.intake.texts),
        tools=given.tools,
        seats=draft.seats,
        chair=draft.chair,
        ledger_chair=draft.ledger_chair,
        options=options,
        seed=secrets.randbits(31),
        tag=tag,
        pack=order.pack,
        template=order.template,
        scripted=draft.scripted,
        earlier_routes=draft.earlier_routes,
        notes=list(dict.fromkeys([*draft.intake.notes, *given.notes])),
    )
    if isinstance(spec, ReviewSpec):
        check_size(request)
    if request.out_dir and given.texts:
        check_folder(Path(request.out_dir), run_id, [SNAPSHOT])
    texts = {request.title: draft.title, request.material: material, request.opening: prefix}
    return Submission(request, texts | draft.intake.texts | given.texts)


def with_alias_settings(options: Options, config: Config, names: list[str]) -> Options:
    carried = of_aliases(names, config.aliases, options.aliases)
    return _with_settings(options, carried | options.alias_settings)


def _with_settings(options: Options, carried: dict[str, ModelSettings]) -> Options:
    for name, each in carried.items():
        check_body(name, each.body)
    carried = {name: each for name, each in carried.items() if each != ModelSettings()}
    return options.model_copy(update={"alias_settings": carried})


def _opened(
    session: Session, config: Config, order: Order, draft: Draft
) -> tuple[Spec, str, Equipment]:
    """The run's opening, and in the spec those of a review's parts. Each tells of the tools."""
    if not (briefed := draft.briefs):
        given = equip(session, config, order, draft, [draft.material])
        prefix = opening(draft.material) if draft.opening is None else draft.opening
        return draft.spec, prefix + given.openings[0], given
    briefs = briefed.parts if len(briefed.parts) == 1 else [briefed.whole, *briefed.parts]
    given = equip(session, config, order, draft, [brief.material for brief in briefs])
    texts = [brief.opening + tools for brief, tools in zip(briefs, given.openings, strict=True)]
    parts = [
        Part(
            contents=draft.intake.attach(brief.contents),
            opening=draft.intake.attach(text),
            opening_bytes=opening_size(text),
            rechecks=len(brief.contents.rechecks),
        )
        for brief, text in zip(briefed.parts, texts[len(texts) - len(briefed.parts) :], strict=True)
    ]
    return draft.spec.model_copy(update={"parts": parts}), texts[0], given


def from_run(
    session: Session,
    state: RunState,
    chair: str | None,
    options: Options | None,
    out_dir: str | Path | None,
    *,
    beside: bool = False,
) -> Submission:
    """It keeps the label seed and the weights, so that unchanged prompts stay unchanged."""
    earlier = state.request
    protocol = protocol_of(earlier)
    if chair and not earlier.chair:
        raise CouncilError("BAD_ARGS", f"Run {earlier.run_id} has no chair.", "Drop --chair.")
    chair, options = chair or earlier.chair, options or earlier.options
    config = session.settings.config()
    aliases = config.targets | options.aliases  # the run's own still hold
    options = options.model_copy(update={"aliases": aliases})
    check_bench(earlier.seats, chair, options)
    check_efforts(options.efforts.keys() - earlier.options.efforts, earlier.seats, chair, options)
    had = earlier.options.alias_settings
    given = {name: new for name, new in options.alias_settings.items() if new != had.get(name)}
    models = named_models(earlier.seats, chair, options)
    today = of_aliases(models, config.aliases, aliases)
    options = _with_settings(options, had | today | given)
    for name in named_models(earlier.seats, earlier.chair, earlier.options):
        if options.alias_settings.get(name) != had.get(name):
            session.notify(f"The alias {name} has other settings now, which this retry takes.")
    taken = options.fallback_chair or earlier.ledger_chair in (chair, *options.fallbacks.values())
    run_id = _run_id(None)
    if earlier.out_dir and not out_dir:
        usual, home = default_folder(run_id), Path(earlier.out_dir).parent
        is_usable = beside and os.access(home, os.W_OK)  # it may be another machine's
        out_dir = home / usual.name if is_usable else usual
    fresh = _afresh(session, run_id, protocol, out_dir, scripted=earlier.scripted)
    sent_back = (e.approval for e in state.answers if e.approval.answer == "request-changes")
    notes = [*earlier.changes, *(approval.note for approval in sent_back if approval.note)]
    seated = tuple(f"{model} " for model in models)
    kept = [loss for loss in earlier.notes if loss.channel != REROUTED]
    moves = (x for x in state.losses if x.channel == REROUTED and x.what.startswith(seated))
    changes = fresh | {
        "first_asked_at": earlier.first_asked_at or earlier.created_at,
        "earlier_routes": state.routes_so_far,
        "changes": notes,
        "notes": list(dict.fromkeys([*kept, *_refusals(state, options), *moves])),
        "chair": chair,
        "options": options,
        "ledger_chair": None if taken else earlier.ledger_chair,
        "ancestors": [earlier.run_id, *earlier.ancestors],
    }
    retry = earlier.model_copy(update=changes)
    if protocol.check_retry:
        protocol.check_retry(retry, bool(state.answers))
    names = [earlier.title, earlier.material, earlier.opening, *earlier.attachments, *notes]
    with session.store.read() as reader:
        reader.refuse_if_removed(earlier.run_id)
        return Submission(retry, {n: reader.text(n) for n in names})


def _refusals(state: RunState, options: Options) -> list[Loss]:
    """A retry with the same settings reuses the replies that were given without some."""
    settings = {"effort", "efforts", "alias_settings"}
    if options.model_dump(include=settings) != state.request.options.model_dump(include=settings):
        return []
    has_any = options.effort or options.efforts or options.alias_settings
    return [loss for loss in state.losses if has_any and loss.channel == "parameter-dropped"]


def refuse_chat(submission: Submission) -> Submission:
    if isinstance(submission.request.spec, ChatSpec):
        raise CouncilError("BAD_ARGS", "A chat is not started.", "Open it with `Council.chat`.")
    return submission


def store_new(session: Session, submission: Submission, *more: Event) -> None:
    """Stores a run's texts and its first events, unless it is there already."""
    request = submission.request
    with session.store.write(request.run_id) as writer:
        if not writer.events(request.run_id, RunStarted):
            _check_new(session, writer, request)
            writer.put_texts(submission.texts)
            if name := request.snapshot:
                files = Snapshot.model_validate_json(writer.text(name)).texts
                writer.use_texts({name, *files} - submission.texts.keys())
            record(writer, [RunStarted.of(request), *more])


def _check_new(session: Session, writer: Writer, request: Request) -> None:
    """In the transaction that first stores a run, so that what it finds stays true."""
    writer.refuse_if_removed(request.run_id)
    if request.out_dir and owner_of(Path(request.out_dir)) == request.run_id:
        raise CouncilError(
            "BAD_ARGS",
            f"{request.out_dir} holds an earlier run {request.run_id}, which this store lacks.",
            "Choose another --run-id or --out-dir, or move that folder away.",
        )
    if request.ancestors:
        lock_family(writer, request)
        writer.refuse_if_removed(request.ancestors[0])
    for ancestor in request.ancestors[1:]:
        if how := writer.removal(ancestor):
            session.notify(f"Run {ancestor} was {how}, so a reply that only it held is paid again.")


def check_same(session: Session, stored: Request, given: Request) -> None:
    """A repeated submission joins its run, but an id may not be used again for other work."""
    if _work_of(stored) != _work_of(given) or not _same_tools(stored.tools, given.tools):
        raise CouncilError(
            "BAD_ARGS",
            f"Run {given.run_id} exists, with other material, bench, protocol, tools or gate.",
            "Choose another --run-id.",
        )
    if stored.options != given.options:
        session.notify(f"Run {given.run_id} exists, and keeps the limits that it started with.")


def _work_of(request: Request) -> tuple[object, ...]:
    # These move with the store, the folder or the release, and not with the order.
    learnt = {"weights", "precedents", "reuse", "fixes", "parts", "round", "branch", "source"}
    spec = request.spec.model_dump(exclude=learnt)
    return request.material, request.seats, request.chair, request.options.require_approval, spec


def _same_tools(stored: Toolset | None, given: Toolset | None) -> bool:
    """The folder may have changed since, or the same files may lie in another."""
    stored, given = (None if tools and tools.of_material else tools for tools in (stored, given))
    if not (stored and given):
        return stored is given
    return stored.origin == given.origin or stored.snapshot == given.snapshot


def _afresh(
    session: Session, run_id: str, protocol: Protocol, out_dir: str | Path | None, *, scripted: bool
) -> dict[str, Any]:
    settings, deployment = session.settings, deployment_for(session, scripted=scripted)
    return {
        "run_id": run_id,
        "store_id": session.store.id,
        "created_at": datetime.now(UTC),
        "queue": deployment.shared_queue,
        "namespace": None if protocol.name == "chat" else deployment.namespace,  # idle, it has none
        "out_dir": _folder(run_id, protocol, out_dir) if out_dir else None,
        "traceparent": settings.env.get("TRACEPARENT", "").strip()[:200] or None,
        "takeover_seconds": _takeover_seconds(settings.env.get("COUNCIL_TAKEOVER_SECONDS", "")),
    }


def _takeover_seconds(given: str) -> float | None:
    try:
        return _TAKEOVER.validate_python(given.strip() or None)
    except ValidationError:
        message = f"COUNCIL_TAKEOVER_SECONDS is '{one_line(given, 40)}'."
        raise CouncilError("BAD_CONFIG", message, "Give a number from 2 to 3600.") from None


def _run_id(given: str | None) -> str:
    if given is None:
        return secrets.token_hex(5)
    if not _RUN_ID.fullmatch(given) or given == LAST:
        raise CouncilError(
            "BAD_ARGS",
            f"'{one_line(given, 90)}' cannot be a run's id.",
            "Use up to 80 letters, digits, dots, - and _.",
        )
    return given


def _folder(run_id: str, protocol: Protocol, out_dir: str | Path) -> str:
    folder = Path(out_dir).absolute()
    if printable(str(folder)) != str(folder):
        message = f"The path {one_line(str(folder))} is not plain text."
        raise CouncilError("BAD_ARGS", message, "Choose another folder with --out-dir.")
    check_folder(folder, run_id, protocol.view.FILES)
    return str(folder)
