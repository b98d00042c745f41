"""The descriptor of a protocol, and the entry points by which protocols are found."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from council.rules.money.budget import Forecast
from council.rules.replies.contract import Contract
from council.rules.repository.turns import with_turns
from council.rules.steps import Step
from council.rules.text.printable import one_line
from council.schemas.calls import Route
from council.schemas.errors import BUGS, OUR_BUG, CouncilError, Problem, describe_bug
from council.schemas.limits import USUAL_SEATS
from council.schemas.losses import Loss
from council.schemas.requests import PluginSpec, ProtocolSettings, Request

if TYPE_CHECKING:
    from council.projections.view import RunView
    from council.workflows.sitting import Sitting

_NAME = re.compile(r"[a-z][a-z0-9-]{0,39}")


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """All that makes up a kind of council. docs/extending.md walks through one."""

    name: str
    """Also its entry point's and its command's. Stored runs hold it, so it never changes."""
    flow: Callable[["Sitting"], Awaitable[str | None]]
    """Holds the stages, and returns the verdict. It runs again when a person asks for changes."""
    steps: Sequence[Step]
    contracts: Sequence[Contract[Any]]
    forecast: Callable[[Request], list[Forecast]]
    """The calls that a run is expected to make, in order."""
    view: type["RunView"]
    prelude: Callable[["Sitting"], Awaitable[object]] | None = None
    """Stages that come before the flow, and are held only once."""
    settings: type[ProtocolSettings] = ProtocolSettings
    has_chair: bool = False
    usual_seats: int = USUAL_SEATS
    """How many models to pick when none is named."""
    fails_gate: Callable[[Request, str | None], bool] | None = None
    """Whether this verdict makes the command exit with 3."""
    check_routes: Callable[[Request, dict[str, Route]], list[Loss]] | None = None
    """Refuses a bench once its names are resolved, or drops a stand-in's route."""
    check_retry: Callable[[Request, bool], None] | None = None
    """Refuses a retry, given its request and whether a person answered the original's gate."""
    when_too_large: Callable[[Request, dict[str, Route]], str] | None = None
    """What to suggest first when the material does not fit a model's context."""
    next_step: Callable[[Request, Step | None], tuple[str, Step] | None] = lambda *_: None
    """The stage and step that come straight after this step, or first of all. Both then run in
    one activity. A wrong answer only wastes that work."""
    why_no_calls: str = ""
    """What a dry run says when the forecast is empty."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ValueError(f"the name {self.name!r} is not lower-case letters, digits and -")
        for parts in (self.steps, self.contracts):
            names = [part.name for part in parts]
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"two steps or contracts are named {twice[0]}")
        for each in getattr(self.flow, "__globals__", {}).values():  # before any call is paid for
            is_own = isinstance(each, Step) and each.name.startswith(f"council.{self.name}.")
            if is_own and each not in self.steps:
                raise ValueError(f"`steps` lacks {each.work.__name__}")

    def step(self, name: str) -> Step:
        if found := next((step for step in self.steps if step.name == name), None):
            return found
        raise self._unlisted("step", name.removeprefix("council."))

    def contract(self, name: str) -> Contract[Any]:
        if found := next((each for each in self.contracts if each.name == name), None):
            return found
        raise self._unlisted("contract", name)

    def _unlisted(self, kind: str, name: str) -> CouncilError:
        message = f"The protocol {self.name} uses the {kind} {name}, and does not list it."
        return CouncilError("INTERNAL", message, f"Add it to the `{kind}s` of its Protocol.")


class ProtocolUnavailable(CouncilError):
    """It is not installed here, or cannot be loaded."""


@cache
def load(name: str) -> Protocol:
    """Imports a protocol on first use."""
    from council.rules.entry_points import is_built_in, protocol_entry_points

    known = protocol_entry_points()
    if not (entry := known.get(name)):
        raise ProtocolUnavailable(
            "NOT_FOUND",
            f"The protocol '{one_line(name, 60)}' is not installed here.",
            f"Install the package that provides it. There are: {', '.join(known)}.",
        )
    try:
        found = entry.load()
        for contract in () if is_built_in(entry) else getattr(found, "contracts", ()):
            contract.schema({})  # which raises now, before any call is paid for
    except BUGS as error:
        why = one_line(describe_bug(error), 300)
    else:
        if isinstance(found, Protocol) and found.name == name:
            return found
        why = f"{entry.value} is no Protocol of that name"
    message = f"The protocol {name} cannot be loaded: {why}."
    raise ProtocolUnavailable("BAD_CONFIG", message, "Mend, upgrade or uninstall its package.")


def blame_plugin(bug: Problem, request: Request) -> Problem:
    """Points a bug in a plug-in's run at the plug-in first. Any other problem stays as it is."""
    if bug.code != "INTERNAL" or not isinstance(request.spec, PluginSpec):
        return bug
    name = request.spec.protocol
    message = bug.message.replace(OUR_BUG, f"A bug in the protocol {name}, or in durable-council,")
    hint = bug.hint.replace("Please report it.", "Mend it, or tell that package's author.")
    return bug.model_copy(update={"message": message, "hint": hint})


def protocol_of(request: Request) -> Protocol:
    return load(request.spec.protocol)


def forecast(request: Request) -> list[Forecast]:
    protocol = protocol_of(request)
    calls = protocol.forecast(request)
    seated = {request.chair, *(seat.alias for seat in request.seats)} - {""}
    if stray := [call.model for call in calls if call.model not in seated]:
        message = f"The forecast of {protocol.name} names '{stray[0]}', which is not on the bench."
        raise CouncilError("INTERNAL", message, "Name a seat's `alias`, or the request's `chair`.")
    return with_turns(calls, request)
