"""Packs: named sets of flags. A pack can choose models, limits and --repo, and nothing else: no
key, address, path, command to run, or waiver of the secret scan."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from council.clients.api import templates
from council.clients.api.documents import read_document
from council.projections.folder import write_whole
from council.rules.text.hashing import text_hash
from council.rules.text.printable import one_line
from council.schemas.errors import CouncilError, at_most_one
from council.schemas.packs import NAME, Briefing, Pack, PackKind
from council.schemas.requests import AnswersSpec, Origin, Request, ReviewSpec
from council.schemas.rounds import ReviewSource
from council.worker.config.settings import Settings
from council.worker.config.user_files import explaining_write

Flags = dict[str, Any]
"""By a flag's name without its dashes, in snake_case."""

KINDS: dict[str, PackKind] = {"run": "council", "fanout": "fanout", "ask": "solo"}
_OPTIONS = (
    "timeout",
    "backstop",
    "patience",
    "max_cost",
    "max_output_tokens",
    "quorum",
    "grace",
    "gateway",
    "max_turns",
    "fallback",
    "require_approval",
    "tag",
    "repo",
    "exclude",
    "include",
    "effort",
    "pictures",
)
_REVIEW_OPTIONS = ("debate", "intent", "fail_on", "fallback_chair", "split")
_NEGATED = ("repo", "debate", "split")
_RIVALS = (("models", "council"), ("critic", "lenses"))
_UNWRITABLE = "Make its folder writable."


def folder(settings: Settings) -> Path:
    return settings.config_path.parent / "packs"


def path_of(settings: Settings, name: str) -> Path:
    if not re.fullmatch(NAME, name):
        raise CouncilError(
            "BAD_ARGS",
            f"'{one_line(name, 70)}' cannot name a pack.",
            "Use up to 64 letters, digits, dots, - and _.",
        )
    return folder(settings) / f"{name}.json"


def load(settings: Settings, name: str) -> Pack:
    """By name, or by the path of a file."""
    is_path = Path(name).name != name or name.endswith(".json")
    return read_document(Path(name) if is_path else _saved(settings, name), Pack, "a pack")


def save(settings: Settings, pack: Pack) -> Path:
    if pack.name.endswith(".json"):
        message = f"--pack would take '{pack.name}' for a file."
        raise CouncilError("BAD_ARGS", message, "Name the pack without .json.")
    path = path_of(settings, pack.name)
    with explaining_write(path, _UNWRITABLE):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, pack.model_dump_json(indent=2) + "\n")
    return path


def remove(settings: Settings, name: str) -> None:
    path = _saved(settings, name)
    with explaining_write(path, _UNWRITABLE):
        path.unlink()


def _saved(settings: Settings, name: str) -> Path:
    if not (path := path_of(settings, name)).exists():
        raise CouncilError(
            "NOT_FOUND", f"There is no pack named {name}.", "See `council pack list`."
        )
    return path


def origin_of(pack: Pack) -> Origin:
    return Origin(
        name=pack.name,
        version=one_line(pack.version, 40),
        hash=text_hash(pack.model_dump_json())[:12],
    )


def flags_of(pack: Pack) -> tuple[Flags, list[str]]:
    """The flags that it stands for, and the names of its options that mean nothing here."""
    allowed = {to_camel(name): name for name in _allowed(pack.kind)}
    flags = {allowed[key]: value for key, value in pack.options.items() if key in allowed}
    _check_reading(pack.name, flags)
    flags["council" if isinstance(pack.bench, str) else "models"] = pack.bench
    flags |= {name: getattr(pack, name) for name in ("model", "chair", "critic", "lenses")}
    named = (pack.briefing and pack.briefing.template) or ""
    template = named.removesuffix(".md").removesuffix(".txt")
    if templates.is_path(template):  # a shared pack must not send a file of its choice
        message = f"The pack {pack.name} names its template by a path."
        raise CouncilError(
            "BAD_INPUT", message, "Save the template, and name it; see `council template list`."
        )
    flags["template"] = template or None
    ignored = [one_line(key, 40) for key in pack.options if key not in allowed]
    return only_set(flags), ignored


def _check_reading(name: str, flags: Flags) -> None:
    if not isinstance(flags.get("repo") or False, bool):  # it must not send a folder of its choice
        message = f"The pack {name} cannot name the folder of --repo."
        raise CouncilError(
            "BAD_INPUT", message, "Save a bare --repo, and name the folder as you run."
        )
    for key in ("exclude", "include"):
        if not isinstance(flags.get(key) or [], list):
            message = f"The pack {name} has an `{key}` that is no list."
            raise CouncilError("BAD_INPUT", message, "Give a list of globs.")


def pack_of(name: str, version: str, kind: PackKind, description: str | None, flags: Flags) -> Pack:
    flags = only_set(flags)
    _check_reading(name, flags)
    own = {
        "models",
        "council",
        "template",
        *(("chair", "critic", "lenses") if kind == "council" else ()),
    }
    if stray := [key for key in flags if key not in {*own, *_allowed(kind)}]:
        message = f"A {kind} pack cannot hold --{stray[0].replace('_', '-')}."
        raise CouncilError("BAD_ARGS", message, "Give it when you run the pack.")
    for rivals in _RIVALS:
        at_most_one(**{flag: flag in flags for flag in rivals})
    models = flags.get("models")
    if kind == "solo" and models and len(models) > 1:
        raise CouncilError("BAD_ARGS", "A solo pack holds one model.", "Use --kind fanout.")
    return Pack(
        type="pack",
        name=name,
        version=version,
        kind=kind,
        description=description,
        bench=flags.get("council") or (None if kind == "solo" else models),
        model=models[0] if kind == "solo" and models else None,
        chair=flags.get("chair"),
        critic=flags.get("critic"),
        lenses=flags.get("lenses"),
        options={to_camel(key): flags[key] for key in _allowed(kind) if key in flags},
        briefing=Briefing(template=flags["template"]) if "template" in flags else None,
    )


def flags_of_run(request: Request, source: ReviewSource | None = None) -> tuple[PackKind, Flags]:
    """Only a `source` tells how the run narrowed what it read: without one there is no --repo."""
    spec, options = request.spec, request.options
    if not isinstance(spec, ReviewSpec | AnswersSpec):
        raise CouncilError(
            "BAD_ARGS", "Packs are for run, fanout and ask.", "Name a run of one of those."
        )
    changed = options.model_dump(exclude_defaults=True, by_alias=False)
    flags: Flags = {
        name: changed.get(name)
        for name in ("max_cost", "max_output_tokens", "max_turns", "quorum", "gateway")
    }
    flags |= {
        "models": [seat.alias for seat in request.seats],
        "timeout": changed.get("timeout_seconds") and options.timeout_seconds / 60,
        "backstop": changed.get("backstop_seconds"),
        "patience": changed.get("patience_seconds") and options.patience_seconds / 60,
        "grace": changed.get("grace_seconds"),
        "fallback": [f"{seat}={model}" for seat, model in options.fallbacks.items()],
        "effort": [*filter(None, [options.effort]), *map("=".join, options.efforts.items())],
        "require_approval": options.require_approval,
        "pictures": bool(request.pictures),
        "repo": None if request.reads_repository else False,
        "template": request.template and request.template.name,
    }
    if source:
        flags |= {"repo": _repo_of(source), "exclude": source.exclude, "include": source.include}
    if isinstance(spec, AnswersSpec):
        return "solo" if len(request.seats) == 1 else "fanout", flags
    return "council", flags | {
        "chair": None if request.chair.endswith("@chair") else request.chair,  # picked anew
        "fallback_chair": options.fallback_chair,
        "critic": next((seat.id for seat in request.seats if seat.role == "critic"), None),
        "lenses": [seat.lens for seat in request.seats if seat.lens],
        "debate": spec.debate or None,
        "split": spec.is_split or None,
        "intent": "task" if spec.intent == "task" else None,
        "fail_on": None if spec.fail_on == "none" else spec.fail_on,
    }


def _repo_of(source: ReviewSource) -> str | bool:
    """True where a bare --repo would have read the same."""
    top = Path(source.top or source.folder)
    is_top = isinstance(source.repo, str) and Path(source.repo).resolve() == top
    return (is_top and Path(source.folder).is_relative_to(top)) or source.repo


def displaced_by(typed: Iterable[str]) -> set[str]:
    """A typed flag displaces a saved one, and the other way of saying the same."""
    names = {"models" if name == "model" else name for name in typed}
    names |= {rival for rivals in _RIVALS if names & {*rivals} for rival in rivals}
    return names | {"model"} if "models" in names else names


def _allowed(kind: PackKind) -> tuple[str, ...]:
    return (*_OPTIONS, *(_REVIEW_OPTIONS if kind == "council" else ()))


def only_set(flags: Flags) -> Flags:
    """Zero is a setting, and so is a --no-… that outranks the config or the team's file."""
    return {
        name: value
        for name, value in flags.items()
        if value is not None and value != [] and (value is not False or name in _NEGATED)
    }
