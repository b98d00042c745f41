"""The flags that several commands share."""

import os
import pathlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args

from cyclopts import Group, Parameter
from pydantic import ValidationError

from council.clients.cli.expansion import THIS_REPO
from council.clients.cli.output import Json
from council.rules.text.printable import one_line
from council.schemas.calls import Effort
from council.schemas.errors import CouncilError, at_most_one
from council.schemas.requests import Gateway, Options

if TYPE_CHECKING:
    from council.rules.secrets import Policy

    _PathText = str
else:
    # Shells complete file names only for a Path. The value is always the str, which is tried
    # first: a Path would turn an empty name into the current folder, and ./- into standard input.
    _PathText = str | pathlib.Path

RunId = Annotated[str, Parameter(name="RUN", help="A run's id, a unique prefix of it, or `last`.")]
Path = Annotated[_PathText, Parameter(allow_leading_hyphen=True)]
"""So that `-` can name standard input. Pass it through `paths`."""
Text = Annotated[str, Parameter(metavar="TEXT", allow_leading_hyphen=True)]
File = Annotated[_PathText, Parameter(metavar="FILE")]
Files = Annotated[list[_PathText] | None, Parameter(metavar="FILE", allow_leading_hyphen=True)]
Folder = Annotated[_PathText, Parameter(metavar="FOLDER")]
T = TypeVar("T")
_Hidden = Annotated[T, Parameter(show=False)]

_SEATS, _LIMITS, _RUN = (Group.create_ordered(name) for name in ("Seats", "Limits", "The run"))
_FLAGS = {
    "timeout_seconds": "--timeout",
    "backstop_seconds": "--backstop",
    "grace_seconds": "--grace",
    "patience_seconds": "--patience",
}


def paths(*given: str) -> list[str]:
    for path in given:
        if path.startswith("-") and path != "-":
            flag = one_line(path.partition("=")[0], 60)
            raise CouncilError("BAD_ARGS", f"Unknown option: {flag}.", "See the command's --help.")
    return list(given)


def file_not_run(given: str, document: str) -> str:
    """For the commands that take a file, where most take a run. `document` is the run's own."""
    (path,) = paths(given)
    if re.fullmatch(r"\w[\w.-]*", path) and not (path.endswith(".json") or os.path.lexists(path)):
        name = one_line(path, 80)
        hint = f"This takes a file. If that is a run, use `council read {name} {document}`."
        raise CouncilError("BAD_ARGS", f"There is no file {name}.", hint)
    return path


def split(values: Sequence[str] | None) -> list[str]:
    """A list given with commas, with the flag repeated, or both."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def pairs(flag: str, form: str, values: Sequence[str] | None) -> dict[str, str]:
    found = {}
    for text in values or ():
        key, is_pair, value = (part.strip() for part in text.partition("="))
        if not (key and is_pair):
            message = f"{flag} {one_line(text, 80)} is not {form}."
            raise CouncilError("BAD_ARGS", message, "Name both, with = between them.")
        found[key] = value
    return found


def _efforts(given: Sequence[str], base: Options) -> dict[str, Any]:
    """A level for all replaces those that `base` has for single seats."""
    levels = {}
    for text in given:
        seat, _, level = (part.strip() for part in text.rpartition("="))
        if level.lower() not in get_args(Effort):
            message = f"--effort {one_line(text, 80)} names no level."
            raise CouncilError("BAD_ARGS", message, "Give low, medium or high, or SEAT=LEVEL.")
        levels[seat] = level.lower()
    if every := levels.pop("", None):
        return {"effort": every, "efforts": levels}
    return {"efforts": base.efforts | levels}


@Parameter(name="*", group=_RUN)  # which its subclasses inherit
@dataclass(frozen=True, kw_only=True)
class Showing:
    plain: bool = False
    """Print milestone lines, even in a terminal."""
    json: Json = False


@dataclass(frozen=True, kw_only=True)
class OutputFlags(Showing):
    """What every command takes that sees a run through."""

    detach: bool = False
    """Go on in the background, and return at once."""
    on_complete: Annotated[str | None, Parameter(metavar="COMMAND")] = None
    """A shell command to run afterwards, with the facts in COUNCIL_* variables."""


@dataclass(frozen=True, kw_only=True)
class Calling(OutputFlags):
    """What every command takes that calls a model."""

    max_cost: Annotated[float | None, Parameter(metavar="USD", group=_LIMITS)] = None
    """A ceiling that spend on priced models never passes."""
    max_output_tokens: Annotated[int | None, Parameter(metavar="N", group=_LIMITS)] = None
    """The cap on each reply, reasoning included."""
    timeout: Annotated[float | None, Parameter(metavar="MINUTES", group=_LIMITS)] = None
    """The longest that one call may take (15)."""
    backstop: Annotated[float | None, Parameter(metavar="SECONDS", group=_LIMITS)] = None
    """The longest that a call may stay silent (300). Its one retry gets double."""
    patience: Annotated[float | None, Parameter(metavar="MINUTES", group=_LIMITS)] = None
    """How long a call waits out a provider's outage or rate limit, unbilled (10)."""
    max_turns: Annotated[int | None, Parameter(metavar="N", group=_LIMITS)] = None
    """The most turns of a seat that has tools, with its answer (12). A judge gets half."""
    effort: Annotated[list[str] | None, Parameter(metavar="[SEAT=]LEVEL", group=_SEATS)] = None
    """How hard all models think, or one seat or the chair: low, medium or high."""
    gateway: Annotated[Gateway | None, Parameter(group=_SEATS)] = None
    """Reach vendor/model by the vendor's own key, by OpenRouter, or by whichever is set (auto)."""
    no_validate_model: Annotated[bool, Parameter(group=_SEATS)] = False
    """Do not check model names against the providers' lists."""
    out_dir: Folder | None = None
    """The run folder (./council-<run id>)."""

    def options(self, base: Options | None = None) -> Options:
        """`base`, or the defaults, with the flags that were given."""
        values = dict(base or ()) | {name: v for name, v in self._given().items() if v is not None}
        values |= _efforts(split(self.effort), base or Options())
        values["quorum"] = values.get("quorum") or None
        if self._given().get("grace_seconds") is not None and not values["quorum"]:
            raise CouncilError("BAD_ARGS", "--grace does nothing alone.", "Add --quorum N.")
        try:
            return Options.model_validate(values, by_alias=False, by_name=True)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
            why = error.errors()[0]["msg"].replace("Input", "It")
            raise CouncilError("BAD_ARGS", f"{flag} is out of range.", f"{why}.") from None

    def _given(self) -> dict[str, Any]:
        return {
            "timeout_seconds": None if self.timeout is None else self.timeout * 60,
            "backstop_seconds": self.backstop,
            "patience_seconds": None if self.patience is None else self.patience * 60,
            "max_output_tokens": self.max_output_tokens,
            "max_cost": self.max_cost,
            "max_turns": self.max_turns,
            "gateway": self.gateway,
            "validate_models": False if self.no_validate_model else None,
        }


@dataclass(frozen=True, kw_only=True)
class RunFlags(Calling):
    """What a run takes, whether it is new or a retry."""

    chair: Annotated[str | None, Parameter(metavar="MODEL", group=_SEATS)] = None
    """The model that has the last word."""
    fallback_chair: Annotated[str | None, Parameter(metavar="MODEL", group=_SEATS)] = None
    """Takes over if the chair fails. In a review, by default the ledger's best off the bench."""
    fallback: Annotated[list[str] | None, Parameter(metavar="SEAT=MODEL", group=_SEATS)] = None
    """A model that takes a seat over if it dies. May be repeated."""
    quorum: Annotated[int | None, Parameter(metavar="N", group=_LIMITS)] = None
    """Once N seats are in, cancel the rest after --grace. Off by default, and with 0."""
    grace: Annotated[float | None, Parameter(metavar="SECONDS", group=_LIMITS)] = None
    """How long stragglers get once the quorum is in (60)."""
    require_approval: bool = False
    """Hold the result until a person answers with `council approve`."""

    def _given(self) -> dict[str, Any]:
        return super()._given() | {
            "quorum": self.quorum,
            "grace_seconds": self.grace,
            "fallbacks": pairs("--fallback", "SEAT=MODEL", split(self.fallback)) or None,
            "fallback_chair": self.fallback_chair,
            "require_approval": self.require_approval or None,
        }


@Parameter(name="*", group=_RUN)
@dataclass(frozen=True, kw_only=True)
class Secrets:
    redact_secrets: bool = False
    """Replace any token or key in the material, and go on."""
    allow_secrets: bool = False
    """Send them as they are."""

    def policy(self) -> "Policy":
        at_most_one(redact_secrets=self.redact_secrets, allow_secrets=self.allow_secrets)
        return "redact" if self.redact_secrets else "allow" if self.allow_secrets else "refuse"


@dataclass(frozen=True, kw_only=True)
class BenchFlags(RunFlags, Secrets):
    """What every new run takes."""

    models: Annotated[
        list[str] | None, Parameter(metavar="A,B,C", alias="--model", group=_SEATS)
    ] = None
    """Each as vendor/model or an alias. By default, your configured bench or one picked for you."""
    council: Annotated[str | None, Parameter(metavar="NAME", group=_SEATS)] = None
    """A preset bench, in place of --models."""
    encoding: Annotated[str | None, Parameter(metavar="NAME")] = None
    """That of the files which are not UTF-8, such as cp1250. By default it is guessed."""
    pictures: bool = False
    """Also send the pictures in folders, in Markdown files and on PDF pages that have no text."""
    repo: Annotated[_PathText | None, Parameter(metavar="[FOLDER]")] = None
    """Let the models read this repository, or FOLDER. What they read goes to their providers."""
    no_repo: bool = False
    """Do not, whatever the config or a pack says."""
    exclude: Annotated[list[str] | None, Parameter(metavar="GLOB")] = None
    """Keep these paths out of the repository, folders and diffs. May be repeated."""
    include: Annotated[list[str] | None, Parameter(metavar="GLOB")] = None
    """Take only these paths from folders and diffs. May be repeated."""
    tag: str | None = None
    """A label of your own, kept with the run."""
    run_id: Annotated[str | None, Parameter(metavar="ID")] = None
    """Name the run. Submitting it again joins it, and pays for nothing twice."""
    dry_run: bool = False
    """Show the bench, routes, calls and cost, and call no model."""

    @property
    def repo_setting(self) -> bool | str | None:
        at_most_one(repo=self.repo is not None, no_repo=self.no_repo)
        return False if self.no_repo else True if self.repo == THIS_REPO else self.repo

    def order(self) -> dict[str, Any]:
        """The arguments that every order takes."""
        return {
            "models": split(self.models),
            "council": self.council,
            "chair": self.chair,
            "options": self.options(),
            "out_dir": self.out_dir,
            "tag": self.tag,
            "run_id": self.run_id,
            "secrets": self.policy(),
            "encoding": self.encoding,
            "pictures": self.pictures,
            "repo": self.repo_setting,
            "exclude": self.exclude or (),
            "include": self.include or (),
        }


@dataclass(frozen=True, kw_only=True)
class UnchairedFlags(BenchFlags):
    """These two are still taken, so that the refusal can say why."""

    chair: _Hidden[str | None] = None
    fallback_chair: _Hidden[str | None] = None


@dataclass(frozen=True, kw_only=True)
class Packable(BenchFlags):
    """Likewise for what belongs to one run, and not in a pack."""

    plain: _Hidden[bool] = False
    detach: _Hidden[bool] = False
    on_complete: _Hidden[str | None] = None
    no_validate_model: _Hidden[bool] = False
    out_dir: _Hidden[str | None] = None
    redact_secrets: _Hidden[bool] = False
    allow_secrets: _Hidden[bool] = False
    encoding: _Hidden[str | None] = None
    run_id: _Hidden[str | None] = None
    dry_run: _Hidden[bool] = False


@dataclass(frozen=True, kw_only=True)
class ChatFlags(UnchairedFlags):
    """Likewise for what a chat has no use for."""

    detach: _Hidden[bool] = False
    on_complete: _Hidden[str | None] = None
    out_dir: _Hidden[str | None] = None
    dry_run: _Hidden[bool] = False
    fallback: _Hidden[list[str] | None] = None
    quorum: _Hidden[int | None] = None
    grace: _Hidden[float | None] = None
    require_approval: _Hidden[bool] = False
